/* The state that membership's files share: membership.c (every member's role), deaths.c, relay.c (forwarding
 * heartbeats), leader.c and absence.c. A member's `place` is its index in the view. */
#pragma once

#include "daemon/protocol/former_members.h"
#include "daemon/protocol/membership.h"
#include "proto/wire/archive.h"

#define HF_STEP(CASE, ...) \
    HF_MESSAGE(MembershipStep, membership_step, .body_case = HF__MEMBERSHIP_STEP__BODY_##CASE, __VA_ARGS__)

/* In a view of up to this many members, each keeps a link to every other, so that any survivor sees any death. */
enum { HF_MESH_LIMIT = 16 };

enum { HF_HEARTBEATS_REMEMBERED = 64, HF_HEARTBEAT_SENDERS = 4 };

/* The heartbeats and acks that this member has seen under the current Paxos ballot. Heartbeats go down a tree, and each
 * member collects the acks of its subtree: the `count` members from index `first` of the view. */
struct hf_relay {
    int first, count;
    uint64_t *acknowledged;
    uint64_t latest; /* the newest heartbeat seen */
    struct hf_receipt {
        uint64_t number, at_ms;
    } receipts[HF_HEARTBEATS_REMEMBERED];
    int *awaited;
    size_t awaited_count;
    uint64_t senders[HF_HEARTBEAT_SENDERS]; /* the members that sent this member a heartbeat, and await its ack */
    size_t sender_count;
    uint64_t accuser, accused; /* a broken link to report in the next ack */
    /* The Paxos promises of this member and its subtree, combined. */
    uint64_t pledged_ms, accepted_ballot;
    Hf__Change *accepted;
};

struct hf_membership {
    struct hf_cluster *cluster;
    struct hf_view *view;
    int place; /* this daemon's index in the view, or HF_NOT_A_MEMBER while it is absent */
    uint64_t first_leader;
    uint64_t heard_view; /* the cluster's view number as last heard, for a request to join */

    /* The Paxos state for choosing the next view. */
    uint64_t promised, highest_ballot, accepted_ballot;
    Hf__Change *accepted;
    uint64_t pledged_ms; /* when this member last acked a heartbeat that a lease could be based on */
    bool joining;        /* a join is pending, so a quorum must be a majority, not just all survivors */

    Hf__Death **deaths;
    size_t death_count;
    struct hf_map deaths_by_id;
    bool deaths_changed;
    struct hf_map refusers; /* members whose port refused a connection while this daemon had no lease */
    struct hf_map verdicts; /* why each former member was evicted, as text, by id */
    uint64_t *evicted;
    size_t evicted_count;
    struct hf_former_members former;

    struct hf_map absences; /* by id */
    bool was_absent;
    uint64_t unreachable;  /* the member that this daemon must reach again before it ends its absence */
    uint64_t withdrawn_ms; /* when the leader last told this member to become absent */

    struct hf_relay relay;
    struct hf_leader *leader; /* NULL unless this member is the leader, or a candidate */
    uint64_t quorate_ms;      /* when a leader with a quorum was last heard, or 0 */
    uint64_t patient_since_ms;
    unsigned candidacies; /* attempts to become the leader since this member last knew of a leader with a quorum */

    bool had_lease;
    uint64_t paused_since_ms, hopeless_since_ms, next_ping_ms;
    uint64_t accuse_from_ms; /* other members' silence before this time does not count against them */
    int next_ping_place;
    const char *out_because;
};

static inline uint64_t hf_now(const struct hf_membership *membership)
{
    return membership->cluster->now_ms;
}

static inline uint64_t hf_timeout_ms(const struct hf_membership *membership)
{
    return membership->cluster->settings.node_timeout_ms;
}

static inline uint64_t hf_lease_ms(const struct hf_membership *membership)
{
    return hf_timeout_ms(membership) * 2 / 3;
}

/* The time between heartbeats: a twelfth of the node timeout, rounded down to whole ticks. */
static inline uint64_t hf_heartbeat_interval_ms(const struct hf_membership *membership)
{
    uint64_t tick_ms = hf_cluster_tick_ms(membership->cluster);
    return HF_MAX(hf_timeout_ms(membership) / 12 / tick_ms, 1) * tick_ms;
}

static inline bool hf_is_absent(const struct hf_membership *membership)
{
    return membership->place == HF_NOT_A_MEMBER;
}

static inline bool hf_has_lease(const struct hf_membership *membership)
{
    return hf_now(membership) < membership->cluster->lease_until_ms;
}

static inline uint64_t hf_id_at(const struct hf_membership *membership, int place)
{
    return membership->view->members[place]->id;
}

static inline const Hf__Death *hf_death_at(const struct hf_membership *membership, int place)
{
    return membership->death_count ? hf_map_get(&membership->deaths_by_id, hf_id_at(membership, place)) : NULL;
}

static inline int hf_ballot_leader(uint64_t ballot)
{
    return (int)(uint32_t)ballot;
}

static inline uint64_t hf_leader_id(const struct hf_membership *membership)
{
    return hf_id_at(membership, hf_ballot_leader(membership->promised));
}

/* Whether `count` members are a quorum: over half of the view, or exactly half if they include the oldest member. */
static inline bool hf_is_majority(const struct hf_view *view, int count, bool has_oldest)
{
    return 2 * count > view->count || (2 * count == view->count && has_oldest);
}

void hf_membership_send(struct hf_membership *membership, uint64_t to, Hf__MembershipStep *step);
void hf_membership_send_view(struct hf_membership *membership, uint64_t to);
void hf_membership_note_deaths(struct hf_membership *membership, Hf__Death *const *deaths, size_t count);
void hf_membership_take_farewell(struct hf_membership *membership, uint64_t from, Hf__Death__Cause cause);
void hf_membership_extend_lease(struct hf_membership *membership, uint64_t until_ms);
void hf_membership_promise(struct hf_membership *membership, uint64_t ballot);

/* Handles and forwards a heartbeat from the leader whose Paxos ballot this member has promised. The leader calls this
 * for its own heartbeats too. */
void hf_membership_take_heartbeat(struct hf_membership *membership, uint64_t from, const Hf__Heartbeat *heartbeat);

/* Installs a view, and takes over the caller's reference to it. `leader` is the member that leads the view at first. */
void hf_membership_install(struct hf_membership *membership, struct hf_view *view, uint64_t leader);

/* Forgets the heartbeats and acks seen so far. Call when this member promises a new Paxos ballot. */
void hf_relay_reset(struct hf_membership *membership);
void hf_relay_clear(struct hf_relay *relay);
void hf_relay_pass_on(struct hf_membership *membership, uint64_t from, const Hf__Heartbeat *heartbeat);
void hf_relay_take_ack(struct hf_membership *membership, const Hf__Ack *ack);

/* Reports to the leader that `accuser` gets no answer from `accused`. The report goes up the heartbeat tree and not
 * straight to the leader, since the broken link may be the direct one to the leader. */
void hf_relay_complain(struct hf_membership *membership, uint64_t accuser, uint64_t accused);

/* Acks the heartbeats that this member has received, once its responsive children have sent their own acks. */
void hf_relay_settle(struct hf_membership *membership);
void hf_relay_send_ack(struct hf_membership *membership, uint64_t to);

/* When this member received heartbeat `number`, or 0 if it no longer knows. */
uint64_t hf_relay_received_ms(const struct hf_relay *relay, uint64_t number);

/* Lists the newest heartbeat that each member of the subtree has acked. Each triple is a first index in the view, a
 * count of consecutive members, and their heartbeat number. The caller frees the array. */
uint64_t *hf_relay_triples(const struct hf_relay *relay, size_t *count);

/* Whether the silent member `id` should be waited for, as absent, instead of evicted. */
bool hf_absence_is_allowed(const struct hf_membership *membership, uint64_t id);

/* Updates the table of absent members for a new view. A NULL `view` empties it. */
void hf_absence_view_changed(struct hf_membership *membership, const struct hf_view *view);

/* At the leader: marks an absent member as dead, because its port refused a connection or its node has a new daemon. */
void hf_absence_note_gone(struct hf_membership *membership, uint64_t id);

/* At the leader. hf_absence_probe pings the absent members, to detect their deaths. hf_absence_add_evictions adds to
 * `change` those that are dead or no longer waited for. */
void hf_absence_probe(struct hf_membership *membership);
void hf_absence_add_evictions(struct hf_membership *membership, Hf__Change *change);

/* Stops answering heartbeats, so that the leader makes this member absent. This member asks to return only once it can
 * reach the member `unreachable`. */
void hf_absence_withdraw(struct hf_membership *membership, uint64_t unreachable);
bool hf_absence_is_withdrawn(const struct hf_membership *membership);

void hf_absence_ask_to_return(struct hf_membership *membership, uint64_t to);

/* Handles a membership message when this member or the sender is absent. Returns whether it is a request to return,
 * which the caller must handle. */
bool hf_absence_receive(struct hf_membership *membership, uint64_t from, const Hf__MembershipStep *step);

/* hf_leader_campaign tries to become the leader, by a Paxos prepare phase with a new ballot. hf_leader_begin_view
 * starts leading with no prepare phase, for the member that a new view names as its leader. */
void hf_leader_campaign(struct hf_membership *membership);
void hf_leader_begin_view(struct hf_membership *membership);
void hf_leader_resign(struct hf_membership *membership);

void hf_leader_heard(struct hf_membership *membership, int place);
void hf_leader_pinged(struct hf_membership *membership, int place);
void hf_leader_outbid(struct hf_membership *membership);
void hf_leader_admit(struct hf_membership *membership, const Hf__Member *member);
void hf_leader_arbitrate(struct hf_membership *membership, int accuser, int accused);
void hf_leader_tick(struct hf_membership *membership);
void hf_leader_settle(struct hf_membership *membership);

/* These record why `change` evicts its members, and that a daemon was evicted for a reason that this one never heard.
 */
void hf_verdicts_note(struct hf_membership *membership, const Hf__Change *change);
void hf_verdicts_note_unknown(struct hf_membership *membership, uint64_t id);

void hf_verdicts_serialize(struct hf_archive *archive, struct hf_membership *membership);
void hf_relay_serialize(struct hf_archive *archive, struct hf_relay *relay);
void hf_absence_serialize(struct hf_archive *archive, struct hf_membership *membership);
void hf_leader_serialize(struct hf_archive *archive, struct hf_membership *membership);
