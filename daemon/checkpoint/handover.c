#include "daemon/checkpoint/handover.h"

#include <stdlib.h>

#include "daemon/checkpoint/bulk_wire.h"
#include "daemon/checkpoint/holders.h"
#include "daemon/cluster/nodes.h"

enum { PATIENCE_MS = 10 * 1000 };

static bool is_stopping;

static bool is_doomed(const struct hf_job *job)
{
    return hf_record_is_ending(job->record) ||
           (job->spec->policy == HF__POLICY__POLICY_ABORT && (job->running_count || job->held_ends));
}

static size_t count_unrelieved(struct hf_job *job, const Hf__Version *version)
{
    size_t count = 0;
    struct hf_holders holders = {0};
    struct hf_vacancy vacancies[HF_HOLDER_LIMIT];
    while (hf_version_holders(version, holders.end, &holders))
        for (size_t i = 0; i < holders.count; i++)
            if (holders.all[i].node == hf_daemon.self->id)
                count += hf_holders_vacancies(job, &holders, vacancies) * (holders.end - holders.first);
    free(holders.all);
    return count;
}

/* Counts this node's copies and shards that other nodes have yet to take over. An uncommitted part counts too: once
 * committed, it would replace the version that was handed over, and need handing over itself. */
static size_t count_duties(struct hf_job *job)
{
    size_t count = 0;
    for (size_t i = 0; i < job->record->n_versions; i++)
        count += count_unrelieved(job, job->record->versions[i]);
    if (job->checkpoints && hf_store_of(job)->ring.count)
        HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link)
            count += part->is_counted_on && !part->committed;
    return count;
}

bool hf_handover_is_done(void)
{
    static size_t before;
    static uint64_t moved_ms;
    if (!hf_daemon.cluster || hf_daemon.cluster->standing != HF_RUNNING)
        return true;
    is_stopping = true;
    size_t duties = 0;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        if (is_doomed(job) || job->replica->catching_up || hf_daemon.cluster->view->count == 1)
            continue;
        /* Tell the job's daemons that this node is leaving. That fact is applied only in a later turn of the event
         * loop, so until then count one copy as outstanding, to keep the daemon from leaving early. */
        bool is_known = hf_node_is_leaving(job->record, hf_daemon.self->id);
        if (!is_known)
            hf_job_publish(job, HF_JOB_FACT(LEAVING, .leaving = HF_EMPTY));
        duties += is_known ? count_duties(job) : 1;
    }
    if (duties < before || !before)
        moved_ms = hf_now_ms();
    before = duties;
    if (duties && hf_now_ms() < HF_MAX(moved_ms, hf_bulk_last_sent_ms()) + PATIENCE_MS)
        return false;
    if (duties)
        hf_log_warning("leaving with %zu copies of checkpoints' parts that no other node has taken over", duties);
    return true;
}

void hf_handover_tick(struct hf_job *job)
{
    const struct hf_node *own = hf_nodes_find(hf_daemon.self->name);
    bool leaves = own && own->evacuated && !job->running_count;
    if (!is_stopping && !job->replica->catching_up && hf_daemon.cluster->standing == HF_RUNNING &&
        leaves != hf_node_is_leaving(job->record, hf_daemon.self->id))
        hf_job_publish(job,
                       leaves ? HF_JOB_FACT(LEAVING, .leaving = HF_EMPTY) : HF_JOB_FACT(STAYING, .staying = HF_EMPTY));
}

/* Whether the nodes that are leaving can drop the part: every copy or shard that another node could take over has been
 * taken over, and the job has a node left to hold copies. */
static bool is_handed_over(struct hf_job *job, const struct hf_holders *holders)
{
    struct hf_vacancy vacancies[HF_HOLDER_LIMIT];
    return !hf_holders_vacancies(job, holders, vacancies) && hf_store_of(job)->ring.count;
}

void hf_handover_list_needed(struct hf_job *job, struct hf_map *nodes)
{
    for (size_t i = 0; i < job->record->n_versions; i++) {
        struct hf_holders holders = {0};
        while (hf_version_holders(job->record->versions[i], holders.end, &holders))
            for (const struct hf_holder *each = holders.all; each < holders.all + holders.count; each++)
                if (hf_view_has(hf_daemon.cluster->view, each->node) &&
                    !(hf_node_is_leaving(job->record, each->node) && is_handed_over(job, &holders)))
                    hf_map_put(nodes, each->node, (void *)hf_view_member(hf_daemon.cluster->view, each->node));
        free(holders.all);
    }
}
