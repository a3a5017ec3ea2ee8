/* Handles the news that a member is gone: its port refuses connections, it announces that it is leaving, or an
 * administrator declares it dead. */
#include "daemon/protocol/members.h"
#include "proto/base/crash_point.h"

void hf_membership_note_deaths(struct hf_membership *membership, Hf__Death *const *deaths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Hf__Death *known = hf_map_get(&membership->deaths_by_id, deaths[i]->id);
        if (deaths[i]->id == membership->cluster->self)
            membership->out_because = "the other nodes took this one for dead";
        if (known && !known->cause)
            known->cause = deaths[i]->cause;
        if (!hf_view_has(membership->view, deaths[i]->id) || (known && known->timely >= deaths[i]->timely))
            continue;
        if (!known) {
            known = HF_NEW_MESSAGE(Death, death, .id = deaths[i]->id, .cause = deaths[i]->cause);
            *HF_APPEND(membership->deaths, membership->death_count) = known;
            hf_map_put(&membership->deaths_by_id, known->id, known);
        }
        known->timely = deaths[i]->timely;
        HF_CRASH_POINT("view.death_noted");
        membership->deaths_changed = true;
    }
}

static void report(struct hf_membership *membership, uint64_t node, bool timely, Hf__Death__Cause cause)
{
    Hf__Death *death = HF_MESSAGE(Death, death, .id = node, .timely = timely, .cause = cause);
    hf_membership_note_deaths(membership, &death, 1);
    if (!hf_is_absent(membership) && hf_leader_id(membership) != membership->cluster->self &&
        hf_leader_id(membership) != node)
        hf_relay_send_ack(membership, hf_leader_id(membership));
}

void hf_membership_refused(struct hf_membership *membership, uint64_t node, bool after_close)
{
    if (!hf_view_has(membership->view, node) || membership->out_because)
        return;
    if (!hf_has_lease(membership))
        hf_map_put(&membership->refusers, node, membership);
    hf_absence_note_gone(membership, node);
    if (after_close)
        report(membership, node, hf_has_lease(membership), HF__DEATH__CAUSE__DIED);
}

void hf_membership_take_farewell(struct hf_membership *membership, uint64_t from, Hf__Death__Cause cause)
{
    bool timely = hf_has_lease(membership);
    report(membership, from, timely, cause);
}

void hf_membership_leave(struct hf_membership *membership, Hf__Death__Cause cause)
{
    Hf__MembershipStep *step = HF_STEP(FAREWELL, .farewell = HF_MESSAGE(Death, death, .cause = cause));
    for (int place = 0; membership->view && place < membership->view->count; place++)
        if (place != membership->place &&
            (membership->view->count <= HF_MESH_LIMIT || place == hf_ballot_leader(membership->promised)))
            hf_membership_send(membership, hf_id_at(membership, place), step);
    membership->out_because = "this node has left";
}

void hf_membership_dismiss(struct hf_membership *membership, uint64_t node)
{
    if (node != membership->cluster->self) {
        hf_membership_send(membership, node, HF_STEP(DISMISSED, .dismissed = HF_EMPTY));
        return;
    }
    membership->cluster->dismissed = true;
    membership->out_because = "this node was evicted";
}

void hf_membership_declare_dead(struct hf_membership *membership, uint64_t node, bool force)
{
    if (hf_view_has(membership->view, node) && !membership->out_because)
        report(membership, node, force, HF__DEATH__CAUSE__EVICTED);
}
