/* Work on the checkpoint directory, done in a thread of its own, since storage may hang and the rank must not. */
#pragma once

#include <pthread.h>

#include "proto/base/util.h"

/* The first field of a struct from malloc, which is freed when both the thread and the caller have finished with it. */
struct hf_errand {
    void (*work)(struct hf_errand *errand);
    void (*clear)(struct hf_errand *errand); /* frees what the struct points to; may be NULL */
    pthread_mutex_t lock;
    uint64_t began_ms;
    _Atomic bool is_done, is_abandoned;
};

/* Starts the work, whose end wakes this process. While an abandoned errand is still stuck, nothing is started, and the
 * errand counts as overdue. */
void hf_errand_start(struct hf_errand *errand);

/* Whether the errand is done or overdue. */
bool hf_errand_has_ended(const struct hf_errand *errand, uint64_t patience_ms);

/* Waits for that, and returns whether it is done. */
bool hf_errand_await(const struct hf_errand *errand, uint64_t patience_ms);

/* Abandons the errand unless it is done. Accepts NULL. */
void hf_errand_release(struct hf_errand *errand);
