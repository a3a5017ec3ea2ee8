/* Detects a rank's death with a thread that waits on a robust futex, which the rank holds. The kernel releases the
 * futex before any file descriptor shows the death. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Watches the futex `word`, and calls `on_cut` on the event loop when the rank dies. Returns NULL if no thread can be
 * started; the death is then noticed later, when the rank's socket closes. */
struct hf_death_futex *hf_death_futex_watch(_Atomic uint32_t *word, void (*on_cut)(void *data), void *data);

/* Stops watching, and sets `*death_futex` to NULL, unless it is NULL already. The futex's memory may then be
 * unmapped. */
void hf_death_futex_stop(struct hf_death_futex **death_futex);
