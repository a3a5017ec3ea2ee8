/* A "meeting" is an exchange of messages among processes that have no communicator of their own yet, as in
 * MPI_Comm_create_group. Without one, a process that saw a failure could not tell the others to stop waiting for it. So
 * every survivor runs every step even after an error, and passes on the highest error code that it has seen. Each wait
 * ends when the message arrives, its sender dies, or the communicator that carries it is revoked. */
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

/* What the processes tell each other while they create a communicator: the proposed context id, any error so far and,
 * for an intercommunicator, the remote group's size. */
struct hf_draft {
    uint64_t context;
    int error;
    int remote_size;
};

/* Returns the meeting for a constructor that has no parent communicator. `name` is the user's `stringtag`. */
struct hf_meeting hf_meeting_named(const char *name, enum hf_purpose purpose);

/* hf_meeting_swap sends to process `to` and receives from process `from`. Pass HF_NOBODY to skip either half. */
#define HF_NOBODY UINT32_MAX
int hf_meeting_swap(struct hf_meeting meeting, uint32_t to, const void *out, size_t out_size, uint32_t from, void *in,
                    size_t in_size);

/* Allreduces `draft` over `group`: every rank gets the greatest context id and the greatest error code. */
void hf_meeting_combine(struct hf_meeting meeting, const struct hf_group *group, struct hf_draft *draft);

/* Broadcasts the `size` bytes at `draft` from `root` to all of `group`. `size` may include data after the struct. */
void hf_meeting_broadcast(struct hf_meeting meeting, const struct hf_group *group, int root, struct hf_draft *draft,
                          size_t size);
