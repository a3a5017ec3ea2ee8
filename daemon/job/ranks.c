#include "daemon/job/ranks.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job/board.h"
#include "daemon/job/cores.h"
#include "daemon/job/data_links.h"
#include "daemon/job/inject.h"
#include "daemon/job/input.h"
#include "daemon/job/output.h"
#include "daemon/job/process.h"

enum {
    /* Ranks start in batches, so that the loop goes on answering. */
    START_BATCH_MS = 5,
    SIGNAL_GRACE_MS = 2000,
    /* A lost rank's wrapper script gets this long to pass on its status. */
    WRAPPER_GRACE_MS = 1000,
};

static void fail_to_start(struct hf_job *job, const char *what)
{
    char *reason = hf_format("cannot %s on %s: %s", what, hf_daemon.self->name, strerror(errno));
    hf_job_end(job, 1, reason, 0);
    free(reason);
}

static void start_some(void *data)
{
    struct hf_job *job = data;
    uint64_t until_ms = hf_now_ms() + START_BATCH_MS;
    bool paused = hf_daemon.cluster->standing != HF_RUNNING;
    while (!paused && job->started_count < job->rank_count && hf_now_ms() <= until_ms) {
        struct hf_rank *rank = job->ranks[job->started_count++];
        if (job->spec->singleton)
            continue;
        if (!rank->cancelled && !rank->kill_cause && job->board && hf_process_start(rank))
            continue;
        if (!rank->cancelled && !rank->kill_cause && job->board)
            fail_to_start(job, "start a process");
        rank->cancelled |= !rank->kill_cause;
        hf_ranks_exited(rank, 0, SIGKILL);
    }
    if (job->started_count < job->rank_count)
        hf_timer_start(&job->start_timer, paused ? hf_cluster_tick_ms(hf_daemon.cluster) : 1, start_some, job);
}

void hf_ranks_launch(struct hf_job *job, const struct hf_world *world)
{
    for (uint32_t id = world->first; id < world->first + world->size; id++) {
        struct hf_proc *proc = job->procs[id];
        if (hf_proc_node(proc) != hf_daemon.self->id)
            continue;
        proc->local = hf_duplicate(&(struct hf_rank){.job = job, .proc = proc, .pidfd = -1}, sizeof *proc->local);
        hf_list_init(&proc->local->unwoken);
        *HF_APPEND(job->ranks, job->rank_count) = proc->local;
        job->running_count++;
        job->drain_announced = false;
    }
    if (job->started_count == job->rank_count)
        return;
    bool crowded = hf_cores_assign(job);
    if (!hf_board_prepare(job, crowded))
        fail_to_start(job, "make shared memory");
    start_some(job);
}

void hf_ranks_exited(struct hf_rank *rank, int code, int signal_number)
{
    if (rank->exited)
        return;
    struct hf_job *job = rank->job;
    rank->exited = true;
    hf_rank_gone(rank);
    hf_output_close_pipes(job, rank->proc->id);
    Hf__ProcExited *exited = HF_MESSAGE(ProcExited, proc_exited, .proc = rank->proc->id, .code = (uint32_t)code,
                                        .signal = (uint32_t)signal_number, .cancelled = rank->cancelled);
    hf_job_publish(job->id, HF_JOB_FACT(EXITED, .exited = exited));
    job->running_count--;
    hf_ranks_check_drained(job);
}

void hf_ranks_check_drained(struct hf_job *job)
{
    if (job->running_count || job->drain_announced || !hf_output_all_taken(job))
        return;
    job->drain_announced = true;
    hf_job_publish(job->id, HF_JOB_FACT(DRAINED, .drained = HF_EMPTY));
}

void hf_ranks_signal(struct hf_job *job, int number)
{
    for (uint32_t seat = 0; seat < job->rank_count; seat++)
        if (!job->ranks[seat]->exited)
            hf_rank_signal(job->ranks[seat], number);
}

static void kill_all(void *job)
{
    hf_ranks_signal(job, SIGKILL);
}

void hf_ranks_end(struct hf_job *job, int signal_number)
{
    for (uint32_t seat = 0; seat < job->rank_count; seat++) {
        struct hf_rank *rank = job->ranks[seat];
        if (rank->exited || rank->proc->lost)
            continue;
        rank->cancelled = true;
        hf_rank_signal(rank, signal_number ? signal_number : SIGKILL);
    }
    hf_timer_start(&job->kill_timer, signal_number ? SIGNAL_GRACE_MS : WRAPPER_GRACE_MS, kill_all, job);
}

void hf_ranks_tell_watchers(struct hf_job *job, const struct hf_proc *finalized)
{
    for (uint32_t seat = 0; seat < job->rank_count; seat++)
        if (hf_procs_contain(job->ranks[seat]->watched, finalized->id))
            hf_rank_watch(job->ranks[seat], finalized);
}

void hf_ranks_release(struct hf_job *job)
{
    hf_timer_stop(&job->start_timer);
    hf_timer_stop(&job->kill_timer);
    hf_injections_disarm(job);
    hf_data_links_release(job);
    for (uint32_t seat = 0; seat < job->rank_count; seat++) {
        struct hf_rank *rank = job->ranks[seat];
        hf_rank_disconnect(rank);
        if (rank->pidfd >= 0)
            close(rank->pidfd);
        hf_procs_clear(&rank->askers);
        hf_procs_clear(&rank->watched);
        hf_buffer_clear(&rank->held_back);
        hf_list_remove(&rank->unwoken);
        rank->proc->local = NULL;
        free(rank->kill_cause);
        free(rank);
    }
    job->rank_count = 0;
    hf_output_release(job);
    hf_input_release(job);
    hf_board_release(job);
    hf_cores_release(job);
}
