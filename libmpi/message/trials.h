/* Chooses how a long message moves within a node: through the shared-memory ring, or by a single copy from the sender's
 * memory (a "pull"). Which is faster depends on the caches that the two cores share, on whether the data was just
 * written, and on whether the sender is busy. So the receiver tries both now and then.
 *
 * It times the pace of a run of messages, and not single ones. Messages overlap, and much of a pull's cost comes later,
 * when the sender writes to cache lines that the receiver has taken. */
#pragma once

#include "proto/base/util.h"

enum hf_way { HF_BY_RING, HF_BY_PULL };

struct hf_trials {
    uint32_t place; /* of the next message, in a round that holds one trial */
    enum hf_way usual;
    bool has_lost; /* the usual way was slower in the last trial */
    uint64_t began_ns, bytes;
    double usual_ns_per_byte;
};

/* Returns the trials for messages of about this size from `proc`. Several peers may share them. */
struct hf_trials *hf_trials_for(uint32_t proc, uint64_t bytes);

/* Chooses the way for the next message. `clock` gives nanoseconds, and is seldom read. */
enum hf_way hf_trials_choose(struct hf_trials *trials, uint64_t bytes, uint64_t (*clock)(void));
