#include "daemon/job/order.h"

#include <stdlib.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/job/outage.h"
#include "daemon/job/ranks.h"
#include "daemon/job/record.h"
#include "daemon/job/restart.h"
#include "daemon/job/sink.h"
#include "daemon/job/wishes.h"
#include "proto/crash_point.h"

struct hf_order {
    uint64_t rulings;
    Hf__Ruling *unconfirmed; /* the last one, until it is confirmed */

    /* At the oldest member. */
    bool in_office;
    bool speaking; /* its last ruling or confirmation has not come back to it yet */
    uint64_t roll_view, roll_rulings;
    struct hf_map present;
};

void hf_order_begin(struct hf_job *job, uint64_t creator)
{
    job->order = hf_allocate(sizeof *job->order);
    /* No other daemon has heard of the job yet, so none has ruled on it. */
    job->order->in_office = creator == hf_daemon.self->id && hf_is_oldest();
}

void hf_order_free(struct hf_job *job)
{
    hf_message_free(job->order->unconfirmed);
    hf_map_clear(&job->order->present);
    free(job->order);
}

static void on_ruling(struct hf_job *job, const Hf__Ruling *ruling)
{
    job->order->rulings++;
    hf_message_free(job->order->unconfirmed);
    job->order->unconfirmed = hf_message_copy(ruling);
    HF_CRASH_POINT("order.ruling_taken");
    if (ruling->restart)
        hf_restart_apply(job, ruling->launches[0]);
    else if (!ruling->ending)
        hf_wishes_apply(job, ruling);
    else if (!job->finished)
        hf_record_end(job, ruling->ending);
}

static void on_confirmed(struct hf_job *job, uint64_t rulings)
{
    Hf__Ruling *ruling = job->order->unconfirmed;
    if (!ruling || rulings != job->order->rulings)
        return;
    job->order->unconfirmed = NULL;
    HF_CRASH_POINT("order.confirmed");
    job->confirmed_procs = job->proc_count;
    hf_checkpoints_confirmed(job);
    if (ruling->answer)
        hf_wishes_answer(job, ruling->answer);
    if (ruling->restart)
        hf_sink_send(job, HF_REPLY(RESTARTED, .restarted = HF_EMPTY));
    hf_ranks_start(job);
    hf_message_free(ruling);
}

static void reply_to_roll_call(struct hf_job *job, uint64_t caller, uint64_t view)
{
    Hf__Roll *reply = HF_MESSAGE(Roll, roll, .view = view, .rulings = job->order->rulings);
    hf_job_send(job, caller, HF_JOB_MESSAGE(PRESENT, .present = reply));
}

bool hf_order_apply(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact)
{
    switch (fact->body_case) {
    case HF__JOB_FACT__BODY_ROLL_CALL:
        reply_to_roll_call(job, origin, fact->roll_call->view);
        return true;
    case HF__JOB_FACT__BODY_RULING:
        on_ruling(job, fact->ruling);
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

/* Returns whether every member has this daemon's view and rulings, and asks them if that is not known. */
static bool all_present(struct hf_job *job)
{
    struct hf_order *order = job->order;
    const struct hf_view *view = hf_daemon.cluster->view;
    if (order->roll_view == view->number && order->roll_rulings == order->rulings)
        return order->present.count == (size_t)view->count;
    order->roll_view = view->number;
    order->roll_rulings = order->rulings;
    hf_map_clear(&order->present);
    Hf__Roll *call = HF_MESSAGE(Roll, roll, .view = view->number, .rulings = order->rulings);
    hf_job_publish(job->id, HF_JOB_FACT(ROLL_CALL, .roll_call = call));
    HF_CRASH_POINT("order.roll_called");
    return false;
}

void hf_order_present(struct hf_job *job, uint64_t node, const Hf__Roll *reply)
{
    /* A ruling that only the sender has will come here too, and the roll is then called again. */
    if (reply->view == job->order->roll_view && reply->rulings == job->order->roll_rulings)
        hf_map_put(&job->order->present, node, job);
    hf_order_advance(job);
}

static void speak(struct hf_job *job, Hf__JobFact *fact)
{
    job->order->in_office = job->order->speaking = true;
    hf_job_publish(job->id, fact);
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
    if (job->finished || job->ending || order->speaking || !hf_is_oldest() || hf_outage_holds_up(job))
        return;
    if (order->unconfirmed) {
        if (all_present(job))
            speak(job, HF_JOB_FACT(CONFIRMED, .confirmed = order->rulings));
        return;
    }
    Hf__Ruling *ruling = job->restarting ? hf_restart_rule(job) : hf_wishes_rule(job);
    if (ruling && (order->in_office || all_present(job))) {
        hf_wishes_note_ruled(job, ruling);
        speak(job, HF_JOB_FACT(RULING, .ruling = ruling));
    }
    hf_message_free(ruling);
}
