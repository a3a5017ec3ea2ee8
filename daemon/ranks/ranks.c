#include "daemon/ranks/ranks.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/ranks/cgroups.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/cores.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/environment.h"
#include "daemon/ranks/farewells.h"
#include "daemon/ranks/held_ends.h"
#include "daemon/ranks/inject.h"
#include "daemon/ranks/leftovers.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/process.h"
#include "daemon/ranks/reaper.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/ranks/snapshots.h"
#include "daemon/ranks/wrapped.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "daemon/stdio/transcript.h"
#include "proto/base/crash_point.h"
#include "proto/wire/grace.h"
#include "proto/wire/policy.h"

enum {
    /* The daemon forks ranks for at most this long at a time, so that its event loop stays responsive. */
    START_BATCH_MS = 5,
    /* Caps the grace period of a job that is cancelled with SIGPIPE. No one reads its output any more, and a program
     * that ignores SIGPIPE, as Python does, would run for the whole period. */
    SIGPIPE_GRACE_MS = 2000,
    /* The wrapper script of a rank that failed gets this long to exit with the rank's status, before it is killed. */
    WRAPPER_GRACE_MS = 1000,
    /* Ranks that another launcher started are killed only after this delay. That launcher stops showing output once its
     * ranks are gone, and the reason for the job's end must be shown first. */
    ADOPTED_GRACE_MS = 200,
};

/* A job stays on the hosts that its user named, unless it has already had to restart. */
static bool may_start_elsewhere(const struct hf_rank *rank)
{
    const struct hf_job *job = rank->job;
    return hf_daemon.is_standing && !hf_rank_proc(rank).world->request &&
           (job->spec->any_host || job->record->restarts);
}

void hf_ranks_never_ran(struct hf_rank *rank, uint32_t status, const char *reason)
{
    Hf__Cause *cause = HF_MESSAGE(Cause, cause, .text = (char *)reason);
    Hf__StartFailure *failure =
        HF_MESSAGE(StartFailure, start_failure, .node = hf_daemon.self->name, .reason = (char *)reason,
                   .status = status, .restarts = rank->job->record->restarts);
    if (hf_world_is_spawn(hf_rank_proc(rank).world) && !hf_rank_proc(rank).world->layout)
        hf_job_publish(rank->job, HF_JOB_FACT(ARRIVED, HF_GROUP_OF_ONE(rank->id), .arrived = cause));
    else if (may_start_elsewhere(rank))
        hf_job_publish(rank->job, HF_JOB_FACT(START_FAILED, .start_failed = failure));
    else
        hf_job_end(rank->job, status, reason, 0);
    rank->cancelled = true;
}

/* Returns the text "cannot WHAT on NODE: " followed by errno's description. The caller frees it. */
static char *describe_errno(const char *what)
{
    return hf_format("cannot %s on %s: %s", what, hf_daemon.self->name, strerror(errno));
}

static bool next_may_start(const struct hf_job *job)
{
    const struct hf_rank *next = HF_LIST_FIRST(&job->unstarted, struct hf_rank, unstarted);
    return next && (next->id < job->record->confirmed_procs || next->cancelled);
}

static void start_some(void *data)
{
    struct hf_job *job = data;
    uint64_t until_ms = hf_now_ms() + START_BATCH_MS;
    bool paused =
        hf_daemon.cluster->standing != HF_RUNNING || (!hf_record_is_ending(job->record) && !job->record->restarting &&
                                                      (job->record->stopped || hf_shutdown_is_under_way()));
    while (!paused && next_may_start(job) && hf_now_ms() <= until_ms) {
        struct hf_rank *rank = HF_CONTAINER(job->unstarted.next, struct hf_rank, unstarted);
        hf_list_remove(&rank->unstarted);
        HF_CRASH_POINT("job.starting_rank");
        if (hf_proc_is_singleton(hf_rank_proc(rank)) || hf_proc_is_adopted(hf_rank_proc(rank)))
            continue;
        if (!rank->cancelled && !rank->kill_cause && job->control_block && hf_process_start(rank))
            continue;
        if (!rank->cancelled && !rank->kill_cause && job->control_block) {
            char *reason = describe_errno("start a process");
            hf_ranks_never_ran(rank, 1, reason);
            free(reason);
        }
        rank->cancelled |= !rank->kill_cause;
        hf_ranks_exited(rank, 0, SIGKILL);
    }
    if (next_may_start(job))
        hf_timer_start(&job->start_timer, paused ? hf_cluster_tick_ms(hf_daemon.cluster) : 1, start_some, job);
}

/* Has the ranks forked in the event loop's next iteration, so that queued messages go out to the other nodes first. */
void hf_ranks_start(struct hf_job *job)
{
    if (next_may_start(job))
        hf_timer_start(&job->start_timer, 0, start_some, job);
}

/* Tells the new ranks, whose ids begin at `first`, of the processes that have already died. A communicator that they
 * join may contain such processes. */
static void tell_of_earlier_deaths(struct hf_job *job, uint32_t first)
{
    for (int with_node = 0; with_node < 2; with_node++) {
        struct hf_runs dead = {0};
        HF_EACH_RUN (proc, job->record, job->record->world_first, UINT32_MAX)
            if (proc.state->lost && proc.state->node_lost == with_node)
                hf_runs_add(&dead, proc.id, proc.count);
        struct hf_procs list = hf_runs_list(dead);
        Hf__Lost *lost = HF_MESSAGE(Lost, lost, .n_procs = list.count, .procs = list.ids, .with_node = with_node);
        if (list.count)
            hf_notify_all(job, HF_NOTICE(LOST, .lost = lost), &(struct hf_runs){(uint32_t[]){first, HF_PROC_LIMIT}, 2});
        hf_procs_clear(&list);
        hf_runs_clear(&dead);
    }
}

/* Frees an exited rank's resources. The struct is kept, to show that the rank ran here and which mailbox it had. */
static void empty_rank(struct hf_rank *rank)
{
    hf_rank_disconnect(rank);
    if (rank->pidfd >= 0)
        close(rank->pidfd);
    rank->pidfd = -1;
    hf_wrapped_release(rank);
    hf_procs_clear(&rank->doubted);
    hf_procs_clear(&rank->askers);
    hf_procs_clear(&rank->watched);
    hf_procs_clear(&rank->met);
    free(rank->sought_name);
    rank->sought_name = NULL;
    hf_buffer_clear(&rank->held_back);
    hf_list_remove(&rank->unwoken);
    hf_list_remove(&rank->unstarted);
}

static void free_rank(struct hf_rank *rank)
{
    empty_rank(rank);
    free(rank->kill_cause);
    free(rank);
}

/* Gives the rank the first free mailbox from `mailbox` on. Returns the index after that mailbox. */
static uint32_t take_mailbox(struct hf_job *job, struct hf_rank *rank, uint32_t mailbox)
{
    while (mailbox < job->rank_count && !job->ranks[mailbox]->exited)
        mailbox++;
    if (mailbox == job->rank_count) {
        *HF_APPEND(job->ranks, job->rank_count) = rank;
    } else {
        (hf_rank_find(job, job->ranks[mailbox]->id) ? empty_rank : free_rank)(job->ranks[mailbox]);
        hf_mailbox_clear(job, mailbox);
        job->ranks[mailbox] = rank;
    }
    rank->mailbox = mailbox;
    return mailbox + 1;
}

static uint32_t add_rank(struct hf_job *job, uint32_t id, uint32_t mailbox)
{
    struct hf_rank *rank = hf_allocate(sizeof *rank);
    *rank = (struct hf_rank){
        .job = job, .id = id, .pidfd = -1, .cancelled = job->record->ending || job->record->restarting};
    hf_list_init(&rank->unwoken);
    hf_list_append(&job->unstarted, &rank->unstarted);
    hf_map_put(&job->ranks_by_id, id, rank);
    job->running_count++;
    job->drain_announced = false;
    return take_mailbox(job, rank, mailbox);
}

void hf_ranks_launch(struct hf_job *job, uint32_t first)
{
    uint32_t mailbox = 0;
    HF_EACH_PLACEMENT (placement, job->record, first)
        for (uint32_t id = placement.first; placement.node == hf_daemon.self->id && id < placement.end; id++)
            mailbox = add_rank(job, id, mailbox);
    if (!job->rank_count)
        return;
    hf_environment_number_ranks(job, first);
    if (!hf_control_block_prepare(job, hf_cores_assign(job))) {
        char *reason = describe_errno("make shared memory");
        hf_job_end(job, 1, reason, 0);
        free(reason);
        /* Mark the new ranks as gone, so that nothing touches their mailboxes, which have no memory. */
        HF_LIST_EACH (rank, &job->unstarted, struct hf_rank, unstarted)
            if (rank->id >= first)
                rank->cancelled = rank->gone = true;
    }
    if (job->spec->policy == HF__POLICY__POLICY_CONTINUE)
        tell_of_earlier_deaths(job, first);
    hf_ranks_start(job);
}

/* Whether the rank ended normally, in which case the daemon waits for any processes that it left running. A rank that
 * was asked to end by a signal has ended normally only if it finalized. */
static bool ends_well(const struct hf_rank *rank, int code, int signal_number)
{
    if (signal_number || rank->cancelled || rank->job->record->ending || rank->job->record->restarting)
        return false;
    return rank->finalized || (!rank->pid && !code && !rank->asked_to_end);
}

void hf_ranks_exited(struct hf_rank *rank, int code, int signal_number)
{
    if (rank->exited)
        return;
    struct hf_job *job = rank->job;
    hf_pmix_drain(job);
    rank->exited = true;
    hf_rank_gone(rank);
    hf_wrapped_correct(rank, &code, &signal_number);
    hf_wrapped_release(rank);
    if (rank->id == hf_record_reader(job->record))
        hf_input_check(job);
    bool ended_well = ends_well(rank, code, signal_number);
    hf_leftovers_adopt(job, rank->child, ended_well);
    rank->child = 0;
    if (!ended_well)
        hf_output_close_pipes(job, rank->id);
    if (rank->pidfd >= 0)
        close(rank->pidfd);
    rank->pidfd = -1;
    Hf__Exited *exited = HF_MESSAGE(Exited, exited, .code = (uint32_t)code, .signal = (uint32_t)signal_number,
                                    .cancelled = rank->cancelled, .sequels = rank->sequels);
    bool gave_up = hf_spec_restarts(job->spec) && rank->pid && !rank->finalized && !signal_number;
    hf_held_ends_publish(job, HF_JOB_FACT(EXITED, HF_GROUP_OF_ONE(rank->id), .exited = exited), gave_up);
    HF_CRASH_POINT("job.rank_exited");
    hf_checkpoints_end_loans(job, rank->id);
    job->running_count--;
    hf_ranks_check_drained(job);
}

static void announce_drained(struct hf_job *job)
{
    struct hf_runs undrained = hf_record_undrained_on(job->record, hf_daemon.self->id);
    if (undrained.count) {
        Hf__JobFact *fact = HF_JOB_FACT(DRAINED, HF_GROUP(undrained), .drained = HF_EMPTY, .cpu_ms = job->cpu_us / 1000,
                                        .peak_bytes = job->peak_bytes);
        job->cpu_us = 0;
        hf_held_ends_publish(job, fact, false);
    }
    hf_runs_clear(&undrained);
}

void hf_ranks_check_drained(struct hf_job *job)
{
    if (job->running_count || job->drain_announced || hf_leftovers_remain(job))
        return;
    /* Close the remaining output pipes. Those of ranks that ended normally were kept open for the processes that the
     * ranks left running. */
    hf_output_close_pipes(job, HF_EVERY_PROC);
    if (job->drain_announced || !hf_output_all_taken(job) || hf_checkpoints_are_saving(job))
        return;
    job->drain_announced = true;
    hf_transcript_flush(job);
    announce_drained(job);
    HF_CRASH_POINT("job.drained");
}

void hf_ranks_signal(struct hf_job *job, int number)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        if (!job->ranks[mailbox]->exited)
            hf_rank_signal(job->ranks[mailbox], number);
}

static void kill_all(void *job)
{
    hf_ranks_signal(job, SIGKILL);
}

void hf_ranks_kill(struct hf_job *job)
{
    bool deferred = job->spec->adopted && job->record->ending;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        if (rank->exited || (hf_rank_proc(rank).state->lost && !job->record->in_grace))
            continue;
        rank->cancelled = true;
        if (!deferred)
            hf_rank_signal(rank, SIGKILL);
    }
    hf_timer_start(&job->kill_timer, deferred ? ADOPTED_GRACE_MS : WRAPPER_GRACE_MS, kill_all, job);
    hf_leftovers_kill(job);
    if (job->rank_count)
        hf_ranks_check_drained(job);
    hf_ranks_start(job);
}

void hf_ranks_ask_to_end(struct hf_job *job, int signal_number)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        if (rank->exited || rank->asked_to_end)
            continue;
        rank->asked_to_end = signal_number;
        hf_rank_signal(rank, rank->aborted ? SIGKILL : signal_number);
        /* A stopped process would not act on the signal until it is continued. */
        if (hf_daemon.cluster->standing == HF_RUNNING)
            hf_rank_signal(rank, SIGCONT);
    }
}

static void end_grace(void *data)
{
    struct hf_job *job = data;
    hf_job_end(job, job->record->status, "the grace period has passed (see --grace)", 0);
    kill_all(job);
}

void hf_ranks_cancel(struct hf_job *job, int signal_number)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        job->ranks[mailbox]->cancelled |= !job->ranks[mailbox]->child && !job->ranks[mailbox]->pid;
    hf_ranks_ask_to_end(job, signal_number);
    uint64_t grace_ms = hf_grace_ms(job->spec);
    if (job->rank_count || hf_is_coordinator())
        hf_timer_start(&job->kill_timer, signal_number == SIGPIPE ? HF_MIN(grace_ms, SIGPIPE_GRACE_MS) : grace_ms,
                       end_grace, job);
    hf_ranks_start(job);
}

void hf_ranks_kill_some(struct hf_job *job, uint32_t first, uint32_t count, const char *cause)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        if (rank->exited || rank->id - first >= count)
            continue;
        rank->cancelled |= hf_rank_proc(rank).state->retired;
        if (cause)
            hf_rank_kill(rank, cause);
        else
            hf_rank_signal(rank, SIGKILL);
    }
}

void hf_ranks_tell_lost(struct hf_job *job, struct hf_runs group, bool with_node)
{
    if (!job->rank_count)
        return;
    struct hf_procs lost = hf_runs_list(group);
    Hf__Lost *notice = HF_MESSAGE(Lost, lost, .n_procs = lost.count, .procs = lost.ids, .with_node = with_node);
    hf_notify_all(job, HF_NOTICE(LOST, .lost = notice), NULL);
    HF_CRASH_POINT("verdict.posted");
    hf_pmix_tell_lost(job, group);
    hf_procs_clear(&lost);
}

void hf_ranks_decided(struct hf_job *job, const Hf__Vote *decision)
{
    hf_replica_note_decision(job->replica, decision->tally);
    if (!job->record->ending)
        hf_notify_all(job, HF_NOTICE(DECIDED, .decided = (Hf__Vote *)decision), &HF_RUNS_OF(decision));
}

void hf_ranks_answer(struct hf_job *job, const Hf__Decision *decision)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        if (hf_runs_contain(HF_RUNS_OF(decision), rank->id)) {
            rank->last_answered = decision->job_request;
            hf_notify(rank, HF_NOTICE(ANSWER, .answer = decision->answer));
        }
    }
}

void hf_ranks_forget_some(struct hf_job *job, uint32_t first, uint32_t count)
{
    /* Ids below `world_first` are skipped: those ranks are from before a restart, and were freed at the restart. */
    for (uint32_t id = first; first >= job->record->world_first && id < first + count; id++) {
        struct hf_rank *rank = hf_map_remove(&job->ranks_by_id, id);
        if (rank && job->ranks[rank->mailbox] != rank)
            free_rank(rank);
    }
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        hf_procs_remove_between(&job->ranks[mailbox]->watched, first, first + count);
    hf_farewells_forget(job, first, count);
}

void hf_ranks_forget(struct hf_job *job)
{
    hf_timer_stop(&job->start_timer);
    hf_timer_stop(&job->kill_timer);
    hf_leftovers_kill(job);
    hf_output_close_pipes(job, HF_EVERY_PROC);
    hf_data_links_release(job);
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        if (!hf_rank_find(job, job->ranks[mailbox]->id))
            free_rank(job->ranks[mailbox]);
    HF_MAP_EACH (rank, &job->ranks_by_id, struct hf_rank)
        free_rank(rank);
    hf_map_clear(&job->ranks_by_id);
    free(job->ranks);
    job->ranks = NULL;
    job->rank_count = job->fewest_programs = 0;
    hf_input_release(job);
    hf_control_block_release(job);
    hf_cores_release(job);
    hf_pmix_release(job);
}

void hf_ranks_release(struct hf_job *job)
{
    if (hf_daemon.is_standing && job->control_block)
        hf_reaper_end_job(job->id);
    hf_cgroup_release(job);
    hf_close_later(job->held_fd);
    job->held_fd = -1;
    hf_injections_disarm(job);
    hf_snapshots_release(job);
    hf_held_ends_drop(job);
    if (!job->was_met)
        hf_farewells_release(job);
    hf_ranks_forget(job);
    hf_checkpoints_release(job);
    hf_output_release(job);
}

void hf_ranks_serialize_timers(struct hf_archive *archive, struct hf_job *job)
{
    hf_timer_serialize(archive, "start", &job->start_timer, start_some, job);
    hf_timer_serialize(archive, "kill", &job->kill_timer, kill_all, job);
    hf_timer_serialize(archive, "grace", &job->kill_timer, end_grace, job);
}
