/* Work on the checkpoint directory, done in a thread of its own, since storage may hang and the rank must not. */
#pragma once

#include <pthread.h>

#include "proto/base/util.h"

/* Must be the first field of a struct from malloc, which is freed when both the thread and the caller are done with
 * it. */
struct hf_chore {
    void (*work)(struct hf_chore *chore);
    void (*clear)(struct hf_chore *chore); /* frees what the struct points to; may be NULL */
    pthread_mutex_t lock;
    uint64_t began_ms;
    _Atomic bool is_done, is_abandoned;
};

/* Starts the work, and wakes this process when it ends. While an earlier, abandoned chore is still running, no thread
 * is started, and the new chore counts as timed out. */
void hf_chore_start(struct hf_chore *chore);

/* Whether the chore is done, or has timed out after `patience_ms`. */
bool hf_chore_has_ended(const struct hf_chore *chore, uint64_t patience_ms);

/* Waits until the chore is done or has timed out. Returns whether it is done. */
bool hf_chore_await(const struct hf_chore *chore, uint64_t patience_ms);

/* Abandons the chore unless it is done. Accepts NULL. */
void hf_chore_release(struct hf_chore *chore);
