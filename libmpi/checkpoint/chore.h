/* A chore is a task that reads or writes the checkpoint directory. It runs in its own thread, so that hung storage
 * cannot hang the rank. */
#pragma once

#include <pthread.h>

#include "proto/base/util.h"

/* Embed this as the first field of a struct from malloc. That struct is freed once the work has ended and the caller
 * has called hf_chore_release. */
struct hf_chore {
    void (*work)(struct hf_chore *chore);
    void (*clear)(struct hf_chore *chore); /* frees the memory that the enclosing struct owns; may be NULL */
    pthread_mutex_t lock;
    uint64_t began_ms;
    _Atomic bool is_done, is_abandoned;
};

/* Runs `chore->work` in a new thread, which wakes the rank when the work ends. If an earlier chore was abandoned and is
 * still running, the storage is presumably hung, so the new chore is not run and counts as timed out. */
void hf_chore_start(struct hf_chore *chore);

/* Whether the chore is done, or has timed out after `patience_ms`. */
bool hf_chore_has_ended(const struct hf_chore *chore, uint64_t patience_ms);

/* Waits until the chore is done or has timed out. Returns whether it is done. */
bool hf_chore_await(const struct hf_chore *chore, uint64_t patience_ms);

/* Frees the chore. If it is still running, it is abandoned instead, and its thread frees it on finishing. Accepts
 * NULL. */
void hf_chore_release(struct hf_chore *chore);
