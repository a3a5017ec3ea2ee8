#include "daemon/coordinator/handover.h"

#include "daemon/coordinator/order.h"
#include "daemon/coordinator/submission.h"
#include "daemon/protocol/broadcast.h"

static int absent_count; /* of this daemon and its children */
static bool complete;

/* It is about no job. */
static void say_present(uint64_t to)
{
    Hf__AckRound *ack = HF_MESSAGE(AckRound, ack_round, .view = hf_daemon.cluster->view->number);
    hf_broadcast_send_after_facts(hf_daemon_cluster(), to,
                                  HF_NODE_MESSAGE(JOB, .job = HF_JOB_MESSAGE(PRESENT, .present = ack)));
}

void hf_handover_view_changed(void)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    if (!hf_daemon.is_standing)
        return;
    complete &= !hf_cluster_has_returned(hf_daemon.cluster);
    absent_count = 1 + hf_tree_child_count(hf_view_index(view, hf_daemon.self->id), view->count);
    /* Through its own inbox, so that the facts that it has just published go first. */
    say_present(hf_daemon.self->id);
}

bool hf_handover_receive(const Hf__JobMessage *message)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    if (message->job || message->body_case != HF__JOB_MESSAGE__BODY_PRESENT)
        return false;
    if (message->present->view != view->number || --absent_count)
        return true;
    int place = hf_view_index(view, hf_daemon.self->id);
    if (place) {
        say_present(view->members[hf_tree_parent(place)]->id);
    } else if (!complete) {
        complete = true;
        hf_submissions_rule_on_deferred();
        HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
            hf_order_advance(job);
    }
    return true;
}

bool hf_handover_is_complete(void)
{
    return complete || !hf_daemon.is_standing;
}
