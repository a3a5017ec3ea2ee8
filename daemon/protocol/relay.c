/* Passes heartbeats down the tree of members, and acks back up.
 *
 * A subtree is a range of consecutive members of the view: the first is the parent, and the rest is cut into equal
 * ranges for the children. So an ack for a healthy subtree of any size is one triple (first index, count, heartbeat
 * number).
 *
 * If the acks of a child or a grandchild are overdue, a member also sends heartbeats directly to the late member's
 * children. So heartbeats get around a failed member without any repair protocol.
 *
 * The leader acts as the root, whatever its index in the view. The position that its index would give it is left empty,
 * and the parent of that position sends heartbeats straight to the position's children. */
#include <stdlib.h>

#include "daemon/protocol/members.h"

struct run {
    int first, count;
};

static struct run child_run(struct run parent, int child)
{
    int64_t below = parent.count - 1;
    int from = (int)(below * child / HF_TREE_ARITY), to = (int)(below * (child + 1) / HF_TREE_ARITY);
    return (struct run){parent.first + 1 + from, to - from};
}

static struct run subtree_of(int place, int count)
{
    struct run run = {0, count};
    while (run.first != place) {
        int child = HF_TREE_ARITY - 1;
        while (!child_run(run, child).count || child_run(run, child).first > place)
            child--;
        run = child_run(run, child);
    }
    return run;
}

void hf_relay_clear(struct hf_relay *relay)
{
    free(relay->acknowledged);
    free(relay->awaited);
    hf_message_free(relay->accepted);
    *relay = (struct hf_relay){0};
}

static void fold_accepted(struct hf_relay *relay, uint64_t ballot, const Hf__Change *change)
{
    if (!change || (relay->accepted && ballot <= relay->accepted_ballot))
        return;
    hf_message_free(relay->accepted);
    relay->accepted = hf_message_copy(change);
    relay->accepted_ballot = ballot;
}

void hf_relay_reset(struct hf_membership *membership)
{
    struct hf_relay *relay = &membership->relay;
    struct run run = {0, 1};
    if (hf_ballot_leader(membership->promised) == membership->place)
        run.count = membership->view->count;
    else if (membership->place > 0)
        run = subtree_of(membership->place, membership->view->count);
    hf_relay_clear(relay);
    relay->first = run.first;
    relay->count = run.count;
    relay->acknowledged = hf_allocate((size_t)run.count * sizeof *relay->acknowledged);
    relay->pledged_ms = membership->pledged_ms;
    fold_accepted(relay, membership->accepted_ballot, membership->accepted);
}

uint64_t hf_relay_received_ms(const struct hf_relay *relay, uint64_t number)
{
    const struct hf_receipt *receipt = &relay->receipts[number % HF_HEARTBEATS_REMEMBERED];
    return receipt->number == number ? receipt->at_ms : 0;
}

uint64_t *hf_relay_triples(const struct hf_relay *relay, size_t *count)
{
    uint64_t *triples = NULL;
    *count = 0;
    for (int from = 0, to; from < relay->count; from = to) {
        for (to = from + 1; to < relay->count && relay->acknowledged[to] == relay->acknowledged[from];)
            to++;
        if (!relay->acknowledged[from])
            continue;
        *HF_APPEND(triples, *count) = (uint64_t)relay->first + (uint64_t)from;
        *HF_APPEND(triples, *count) = (uint64_t)(to - from);
        *HF_APPEND(triples, *count) = relay->acknowledged[from];
    }
    return triples;
}

void hf_relay_send_ack(struct hf_membership *membership, uint64_t to)
{
    struct hf_relay *relay = &membership->relay;
    Hf__Ack *ack =
        HF_MESSAGE(Ack, ack, .ballot = membership->promised, .pledge_age_ms = hf_now(membership) - relay->pledged_ms,
                   .accepted_ballot = relay->accepted_ballot, .accepted = relay->accepted,
                   .n_deaths = membership->death_count, .deaths = membership->deaths, .joining = membership->joining,
                   .accuser = relay->accuser, .accused = relay->accused);
    relay->accuser = relay->accused = 0;
    ack->acknowledged = hf_relay_triples(relay, &ack->n_acknowledged);
    hf_membership_send(membership, to, HF_STEP(ACK, .ack = ack));
    free(ack->acknowledged);
}

static void send_owed_acks(struct hf_membership *membership)
{
    while (membership->relay.sender_count)
        hf_relay_send_ack(membership, membership->relay.senders[--membership->relay.sender_count]);
}

void hf_relay_settle(struct hf_membership *membership)
{
    struct hf_relay *relay = &membership->relay;
    for (; relay->awaited_count; relay->awaited_count--) {
        int place = relay->awaited[relay->awaited_count - 1];
        if (relay->acknowledged[place - relay->first] < relay->latest && !hf_death_at(membership, place))
            return;
    }
    send_owed_acks(membership);
}

/* The number of the newest heartbeat that is old enough for its acks to be overdue, or 0. */
static uint64_t overdue_heartbeat(const struct hf_membership *membership)
{
    const struct hf_relay *relay = &membership->relay;
    for (uint64_t number = relay->latest; number && relay->latest - number < HF_HEARTBEATS_REMEMBERED; number--) {
        uint64_t at_ms = hf_relay_received_ms(relay, number);
        if (at_ms && hf_now(membership) - at_ms >= hf_heartbeat_interval_ms(membership) * 3 / 4)
            return number;
    }
    return relay->latest > HF_HEARTBEATS_REMEMBERED ? relay->latest - HF_HEARTBEATS_REMEMBERED : 0;
}

static bool lags(const struct hf_membership *membership, int place, uint64_t overdue)
{
    return membership->relay.acknowledged[place - membership->relay.first] < overdue;
}

static void send_into(struct hf_membership *membership, struct run run, Hf__MembershipStep *step, uint64_t overdue)
{
    struct hf_relay *relay = &membership->relay;
    int leader = hf_ballot_leader(membership->promised);
    bool skipped = run.first == membership->place || run.first == leader || hf_death_at(membership, run.first);
    bool doubted = skipped || lags(membership, run.first, overdue);
    if (!skipped)
        hf_membership_send(membership, hf_id_at(membership, run.first), step);
    if (!doubted)
        *HF_APPEND(relay->awaited, relay->awaited_count) = run.first;
    for (int child = 0; run.count > 1 && child < HF_TREE_ARITY; child++) {
        struct run below = child_run(run, child);
        if (below.count && (doubted || !run.first ||
                            (below.first != leader && lags(membership, below.first, overdue) &&
                             !hf_death_at(membership, below.first))))
            send_into(membership, below, step, overdue);
    }
}

void hf_relay_pass_on(struct hf_membership *membership, uint64_t from, const Hf__Heartbeat *heartbeat)
{
    struct hf_relay *relay = &membership->relay;
    if (heartbeat->number > relay->latest) {
        /* Pass up the acks that came for the previous heartbeat, rather than wait any longer for the missing ones. */
        send_owed_acks(membership);
        uint64_t overdue = overdue_heartbeat(membership);
        relay->latest = relay->acknowledged[membership->place - relay->first] = heartbeat->number;
        relay->receipts[heartbeat->number % HF_HEARTBEATS_REMEMBERED] =
            (struct hf_receipt){heartbeat->number, hf_now(membership)};
        relay->awaited_count = 0;
        send_into(membership, (struct run){relay->first, relay->count},
                  HF_STEP(HEARTBEAT, .heartbeat = (Hf__Heartbeat *)heartbeat), overdue);
    }
    bool listed = from == membership->cluster->self;
    for (size_t i = 0; i < relay->sender_count; i++)
        listed |= relay->senders[i] == from;
    if (!listed && relay->sender_count < HF_HEARTBEAT_SENDERS)
        relay->senders[relay->sender_count++] = from;
}

void hf_relay_complain(struct hf_membership *membership, uint64_t accuser, uint64_t accused)
{
    int one = hf_view_index(membership->view, accuser), other = hf_view_index(membership->view, accused);
    if (one == HF_NOT_A_MEMBER || other == HF_NOT_A_MEMBER || one == other)
        return;
    membership->relay.accuser = accuser;
    membership->relay.accused = accused;
    if (membership->leader)
        hf_leader_arbitrate(membership, one, other);
}

void hf_relay_take_ack(struct hf_membership *membership, const Hf__Ack *ack)
{
    struct hf_relay *relay = &membership->relay;
    relay->pledged_ms = HF_MAX(relay->pledged_ms, hf_now(membership) - HF_MIN(ack->pledge_age_ms, hf_now(membership)));
    fold_accepted(relay, ack->accepted_ballot, ack->accepted);
    membership->joining |= ack->joining;
    hf_relay_complain(membership, ack->accuser, ack->accused);
    uint64_t first = (uint64_t)relay->first, end = first + (uint64_t)relay->count;
    for (const uint64_t *triple = ack->acknowledged; triple && triple + 3 <= ack->acknowledged + ack->n_acknowledged;
         triple += 3) {
        for (uint64_t place = HF_MAX(triple[0], first); place < HF_MIN(triple[0] + triple[1], end); place++) {
            if (triple[2] <= relay->acknowledged[place - first])
                continue;
            relay->acknowledged[place - first] = triple[2];
            if (membership->leader)
                hf_leader_heard(membership, (int)place);
        }
    }
}

void hf_relay_serialize(struct hf_archive *archive, struct hf_relay *relay)
{
    HF_ARCHIVE_GROUP (archive, "relay") {
        HF_ARCHIVE(archive, relay->first, relay->latest, relay->sender_count, relay->accuser, relay->accused,
                   relay->pledged_ms, relay->accepted_ballot);
        HF_ARCHIVE_VALUES(archive, relay->acknowledged, relay->count);
        HF_ARCHIVE_VALUES(archive, relay->awaited, relay->awaited_count);
        HF_ARCHIVE_RAW(archive, relay->receipts);
        HF_ARCHIVE_RAW(archive, relay->senders);
        HF_ARCHIVE_MESSAGE(archive, relay->accepted, change);
    }
}
