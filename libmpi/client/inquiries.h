/* The daemon's questions about this process, for `holdfast why` and other queries. The progress thread answers them. */
#pragma once

#include "libmpi/base/stack.h"
#include "proto/base/procs.h"

struct hf_inquiry {
    bool communicators, windows; /* whether to list all communicators, and whether to list windows' communicators */
    bool waits;                  /* whether to report what the program is waiting for */
    const uint64_t *contexts;    /* communicators for which to report the collectives and agreements begun */
    size_t context_count;
    bool stacks;
};

enum { HF_LISTED_ENVELOPES = 32 };

struct hf_envelope_list {
    size_t count;
    struct hf_listed_envelope {
        uint64_t context;
        int32_t proc, tag;   /* negative for MPI_ANY_SOURCE or MPI_ANY_TAG */
        uint64_t collective; /* for a receive within a collective: that collective's number, counted from 1 */
    } envelopes[HF_LISTED_ENVELOPES];
};

struct hf_inspection {
    const char *last_call;
    bool threaded;
    uint64_t calls; /* a counter that changes when the program makes an MPI call, or a long call progresses */
    /* The fields below are set only if the program was waiting or polling. */
    bool in_call, polling;
    uint64_t activity; /* a counter that changes when a receive or message is queued, or a collective begins */
    struct hf_envelope_list receives, unreceived;
    struct hf_procs sending_to;
};

struct hf_listed_comm {
    uint64_t context, collectives;
    char *name;
    int purpose; /* an hf_comm_purpose */
    struct hf_runs group;
    uint32_t local_size; /* for an intercommunicator, the size of the local group (first in `group`); else 0 */
    bool revoked;
};

/* Whether the answer has room for another communicator. If not, marks the answer as partial. */
bool hf_inspection_admits_comm(struct hf_inspection *inspection);

/* Adds a communicator to the answer. Takes ownership of `comm->name` and `comm->group`. */
void hf_inspection_add_comm(struct hf_inspection *inspection, const struct hf_listed_comm *comm);

/* Adds to the answer how many collectives and agreements this process has begun on a communicator. */
void hf_inspection_add_position(struct hf_inspection *inspection, uint64_t context, uint64_t collectives,
                                uint64_t agreements);

void hf_inspection_add_stack(struct hf_inspection *inspection, const struct hf_stack *stack, bool is_main_thread);

/* Sets the handler that answers the daemon's inquiries. It runs in the progress thread, and fills in `inspection`,
 * which starts out zeroed. */
void hf_daemon_on_inquiry(void (*handler)(const struct hf_inquiry *inquiry, struct hf_inspection *inspection));
