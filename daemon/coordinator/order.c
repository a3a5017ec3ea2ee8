#include "daemon/coordinator/order.h"

#include <stdlib.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/coordinator/job_requests.h"
#include "daemon/ranks/ranks.h"
#include "daemon/record/outage.h"
#include "daemon/record/record.h"
#include "daemon/record/restart.h"
#include "daemon/stdio/sink.h"
#include "proto/base/crash_point.h"

struct hf_order {
    uint64_t decisions;        /* the number of the last one */
    Hf__Decision *unconfirmed; /* the last one, until it is confirmed */

    /* At the coordinator. */
    bool in_office;
    bool speaking; /* its last decision or confirmation has not come back to it yet */
    uint64_t round_view, round_decisions;
    struct hf_map present;
};

void hf_order_begin(struct hf_job *job, uint64_t creator)
{
    job->order = hf_allocate(sizeof *job->order);
    /* No other daemon has heard of the job yet, so none has decided anything about it. */
    job->order->in_office = creator == hf_daemon.self->id && hf_is_coordinator();
}

void hf_order_free(struct hf_job *job)
{
    hf_message_free(job->order->unconfirmed);
    hf_map_clear(&job->order->present);
    free(job->order);
}

static void on_decision(struct hf_job *job, const Hf__Decision *decision)
{
    /* A commit that one neighbour has forgotten may still come from another, after the one that superseded it. */
    if (decision->number <= job->order->decisions)
        return;
    job->order->decisions = decision->number;
    hf_message_free(job->order->unconfirmed);
    job->order->unconfirmed = hf_message_copy(decision);
    HF_CRASH_POINT("order.decision_taken");
    if (decision->restart)
        hf_restart_apply(job, decision->launches[0]);
    else if (!decision->ending)
        hf_job_requests_apply(job, decision);
    else if (!job->finished)
        hf_record_end(job, decision->ending);
}

static void on_confirmed(struct hf_job *job, uint64_t decisions)
{
    Hf__Decision *decision = job->order->unconfirmed;
    if (!decision || decisions != job->order->decisions)
        return;
    job->order->unconfirmed = NULL;
    HF_CRASH_POINT("order.confirmed");
    job->confirmed_procs = job->proc_count;
    hf_checkpoints_confirmed(job);
    if (decision->answer)
        hf_job_requests_answer(job, decision->answer);
    if (decision->restart)
        hf_sink_send(job, HF_REPLY(RESTARTED, .restarted = HF_EMPTY));
    hf_ranks_start(job);
    hf_message_free(decision);
}

static void acknowledge(struct hf_job *job, uint64_t caller, uint64_t view)
{
    Hf__AckRound *reply = HF_MESSAGE(AckRound, ack_round, .view = view, .decisions = job->order->decisions);
    hf_job_send(job, caller, HF_JOB_MESSAGE(PRESENT, .present = reply));
}

bool hf_order_apply(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact)
{
    switch (fact->body_case) {
    case HF__JOB_FACT__BODY_ACK_ROUND:
        acknowledge(job, origin, fact->ack_round->view);
        return true;
    case HF__JOB_FACT__BODY_DECISION:
        on_decision(job, fact->decision);
        break;
    case HF__JOB_FACT__BODY_CONFIRMED:
        on_confirmed(job, fact->confirmed);
        break;
    default:
        return false;
    }
    job->order->speaking &= origin != hf_daemon.self->id;
    return true;
}

/* Returns whether every member has this daemon's view and decisions, and asks them if that is not known. */
static bool all_present(struct hf_job *job)
{
    struct hf_order *order = job->order;
    const struct hf_view *view = hf_daemon.cluster->view;
    if (order->round_view == view->number && order->round_decisions == order->decisions)
        return order->present.count == (size_t)view->count;
    order->round_view = view->number;
    order->round_decisions = order->decisions;
    hf_map_clear(&order->present);
    Hf__AckRound *call = HF_MESSAGE(AckRound, ack_round, .view = view->number, .decisions = order->decisions);
    hf_job_publish(job->id, HF_JOB_FACT(ACK_ROUND, .ack_round = call));
    HF_CRASH_POINT("order.acks_requested");
    return false;
}

void hf_order_present(struct hf_job *job, uint64_t node, const Hf__AckRound *reply)
{
    /* A decision that only the sender has will come here too, and a new round then begins. */
    if (reply->view == job->order->round_view && reply->decisions == job->order->round_decisions)
        hf_map_put(&job->order->present, node, job);
    hf_order_advance(job);
}

static void speak(struct hf_job *job, Hf__JobFact *fact)
{
    job->order->in_office = job->order->speaking = true;
    hf_job_publish(job->id, fact);
}

const Hf__Decision *hf_order_unconfirmed(const struct hf_job *job)
{
    return job->order->unconfirmed;
}

bool hf_order_is_deciding(const struct hf_job *job)
{
    return job->order->speaking || job->order->unconfirmed;
}

void hf_order_resign(struct hf_job *job)
{
    job->order->in_office = false;
}

void hf_order_advance(struct hf_job *job)
{
    struct hf_order *order = job->order;
    if (job->finished || job->ending || order->speaking || !hf_is_coordinator() || hf_outage_holds_up(job))
        return;
    if (order->unconfirmed) {
        if (all_present(job))
            speak(job, HF_JOB_FACT(CONFIRMED, .confirmed = order->decisions));
        return;
    }
    Hf__Decision *decision = job->restarting ? hf_restart_decide(job) : hf_job_requests_decide(job);
    if (decision && (order->in_office || all_present(job))) {
        decision->number = order->decisions + 1;
        hf_job_requests_note_decided(job, decision);
        speak(job, HF_JOB_FACT(DECISION, .decision = decision));
    }
    hf_message_free(decision);
}
