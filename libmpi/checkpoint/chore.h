/* Work on the checkpoint directory, done in a thread of its own, since storage may hang and the rank must not. */
#pragma once

#include <pthread.h>

#include "proto/base/util.h"

/* The first field of a struct from malloc, which is freed when both the thread and the caller have finished with it. */
struct hf_chore {
    void (*work)(struct hf_chore *chore);
    void (*clear)(struct hf_chore *chore); /* frees what the struct points to; may be NULL */
    pthread_mutex_t lock;
    uint64_t began_ms;
    _Atomic bool is_done, is_abandoned;
};

/* Starts the work, whose end wakes this process. While an abandoned chore is still stuck, nothing is started, and the
 * chore counts as overdue. */
void hf_chore_start(struct hf_chore *chore);

/* Whether the chore is done or overdue. */
bool hf_chore_has_ended(const struct hf_chore *chore, uint64_t patience_ms);

/* Waits for that, and returns whether it is done. */
bool hf_chore_await(const struct hf_chore *chore, uint64_t patience_ms);

/* Abandons the chore unless it is done. Accepts NULL. */
void hf_chore_release(struct hf_chore *chore);
