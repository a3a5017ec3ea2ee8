#include "daemon/stdio/sink.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/job/outage.h"
#include "daemon/record/outcome.h"
#include "daemon/stdio/log_sink.h"
#include "daemon/stdio/output.h"

static void replace_sink(struct hf_job *job, struct hf_sink *sink)
{
    if (job->sink && job->sink->is_log)
        hf_log_sink_close(job->sink);
    job->sink = sink;
}

void hf_sink_send(struct hf_job *job, const Hf__Reply *reply)
{
    if (job->sink)
        job->sink->send(job->sink, reply);
}

void hf_sink_tell_progress(struct hf_job *job, Hf__Progress *progress)
{
    const Hf__Attached *sink = job->record->sink;
    if (job->spec->shows_progress && sink->node && !sink->to_log)
        (job->replica->is_large ? hf_job_route : hf_job_send)(job, sink->node,
                                                              HF_JOB_MESSAGE(PROGRESS, .progress = progress));
}

void hf_sink_took(struct hf_job *job, uint64_t node, uint64_t sequence)
{
    (job->replica->is_large ? hf_job_route : hf_job_send)(
        job, node,
        HF_JOB_MESSAGE(OUTPUT_TAKEN, .output_taken = HF_MESSAGE(OutputTaken, output_taken, .sequence = sequence)));
}

void hf_sink_finished(struct hf_job *job)
{
    Hf__Finished finished = hf_outcome_finished(job->record);
    hf_sink_send(job, HF_REPLY(FINISHED, .finished = &finished));
    /* A standing daemon closes the log sink now. A private daemon keeps it open, because having a sink keeps the daemon
     * alive to answer `holdfast wait`. */
    if (hf_daemon.is_standing && job->sink && job->sink->is_log)
        replace_sink(job, NULL);
}

/* Tells a reconnected mpiexec which file got the job's output while mpiexec was cut off. The user would otherwise think
 * that mpiexec had shown everything. */
void hf_sink_tell_of_log(struct hf_job *job)
{
    if (!job->record->has_log || !job->sink || !job->sink->is_client)
        return;
    char *path = hf_log_sink_path(job);
    char *text = hf_format("while mpiexec was out of touch, the job's output went to %s", basename(path));
    free(path);
    hf_sink_send(job, HF_REPLY(EVENT, .event = HF_MESSAGE(Event, event, .text = text)));
    free(text);
}

void hf_sink_attach(struct hf_job *job, struct hf_sink *sink)
{
    hf_timer_stop(&job->sink_timer);
    replace_sink(job, sink);
    /* Announce the new sink, so that each node resends its unacknowledged output here. */
    Hf__Attached *attached = HF_MESSAGE(Attached, attached, .node = hf_daemon.self->id,
                                        .generation = job->record->sink->generation + 1, .to_log = sink->is_log);
    hf_job_publish(job, HF_JOB_FACT(ATTACHED, .attached = attached));
    for (size_t i = 0; i < job->record->n_events; i++)
        if (hf_event_is_shown_with_output(job->record->events[i]))
            hf_sink_send(job, HF_REPLY(EVENT, .event = job->record->events[i]));
    hf_sink_tell_of_log(job);
    if (job->record->finished)
        hf_sink_finished(job);
}

static void attach_no_one(struct hf_job *job)
{
    Hf__Attached *attached = HF_MESSAGE(Attached, attached, .generation = job->record->sink->generation + 1);
    hf_job_publish(job, HF_JOB_FACT(ATTACHED, .attached = attached));
}

void hf_sink_go_unattended(struct hf_job *job)
{
    hf_sink_attach(job, hf_log_sink_open(job));
}

static void stop_awaiting_client(void *job)
{
    hf_sink_go_unattended(job);
}

void hf_sink_await_client(struct hf_job *job)
{
    replace_sink(job, NULL);
    hf_timer_start(&job->sink_timer, HF_REATTACH_WAIT_MS, stop_awaiting_client, job);
}

static void cancel_abandoned(void *data)
{
    struct hf_job *job = data;
    if (job->record->finished)
        return;
    attach_no_one(job);
    hf_job_end_as(job, HF__JOB_INFO__END__CANCELLED, 128 + SIGHUP, "its mpiexec is gone", 0);
}

void hf_sink_detach(struct hf_job *job, const struct hf_sink *sink)
{
    if (job->sink != sink)
        return;
    job->sink = NULL;
    hf_timer_start(&job->sink_timer, hf_daemon.cluster->settings.node_timeout_ms, cancel_abandoned, job);
}

void hf_sink_moved(struct hf_job *job)
{
    const Hf__Attached *attached = job->record->sink;
    if (attached->node != hf_daemon.self->id) {
        /* The record now names another node's sink, or none, so drop the sink on this node. But if that is a client, it
         * is still connected and has only lost a race to attach. Attach it again, unless this is a standing cluster and
         * the job has another sink. */
        struct hf_sink *displaced = job->sink && job->sink->is_client ? job->sink : NULL;
        replace_sink(job, NULL);
        hf_timer_stop(&job->sink_timer);
        if (displaced && (!hf_daemon.is_standing || !attached->node))
            hf_sink_attach(job, displaced);
    }
    hf_output_resend(job);
    hf_sink_view_changed(job);
}

static bool is_orphaned(const struct hf_job *job)
{
    /* Decide whether to wait for the sink's node to return if it is absent. A standing cluster does not wait for a node
     * that was only writing the output file, since any other node can take that over. */
    bool awaited = hf_outage_is_waited_out(job) && !(hf_daemon.is_standing && job->record->sink->to_log);
    return job->record->sink->node && !job->replica->catching_up &&
           !(awaited ? hf_view_has : hf_view_is_present)(hf_daemon.cluster->view, job->record->sink->node);
}

/* Whether this node is to take over writing the output file. A standing cluster chooses the job's first node that is
 * still present, since the coordinator's node may lack the job's working directory. In a private cluster, or if no such
 * node is left, the coordinator takes over. */
static bool is_next_writer(const struct hf_job *job)
{
    HF_EACH_PLACEMENT (placement, job->record, hf_daemon.is_standing ? 0 : UINT32_MAX)
        if (hf_view_is_present(hf_daemon.cluster->view, placement.node))
            return placement.node == hf_daemon.self->id;
    return hf_is_coordinator();
}

static void take_over(void *data)
{
    struct hf_job *job = data;
    if (is_orphaned(job) && is_next_writer(job) && !job->sink)
        hf_sink_go_unattended(job);
}

void hf_sink_view_changed(struct hf_job *job)
{
    if (is_orphaned(job) && !job->sink_timer)
        hf_timer_start(&job->sink_timer, HF_REATTACH_WAIT_MS, take_over, job);
}

void hf_sink_serialize(struct hf_archive *archive, struct hf_job *job)
{
    hf_timer_serialize(archive, "await_client", &job->sink_timer, stop_awaiting_client, job);
    hf_timer_serialize(archive, "cancel_abandoned", &job->sink_timer, cancel_abandoned, job);
    hf_timer_serialize(archive, "take_over_sink", &job->sink_timer, take_over, job);
}

void hf_sink_serialize_use(struct hf_archive *archive, uint64_t id, struct hf_sink *sink)
{
    struct hf_job *job = hf_job_find(id);
    bool is_sink = job && job->sink == sink;
    HF_ARCHIVE(archive, is_sink);
    if (job && is_sink)
        job->sink = sink;
}
