/* Watches a rank's robust futex, from a thread of its own, since no descriptor shows a death that early. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* `on_cut` is called on the loop. Returns NULL if no thread can be had; the death then shows later, at the socket. */
struct hf_death_futex *hf_death_futex_watch(_Atomic uint32_t *word, void (*on_cut)(void *data), void *data);

/* Accepts a NULL `*lifeline`, and clears it. The word is not touched afterwards. */
void hf_death_futex_stop(struct hf_death_futex **death_futex);
