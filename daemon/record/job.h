/* A job as one daemon holds it: the record, which is the same facts on every daemon, and what runs on this node. */
#pragma once

#include "control.pb-c.h"
#include "daemon/base/daemon.h"
#include "job.pb-c.h"
#include "proto/base/buffer.h"
#include "proto/base/procs.h"
#include "proto/layout/control_block.h"

/* The processes of one launch, which share an MPI_COMM_WORLD. */
struct hf_world {
    Hf__Launch *launch;
    Hf__App *const *apps;
    uint32_t first, size;
    struct hf_job *job;
    struct hf_list link;
    struct hf_job_request *job_request; /* that it was launched for; NULL for the job's own ranks */
    uint32_t working;                   /* members, and their replacements, that MPI_Finalize still waits for */
    bool disconnected;                  /* from its parents */
};

struct hf_proc {
    uint32_t id;
    struct hf_world *world;
    const Hf__Placement *placement;
    uint32_t mailbox; /* on its node's control block; known only there */
    bool finalized, lost, exited, drained;
    bool node_lost, cancelled, reported;
    bool arrived;
    bool in_finalize;       /* it waits there for its world, and meanwhile may count as finalized */
    bool done_working;      /* MPI_Finalize no longer waits for it */
    bool cut_short;         /* it was past MPI, but a signal or its node's loss kept it from finishing */
    bool missed;            /* the user has been told that others waited for it after it had finalized */
    Hf__Finalize *finalize; /* how it last did, or NULL */
    bool node_loss_recorded;
    bool written_off;                        /* it does not count as a survivor */
    bool retired;                            /* by a restart, or with a spawn that failed: its end no longer matters */
    struct hf_proc *predecessor, *successor; /* in a repair */
    const struct hf_proc *original;          /* the first of those predecessors, or itself */
    uint32_t code, signal, exit_order;
    char *cause;           /* why its daemon killed it */
    struct hf_rank *local; /* set if it is on this node */
};

/* Whoever shows a job's output and status: an mpiexec, or a log file. */
struct hf_sink {
    void (*send)(struct hf_sink *sink, const Hf__Reply *reply);
    bool is_client, is_log;
};

struct hf_job {
    uint64_t id;
    Hf__JobSpec *spec;
    Hf__Owner *owner;
    const char *name;
    uint32_t number;               /* see proto/wire/connected.h */
    uint64_t started_ms, ended_ms; /* since 1970; the second is 0 until it has finished */
    uint8_t secret[HF_SECRET_BYTES];
    struct hf_list worlds;
    struct hf_proc **procs;
    uint32_t proc_count, undrained_count, exited_count;
    uint32_t written_off_count;
    bool uses_mpi, ending, finished;
    bool stopped;          /* by its user, as with Ctrl-Z */
    bool in_grace;         /* it was cancelled by a signal, and all of MPI works until `ending` is set */
    struct hf_map revokes; /* those already published, by a hash */
    struct hf_transcript *transcript;
    struct hf_list link; /* among the unfinished jobs, or the finished ones that are kept */
    size_t kept_bytes;   /* counted for it there */

    /* See connected.h. */
    struct hf_procs met; /* the numbers of jobs */
    bool was_met;

    /* See history.h. */
    bool catching_up;
    uint64_t briefed_view;

    /* For launches after the first. */
    const struct hf_world *world; /* the job's own ranks since the last restart; all before them are retired */
    uint32_t confirmed_procs;     /* every daemon knows of those below this, so they may start */
    struct hf_order *order;
    struct hf_job_requests *job_requests;
    const Hf__JobRequest *being_granted; /* at the coordinator, until its decision has come back to it */
    struct hf_names *names;
    struct hf_checkpoints *checkpoints;
    bool restarting;
    uint32_t restarts, recoveries, first_running;
    /* See restart.h. */
    uint64_t last_recovery_ms, failure_kinds;
    uint32_t unquiet_recoveries;
    bool has_new_checkpoint, node_is_stopping;

    /* For its exit status. */
    bool has_status;
    uint32_t status;
    uint32_t least_status; /* from a failure that did not end the job */
    const struct hf_proc *first_lost;
    Hf__Event **events;
    size_t event_count;

    struct hf_buffer kept_input; /* see input.h */
    bool kept_input_is_whole;

    uint64_t sink_node; /* 0 when no one takes its output */
    uint32_t sink_generation;
    bool sink_is_log;
    bool has_log;         /* some of its output has gone to a file */
    struct hf_sink *sink; /* on that node, once it is attached */
    struct hf_timer *sink_timer;

    /* This node's part. */
    struct hf_rank **ranks; /* by mailbox; one that has exited stays until its mailbox is needed */
    uint32_t rank_count, running_count;
    uint32_t next_to_start, first_with_pipes; /* process ids */
    bool mpi_announced, drain_announced;
    struct hf_job_control_block *control_block;
    struct hf_job_output *output;
    struct hf_job_input *input;
    struct hf_job_cores *cores;
    struct hf_job_pmix *pmix;
    struct hf_leftovers *leftovers;
    struct hf_held_ends *held_ends;
    int shared_output;     /* a singleton's standard output, or 0 */
    struct hf_map windows; /* by context */
    struct hf_timer *start_timer, *kill_timer;
    struct hf_list injections, entrusted;
    uint64_t next_stall_check_ms;
    uint64_t spent; /* see limits.h */
    size_t bytes_before_shortage;
    bool throttled;
    int held_fd;              /* the lock on a detached job's checkpoint directory, or -1 */
    uint64_t collected_at_ms; /* when a client last got its status */
};

static inline uint64_t hf_proc_node(const struct hf_proc *proc)
{
    return proc->placement->node->id;
}

static inline uint32_t hf_proc_rank(const struct hf_proc *proc)
{
    return proc->id - proc->world->first;
}

/* The rank that users know it by: a replacement goes by that of the process that it stands for. */
static inline uint32_t hf_proc_known_rank(const struct hf_proc *proc)
{
    return hf_proc_rank(proc->original);
}

static inline bool hf_proc_holds_slot(const struct hf_proc *proc)
{
    return !proc->lost && !proc->finalized && !proc->exited && !proc->retired;
}

static inline void hf_proc_write_off(struct hf_proc *proc)
{
    proc->world->job->written_off_count += !proc->written_off;
    proc->written_off = true;
}

static inline const Hf__App *hf_proc_app(const struct hf_proc *proc)
{
    return proc->world->apps[proc->placement->app];
}

/* Whether it is the program that started this daemon. */
static inline bool hf_proc_is_singleton(const struct hf_job *job, const struct hf_proc *proc)
{
    return job->spec->singleton && !proc->id;
}

/* Whether another launcher started it. */
static inline bool hf_proc_is_adopted(const struct hf_job *job, const struct hf_proc *proc)
{
    return job->spec->adopted && !proc->world->first;
}

/* Whether it has been cancelled or has failed, although its ranks may still be in their grace period. */
static inline bool hf_job_is_ending(const struct hf_job *job)
{
    return job->in_grace || job->ending;
}

/* The process that gets the standard input. */
static inline struct hf_proc *hf_job_reader(const struct hf_job *job)
{
    return job->procs[job->world->first + HF_MIN(job->spec->input_rank, job->world->size - 1)];
}

/* NULL for one that the record does not have. */
static inline struct hf_proc *hf_job_proc(const struct hf_job *job, uint32_t id)
{
    return id < job->proc_count ? job->procs[id] : NULL;
}

/* Whichever process has this rank of the job's MPI_COMM_WORLD by now, or NULL. */
struct hf_proc *hf_job_rank(const struct hf_job *job, uint32_t rank);

struct hf_job *hf_job_find(uint64_t id);
struct hf_job *hf_job_numbered(uint32_t number);

/* Every job that this daemon has, by id, and those of them that have not finished, oldest first. */
const struct hf_map *hf_jobs_all(void);
struct hf_list *hf_jobs_unfinished(void);

/* The coordinator is the oldest member. It decides on every job's requests. */
bool hf_is_coordinator(void);

void hf_job_publish(uint64_t job, Hf__JobFact *fact);
void hf_job_send(const struct hf_job *job, uint64_t node, Hf__JobMessage *message);

/* Ends the job everywhere. With a signal, the ranks get that and the grace period first. `reason` may be empty. */
void hf_job_end(const struct hf_job *job, uint32_t status, const char *reason, int signal_number);

/* Publishes a revoke, unless the same one has been. */
void hf_job_revoke(struct hf_job *job, const Hf__Revoke *revoke);
