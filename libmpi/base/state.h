/* Who this process is. Set when it joins its job, and read everywhere. */
#pragma once

#include "proto/layout/control_block.h"
#include "rank.pb-c.h"

struct hf_state {
    bool active;          /* the world model or a session is initialised */
    bool threaded;        /* calls take the lock; never cleared */
    bool multiple;        /* several of the program's threads may be in MPI at once */
    bool faults_seen;     /* a process has failed, or a context was revoked */
    bool is_forked_child; /* a child of the rank, which must not touch the rank's rings and sockets */
    const char *call;     /* the MPI function that was called last */
    uint32_t proc;
    uint32_t job_number; /* see connected.h */
    uint32_t mailbox_index;
    uint32_t notices_seen;
    uint64_t job, node;
    struct hf_control_block *control_block;
    struct hf_mailbox *mailbox;
    int ring_file;
    int inquiries; /* the socket on which the daemon asks about this process, or -1 */
    int doorbells[HF_DOORBELLS];
    Hf__Welcome *welcome; /* NULL until the process has joined */
};

extern struct hf_state hf_state __attribute__((visibility("hidden")));

/* This process's rank in its MPI_COMM_WORLD, or -1 before it has joined. */
int hf_world_rank(void);

/* The error for a call that needs MPI initialised. */
int hf_inactive(void);
