#include "daemon/record/outage.h"

#include <stdlib.h>

#include "daemon/coordinator/order.h"
#include "daemon/record/events.h"
#include "daemon/record/outcome.h"
#include "daemon/record/warn_once.h"

/* Among the processes below `end`. One that has ended counts, since its daemon still takes part in agreements. */
static bool has_proc_on(const struct hf_job *job, uint64_t node, uint32_t end)
{
    for (uint32_t id = 0; id < end; id++)
        if (hf_proc_node(job->procs[id]) == node)
            return true;
    return false;
}

bool hf_outage_is_waited_out(const struct hf_job *job)
{
    return hf_daemon.cluster->patience && job->spec->policy == HF__POLICY__POLICY_ABORT && !hf_job_is_ending(job);
}

/* For its ranks, or for its mpiexec. */
static bool needs(const struct hf_job *job, uint64_t node)
{
    for (uint32_t id = 0; id < job->proc_count; id++)
        if (hf_proc_node(job->procs[id]) == node && !job->procs[id]->drained)
            return true;
    return job->sink_node == node;
}

/* A job that could go on without the node, or that is only waiting to end, is not kept waiting for another's sake. */
static bool should_wait(HF_UNUSED void *context, uint64_t node)
{
    bool needed = false;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        if (hf_outage_is_waited_out(job))
            needed = needed || needs(job, node);
        else if (hf_job_is_ending(job) ? needs(job, node) : has_proc_on(job, node, job->proc_count))
            return false;
    }
    return needed;
}

/* The others decide nothing about a job that has processes here. */
static bool can_follow_new_coordinator(HF_UNUSED void *context)
{
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (hf_order_is_deciding(job) && !has_proc_on(job, hf_daemon.self->id, job->confirmed_procs))
            return false;
    return true;
}

void hf_outage_allow_waiting(void)
{
    static const struct hf_cluster_patience patience = {should_wait, can_follow_new_coordinator};
    hf_daemon.cluster->patience = &patience;
}

bool hf_outage_holds_up(const struct hf_job *job)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    for (int i = 0; i < view->absent_count; i++)
        if (has_proc_on(job, view->members[view->count + i]->id, job->proc_count))
            return true;
    return false;
}

bool hf_outage_spares_connection(const struct hf_proc *proc, const struct hf_proc *peer, uint64_t stalled_ms)
{
    struct hf_job *job = proc->world->job;
    uint64_t limit_ms = hf_daemon.cluster->settings.pause_limit_ms;
    if (hf_view_is_absent(hf_daemon.cluster->view, hf_proc_node(peer)))
        return true;
    if (!hf_outage_is_waited_out(job) || stalled_ms >= limit_ms)
        return false;
    char *topic = hf_format("nothing that ranks on %s send to ", hf_daemon.self->name);
    char *text = hf_format("%s%s arrives; waiting up to %g s for the network", topic, peer->placement->node->name,
                           (double)limit_ms / 1000);
    hf_warn_once(job, topic, text);
    free(text);
    free(topic);
    return true;
}

/* Takes over the text. */
static void announce(const Hf__Member *node, char *text)
{
    if (hf_daemon.is_standing)
        hf_log_warning("%s", text);
    if (hf_daemon.is_standing && hf_is_coordinator())
        hf_events_publish(HF__EVENT__KIND__WARNING, node->name, "%s", text);
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (hf_outage_is_waited_out(job) && needs(job, node->id))
            hf_outcome_warn(job, text);
    free(text);
}

void hf_outage_view_changed(const struct hf_view *before, const struct hf_view *now)
{
    for (int i = 0; before && i < before->absent_count; i++) {
        const Hf__Member *node = before->members[before->count + i];
        if (hf_view_is_present(now, node->id))
            announce(node, hf_format("node %s answers again", node->name));
    }
    for (int i = 0; i < now->absent_count; i++) {
        const Hf__Member *node = now->members[now->count + i];
        if (!hf_view_is_absent(before, node->id))
            announce(node, hf_format("node %s is silent; waiting up to %g s for it, since a job under --on-failure "
                                     "abort would end without it",
                                     node->name, (double)hf_daemon.cluster->settings.pause_limit_ms / 1000));
    }
}
