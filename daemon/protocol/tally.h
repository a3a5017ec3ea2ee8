/* Combining contributions to an agreement. The order in which they are added does not matter. */
#pragma once

#include "proto/base/procs.h"
#include "proto/wire/archive.h"
#include "types.pb-c.h"

/* The combined contributions of some processes. A zeroed struct is an empty tally. */
struct hf_tally {
    bool contributed;
    uint64_t cleared_bits, new_context;
    struct hf_procs acknowledged, failed, absent, departed;
};

void hf_tally_add(struct hf_tally *tally, const Hf__Tally *other);
void hf_tally_clear(struct hf_tally *tally);

/* The tally as a protobuf message, which points into the tally's lists. */
Hf__Tally hf_tally_message(const struct hf_tally *tally);

void hf_tally_serialize(struct hf_archive *archive, const char *name, struct hf_tally *tally);
