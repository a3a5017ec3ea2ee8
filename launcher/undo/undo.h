/* Restores files from the undo log. The functions return NULL on success, or else what went wrong. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

const char *hf_undo_check(uint64_t first, bool was_kept);

/* Takes the files back to the start of epoch `first`. Several processes may call this at once, and may repeat it after
 * a crash. If `once` is not NULL it names this undo, and later calls with the same name do nothing. */
const char *hf_undo(uint64_t first, const char *once);
