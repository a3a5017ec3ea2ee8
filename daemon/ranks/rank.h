/* A rank on this node. The daemon may start a wrapper script, whose descendant is the process that uses MPI. So the
 * daemon's child and the MPI process are tracked separately. */
#pragma once

#include "daemon/job/job.h"
#include "proto/base/procs.h"
#include "proto/loop/stream.h"
#include "proto/wire/archive.h"

struct hf_rank {
    struct hf_job *job;
    uint32_t id, mailbox;
    uint32_t local_rank, local_size; /* among the job's ranks on this node, when it was launched */
    uint32_t sequels;                /* how many further MPI programs its wrapper has run (sequels.h) */
    struct hf_list unstarted;

    pid_t child; /* the pid and process group of the daemon's child; 0 before the fork and after the rank exits */
    bool exited, cancelled;

    /* The fields below describe the MPI process. */
    struct hf_stream *stream;
    pid_t pid; /* 0 until it connects */
    int pidfd;
    struct hf_death_futex *death_futex;
    struct hf_inspector *inspector;
    struct hf_wrapped *wrapped; /* set if the MPI process is not `child` */
    uint32_t farewell;          /* the number in the "farewell" frames that ended its streams (farewells.h) */
    bool started, called_finalize, finalized, disconnected, aborted, gone;
    bool has_crashed, has_sent_profile; /* it may report each of these once */
    int asked_to_end;                   /* the signal with which the daemon asked the rank to end, or 0 */
    uint16_t port;
    char *kill_cause;
    uint32_t undecided;                     /* how many agreements the rank is waiting for */
    uint64_t last_requested, last_answered; /* ids of its job requests: the last published, the last answered */
    struct hf_procs askers;                 /* processes that have asked for its TCP port before it had one */
    struct hf_procs watched;                /* the processes whose finalizing the rank must be told of */
    struct hf_procs doubted;                /* finalized peers to ask whether they sent it a farewell frame */
    struct hf_procs met;                    /* the numbers of the other jobs that it has connected to */
    char *sought_name;                      /* the name in its pending MPI_Lookup_name, or NULL */
    uint64_t look_ups;                      /* counts its name look-ups, so that a stale answer is ignored */

    /* For snapshots: the last step that it has reported on, its image's size, and its standard streams' pipes. */
    uint32_t snapshot_serial;
    uint64_t image_bytes, stream_inodes[3];

    /* The state of the notices that the daemon writes to the rank's mailbox. */
    uint32_t notices_written;
    struct hf_buffer held_back;
    struct hf_list unwoken;
    bool wake_surely;
};

static inline struct hf_proc hf_rank_proc(const struct hf_rank *rank)
{
    return hf_job_proc(rank->job, rank->id);
}

/* Finds the job's process with this id. Returns NULL if it is not on this node, or if `job` is NULL. */
static inline struct hf_rank *hf_rank_find(const struct hf_job *job, uint32_t id)
{
    return job ? hf_map_get(&job->ranks_by_id, id) : NULL;
}

/* Finds a process of any job. Returns NULL if it is not on this node. */
static inline struct hf_rank *hf_rank_of(struct hf_proc proc)
{
    return proc.count ? hf_rank_find(hf_job_of(proc), proc.id) : NULL;
}

/* Accepts a process that has sent RankHello as the rank that it names, and takes over its connection. Returns NULL on
 * success, or the reason for refusing it. */
const char *hf_rank_connect(struct hf_stream *stream, pid_t pid, const Hf__RankHello *hello);

/* Signals the rank. A signal that a terminal sends, or that cannot be caught, goes to the whole process group of the
 * daemon's child. Any other signal goes only to the MPI process, and to a wrapper script that catches it. So in
 * `program | tee log`, tee keeps running while the program handles SIGTERM and saves its state. */
void hf_rank_signal(struct hf_rank *rank, int number);

/* Kills the rank, which is then reported as failed with this cause. */
void hf_rank_kill(struct hf_rank *rank, const char *cause);

/* Publishes whether the rank's MPI process finalized or failed, and closes its connections to peers and its windows.
 * Call when that process is dead or dying, or its socket to the daemon has closed. */
void hf_rank_gone(struct hf_rank *rank);

/* Checks the rank's death futex and socket now. Returns false if it has died, finalized or been killed. */
bool hf_rank_is_alive(struct hf_rank *rank);

/* Arranges for `rank` to be told when `other` finalizes, or at once if `other` already has. */
void hf_rank_watch(struct hf_rank *rank, struct hf_proc other);

void hf_rank_disconnect(struct hf_rank *rank);

void hf_rank_watch_death(struct hf_rank *rank);
void hf_rank_serialize(struct hf_archive *archive, struct hf_rank *rank);
