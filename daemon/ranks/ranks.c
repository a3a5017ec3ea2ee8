#include "daemon/ranks/ranks.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/checkpoint/store.h"
#include "daemon/coordinator/job_requests.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/cores.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/held_ends.h"
#include "daemon/ranks/inject.h"
#include "daemon/ranks/leftovers.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/process.h"
#include "daemon/ranks/reaper.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/ranks/wrapped.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "daemon/stdio/transcript.h"
#include "proto/base/crash_point.h"
#include "proto/wire/grace.h"

enum {
    /* Ranks start in batches, so that the loop goes on answering. */
    START_BATCH_MS = 5,
    /* No one reads the job's output any more, and Python ignores this signal. */
    SIGPIPE_GRACE_MS = 2000,
    /* A lost rank's wrapper script gets this long to pass on its status. */
    WRAPPER_GRACE_MS = 1000,
    /* Another launcher stops showing output once its processes are gone, and the reason for the end must be out. */
    ADOPTED_GRACE_MS = 200,
};

void hf_ranks_never_ran(struct hf_rank *rank, uint32_t status, const char *reason)
{
    Hf__ProcEvent *event = HF_MESSAGE(ProcEvent, proc_event, .proc = rank->proc->id, .cause = (char *)reason);
    if (hf_job_request_is_spawn(rank->proc->world->job_request))
        hf_job_publish(rank->job->id, HF_JOB_FACT(ARRIVED, .arrived = event));
    else
        hf_job_end(rank->job, status, reason, 0);
    rank->cancelled = true;
}

/* The caller frees it. */
static char *describe_errno(const char *what)
{
    return hf_format("cannot %s on %s: %s", what, hf_daemon.self->name, strerror(errno));
}

static bool next_may_start(struct hf_job *job)
{
    while (job->next_to_start < job->proc_count && !job->procs[job->next_to_start]->local)
        job->next_to_start++;
    const struct hf_rank *next = job->next_to_start < job->proc_count ? job->procs[job->next_to_start]->local : NULL;
    return next && (next->proc->id < job->confirmed_procs || next->cancelled);
}

static void start_some(void *data)
{
    struct hf_job *job = data;
    uint64_t until_ms = hf_now_ms() + START_BATCH_MS;
    bool paused = hf_daemon.cluster->standing != HF_RUNNING ||
                  (!hf_job_is_ending(job) && !job->restarting && (job->stopped || hf_shutdown_is_under_way()));
    while (!paused && next_may_start(job) && hf_now_ms() <= until_ms) {
        struct hf_rank *rank = job->procs[job->next_to_start++]->local;
        HF_CRASH_POINT("job.starting_rank");
        if (hf_proc_is_singleton(job, rank->proc) || hf_proc_is_adopted(job, rank->proc))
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

/* In the loop's next turn, so that the news leaves for the other nodes first. */
void hf_ranks_start(struct hf_job *job)
{
    if (next_may_start(job))
        hf_timer_start(&job->start_timer, 0, start_some, job);
}

/* The communicators that a newcomer joins may have members that died before it. */
static void tell_of_earlier_deaths(struct hf_job *job, uint32_t first)
{
    for (int with_node = 0; with_node < 2; with_node++) {
        Hf__Lost *lost = HF_MESSAGE(Lost, lost, .with_node = with_node);
        for (uint32_t id = job->world->first; id < job->proc_count; id++)
            if (job->procs[id]->lost && job->procs[id]->node_lost == with_node)
                *HF_APPEND(lost->procs, lost->n_procs) = id;
        for (uint32_t id = first; lost->n_procs && id < job->proc_count; id++)
            if (job->procs[id]->local)
                hf_notify(job->procs[id]->local, HF_NOTICE(LOST, .lost = lost));
        free(lost->procs);
    }
}

/* Of a rank that has exited, only the struct stays, since windows and data links may point at it. */
static void empty_rank(struct hf_rank *rank)
{
    hf_rank_disconnect(rank);
    if (rank->pidfd >= 0)
        close(rank->pidfd);
    rank->pidfd = -1;
    hf_wrapped_release(rank);
    hf_message_free(rank->finalize);
    rank->finalize = NULL;
    hf_procs_clear(&rank->askers);
    hf_procs_clear(&rank->watched);
    hf_procs_clear(&rank->met);
    hf_buffer_clear(&rank->held_back);
    hf_list_remove(&rank->unwoken);
}

/* Takes the first free mailbox from `mailbox` on, and returns the next. */
static uint32_t take_mailbox(struct hf_job *job, struct hf_rank *rank, uint32_t mailbox)
{
    while (mailbox < job->rank_count && !job->ranks[mailbox]->exited)
        mailbox++;
    if (mailbox == job->rank_count) {
        *HF_APPEND(job->ranks, job->rank_count) = rank;
    } else {
        empty_rank(job->ranks[mailbox]);
        hf_mailbox_clear(job, mailbox);
        job->ranks[mailbox] = rank;
    }
    rank->proc->mailbox = mailbox;
    return mailbox + 1;
}

void hf_ranks_launch(struct hf_job *job, uint32_t first)
{
    uint32_t mailbox = 0;
    for (uint32_t id = first; id < job->proc_count; id++) {
        struct hf_proc *proc = job->procs[id];
        if (hf_proc_node(proc) != hf_daemon.self->id)
            continue;
        proc->local = hf_duplicate(&(struct hf_rank){.job = job, .proc = proc, .pidfd = -1}, sizeof *proc->local);
        hf_list_init(&proc->local->unwoken);
        proc->local->cancelled = job->ending || job->restarting;
        mailbox = take_mailbox(job, proc->local, mailbox);
        job->running_count++;
        job->drain_announced = false;
    }
    if (!job->rank_count)
        return;
    if (!hf_control_block_prepare(job, hf_cores_assign(job))) {
        char *reason = describe_errno("make shared memory");
        hf_job_end(job, 1, reason, 0);
        free(reason);
        /* Their mailboxes have no memory behind them. */
        for (uint32_t id = first; id < job->proc_count; id++)
            if (job->procs[id]->local)
                job->procs[id]->local->cancelled = job->procs[id]->local->gone = true;
    }
    if (job->spec->policy == HF__POLICY__POLICY_CONTINUE)
        tell_of_earlier_deaths(job, first);
    hf_ranks_start(job);
}

/* After a signal that cancels the job, only a program that finalized has output worth waiting for. */
static bool ends_well(const struct hf_rank *rank, int code, int signal_number)
{
    if (signal_number || rank->cancelled || rank->job->ending || rank->job->restarting)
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
    if (rank->proc == hf_job_reader(job))
        hf_input_check(job);
    bool ended_well = ends_well(rank, code, signal_number);
    hf_leftovers_adopt(job, rank->child, ended_well);
    rank->child = 0;
    if (!ended_well)
        hf_output_close_pipes(job, rank->proc->id);
    if (rank->pidfd >= 0)
        close(rank->pidfd);
    rank->pidfd = -1;
    Hf__ProcExited *exited = HF_MESSAGE(ProcExited, proc_exited, .proc = rank->proc->id, .code = (uint32_t)code,
                                        .signal = (uint32_t)signal_number, .cancelled = rank->cancelled);
    bool gave_up = job->spec->policy == HF__POLICY__POLICY_RESTART && rank->pid && !rank->finalized && !signal_number;
    hf_held_ends_publish(job, HF_JOB_FACT(EXITED, .exited = exited), gave_up);
    HF_CRASH_POINT("job.rank_exited");
    job->running_count--;
    hf_ranks_check_drained(job);
}

/* Those of ranks that ended well stay open for what they left running. */
static void close_last_pipes(struct hf_job *job)
{
    for (; job->first_with_pipes < job->proc_count; job->first_with_pipes++)
        if (job->procs[job->first_with_pipes]->local)
            hf_output_close_pipes(job, job->first_with_pipes);
}

void hf_ranks_check_drained(struct hf_job *job)
{
    if (job->running_count || job->drain_announced || hf_leftovers_remain(job))
        return;
    close_last_pipes(job);
    if (job->drain_announced || !hf_output_all_taken(job) || hf_checkpoints_are_saving(job))
        return;
    job->drain_announced = true;
    hf_transcript_flush(job);
    hf_held_ends_publish(job, HF_JOB_FACT(DRAINED, .drained = HF_EMPTY), false);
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
    bool deferred = job->spec->adopted && job->ending;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        if (rank->exited || (rank->proc->lost && !job->in_grace))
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
        /* A stopped process would not see it. */
        if (hf_daemon.cluster->standing == HF_RUNNING)
            hf_rank_signal(rank, SIGCONT);
    }
}

static void end_grace(void *data)
{
    struct hf_job *job = data;
    hf_job_end(job, job->status, "the grace period has passed (see --grace)", 0);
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

void hf_ranks_forget(struct hf_job *job)
{
    hf_timer_stop(&job->start_timer);
    hf_timer_stop(&job->kill_timer);
    hf_leftovers_kill(job);
    close_last_pipes(job);
    hf_data_links_release(job);
    for (uint32_t id = job->world->first; id < job->proc_count; id++) {
        struct hf_rank *rank = job->procs[id]->local;
        if (!rank)
            continue;
        empty_rank(rank);
        rank->proc->local = NULL;
        free(rank->kill_cause);
        free(rank);
    }
    job->rank_count = 0;
    hf_input_release(job);
    hf_control_block_release(job);
    hf_cores_release(job);
    hf_pmix_release(job);
}

void hf_ranks_release(struct hf_job *job)
{
    if (hf_daemon.is_standing && job->control_block)
        hf_reaper_end_job(job->id);
    hf_part_close(job->held_fd);
    job->held_fd = -1;
    hf_injections_disarm(job);
    hf_held_ends_drop(job);
    hf_buffer_clear(&job->kept_input);
    hf_ranks_forget(job);
    hf_checkpoints_release(job);
    hf_output_release(job);
}
