/* The library's global state, such as this process's identity and its job, which are set when it joins the job. */
#pragma once

#include "proto/base/procs.h"
#include "proto/layout/control_block.h"
#include "proto/wire/context.h"

/* How this process was started: with its job, or by another process's spawn or repair call. */
struct hf_origin {
    enum { HF_STARTED_WITH_JOB, HF_STARTED_BY_SPAWN, HF_STARTED_BY_REPAIR } kind;
    struct hf_runs group; /* the processes that called the spawn or repair */
    uint64_t context;     /* context id of the communicator that the spawn or repair made */
    /* For a repair: the failed processes in rank order. Their replacements have consecutive ids from `first_proc`. */
    const uint32_t *replaced;
    size_t replaced_count;
    uint32_t first_proc;
};

/* What the daemon tells a process about its job when it joins. */
struct hf_welcome {
    uint32_t world_first, world_size; /* the process ids of MPI_COMM_WORLD */
    uint32_t app_number, universe_size;
    uint32_t app_ranks;     /* how many processes run the same program as this one, or 0 if unknown */
    bool tolerates_faults;  /* the job goes on when a process fails */
    bool restores;          /* this process is to replace itself with a process saved in a snapshot */
    bool has_logical_nodes; /* ranks on this host may count as being on different nodes */
    bool encrypts;          /* data between nodes is encrypted */
    bool profiles;          /* mpiexec was given --profile */
    const char *node_name;
    const char *checkpoint_directory; /* empty if there is none */
    const char *listen_address;       /* where to listen for other nodes; empty if the cluster has one node */
    uint16_t first_port, last_port;   /* the range of TCP ports to listen on; 0 for any */
    uint64_t node_timeout_ms;
    const uint8_t *secret; /* the job's secret, of HF_SECRET_BYTES, by which its connections are proven */
    struct hf_origin origin;
};

struct hf_state {
    bool active;          /* the world model or a session is initialised */
    bool threaded;        /* MPI calls always take the library's lock; once set, never cleared */
    bool multiple;        /* several of the program's threads may be in MPI at once */
    bool faults_seen;     /* a process has failed, or a communicator has been revoked */
    bool is_forked_child; /* this is a rank's forked child, which must not touch the rank's rings and sockets */
    const char *call;     /* the MPI function that was called last */
    uint32_t proc;
    uint32_t job_number; /* distinguishes this job from the jobs that it connects to (proto/wire/connected.h) */
    uint32_t mailbox_index;
    uint32_t notices_seen; /* how many bytes of the daemon's notices this process has read from its mailbox */
    uint64_t job, node;
    struct hf_control_block *control_block;
    struct hf_mailbox *mailbox;
    int ring_file;
    int inquiries; /* the socket for the daemon's queries about this process, or -1 */
    int doorbells[HF_DOORBELLS];
    const struct hf_welcome *welcome; /* NULL until the process has joined */

    /* The number of unfinished calls that prevent a snapshot, such as a spawn or a checkpoint. Some of their state is
     * in the daemons, so saving this process would not capture it. */
    unsigned unsaveable_calls;
    /* These three keep their original values when the process is restored from a snapshot, even on another host, since
     * its peers may already rely on those values. */
    const char *processor_name;
    uint64_t first_node;
    bool began_oversubscribed;
    /* Set in a process that was restored from a snapshot, or spawned by one that was. Its memory holds the process ids
     * from before the restore, so it adds `proc_shift` to each id that it sends to the daemon (client/renumbering.h).
     */
    bool is_renumbered;
    uint32_t proc_shift;
    uint64_t request_salt;  /* added to checkpoint ids, so that they differ between jobs and between restores */
    int64_t wtime_shift_ns; /* keeps MPI_Wtime continuous across a restore */
};

extern struct hf_state hf_state __attribute__((visibility("hidden")));

static inline uint64_t hf_context_shift(void)
{
    return (uint64_t)hf_state.proc_shift << HF_CONTEXT_COUNTER_BITS;
}

/* This process's rank in its MPI_COMM_WORLD, or -1 before it has joined. */
int hf_world_rank(void);

/* Records and returns the error for a call that was made before MPI was initialised, or after it was finalized. */
int hf_inactive(void);
