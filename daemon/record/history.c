#include "daemon/record/history.h"

#include "daemon/coordinator/order.h"
#include "daemon/record/record.h"

static uint64_t first_view, fact_time_ms;

uint64_t hf_wall_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t hf_history_now_ms(void)
{
    return fact_time_ms ? fact_time_ms : hf_wall_clock_us() / 1000;
}

void hf_history_set_time(uint64_t time_ms)
{
    fact_time_ms = time_ms;
}

void hf_history_view_changed(void)
{
    bool returned = hf_cluster_has_returned(hf_daemon.cluster);
    first_view = first_view && !returned ? first_view : hf_daemon.cluster->view->number;
    if (!returned)
        return;
    /* It has missed views, as a newcomer has. Jobs with ranks here have waited for it. */
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        job->catching_up |= !job->rank_count && !job->sink;
        hf_order_resign(job);
    }
}

void hf_history_begin(struct hf_job *job, uint64_t view)
{
    job->catching_up = view < first_view && !hf_is_coordinator();
    job->briefed_view = view;
}

/* Returns one of that node's processes, or NULL. */
static const struct hf_proc *mark_recorded(struct hf_job *job, uint64_t node)
{
    const struct hf_proc *last = NULL;
    for (uint32_t id = 0; id < job->proc_count; id++) {
        if (hf_proc_node(job->procs[id]) == node) {
            job->procs[id]->node_loss_recorded = true;
            last = job->procs[id];
        }
    }
    return last;
}

void hf_history_record(struct hf_job *job)
{
    if (!hf_is_coordinator())
        return;
    for (uint32_t id = 0; id < job->proc_count; id++) {
        if (!job->procs[id]->node_lost || job->procs[id]->node_loss_recorded)
            continue;
        uint64_t node = hf_proc_node(job->procs[id]);
        mark_recorded(job, node);
        Hf__NodeLost *lost = HF_MESSAGE(NodeLost, node_lost, .node = node,
                                        .verdict = (char *)hf_cluster_verdict_on(hf_daemon.cluster, node));
        hf_job_publish(job->id, HF_JOB_FACT(NODE_LOST, .node_lost = lost));
    }
    if (!job->finished && job->briefed_view < hf_daemon.cluster->view->number)
        hf_job_publish(job->id, HF_JOB_FACT(BRIEFED, .briefed = HF_EMPTY));
    job->briefed_view = hf_daemon.cluster->view->number;
}

bool hf_history_apply(struct hf_job *job, const Hf__JobFact *fact)
{
    if (fact->body_case == HF__JOB_FACT__BODY_NODE_LOST) {
        const struct hf_proc *proc = mark_recorded(job, fact->node_lost->node);
        if (proc && !proc->node_lost && !job->finished)
            hf_record_node_lost(job, proc->placement->node, fact->node_lost->verdict);
    }
    bool caught_up = job->catching_up && fact->body_case == HF__JOB_FACT__BODY_BRIEFED && fact->view >= first_view;
    job->catching_up &= !caught_up;
    return caught_up;
}
