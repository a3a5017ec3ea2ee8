/* The leader's role: sending heartbeats, granting leases, and proposing the next view by Paxos.
 *
 * A member may be evicted only after its lease has ended, so a lease is bounded in two ways. It ends at most two thirds
 * of a node timeout after the member sent the ack that earned it, which tells this leader when it may evict the member.
 * It also ends at most that long after the leader sent a heartbeat that a majority acked, which tells a later leader:
 * the Paxos promises give it the time of that heartbeat. No lease is granted once a proposal may have been accepted. */
#include <stdlib.h>
#include <string.h>

#include "daemon/protocol/members.h"
#include "proto/base/crash_point.h"

struct hf_leader {
    Hf__Heartbeat__Phase phase;
    bool prepared, news, heartbeat_due, all_leased;
    /* The numbers of the first heartbeats that announced the current phase, the latest death, and a pending join. */
    uint64_t phase_heartbeat, deaths_heartbeat, joining_heartbeat;
    uint64_t last_heartbeat_ms, last_heard_ms;
    uint64_t backed_heartbeat, backed_ms; /* the newest LEAD-phase heartbeat acked by a majority, and its send time */
    uint64_t *heard_ms; /* for each member, by index: the latest time at which it may have acked a heartbeat */
    Hf__Change *proposal;
    Hf__Member **joiners;
    size_t joiner_count;
    uint64_t expelled, expelled_ms, spared;
    bool expelled_may_return;
};

struct count {
    int members;
    bool has_oldest, has_all_living;
};

static struct count count_since(const struct hf_membership *membership, uint64_t heartbeat)
{
    struct count count = {0, membership->relay.acknowledged[0] >= heartbeat, true};
    for (int place = 0; place < membership->view->count; place++) {
        const Hf__Death *death;
        if (membership->relay.acknowledged[place] >= heartbeat)
            count.members++;
        else if (count.has_all_living && (!(death = hf_death_at(membership, place)) || !death->timely))
            count.has_all_living = false;
    }
    return count;
}

static bool has_majority_since(const struct hf_membership *membership, uint64_t heartbeat)
{
    struct count count = count_since(membership, heartbeat);
    return hf_is_majority(membership->view, count.members, count.has_oldest);
}

static bool has_everyone_since(const struct hf_membership *membership, uint64_t heartbeat)
{
    return count_since(membership, heartbeat).members == membership->view->count;
}

/* Whether the Paxos phase has a quorum: acks from a majority, or else from every member that is not known to be dead.
 * In the second case the acks must be for a heartbeat that listed all the deaths. Only then is each survivor sure to
 * ignore late packets from the dead members, which could carry a view that those members chose among themselves. */
static bool phase_has_quorum(const struct hf_membership *membership)
{
    const struct hf_leader *leader = membership->leader;
    return has_majority_since(membership, leader->phase_heartbeat) ||
           (!membership->joining &&
            count_since(membership, HF_MAX(leader->phase_heartbeat, leader->deaths_heartbeat)).has_all_living);
}

static void enter_phase(struct hf_membership *membership, Hf__Heartbeat__Phase phase)
{
    membership->leader->phase = phase;
    membership->leader->phase_heartbeat = membership->relay.latest + 1;
    membership->leader->heartbeat_due = true;
}

static void start_leading(struct hf_membership *membership, Hf__Heartbeat__Phase phase)
{
    struct hf_leader *leader = membership->leader = hf_allocate(sizeof *leader);
    leader->heard_ms = hf_allocate((size_t)membership->view->count * sizeof *leader->heard_ms);
    enter_phase(membership, phase);
}

static void free_leader(struct hf_leader *leader)
{
    if (!leader)
        return;
    while (leader->joiner_count)
        hf_message_free(leader->joiners[--leader->joiner_count]);
    hf_message_free(leader->proposal);
    free(leader->joiners);
    free(leader->heard_ms);
    free(leader);
}

void hf_leader_resign(struct hf_membership *membership)
{
    free_leader(membership->leader);
    membership->leader = NULL;
}

void hf_leader_campaign(struct hf_membership *membership)
{
    hf_membership_promise(membership, ((membership->highest_ballot >> 32) + 1) << 32 | (uint32_t)membership->place);
    membership->candidacies++;
    HF_CRASH_POINT("view.campaigning");
    start_leading(membership, HF__HEARTBEAT__PHASE__PREPARE);
}

static void assume_heard(struct hf_membership *membership, uint64_t at_ms)
{
    for (int place = 0; place < membership->view->count; place++)
        membership->leader->heard_ms[place] = HF_MAX(membership->leader->heard_ms[place], at_ms);
}

void hf_leader_begin_view(struct hf_membership *membership)
{
    start_leading(membership, HF__HEARTBEAT__PHASE__LEAD);
    assume_heard(membership, hf_now(membership));
}

void hf_leader_heard(struct hf_membership *membership, int place)
{
    membership->leader->heard_ms[place] = membership->leader->last_heard_ms = hf_now(membership);
    membership->leader->news = true;
}

uint64_t hf_leader_unanswered_ms(const struct hf_membership *membership, uint64_t id)
{
    int place = membership->leader ? hf_view_index(membership->view, id) : HF_NOT_A_MEMBER;
    const struct hf_relay *relay = &membership->relay;
    uint64_t sent_ms = place == HF_NOT_A_MEMBER ? 0 : hf_relay_received_ms(relay, relay->acknowledged[place] + 1);
    return sent_ms ? hf_now(membership) - sent_ms : 0;
}

/* Handles a ping. If it is from a new member that has acked nothing yet, sends a heartbeat at once rather than after a
 * whole interval. That member got the view too late for the view's first heartbeat. */
void hf_leader_pinged(struct hf_membership *membership, int place)
{
    const Hf__Change *change = membership->view->change;
    if (change && place >= membership->view->count - (int)change->n_joined && !membership->relay.acknowledged[place])
        membership->leader->heartbeat_due = true;
}

static bool is_quorate(const struct hf_membership *membership)
{
    return membership->quorate_ms && hf_now(membership) - membership->quorate_ms <= hf_timeout_ms(membership) / 4;
}

void hf_leader_outbid(struct hf_membership *membership)
{
    /* A member has promised a rival's higher Paxos ballot, perhaps while it was briefly cut off. If this leader still
     * has a quorum, it wins the member back with a still higher ballot. Otherwise it resigns. */
    if (is_quorate(membership))
        hf_leader_campaign(membership);
    else
        hf_leader_resign(membership);
    membership->patient_since_ms = hf_now(membership);
}

static bool has_namesake(const Hf__Member *member, Hf__Member *const *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!strcasecmp(others[i]->name, member->name))
            return true;
    return false;
}

void hf_leader_admit(struct hf_membership *membership, const Hf__Member *member)
{
    struct hf_leader *leader = membership->leader;
    /* A node's new daemon is not admitted until the node's previous daemon has been evicted. */
    if (has_namesake(member, leader->joiners, leader->joiner_count) ||
        has_namesake(member, membership->view->members, (size_t)membership->view->count))
        return;
    for (int i = 0; i < membership->view->absent_count; i++) {
        Hf__Member *const *absent = &membership->view->members[membership->view->count + i];
        if ((*absent)->id != member->id && has_namesake(member, absent, 1)) {
            hf_absence_note_gone(membership, (*absent)->id);
            return;
        }
    }
    /* At most double the view at a time, so that the old members alone are a quorum of the next view. */
    if (leader->joiner_count < (size_t)membership->view->count)
        *HF_APPEND(leader->joiners, leader->joiner_count) = hf_message_copy(member);
    leader->news = true;
}

void hf_leader_arbitrate(struct hf_membership *membership, int accuser, int accused)
{
    struct hf_leader *leader = membership->leader;
    uint64_t now = hf_now(membership), timeout = hf_timeout_ms(membership);
    /* Ignore this report of a broken link if the leader is in no position to evict, or has just evicted for such a
     * report. Also ignore it if the leader cannot hear `accused` either, since `accused` will soon be evicted
     * anyway. */
    if (leader->phase != HF__HEARTBEAT__PHASE__LEAD || !hf_has_lease(membership) ||
        (leader->expelled && now - leader->expelled_ms < 2 * timeout) ||
        (accused != membership->place && now - leader->heard_ms[accused] > timeout / 3))
        return;
    /* Choose which end of the broken link must go: normally the younger member, but never the leader. If the older
     * member was also an end of the previous broken link, it is the likelier cause, and goes instead. */
    int loser = HF_MAX(accuser, accused), winner = HF_MIN(accuser, accused);
    if (loser == membership->place || (hf_id_at(membership, winner) == leader->spared && winner != membership->place)) {
        loser = winner;
        winner = HF_MAX(accuser, accused);
    }
    leader->expelled = hf_id_at(membership, loser);
    leader->spared = hf_id_at(membership, winner);
    leader->expelled_may_return = hf_absence_is_allowed(membership, leader->expelled);
    leader->expelled_ms = now;
    leader->heartbeat_due = true;
}

static void send_heartbeat(struct hf_membership *membership)
{
    struct hf_leader *leader = membership->leader;
    Hf__Heartbeat *heartbeat = HF_MESSAGE(
        Heartbeat, heartbeat, .ballot = membership->promised, .number = membership->relay.latest + 1,
        .phase = leader->phase, .quorate = is_quorate(membership), .n_deaths = membership->death_count,
        .deaths = membership->deaths, .joining = leader->joining_heartbeat != 0, .expelled = leader->expelled);
    heartbeat->unreachable = leader->expelled_may_return ? leader->spared : 0;
    if (leader->phase == HF__HEARTBEAT__PHASE__ACCEPT)
        heartbeat->proposal = leader->proposal;
    if (!leader->all_leased)
        heartbeat->last_change = membership->view->change;
    if (leader->phase == HF__HEARTBEAT__PHASE__LEAD && leader->backed_heartbeat) {
        heartbeat->leased = hf_relay_triples(&membership->relay, &heartbeat->n_leased);
        heartbeat->discount_ms = leader->last_heard_ms - HF_MIN(leader->backed_ms, leader->last_heard_ms);
    }
    leader->heartbeat_due = false;
    leader->news = true;
    leader->last_heartbeat_ms = hf_now(membership);
    hf_membership_take_heartbeat(membership, membership->cluster->self, heartbeat);
    free(heartbeat->leased);
}

static void note_quorum(struct hf_membership *membership)
{
    struct hf_leader *leader = membership->leader;
    /* Grant no lease in the first view until all its members have answered, since only then has the cluster formed. */
    if (membership->view->number == 1 && !membership->had_lease && !has_everyone_since(membership, 1))
        return;
    uint64_t oldest = HF_MAX(leader->backed_heartbeat + 1, leader->phase_heartbeat),
             heartbeat = membership->relay.latest, started_ms;
    while (heartbeat >= oldest && (started_ms = hf_relay_received_ms(&membership->relay, heartbeat)) &&
           !has_majority_since(membership, heartbeat))
        heartbeat--;
    if (heartbeat < oldest || !(started_ms = hf_relay_received_ms(&membership->relay, heartbeat)))
        return;
    membership->quorate_ms = HF_MAX(membership->quorate_ms, started_ms);
    membership->candidacies = 0;
    if (leader->phase != HF__HEARTBEAT__PHASE__LEAD)
        return;
    /* Send the next heartbeat at once if members lack a lease, so that they do not wait an interval for one. */
    leader->heartbeat_due |= !leader->backed_heartbeat || !hf_has_lease(membership);
    leader->backed_heartbeat = heartbeat;
    leader->backed_ms = started_ms;
    hf_membership_extend_lease(membership, started_ms + hf_lease_ms(membership));
}

/* Ends Paxos's prepare phase. A proposal that a member has accepted may have been chosen, so it must be proposed again.
 * If that proposal removes silent members, waits a node timeout first: an earlier leader that did not know of the
 * proposal may have renewed those members' leases. */
static void finish_preparing(struct hf_membership *membership)
{
    struct hf_leader *leader = membership->leader;
    const struct hf_relay *relay = &membership->relay;
    if (!leader->prepared && !phase_has_quorum(membership))
        return;
    leader->prepared = true;
    HF_CRASH_POINT("view.prepared");
    assume_heard(membership, relay->pledged_ms);
    if (!relay->accepted) {
        enter_phase(membership, HF__HEARTBEAT__PHASE__LEAD);
    } else if (!(relay->accepted->n_silent + relay->accepted->n_absent) ||
               hf_now(membership) - relay->pledged_ms >= hf_timeout_ms(membership)) {
        leader->proposal = hf_message_copy(relay->accepted);
        enter_phase(membership, HF__HEARTBEAT__PHASE__ACCEPT);
    }
}

static void add_joiners(struct hf_membership *membership, Hf__Change *change)
{
    struct hf_leader *leader = membership->leader;
    if (!leader->joiner_count || !leader->all_leased)
        return;
    /* Propose the join only after every member has acked a heartbeat that announces it. A member that has acked stops
     * treating "all survivors" as a quorum. Otherwise a minority that saw the other old members die could choose a view
     * by itself, while the new members carried on separately. */
    if (!leader->joining_heartbeat) {
        leader->joining_heartbeat = membership->relay.latest + 1;
        leader->heartbeat_due = true;
    } else if (has_everyone_since(membership, leader->joining_heartbeat)) {
        change->joined = leader->joiners;
        change->n_joined = leader->joiner_count;
    }
}

static void propose_if_needed(struct hf_membership *membership)
{
    struct hf_leader *leader = membership->leader;
    uint64_t now = hf_now(membership), timeout = hf_timeout_ms(membership);
    bool may_accuse =
        hf_has_lease(membership) && leader->backed_heartbeat && now - membership->accuse_from_ms >= timeout;
    Hf__Change *change = HF_MESSAGE(Change, change, .leader = membership->cluster->self, .expelled = leader->expelled);
    for (int place = 0; place < membership->view->count; place++) {
        uint64_t id = hf_id_at(membership, place);
        bool silent = may_accuse && place != membership->place && now - leader->heard_ms[place] >= timeout;
        if (hf_death_at(membership, place))
            *HF_APPEND(change->dead, change->n_dead) = id;
        else if (silent && hf_absence_is_allowed(membership, id))
            *HF_APPEND(change->absent, change->n_absent) = id;
        else if (silent)
            *HF_APPEND(change->silent, change->n_silent) = id;
    }
    hf_absence_add_evictions(membership, change);
    bool removes = change->n_dead || change->n_silent || change->n_absent;
    if (!removes)
        add_joiners(membership, change);
    if (removes || change->n_joined) {
        leader->proposal = hf_message_copy(change);
        HF_CRASH_POINT("view.proposed");
        enter_phase(membership, HF__HEARTBEAT__PHASE__ACCEPT);
    }
    free(change->dead);
    free(change->silent);
    free(change->absent);
}

static void commit(struct hf_membership *membership)
{
    struct hf_leader *before = membership->leader;
    struct hf_view *old = hf_view_retain(membership->view);
    const Hf__Change *change = before->proposal;
    membership->leader = NULL;
    HF_CRASH_POINT("view.chosen");
    hf_membership_install(membership, hf_view_after(old, change), change->leader);
    /* Keep the time at which each member was last heard, so that a new view does not restart its node timeout. */
    for (int place = 0; membership->leader && place < membership->view->count; place++) {
        int was = hf_view_index(old, hf_id_at(membership, place));
        if (was != HF_NOT_A_MEMBER)
            membership->leader->heard_ms[place] = before->heard_ms[was];
    }
    if (membership->leader)
        membership->leader->spared = before->spared;
    for (size_t i = 0; i < change->n_silent; i++)
        hf_membership_send(membership, change->silent[i], HF_STEP(EVICTED, .evicted = HF_EMPTY));
    /* If the new view names another daemon as its leader, campaign for the leadership anyway. That daemon may be dead,
     * and this daemon's heartbeats will tell the others of the new view. */
    if (!membership->leader && !membership->out_because && !hf_is_absent(membership))
        hf_leader_campaign(membership);
    hf_view_release(old);
    free_leader(before);
}

static void react(struct hf_membership *membership)
{
    struct hf_leader *leader = membership->leader;
    leader->news = false;
    note_quorum(membership);
    if (!leader->all_leased && leader->backed_heartbeat && has_everyone_since(membership, 1))
        leader->all_leased = leader->heartbeat_due = true;
    if (leader->phase == HF__HEARTBEAT__PHASE__PREPARE)
        finish_preparing(membership);
    else if (leader->phase == HF__HEARTBEAT__PHASE__LEAD)
        propose_if_needed(membership);
    else if (phase_has_quorum(membership))
        commit(membership);
}

void hf_leader_tick(struct hf_membership *membership)
{
    struct hf_leader *leader = membership->leader;
    uint64_t early_ms = hf_cluster_tick_ms(membership->cluster) / 2;
    if (hf_now(membership) + early_ms - leader->last_heartbeat_ms >= hf_heartbeat_interval_ms(membership)) {
        leader->heartbeat_due = true;
        hf_absence_probe(membership);
    }
    leader->news = true;
}

void hf_leader_settle(struct hf_membership *membership)
{
    struct hf_leader *leader;
    while ((leader = membership->leader) && !membership->out_because) {
        if (membership->deaths_changed) {
            membership->deaths_changed = false;
            leader->deaths_heartbeat = membership->relay.latest + 1;
            leader->heartbeat_due = leader->news = true;
        }
        if (leader->news)
            react(membership);
        else if (leader->heartbeat_due)
            send_heartbeat(membership);
        else
            return;
    }
}

void hf_leader_serialize(struct hf_archive *archive, struct hf_membership *membership)
{
    HF_ARCHIVE_OPTIONAL (archive, membership->leader) {
        struct hf_leader *leader = membership->leader;
        int count = membership->view->count;
        HF_ARCHIVE(archive, leader->phase, leader->prepared, leader->news, leader->heartbeat_due, leader->all_leased,
                   leader->phase_heartbeat, leader->deaths_heartbeat, leader->joining_heartbeat);
        HF_ARCHIVE(archive, leader->last_heartbeat_ms, leader->last_heard_ms, leader->backed_heartbeat,
                   leader->backed_ms, leader->expelled, leader->expelled_ms, leader->spared,
                   leader->expelled_may_return);
        hf_archive_values(archive, "heard_ms", &leader->heard_ms, (size_t)count, sizeof *leader->heard_ms);
        HF_ARCHIVE_MESSAGE(archive, leader->proposal, change);
        HF_ARCHIVE_MESSAGES(archive, leader->joiners, leader->joiner_count, member);
    }
}
