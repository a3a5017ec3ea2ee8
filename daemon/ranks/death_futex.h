/* Watches a rank's robust futex, from a thread of its own, since no descriptor shows a death that early. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Calls `on_cut` on the event loop when the rank dies. Returns NULL if no thread can be started; the death is then
 * noticed later, when the rank's socket closes. */
struct hf_death_futex *hf_death_futex_watch(_Atomic uint32_t *word, void (*on_cut)(void *data), void *data);

/* Stops watching, and sets `*death_futex` to NULL, which it may be already. The futex is not touched afterwards. */
void hf_death_futex_stop(struct hf_death_futex **death_futex);
