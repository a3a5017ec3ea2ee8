/* Which way a long message comes fastest from a neighbour depends on the caches that the two cores share, on whether
 * the data is new, and on whether the sender is busy. So a receiver now and then times both ways. */
#pragma once

#include "proto/base/util.h"

enum hf_way { HF_BY_RING, HF_BY_PULL };

struct hf_trials {
    uint32_t messages;
    enum hf_way usual;
    uint32_t least_ns_per_kib[2]; /* by way, in this round; or 0 */
};

/* For messages of about this size. Several peers may share them. */
struct hf_trials *hf_trials_for(uint32_t proc, uint64_t bytes);

/* Counts a message. */
enum hf_way hf_trials_choose(struct hf_trials *trials, bool *timed);
void hf_trials_record(struct hf_trials *trials, enum hf_way way, uint64_t bytes, uint64_t elapsed_ns);
