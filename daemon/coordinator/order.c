#include "daemon/coordinator/order.h"

#include <stdlib.h>

#include "daemon/coordinator/decisions.h"
#include "daemon/protocol/rounds.h"
#include "proto/base/crash_point.h"

struct hf_order {
    uint64_t decider; /* the daemon that made the last decision; 0 if unknown, as after loading a snapshot */

    /* The fields below are used only while this daemon is the coordinator. */
    Hf__JobFact *in_flight; /* a decision or confirmation that was published but is not yet in the record */
    bool awaits_round;
    uint64_t round, round_decisions; /* `round` was requested to confirm decision number `round_decisions` */
};

struct hf_order *hf_order_new(void)
{
    return hf_allocate(sizeof(struct hf_order));
}

void hf_order_free(struct hf_order *order)
{
    hf_message_free(order->in_flight);
    free(order);
}

bool hf_order_can_follow(const struct hf_replica *replica, uint64_t coordinator)
{
    const Hf__Record *record = replica->record;
    bool may_differ = replica->order->in_flight || (record->unconfirmed && replica->order->decider != coordinator);
    /* An unconfirmed decision is harmless if the job has processes on this node. The other daemons decide nothing about
     * such a job while this node is absent, so they cannot have made a conflicting decision. */
    return !may_differ || hf_record_has_proc_on(record, replica->set->cluster->self, 0, record->confirmed_procs);
}

const Hf__Decision *hf_order_in_flight(const struct hf_replica *replica)
{
    const Hf__JobFact *fact = replica->order->in_flight;
    return fact && fact->body_case == HF__JOB_FACT__BODY_DECISION ? fact->decision : NULL;
}

void hf_order_note_applied(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact)
{
    struct hf_order *order = replica->order;
    if (fact->body_case == HF__JOB_FACT__BODY_DECISION) {
        order->decider = origin;
        HF_CRASH_POINT("order.decision_taken");
    }
    if (order->in_flight && origin == replica->set->cluster->self && fact->body_case == order->in_flight->body_case) {
        hf_message_free(order->in_flight);
        order->in_flight = NULL;
    }
}

static void publish(struct hf_replica *replica, Hf__JobFact *fact)
{
    replica->order->in_flight = hf_message_copy(fact);
    hf_replica_publish(replica, fact);
}

static void confirm_when_all_have_it(struct hf_replica *replica)
{
    struct hf_order *order = replica->order;
    uint64_t decisions = replica->record->decisions;
    if (order->round_decisions != decisions) {
        order->round_decisions = decisions;
        order->round = hf_rounds_request(replica->scope);
        HF_CRASH_POINT("order.acks_requested");
    }
    order->awaits_round = !hf_rounds_have_reached(replica->scope, order->round);
    if (!order->awaits_round)
        publish(replica, HF_JOB_FACT(CONFIRMED, .confirmed = decisions));
}

void hf_order_advance(struct hf_replica *replica)
{
    const Hf__Record *record = replica->record;
    const struct hf_cluster *cluster = replica->set->cluster;
    struct hf_order *order = replica->order;
    /* Round numbers mean nothing under another coordinator. Forget the requested round, so that this daemon requests a
     * new one if it becomes the coordinator again. */
    if (!hf_cluster_is_coordinator(cluster))
        order->round_decisions = 0;
    if (record->finished || record->ending || order->in_flight || !hf_cluster_is_coordinator(cluster) ||
        hf_replica_is_held_up(replica))
        return;
    if (record->unconfirmed) {
        confirm_when_all_have_it(replica);
        return;
    }
    order->awaits_round = !replica->set->has_all || !hf_rounds_have_gathered(replica->scope);
    Hf__Decision *decision = order->awaits_round ? NULL : hf_decide(replica);
    if (decision)
        publish(replica, HF_JOB_FACT(DECISION, .decision = decision));
    hf_message_free(decision);
}

void hf_order_round_completed(struct hf_replica *replica)
{
    if (replica->order->awaits_round)
        hf_order_advance(replica);
}

void hf_order_serialize(struct hf_archive *archive, struct hf_order *order)
{
    HF_ARCHIVE(archive, order->decider, order->awaits_round, order->round, order->round_decisions);
    HF_ARCHIVE_MESSAGE(archive, order->in_flight, job_fact);
}
