/* The daemon's questions about this process, for `holdfast why` and other queries. The progress thread answers them. */
#pragma once

#include "proto/base/procs.h"

struct hf_inquiry {
    bool communicators, windows; /* whether to list all communicators, and those of windows */
    bool waits;                  /* say what the program waits for */
    const uint64_t *contexts;    /* count the collectives and agreements begun on these communicators */
    size_t context_count;
};

enum { HF_LISTED_ENVELOPES = 32 };

struct hf_envelope_list {
    size_t count;
    struct hf_listed_envelope {
        uint64_t context;
        int32_t proc, tag;   /* negative for any */
        uint64_t collective; /* for a collective's receive: its number, from 1 */
    } envelopes[HF_LISTED_ENVELOPES];
};

struct hf_inspection {
    const char *last_call;
    bool threaded;
    uint64_t calls; /* changes when the program makes a call, or a long call gets further */
    /* The fields below are set only if the program was waiting or polling. */
    bool in_call, polling;
    uint64_t activity; /* changes when a receive or a message is queued, or a collective begins */
    struct hf_envelope_list receives, unreceived;
    struct hf_procs sending_to;
};

struct hf_listed_comm {
    uint64_t context, collectives;
    char *name;
    int purpose; /* an hf_comm_purpose */
    struct hf_runs group;
    uint32_t local_size; /* of an intercommunicator's local group, which comes first; otherwise 0 */
    bool revoked;
};

/* Whether the answer has room for another communicator. If not, marks the answer as partial. */
bool hf_inspection_admits_comm(struct hf_inspection *inspection);

/* Takes ownership of `comm->name` and `comm->group`. */
void hf_inspection_add_comm(struct hf_inspection *inspection, const struct hf_listed_comm *comm);

/* Adds to the answer how many collectives and agreements this process has begun on a communicator. */
void hf_inspection_add_position(struct hf_inspection *inspection, uint64_t context, uint64_t collectives,
                                uint64_t agreements);

/* `handler` runs in the progress thread, and fills in an inspection that starts out zeroed. */
void hf_daemon_on_inquiry(void (*handler)(const struct hf_inquiry *inquiry, struct hf_inspection *inspection));
