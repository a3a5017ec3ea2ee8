/* A job as this daemon sees it: a copy of the job's record, and the job's ranks and other state on this node. */
#pragma once

#include "control.pb-c.h"
#include "daemon/base/daemon.h"
#include "daemon/coordinator/replica.h"
#include "proto/layout/control_block.h"
#include "proto/wire/archive.h"
#include "rank.pb-c.h"

/* Where a job's output and status go: an mpiexec, or a log file. */
struct hf_sink {
    void (*send)(struct hf_sink *sink, const Hf__Reply *reply);
    bool is_client, is_log;
};

struct hf_job {
    struct hf_replica *replica; /* NULL in a mirror (mirrors.h) */
    const Hf__Record *record;
    /* Copied from the record, for convenience. */
    uint64_t id;
    const Hf__JobSpec *spec;
    const Hf__Owner *owner;

    struct hf_list link;      /* in the list of unfinished jobs, or of finished ones not yet forgotten */
    size_t kept_bytes;        /* the memory that the finished job is counted as using, towards a limit */
    bool was_met;             /* another job has connected to this one (connected.h) */
    int held_fd;              /* the lock on a detached job's checkpoint directory, or -1 */
    uint64_t collected_at_ms; /* when a client was last sent the job's exit status */

    /* For the coordinator of a standing cluster. */
    uint64_t preempted_at_ms;   /* when it was last asked to give up its slots, or 0 */
    uint32_t spread_at_restart; /* the restart after which its ranks were last asked to spread */
    size_t judged_failures;     /* how many of its failures to start have been laid to their nodes, or not */

    /* For daemon/stdio/. */
    struct hf_sink *sink; /* NULL except on the node that the sink is attached to */
    struct hf_timer *sink_timer;
    struct hf_transcript *transcript;
    struct hf_job_output *output;
    struct hf_job_input *input;

    /* For daemon/checkpoint/. */
    struct hf_checkpoints *checkpoints;

    /* For daemon/ranks/. */
    struct hf_rank **ranks; /* by mailbox index; an exited rank stays until its mailbox is reused */
    uint32_t rank_count, running_count;
    uint32_t fewest_programs;  /* that any exited rank ran, or 0 while none has exited (daemon/ranks/sequels.h) */
    struct hf_map ranks_by_id; /* by process id; a rank stays until the record forgets it */
    struct hf_list unstarted;
    bool drain_announced;
    struct hf_job_control_block *control_block;
    struct hf_job_cores *cores;
    struct hf_job_pmix *pmix;
    struct hf_job_snapshots *snapshots;
    struct hf_leftovers *leftovers;
    struct hf_held_ends *held_ends;
    struct hf_farewells *farewells;
    int shared_output;     /* a singleton's stdout descriptor, which its spawned processes share; or 0 */
    struct hf_map windows; /* by key */
    struct hf_timer *start_timer, *kill_timer;
    struct hf_list injections, entrusted;
    uint64_t next_stall_check_ms;
    uint64_t spent; /* the cost of its ranks' recent requests, for rate limiting (daemon/ranks/limits.h) */
    size_t bytes_before_shortage;
    bool throttled, has_cgroup;
    uint64_t explained_oom_kills, next_memory_look_ms;
    uint64_t cpu_us, peak_bytes; /* of the ranks that have exited since this node last reported that */
};

/* Callbacks from the daemon's lower layers to its higher ones. daemon/main/ sets them. */
struct hf_job_upcalls {
    /* Checks whether the job has finished on this node. Called after output is delivered or a checkpoint written. */
    void (*work_done)(struct hf_job *job);
    /* Sends a notice to a process, if it runs on this node. */
    void (*notify)(struct hf_job *job, uint32_t proc, const Hf__Notice *notice);
    /* These pass output and events to the clients of `holdfast logs --follow` and `holdfast events --follow`. */
    bool (*is_followed)(const struct hf_job *job);
    void (*tell_followers)(const struct hf_job *job, const Hf__Reply *reply);
    void (*event_added)(const Hf__Event *event, uid_t reader);
};

extern struct hf_job_upcalls hf_job_upcalls;

/* Looks up one process. The result's `count` is 0 if the record does not have it. */
static inline struct hf_proc hf_job_proc(const struct hf_job *job, uint32_t id)
{
    return hf_record_proc(job->record, id);
}

/* hf_job_new adds a job to the table, and hf_job_free removes and frees it. */
struct hf_job *hf_job_new(struct hf_replica *replica);
void hf_job_free(struct hf_job *job);

/* Makes hf_job_numbered find the job. */
void hf_job_give_number(struct hf_job *job, uint32_t number);

/* These find only the jobs whose records this daemon has. */
struct hf_job *hf_job_find(uint64_t id);
struct hf_job *hf_job_numbered(uint32_t number);

/* These look in the directory, which lists every job of a standing cluster. */
const Hf__Listing *hf_job_listing(uint64_t id);
const Hf__Listing *hf_job_listing_numbered(uint32_t number);

static inline struct hf_job *hf_job_of(struct hf_proc proc)
{
    struct hf_job *job = hf_job_find(proc.record->id);
    return job ? job : hf_job_numbered(proc.record->number);
}

/* hf_jobs_all maps ids to all this daemon's jobs. hf_jobs_unfinished lists the unfinished ones, oldest first. */
const struct hf_map *hf_jobs_all(void);
struct hf_list *hf_jobs_unfinished(void);
struct hf_replicas *hf_jobs_replicas(void);

static inline bool hf_is_coordinator(void)
{
    return hf_cluster_is_coordinator(hf_daemon.cluster);
}

static inline const Hf__Member *hf_coordinator(void)
{
    return hf_daemon.cluster->view->members[0];
}

void hf_job_publish(const struct hf_job *job, Hf__JobFact *fact);

/* These send a message about the job to one daemon, or drop it while this daemon is still catching up on the job's
 * earlier facts (daemon/coordinator/replica.h). */
void hf_job_send(const struct hf_job *job, uint64_t node, Hf__JobMessage *message);
void hf_job_route(const struct hf_job *job, uint64_t node, Hf__JobMessage *message); /* along the job's tree */

/* Ends the job on all nodes. If `signal_number` is not 0, the ranks are first sent that signal, and have the grace
 * period to exit before they are killed. `reason` may be empty. */
void hf_job_end(const struct hf_job *job, uint32_t status, const char *reason, int signal_number);
void hf_job_end_as(const struct hf_job *job, Hf__JobInfo__End end, uint32_t status, const char *reason,
                   int signal_number);

/* For the fields that belong to no other folder. */
void hf_job_serialize(struct hf_archive *archive, struct hf_job *job);
