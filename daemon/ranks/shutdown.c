#include "daemon/ranks/shutdown.h"

#include <signal.h>
#include <stdlib.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/checkpoint/handover.h"
#include "daemon/coordinator/convergecast.h"
#include "daemon/ranks/ranks.h"
#include "daemon/stdio/output.h"
#include "daemon/stdio/sink.h"
#include "proto/wire/grace.h"

enum {
    LOOK_MS = 10,
    /* Caps a user's --grace, so that a standing daemon stops before systemd's timeout of 90 s. */
    LONGEST_STANDING_GRACE_MS = 60 * 1000,
    /* Extra time for a cancelled job's last facts to reach every daemon. */
    LAST_FACTS_MS = 1000,
};

static void (*stop_daemon)(void);
static uint64_t began_ms;
static struct hf_timer *timer;
static uint64_t *stopping_nodes;
static size_t stopping_count;

bool hf_shutdown_is_under_way(void)
{
    return stop_daemon;
}

bool hf_shutdown_is_noted(uint64_t node)
{
    for (size_t i = 0; i < stopping_count; i++)
        if (stopping_nodes[i] == node)
            return true;
    return false;
}

void hf_shutdown_note(uint64_t node)
{
    for (size_t i = stopping_count; i--;)
        if (!hf_view_has(hf_daemon.cluster->view, stopping_nodes[i]))
            stopping_nodes[i] = stopping_nodes[--stopping_count];
    if (!hf_shutdown_is_noted(node))
        *HF_APPEND(stopping_nodes, stopping_count) = node;
}

static bool has_running_ranks(const struct hf_job *job)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        if (!job->ranks[mailbox]->exited && (job->ranks[mailbox]->child || job->ranks[mailbox]->pid))
            return true;
    return false;
}

static bool is_waited_for(struct hf_job *job, uint64_t waited_ms)
{
    uint64_t grace_ms = hf_grace_ms(job->spec);
    if (hf_daemon.is_standing)
        grace_ms = HF_MIN(grace_ms, LONGEST_STANDING_GRACE_MS);
    if (hf_daemon.is_standing && !job->rank_count && job->record->sink->node != hf_daemon.self->id)
        return false;
    if (hf_record_is_ending(job->record))
        return waited_ms < grace_ms + LAST_FACTS_MS;
    return waited_ms < HF_SIGNAL_SKEW_MS ||
           (waited_ms < grace_ms &&
            (has_running_ranks(job) || !hf_output_all_taken(job) || hf_checkpoints_are_saving(job)));
}

/* Tells an mpiexec that is attached to this stopping daemon that its job has failed, since mpiexec cannot reconnect to
 * another standing daemon to learn that. This is done only under the `abort` policy, where the loss of this node's
 * ranks is sure to end the job. */
static void tell_client_of_failure(struct hf_job *job)
{
    if (!hf_daemon.is_standing || !job->sink || !job->sink->is_client || !(job->held_ends || job->running_count) ||
        hf_record_is_ending(job->record) || job->spec->policy != HF__POLICY__POLICY_ABORT)
        return;
    char *text =
        hf_format("node %s was lost with its ranks: its daemon was stopped; ending the job", hf_daemon.self->name);
    hf_sink_send(job, HF_REPLY(EVENT, .event = HF_MESSAGE(Event, event, .text = text)));
    hf_sink_send(job, HF_REPLY(FINISHED, .finished = HF_MESSAGE(Finished, finished, .status = 128 + SIGKILL)));
    free(text);
}

static void stop_when_done(HF_UNUSED void *data)
{
    /* The ranks of a paused node cannot run, so there is no point in waiting for them. */
    bool can_wait = hf_daemon.cluster && hf_daemon.cluster->standing == HF_RUNNING;
    bool waits = !hf_handover_is_done();
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        waits = waits || (can_wait && is_waited_for(job, hf_now_ms() - began_ms));
    if (waits) {
        hf_timer_start(&timer, LOOK_MS, stop_when_done, NULL);
        return;
    }
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        tell_client_of_failure(job);
    stop_daemon();
}

void hf_shutdown_begin(void (*stop)(void))
{
    if (stop_daemon)
        return;
    stop_daemon = stop;
    began_ms = hf_now_ms();
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        hf_convergecast_publish_own(job->replica);
        if (hf_record_is_ending(job->record) || hf_daemon.cluster->standing != HF_RUNNING)
            continue;
        if (hf_daemon.cluster->view->count == 1) {
            hf_job_end_as(job, HF__JOB_INFO__END__LOST, 128 + SIGTERM, "its only daemon was told to stop", SIGTERM);
        } else if (has_running_ranks(job)) {
            hf_job_publish(job, HF_JOB_FACT(SHUTTING_DOWN, .shutting_down = HF_EMPTY));
            hf_ranks_ask_to_end(job, SIGTERM);
        }
    }
    stop_when_done(NULL);
}

void hf_shutdown_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE_VALUES(archive, stopping_nodes, stopping_count);
}
