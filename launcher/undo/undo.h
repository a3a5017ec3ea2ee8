/* Takes the files back, by the log. The functions return NULL, or what went wrong. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

const char *hf_undo_check(uint64_t first, bool was_kept);

/* Undoes the epochs from `first` on. Several processes may call it at once, and it may be repeated after a crash. If
 * `once` is not NULL, nothing is done if it has been done under that name before. */
const char *hf_undo(uint64_t first, const char *once);
