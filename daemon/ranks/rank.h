/* A process of a job on this node. The process that the daemon starts may be a script, and the one that uses MPI its
 * descendant, so the two are followed separately. */
#pragma once

#include "daemon/job/job.h"
#include "proto/base/procs.h"
#include "proto/loop/stream.h"

struct hf_rank {
    struct hf_job *job;
    uint32_t id, mailbox;
    struct hf_list unstarted;

    pid_t child; /* also its process group; 0 before it starts and once the rank has exited */
    bool exited, cancelled;

    /* The MPI process. */
    struct hf_stream *stream;
    pid_t pid; /* 0 until it connects */
    int pidfd;
    struct hf_death_futex *death_futex;
    struct hf_inspector *inspector;
    struct hf_wrapped *wrapped; /* if it is not the child */
    uint32_t farewell;          /* the number of its last one; see farewells.h */
    bool started, called_finalize, finalized, disconnected, aborted, gone;
    int asked_to_end; /* by this signal, or 0 */
    uint16_t port;
    char *kill_cause;
    uint32_t undecided;                     /* agreements that it waits for */
    uint64_t last_requested, last_answered; /* ids of job requests */
    struct hf_procs askers;                 /* processes elsewhere that wait for its port */
    struct hf_procs watched;                /* processes whose finalizing it is to hear of */
    struct hf_procs doubted;                /* processes that may have sent it no farewell */
    struct hf_procs met;                    /* the numbers of the other jobs that it hears of */

    /* Notices. */
    uint32_t notices_written;
    struct hf_buffer held_back;
    struct hf_list unwoken;
    bool wake_surely;
};

static inline struct hf_proc hf_rank_proc(const struct hf_rank *rank)
{
    return hf_job_proc(rank->job, rank->id);
}

/* NULL for a process that is not on this node. Accepts a NULL `job`. */
static inline struct hf_rank *hf_rank_find(const struct hf_job *job, uint32_t id)
{
    return job ? hf_map_get(&job->ranks_by_id, id) : NULL;
}

/* The same for a process of any job. */
static inline struct hf_rank *hf_rank_of(struct hf_proc proc)
{
    return proc.count ? hf_rank_find(hf_job_of(proc), proc.id) : NULL;
}

/* Serves a connection that has sent RankHello. Returns why not, or NULL. */
const char *hf_rank_connect(struct hf_stream *stream, pid_t pid, const Hf__RankHello *hello);

/* A signal that a terminal sends, or that cannot be caught, goes to the child's whole process group. Any other goes to
 * the MPI process, and to a wrapper only if that catches it: `tee` must outlive a program that saves its state. */
void hf_rank_signal(struct hf_rank *rank, int number);

/* Kills the rank, which is then lost for this cause. */
void hf_rank_kill(struct hf_rank *rank, const char *cause);

/* The MPI process is dead, or as good as. Publishes what became of it. */
void hf_rank_gone(struct hf_rank *rank);

/* Whether it has been seen to be alive just now. */
bool hf_rank_is_alive(struct hf_rank *rank);

/* Has it told when `other` finalizes, or now if that has. */
void hf_rank_watch(struct hf_rank *rank, struct hf_proc other);

void hf_rank_disconnect(struct hf_rank *rank);
