/* Absent members: daemons that have fallen silent, and that the cluster waits for instead of evicting them.
 *
 * The membership protocol treats an absence like an eviction, and a return like a join: the member's lease ends before
 * the view that makes it absent, and the others go on without its vote. But an absent member keeps its id, its
 * undelivered messages and its paused ranks. It has no lease, so it may be evicted at any moment. It returns as the
 * youngest member. */
#include <stdlib.h>

#include "daemon/protocol/members.h"

/* For how many node timeouts a member ignores heartbeats when it withdraws, that is, goes silent on purpose to become
 * absent. It must then answer for as long again before it may withdraw anew, since the others may need it for a
 * quorum. */
enum { WITHDRAWAL_TIMEOUTS = 2 };

struct absence {
    uint64_t id, noticed_ms;
    bool gone;
};

bool hf_absence_is_allowed(const struct hf_membership *membership, uint64_t id)
{
    const struct hf_cluster *cluster = membership->cluster;
    const struct absence *absence = hf_map_get(&membership->absences, id);
    uint64_t silent_ms = hf_timeout_ms(membership) + (absence ? hf_now(membership) - absence->noticed_ms : 0);
    return cluster->patience && silent_ms < cluster->settings.pause_limit_ms &&
           cluster->patience->should_wait(cluster->context, id);
}

void hf_absence_view_changed(struct hf_membership *membership, const struct hf_view *view)
{
    struct hf_map before = membership->absences;
    membership->absences = (struct hf_map){0};
    for (int i = 0; view && i < view->absent_count; i++) {
        struct absence fresh = {.id = view->members[view->count + i]->id, .noticed_ms = hf_now(membership)};
        struct absence *known = hf_map_remove(&before, fresh.id);
        hf_map_put(&membership->absences, fresh.id, known ? known : hf_duplicate(&fresh, sizeof fresh));
    }
    HF_MAP_EACH (absence, &before, struct absence)
        free(absence);
    hf_map_clear(&before);
    if (hf_view_is_absent(view, membership->cluster->self)) {
        /* A daemon that the leader could not hear must reach the leader before it returns, or it would soon be absent
         * again. One that went silent on purpose (`withdrawn_ms`) has already been told which member it must reach. */
        if (!membership->was_absent && !membership->withdrawn_ms)
            membership->unreachable = membership->first_leader;
        membership->was_absent = true;
        membership->withdrawn_ms = 0;
    } else if (membership->was_absent) {
        membership->unreachable = 0;
    }
}

bool hf_membership_take_return(struct hf_membership *membership)
{
    bool was_absent = membership->was_absent;
    membership->was_absent = false;
    return was_absent;
}

void hf_absence_note_gone(struct hf_membership *membership, uint64_t id)
{
    struct absence *absence = hf_map_get(&membership->absences, id);
    if (absence && membership->leader)
        absence->gone = true;
}

void hf_absence_probe(struct hf_membership *membership)
{
    HF_MAP_EACH (absence, &membership->absences, struct absence)
        hf_membership_send(membership, absence->id, HF_STEP(PING, .ping = HF_EMPTY));
}

void hf_absence_add_evictions(struct hf_membership *membership, Hf__Change *change)
{
    HF_MAP_EACH (absence, &membership->absences, struct absence) {
        if (absence->gone || hf_map_get(&membership->deaths_by_id, absence->id))
            *HF_APPEND(change->dead, change->n_dead) = absence->id;
        else if (hf_has_lease(membership) && !hf_absence_is_allowed(membership, absence->id))
            *HF_APPEND(change->silent, change->n_silent) = absence->id;
    }
}

static bool withdrew_within(const struct hf_membership *membership, uint64_t timeouts)
{
    return membership->withdrawn_ms &&
           hf_now(membership) - membership->withdrawn_ms < timeouts * hf_timeout_ms(membership);
}

void hf_absence_withdraw(struct hf_membership *membership, uint64_t unreachable)
{
    if (withdrew_within(membership, 2 * (uint64_t)WITHDRAWAL_TIMEOUTS))
        return;
    membership->withdrawn_ms = hf_now(membership);
    membership->unreachable = unreachable;
    hf_leader_resign(membership);
}

bool hf_absence_is_withdrawn(const struct hf_membership *membership)
{
    return withdrew_within(membership, WITHDRAWAL_TIMEOUTS);
}

void hf_absence_ask_to_return(struct hf_membership *membership, uint64_t to)
{
    const struct hf_cluster *cluster = membership->cluster;
    const struct hf_view *view = membership->view;
    if (cluster->view && cluster->patience && !cluster->patience->can_follow(cluster->context, view->members[0]->id)) {
        membership->out_because = "this node was cut off in the middle of a decision that the others have taken again";
    } else if (hf_view_is_present(view, membership->unreachable)) {
        hf_membership_send(membership, to, HF_STEP(PING, .ping = HF_EMPTY));
        hf_membership_send(membership, membership->unreachable, HF_STEP(PING, .ping = HF_EMPTY));
    } else {
        Hf__Member *self = (Hf__Member *)hf_view_member(view, cluster->self);
        hf_membership_send(membership, to,
                           HF_STEP(JOIN, .join = HF_MESSAGE(Join, join, .member = self, .view = view->number)));
    }
}

bool hf_absence_receive(struct hf_membership *membership, uint64_t from, const Hf__MembershipStep *step)
{
    /* If the member that could not be reached sends its view, the link works both ways again: a view is sent only in
     * answer to a packet from this daemon. */
    if (step->body_case == HF__MEMBERSHIP_STEP__BODY_VIEW && from == membership->unreachable)
        membership->unreachable = 0;
    if (hf_is_absent(membership))
        return false;
    if (step->body_case == HF__MEMBERSHIP_STEP__BODY_PING)
        hf_membership_send_view(membership, from);
    return step->body_case == HF__MEMBERSHIP_STEP__BODY_JOIN;
}

void hf_absence_serialize(struct hf_archive *archive, struct hf_membership *membership)
{
    HF_ARCHIVE(archive, membership->was_absent, membership->unreachable, membership->withdrawn_ms);
    HF_ARCHIVE_MAP (archive, absence, membership->absences, struct absence)
        HF_ARCHIVE(archive, absence->id, absence->noticed_ms, absence->gone);
}
