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

    pid_t child; /* the process that the daemon forked, and its group; 0 before it starts and after the rank exits */
    bool exited, cancelled;

    /* The MPI process. */
    struct hf_stream *stream;
    pid_t pid; /* 0 until it connects */
    int pidfd;
    struct hf_death_futex *death_futex;
    struct hf_inspector *inspector;
    struct hf_wrapped *wrapped; /* set if the MPI process is not `child` */
    uint32_t farewell;          /* the number of its last farewell frame; see farewells.h */
    bool started, called_finalize, finalized, disconnected, aborted, gone;
    int asked_to_end; /* the signal that was sent to ask it to end, or 0 */
    uint16_t port;
    char *kill_cause;
    uint32_t undecided;                     /* the number of agreements that it waits for */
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

/* Returns NULL for a process that is not on this node. Accepts a NULL `job`. */
static inline struct hf_rank *hf_rank_find(const struct hf_job *job, uint32_t id)
{
    return job ? hf_map_get(&job->ranks_by_id, id) : NULL;
}

/* Like hf_rank_find, for a process of any job. */
static inline struct hf_rank *hf_rank_of(struct hf_proc proc)
{
    return proc.count ? hf_rank_find(hf_job_of(proc), proc.id) : NULL;
}

/* Takes over a connection that has sent RankHello, and returns NULL. Otherwise returns the reason for refusing it. */
const char *hf_rank_connect(struct hf_stream *stream, pid_t pid, const Hf__RankHello *hello);

/* A signal that a terminal sends, or that cannot be caught, goes to the child's whole process group. Any other goes to
 * the MPI process, and to a wrapper only if that catches it: `tee` must outlive a program that saves its state. */
void hf_rank_signal(struct hf_rank *rank, int number);

/* Kills the rank, which is then reported as failed with this cause. */
void hf_rank_kill(struct hf_rank *rank, const char *cause);

/* Call when the MPI process is dead, dying or disconnected. Publishes whether it finalized or was lost. */
void hf_rank_gone(struct hf_rank *rank);

/* Checks the rank's death futex and socket now. Returns false if it has died, finalized or been killed. */
bool hf_rank_is_alive(struct hf_rank *rank);

/* Arranges for `rank` to be told when `other` finalizes, or at once if `other` already has. */
void hf_rank_watch(struct hf_rank *rank, struct hf_proc other);

void hf_rank_disconnect(struct hf_rank *rank);
