#include "daemon/job/outage.h"

#include <stdlib.h>

#include "daemon/coordinator/order.h"
#include "daemon/job/events.h"
#include "daemon/job/warn_once.h"
#include "daemon/protocol/directory.h"

bool hf_outage_is_waited_out(const struct hf_job *job)
{
    return hf_daemon.cluster->patience && job->spec->policy == HF__POLICY__POLICY_ABORT &&
           !hf_record_is_ending(job->record);
}

/* Whether the job needs the node, because the node has unfinished processes of the job or receives the job's output. */
static bool needs(const struct hf_job *job, uint64_t node)
{
    struct hf_runs undrained = hf_record_undrained_on(job->record, node);
    bool is_needed = undrained.count || job->record->sink->node == node;
    hf_runs_clear(&undrained);
    return is_needed;
}

/* Whether to wait for a silent node rather than evict it. True if a job under --on-failure abort needs the node, unless
 * waiting would stall another job: one that could survive the node's loss, or one that is already ending. */
static bool should_wait(HF_UNUSED void *context, uint64_t node)
{
    bool needed = false;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        if (hf_outage_is_waited_out(job))
            needed = needed || needs(job, node);
        else if (hf_record_is_ending(job->record) ? needs(job, node)
                                                  : hf_record_has_proc_on(job->record, node, 0, UINT32_MAX))
            return false;
    }
    /* Also wait if the node is in the scope of a job whose record this daemon lacks, as a new leader may. That job
     * might need the node, and an eviction cannot be undone. */
    HF_MAP_EACH (listing, &hf_daemon.cluster->listings, const Hf__Listing)
        needed = needed || (!hf_job_find(listing->id) && hf_listing_has(hf_daemon.cluster, listing, node));
    return needed;
}

static bool can_follow(HF_UNUSED void *context, uint64_t coordinator)
{
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (!hf_order_can_follow(job->replica, coordinator))
            return false;
    return true;
}

void hf_outage_allow_waiting(bool allowed)
{
    static const struct hf_cluster_patience patience = {should_wait, can_follow};
    hf_daemon.cluster->patience = allowed ? &patience : NULL;
}

bool hf_outage_spares_connection(struct hf_job *job, struct hf_proc peer, uint64_t stalled_ms)
{
    uint64_t limit_ms = hf_daemon.cluster->settings.pause_limit_ms;
    if (hf_view_is_absent(hf_daemon.cluster->view, hf_proc_node(peer)))
        return true;
    if (!hf_outage_is_waited_out(job) || stalled_ms >= limit_ms)
        return false;
    char *topic = hf_format("nothing that ranks on %s send to ", hf_daemon.self->name);
    char *text = hf_format("%s%s arrives; waiting up to %g s for the network", topic, hf_proc_node_name(peer),
                           (double)limit_ms / 1000);
    hf_warn_once(job, topic, text);
    free(text);
    free(topic);
    return true;
}

/* Logs the text, and warns the jobs that wait for the node. Frees `text`. */
static void announce(const Hf__Member *node, char *text)
{
    if (hf_daemon.is_standing)
        hf_log_warning("%s", text);
    if (hf_daemon.is_standing && hf_is_coordinator())
        hf_events_publish(HF__EVENT__KIND__WARNING, node->name, "%s", text);
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (hf_outage_is_waited_out(job) && needs(job, node->id))
            hf_replica_apply_early(job->replica, HF_JOB_FACT(WARNING, .warning = text));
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
