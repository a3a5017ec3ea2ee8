/* Chooses how a long message moves within a node: through the shared-memory ring, or by a single copy from the sender's
 * memory (a "pull"). Which is faster depends on the caches that the two cores share, on whether the data was just
 * written, and on whether the sender is busy. So the receiver times both now and then. */
#pragma once

#include "proto/base/util.h"

enum hf_way { HF_BY_RING, HF_BY_PULL };

struct hf_trials {
    uint32_t messages;
    enum hf_way usual;
    uint32_t least_ns_per_kib[2]; /* each method's best time since the timings last restarted, or 0 */
};

/* Returns the timings for messages of about this size from `proc`. Several peers may share the same timings. */
struct hf_trials *hf_trials_for(uint32_t proc, uint64_t bytes);

/* Chooses the method for the next message, and says whether to time it. */
enum hf_way hf_trials_choose(struct hf_trials *trials, bool *timed);
void hf_trials_record(struct hf_trials *trials, enum hf_way way, uint64_t bytes, uint64_t elapsed_ns);
