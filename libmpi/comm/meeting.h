/* A "meeting" is an exchange of messages among processes that have no communicator of their own yet, as in
 * MPI_Comm_create_group. Without a communicator, a process cannot tell the others that it gives up after a failure. So
 * every survivor runs every step even after an error, and passes on the highest error code that it has seen. Each wait
 * thus ends when the message arrives, its sender dies, or the context that carries it is revoked. */
#pragma once

#include "libmpi/core/communicator.h"

/* Who meets: the ranks of one group, or the two group leaders of a new intercommunicator. The value is encoded in each
 * message's source, so that the two kinds of message match neither each other nor a communicator's collectives. */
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

/* Broadcasts the `size` bytes at `draft` from `root` to all of `group`. More data may follow the hf_draft itself. */
void hf_meeting_broadcast(struct hf_meeting meeting, const struct hf_group *group, int root, struct hf_draft *draft,
                          size_t size);
