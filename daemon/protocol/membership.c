/* The part of the membership protocol that every member runs: it follows the leader's heartbeats, keeps its lease,
 * learns new views, and replaces a silent leader. */
#include <stdlib.h>

#include "daemon/protocol/members.h"
#include "proto/base/crash_point.h"

enum { LONGEST_BACKOFF_TICKS = 12 };

struct hf_membership *hf_membership_new(struct hf_cluster *cluster)
{
    struct hf_membership *membership = hf_allocate(sizeof *membership);
    membership->cluster = cluster;
    return membership;
}

/* Forgets the deaths of daemons that are not in `view`, or all deaths if it is NULL. */
static void prune_deaths(struct hf_membership *membership, const struct hf_view *view)
{
    size_t kept = 0;
    for (size_t i = 0; i < membership->death_count; i++) {
        Hf__Death *death = membership->deaths[i];
        if (hf_view_has(view, death->id))
            membership->deaths[kept++] = death;
        else
            free(hf_map_remove(&membership->deaths_by_id, death->id));
    }
    membership->death_count = kept;
}

void hf_membership_free(struct hf_membership *membership)
{
    hf_leader_resign(membership);
    hf_relay_clear(&membership->relay);
    prune_deaths(membership, NULL);
    hf_absence_view_changed(membership, NULL);
    free(membership->deaths);
    hf_map_clear(&membership->deaths_by_id);
    hf_map_clear(&membership->refusers);
    hf_map_clear(&membership->verdicts);
    free(membership->evicted);
    hf_former_members_clear(&membership->former);
    hf_message_free(membership->accepted);
    hf_view_release(membership->view);
    free(membership);
}

struct hf_view *hf_membership_view(const struct hf_membership *membership)
{
    return membership->view;
}

const Hf__FormerMember *hf_membership_former(const struct hf_membership *membership, uint32_t serial)
{
    return hf_map_get(&membership->former.by_serial, serial);
}

bool hf_membership_leads(const struct hf_membership *membership)
{
    return membership->leader && membership->quorate_ms && !membership->candidacies;
}

void hf_membership_transmit(struct hf_membership *membership, uint64_t to, Hf__Packet *packet, bool repeat)
{
    packet->view = membership->view ? membership->view->number : 0;
    membership->cluster->actions->transmit(membership->cluster->context, to, packet, repeat);
}

void hf_membership_send(struct hf_membership *membership, uint64_t to, Hf__MembershipStep *step)
{
    hf_membership_transmit(membership, to, HF_MESSAGE(Packet, packet, .membership = step), false);
}

static void ping(struct hf_membership *membership, uint64_t to)
{
    if (to != membership->cluster->self)
        hf_membership_send(membership, to, HF_STEP(PING, .ping = HF_EMPTY));
}

void hf_membership_promise(struct hf_membership *membership, uint64_t ballot)
{
    hf_leader_resign(membership);
    membership->promised = ballot;
    membership->highest_ballot = HF_MAX(membership->highest_ballot, ballot);
    membership->patient_since_ms = hf_now(membership);
    hf_relay_reset(membership);
}

void hf_membership_install(struct hf_membership *membership, struct hf_view *view, uint64_t leader)
{
    int place = hf_view_index(view, membership->cluster->self), leader_place = hf_view_index(view, leader);
    if (!hf_view_has(view, membership->cluster->self) || leader_place == HF_NOT_A_MEMBER) {
        membership->out_because = "this node was evicted";
        hf_view_release(view);
        return;
    }

    if (view->change)
        hf_verdicts_note(membership, view->change);
    if (view->change && membership->view)
        hf_former_members_note(&membership->former, membership->view, view->change);
    hf_view_release(membership->view);
    hf_message_free(membership->accepted);
    membership->view = view;
    membership->place = place;
    membership->first_leader = leader;
    membership->accepted = NULL;
    membership->highest_ballot = 0;
    membership->joining = false;
    /* Leases from the previous view may still be running. Record now as the latest time that one could have begun, so
     * that a later leader waits long enough before it evicts anyone. */
    membership->pledged_ms = hf_now(membership);
    prune_deaths(membership, view);
    hf_absence_view_changed(membership, view);
    hf_membership_promise(membership, (uint32_t)leader_place);
    if (hf_is_absent(membership))
        return;
    if (leader_place == place)
        hf_leader_begin_view(membership);
    for (int other = place + 1; view->count <= HF_MESH_LIMIT && other < view->count; other++)
        ping(membership, hf_id_at(membership, other));
}

void hf_membership_found(struct hf_membership *membership, struct hf_view *view)
{
    hf_membership_install(membership, hf_view_retain(view), view->members[0]->id);
}

void hf_membership_join(struct hf_membership *membership, const Hf__Member *self, uint64_t member)
{
    Hf__Join *join = HF_MESSAGE(Join, join, .member = (Hf__Member *)self, .view = membership->heard_view);
    if (!membership->view)
        hf_membership_send(membership, member, HF_STEP(JOIN, .join = join));
}

void hf_membership_extend_lease(struct hf_membership *membership, uint64_t until_ms)
{
    if (until_ms <= hf_now(membership))
        return;
    if (!hf_has_lease(membership))
        membership->accuse_from_ms = hf_now(membership);
    membership->had_lease = true;
    membership->cluster->lease_until_ms = HF_MAX(membership->cluster->lease_until_ms, until_ms);
}

static void take_lease(struct hf_membership *membership, const Hf__Heartbeat *heartbeat)
{
    for (size_t i = 0; i + 3 <= heartbeat->n_leased; i += 3) {
        if ((uint64_t)membership->place - heartbeat->leased[i] >= heartbeat->leased[i + 1])
            continue;
        uint64_t earned_ms = hf_relay_received_ms(&membership->relay, heartbeat->leased[i + 2]);
        if (earned_ms && heartbeat->discount_ms < hf_lease_ms(membership))
            hf_membership_extend_lease(membership, earned_ms + hf_lease_ms(membership) - heartbeat->discount_ms);
    }
}

void hf_membership_take_heartbeat(struct hf_membership *membership, uint64_t from, const Hf__Heartbeat *heartbeat)
{
    bool own = from == membership->cluster->self;
    if (heartbeat->number > membership->relay.latest) {
        membership->joining |= heartbeat->joining;
        if (heartbeat->phase == HF__HEARTBEAT__PHASE__LEAD)
            membership->pledged_ms = hf_now(membership);
        if (heartbeat->proposal && (!membership->accepted || membership->accepted_ballot != heartbeat->ballot)) {
            hf_message_free(membership->accepted);
            membership->accepted = hf_message_copy(heartbeat->proposal);
            membership->accepted_ballot = heartbeat->ballot;
            HF_CRASH_POINT("view.accepted");
        }
        if (heartbeat->quorate && !own) {
            membership->quorate_ms = membership->patient_since_ms = hf_now(membership);
            membership->candidacies = 0;
        }
        if (!own)
            take_lease(membership, heartbeat);
    }
    hf_relay_pass_on(membership, from, heartbeat);
}

/* Whether to ignore a rival's bid to lead (its Paxos ballot). A member does so while its own leader has a quorum, so
 * that a rival that has merely lost touch cannot unseat a working leader. */
static bool is_loyal(const struct hf_membership *membership, uint64_t rival_ballot)
{
    int leader = hf_ballot_leader(membership->promised);
    return leader != hf_ballot_leader(rival_ballot) && !hf_death_at(membership, leader) && membership->quorate_ms &&
           hf_now(membership) - membership->quorate_ms <= hf_timeout_ms(membership) / 4;
}

static void on_heartbeat(struct hf_membership *membership, uint64_t from, const Hf__Heartbeat *heartbeat)
{
    int leader = hf_ballot_leader(heartbeat->ballot);
    if (leader < 0 || leader >= membership->view->count || leader == membership->place)
        return;
    hf_membership_note_deaths(membership, heartbeat->deaths, heartbeat->n_deaths);
    if (heartbeat->expelled == membership->cluster->self && heartbeat->unreachable)
        hf_absence_withdraw(membership, heartbeat->unreachable);
    else if (heartbeat->expelled == membership->cluster->self)
        membership->out_because = "this node and another cannot reach each other";
    if (hf_absence_is_withdrawn(membership))
        return;
    if (heartbeat->ballot > membership->promised && (heartbeat->quorate || !is_loyal(membership, heartbeat->ballot)))
        hf_membership_promise(membership, heartbeat->ballot);
    if (heartbeat->ballot == membership->promised)
        hf_membership_take_heartbeat(membership, from, heartbeat);
    else if (heartbeat->ballot < membership->promised)
        hf_membership_send(membership, from, HF_STEP(OUTBID, .outbid = membership->promised));
}

static void on_outbid(struct hf_membership *membership, uint64_t ballot)
{
    if (ballot <= membership->promised)
        return;
    membership->highest_ballot = HF_MAX(membership->highest_ballot, ballot);
    if (membership->leader)
        hf_leader_outbid(membership);
    else if (hf_leader_id(membership) != membership->cluster->self)
        hf_membership_send(membership, hf_leader_id(membership), HF_STEP(OUTBID, .outbid = ballot));
}

static void on_join(struct hf_membership *membership, uint64_t from, const Hf__Join *join)
{
    if (!join->member || hf_view_is_present(membership->view, join->member->id) ||
        hf_map_get(&membership->verdicts, join->member->id))
        return;
    if (join->view != membership->view->number && from == join->member->id)
        ping(membership, from);
    else if (join->view == membership->view->number && membership->leader)
        hf_leader_admit(membership, join->member);
    else if (from == join->member->id && hf_leader_id(membership) != membership->cluster->self)
        hf_membership_send(membership, hf_leader_id(membership), HF_STEP(JOIN, .join = (Hf__Join *)join));
}

static void on_step(struct hf_membership *membership, uint64_t from, const Hf__MembershipStep *step)
{
    switch (step->body_case) {
    case HF__MEMBERSHIP_STEP__BODY_HEARTBEAT:
        on_heartbeat(membership, from, step->heartbeat);
        break;
    case HF__MEMBERSHIP_STEP__BODY_ACK:
        hf_membership_note_deaths(membership, step->ack->deaths, step->ack->n_deaths);
        if (step->ack->ballot == membership->promised)
            hf_relay_take_ack(membership, step->ack);
        break;
    case HF__MEMBERSHIP_STEP__BODY_PING:
        if (membership->leader)
            hf_leader_pinged(membership, hf_view_index(membership->view, from));
        break;
    case HF__MEMBERSHIP_STEP__BODY_OUTBID:
        on_outbid(membership, step->outbid);
        break;
    case HF__MEMBERSHIP_STEP__BODY_JOIN:
        on_join(membership, from, step->join);
        break;
    default:
        break;
    }
}

void hf_membership_send_view(struct hf_membership *membership, uint64_t to)
{
    Hf__WholeView own = hf_view_whole(membership->view), *whole = &own;
    whole->leader = membership->first_leader;
    whole->former = membership->former.all;
    whole->n_former = membership->former.count;
    whole->evicted = membership->evicted;
    whole->n_evicted = membership->evicted_count;
    hf_membership_send(membership, to, HF_STEP(VIEW, .view = whole));
}

/* Handles a packet from a daemon with a later view. Installs that view if the packet carries it, or carries the change
 * that leads to it. Otherwise pings the sender, which answers with the whole view. */
static void catch_up(struct hf_membership *membership, uint64_t from, const Hf__Packet *packet)
{
    const Hf__MembershipStep *step = packet->membership ? packet->membership : HF_STEP(PING, );
    const Hf__Change *change =
        step->body_case == HF__MEMBERSHIP_STEP__BODY_HEARTBEAT ? step->heartbeat->last_change : NULL;
    membership->heard_view = packet->view;
    if (step->body_case == HF__MEMBERSHIP_STEP__BODY_VIEW) {
        struct hf_view *view = hf_view_from_whole(packet->view, step->view);
        if (!view)
            return;
        for (size_t i = 0; i < step->view->n_former; i++)
            hf_former_members_add(&membership->former, step->view->former[i]);
        hf_membership_install(membership, view, step->view->leader);
        for (size_t i = 0; i < step->view->n_evicted; i++)
            hf_verdicts_note_unknown(membership, step->view->evicted[i]);
        if (!hf_has_lease(membership) && !membership->out_because)
            ping(membership, hf_leader_id(membership));
    } else if (step->body_case == HF__MEMBERSHIP_STEP__BODY_EVICTED) {
        membership->out_because = "this node was evicted";
    } else if (!membership->view) {
        return;
    } else if (change && packet->view == membership->view->number + 1) {
        hf_membership_install(membership, hf_view_after(membership->view, change), change->leader);
    } else if (!packet->membership || step->body_case != HF__MEMBERSHIP_STEP__BODY_PING) {
        ping(membership, from);
    }
}

/* Sends this daemon's view to `from`, whose packet showed an older one. Does not answer an ack, a view or a channel's
 * packet, since their sender will soon get the view from a heartbeat. */
static void help_along(struct hf_membership *membership, uint64_t from, const Hf__MembershipStep *step)
{
    if (step && step->body_case != HF__MEMBERSHIP_STEP__BODY_ACK && step->body_case != HF__MEMBERSHIP_STEP__BODY_VIEW)
        hf_membership_send_view(membership, from);
}

bool hf_membership_receive(struct hf_membership *membership, uint64_t from, const Hf__Packet *packet)
{
    const Hf__MembershipStep *step = packet->membership;
    if (membership->out_because || hf_map_get(&membership->deaths_by_id, from))
        return false;
    hf_map_remove(&membership->refusers, from);
    if (membership->view && !hf_view_has(membership->view, from)) {
        if (step && step->body_case == HF__MEMBERSHIP_STEP__BODY_JOIN && !hf_map_get(&membership->verdicts, from))
            on_join(membership, from, step->join);
        else if (hf_map_get(&membership->verdicts, from) && packet->view < membership->view->number)
            hf_membership_send(membership, from, HF_STEP(EVICTED, .evicted = HF_EMPTY));
        return false;
    }
    if (membership->view && step && step->body_case == HF__MEMBERSHIP_STEP__BODY_FAREWELL) {
        hf_membership_take_farewell(membership, from, step->farewell->cause);
        return false;
    }
    if (membership->view && step && step->body_case == HF__MEMBERSHIP_STEP__BODY_DISMISSED)
        hf_membership_dismiss(membership, membership->cluster->self);
    if (packet->view > (membership->view ? membership->view->number : 0))
        catch_up(membership, from, packet);
    if (!membership->view || membership->out_because)
        return false;
    bool both_present = !hf_is_absent(membership) && hf_view_is_present(membership->view, from);
    if (packet->view < membership->view->number)
        help_along(membership, from, step);
    else if (packet->view == membership->view->number && step &&
             (both_present || hf_absence_receive(membership, from, step)))
        on_step(membership, from, step);
    return both_present;
}

void hf_membership_awaiting(struct hf_membership *membership, uint64_t node, uint64_t since_ms)
{
    /* Report the link as broken only after 1.5 node timeouts. If no member could hear `node`, it would have been
     * evicted by then, so the fault must be in this link. */
    if (!hf_has_lease(membership) || membership->out_because || !hf_view_is_present(membership->view, node) ||
        hf_now(membership) - HF_MAX(since_ms, membership->accuse_from_ms) < hf_timeout_ms(membership) * 3 / 2)
        return;
    hf_relay_complain(membership, membership->cluster->self, node);
}

void hf_membership_time_passed(struct hf_membership *membership, uint64_t before_ms)
{
    /* This daemon's own event loop stalled, so it could not hear the others. Restart the timeouts on their silence. */
    if (hf_now(membership) - before_ms > hf_timeout_ms(membership) / 3)
        membership->accuse_from_ms = membership->patient_since_ms = hf_now(membership);
}

/* Whether to try to become the leader. Older members try first. After a failed try a member backs off for a
 * pseudo-random time, so that another gets a turn. */
static bool should_campaign(const struct hf_membership *membership)
{
    if (membership->leader || (!membership->had_lease && membership->view->number == 1) || hf_is_absent(membership) ||
        hf_absence_is_withdrawn(membership))
        return false;
    int leader = hf_ballot_leader(membership->promised);
    unsigned elders = (unsigned)membership->place - (leader < membership->place && !hf_death_at(membership, leader));
    for (size_t i = 0; i < membership->death_count; i++)
        elders -= hf_view_is_present(membership->view, membership->deaths[i]->id) &&
                  hf_view_index(membership->view, membership->deaths[i]->id) < membership->place;
    uint64_t ticks = elders ? 32 - (uint64_t)__builtin_clz(elders) : 0;
    if (membership->candidacies)
        ticks += ((membership->cluster->self + membership->highest_ballot) * 0x9e3779b97f4a7c15u >> 40) %
                 LONGEST_BACKOFF_TICKS;
    uint64_t wait_ms = ticks * hf_heartbeat_interval_ms(membership);
    if (hf_death_at(membership, leader))
        return !elders ||
               hf_now(membership) - membership->patient_since_ms >= hf_heartbeat_interval_ms(membership) + wait_ms;
    return hf_now(membership) - membership->patient_since_ms >= hf_timeout_ms(membership) / 3 + wait_ms;
}

/* Whether this daemon can never again be part of a quorum. That is so if the remaining members are not a majority, and
 * some member's death was not seen by a daemon that had a lease (it is not `timely`). See "Which side goes on" in
 * docs/failures.md. */
static bool is_hopeless(const struct hf_membership *membership)
{
    int left = 0;
    bool has_oldest = false, all_timely = !membership->joining;
    for (int place = 0; (membership->death_count || membership->refusers.count) && place < membership->view->count;
         place++) {
        const Hf__Death *death = hf_death_at(membership, place);
        /* A member that an administrator evicted counts as gone only if the eviction was forced, which sets `timely`.
         * Otherwise the administrator may still force it, which would let the remaining members go on. */
        bool gone = (death && (death->timely || death->cause != HF__DEATH__CAUSE__EVICTED)) ||
                    hf_map_get(&membership->refusers, hf_id_at(membership, place));
        left += !gone;
        has_oldest |= !gone && !place;
        all_timely &= !gone || (death && death->timely);
    }
    if (hf_is_absent(membership))
        return (membership->death_count || membership->refusers.count) && !left;
    return left && !all_timely && !hf_is_majority(membership->view, left, has_oldest);
}

static void tick_while_paused(struct hf_membership *membership)
{
    uint64_t now = hf_now(membership);
    if (now >= membership->next_ping_ms) {
        membership->next_ping_ms = now + hf_heartbeat_interval_ms(membership);
        for (int i = 0; i < HF_MIN(membership->view->count, HF_MESH_LIMIT); i++) {
            membership->next_ping_place = (membership->next_ping_place + 1) % membership->view->count;
            (hf_is_absent(membership) ? hf_absence_ask_to_return
                                      : ping)(membership, hf_id_at(membership, membership->next_ping_place));
        }
    }
    /* Wait two ticks before giving up. Another survivor may yet report that it saw the deaths while it had a lease,
     * which would let the survivors form a quorum. */
    if (!is_hopeless(membership))
        membership->hopeless_since_ms = now;
    else if (now - membership->hopeless_since_ms > 2 * hf_cluster_tick_ms(membership->cluster))
        membership->out_because = "the other nodes have gone";
    if (now - membership->paused_since_ms >= membership->cluster->settings.pause_limit_ms)
        membership->out_because = "this node was cut off from the others for longer than the pause limit";
}

void hf_membership_tick(struct hf_membership *membership)
{
    if (!membership->view || membership->out_because)
        return;
    if (membership->paused_since_ms)
        tick_while_paused(membership);
    if (membership->leader)
        hf_leader_tick(membership);
}

enum hf_standing hf_membership_settle(struct hf_membership *membership, const char **reason)
{
    if (membership->view && !membership->out_because) {
        if (should_campaign(membership))
            hf_leader_campaign(membership);
        hf_leader_settle(membership);
        hf_relay_settle(membership);
    }
    if ((*reason = membership->out_because))
        return HF_OUT;
    if (hf_has_lease(membership)) {
        membership->paused_since_ms = 0;
        hf_map_clear(&membership->refusers);
        *reason = "this node is in touch with the others again; its ranks resume";
        return HF_RUNNING;
    }
    if ((membership->had_lease || hf_is_absent(membership)) && !membership->paused_since_ms)
        membership->paused_since_ms = membership->hopeless_since_ms = hf_now(membership);
    *reason = "this node has lost touch with the others; its ranks are paused until the network returns";
    return membership->had_lease ? HF_PAUSED : HF_FORMING;
}

void hf_membership_serialize(struct hf_archive *archive, struct hf_membership *membership)
{
    hf_view_serialize(archive, &membership->view);
    HF_ARCHIVE(archive, membership->place, membership->first_leader, membership->heard_view, membership->promised,
               membership->highest_ballot, membership->accepted_ballot, membership->pledged_ms, membership->joining,
               membership->deaths_changed);
    HF_ARCHIVE(archive, membership->quorate_ms, membership->patient_since_ms, membership->candidacies,
               membership->had_lease, membership->paused_since_ms, membership->hopeless_since_ms,
               membership->next_ping_ms, membership->accuse_from_ms, membership->next_ping_place);
    HF_ARCHIVE_MESSAGE(archive, membership->accepted, change);
    HF_ARCHIVE_MESSAGES(archive, membership->deaths, membership->death_count, death);
    HF_ARCHIVE_MESSAGES(archive, membership->former.all, membership->former.count, former_member);
    HF_ARCHIVE_SET(archive, membership->refusers);
    hf_verdicts_serialize(archive, membership);
    hf_relay_serialize(archive, &membership->relay);
    hf_absence_serialize(archive, membership);
    hf_leader_serialize(archive, membership);
    for (size_t i = 0; hf_archive_loads(archive) && i < membership->death_count; i++)
        hf_map_put(&membership->deaths_by_id, membership->deaths[i]->id, membership->deaths[i]);
    for (size_t i = 0; hf_archive_loads(archive) && i < membership->former.count; i++)
        hf_map_put(&membership->former.by_serial, membership->former.all[i]->serial, membership->former.all[i]);
}
