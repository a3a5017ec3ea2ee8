/* Exchanges among processes that share no communicator of their own, and so cannot give up a collective on one.
 * Instead every survivor goes through every step whatever has happened, and passes on the worst error that it knows.
 * A wait therefore ends by a message, by its peer's death, or by a revoke of the context that carries it. */
#pragma once

#include "libmpi/core/communicator.h"

/* Keeps these messages apart from each other and from a communicator's collectives. */
enum hf_purpose { HF_MEET_AS_GROUP = 1, HF_MEET_AS_LEADERS };

struct hf_meeting {
    struct hf_inbox *inbox;
    enum hf_purpose purpose;
    int tag;
};

/* What is known so far of a communicator that is being created. */
struct hf_draft {
    uint64_t context;
    int error;
    int remote_size;
};

/* A meeting for processes that have no parent communicator. `name` is the user's string tag. */
struct hf_meeting hf_meeting_named(const char *name, enum hf_purpose purpose);

/* Sends to one process and receives from another. Either may be HF_NOBODY. */
#define HF_NOBODY UINT32_MAX
int hf_meeting_swap(struct hf_meeting meeting, uint32_t to, const void *out, size_t out_size, uint32_t from, void *in,
                    size_t in_size);

/* An allreduce over `group`: each rank's draft gets the greatest context id and error. */
void hf_meeting_combine(struct hf_meeting meeting, const struct hf_group *group, struct hf_draft *draft);

/* Gives every member the root's `size` bytes, which start with a draft. */
void hf_meeting_broadcast(struct hf_meeting meeting, const struct hf_group *group, int root, struct hf_draft *draft,
                          size_t size);
