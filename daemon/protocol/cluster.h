/* One daemon's side of the cluster's protocols, as a state machine without I/O: events come in through the functions
 * below, and actions go out through callbacks. It runs under libuv in holdfastd, and under the seeded simulator in
 * tests.
 *
 * Packets may be lost, repeated and reordered. The callbacks that deliver views, facts, messages and results run only
 * inside hf_cluster_settle, so they may safely call the event functions. */
#pragma once

#include "daemon/protocol/view.h"
#include "peer.pb-c.h"
#include "proto/base/list.h"
#include "proto/wire/archive.h"
#include "proto/wire/message.h"
#include "proto/wire/timeouts.h"

enum hf_standing {
    HF_FORMING, /* has not had a lease yet */
    HF_RUNNING,
    HF_PAUSED,
    HF_OUT, /* out for good: it left, was evicted, was paused too long, or can never regain a quorum */
};

enum hf_fate {
    HF_FATE_ALIVE,
    HF_FATE_LOST,
    HF_FATE_FINALIZED,
    HF_FATE_FORGOTTEN, /* the process finalized long ago, and the record no longer has its node */
};

/* Consecutive processes that are on the same node and have the same hf_fate. */
struct hf_whereabouts {
    uint32_t count;
    uint64_t node;
    enum hf_fate fate;
};

struct hf_scope;

struct hf_cluster_actions {
    /* Sends a packet. A retransmission (`repeat`) may be dropped if earlier packets are still queued. */
    void (*transmit)(void *context, uint64_t to, const Hf__Packet *packet, bool repeat);

    void (*view_changed)(void *context, const struct hf_view *before, const struct hf_view *now);
    void (*standing_changed)(void *context, enum hf_standing standing, const char *reason);
    void (*fact)(void *context, const Hf__Fact *fact);
    /* Delivers a message that is not for the protocols in this folder. */
    void (*node_message)(void *context, uint64_t from, const Hf__NodeMessage *node_message);
    /* Delivers an agreement's result. It may be called more than once for an agreement, always with the same result. */
    void (*decided)(void *context, uint64_t job, const Hf__Vote *decision);

    /* Returns the node and state of process `first`, and how many consecutive processes share both. The count is 0 if
     * the job's record lacks `first`. */
    struct hf_whereabouts (*find_procs)(void *context, uint64_t job, uint32_t first);

    /* Encodes a topic's state for a snapshot. The caller frees the bytes, which are empty if there is no state. */
    ProtobufCBinaryData (*save)(void *context, uint64_t topic);
    /* Loads a snapshot of a topic from before this daemon joined. The facts that it covers are not delivered. */
    void (*load)(void *context, uint64_t topic, ProtobufCBinaryData state);
    /* Called when this daemon has received the scope's facts that it missed before joining or while absent. At the
     * coordinator, also called after each acknowledgement round. */
    void (*synchronized)(void *context, struct hf_scope *scope);

    /* `scope_grew` is called after a job's scope has gained members, and `scope_closing` before one is freed. Both are
     * called only for scopes that include this daemon. */
    void (*scope_grew)(void *context, struct hf_scope *scope);
    void (*scope_closing)(void *context, struct hf_scope *scope);
};

/* The callbacks of a cluster that waits for silent members, up to the pause limit, instead of evicting them. */
struct hf_cluster_patience {
    /* Whether to wait for the silent member rather than evict it. Called repeatedly while it is absent. */
    bool (*should_wait)(void *context, uint64_t node);
    /* Whether this absent daemon may return. It may not if it holds an unconfirmed decision on a job request, since
     * `coordinator` may have decided that request differently meanwhile. */
    bool (*can_follow)(void *context, uint64_t coordinator);
};

struct hf_cluster_settings {
    uint64_t node_timeout_ms, pause_limit_ms;
};

struct hf_cluster {
    uint64_t self;
    struct hf_cluster_settings settings;
    const struct hf_cluster_actions *actions;
    const struct hf_cluster_patience *patience; /* NULL if silent members are always evicted */
    void *context;
    uint64_t now_ms;

    struct hf_view *view; /* the current view, whose number outgoing messages carry; NULL before the first */
    enum hf_standing standing;
    uint64_t lease_until_ms;
    bool dismissed;         /* this daemon is HF_OUT because it was asked to leave (hf_cluster_dismiss) */
    uint64_t returned_view; /* the first view that this daemon installed after its last absence, or 0 */

    struct hf_list inbox; /* undelivered messages; some wait until this daemon has their view or scope */
    struct hf_map channels;
    struct hf_scope *whole;    /* the scope that has every member */
    struct hf_map listings;    /* the directory (directory.h), by id */
    struct hf_map scopes;      /* the directory's scopes that include this daemon, by id */
    struct hf_map first_facts; /* by scope id: the fact to publish once a new scope has opened */
    struct hf_list due_rounds;
    struct hf_agreements *agreements;
    struct hf_membership *membership;
};

struct hf_cluster *hf_cluster_new(uint64_t self, struct hf_cluster_settings settings,
                                  const struct hf_cluster_actions *actions, void *context);
void hf_cluster_free(struct hf_cluster *cluster);

/* Sets the current time. Call before each event, with a time that never runs backwards. */
void hf_cluster_set_time(struct hf_cluster *cluster, uint64_t now_ms);

/* Starts this daemon as a founding member of the cluster whose first view is `view`. */
void hf_cluster_found(struct hf_cluster *cluster, struct hf_view *view);

/* Asks `member` to admit this daemon. Repeat the call, to the same member or another, until `cluster->view` is set. */
void hf_cluster_join(struct hf_cluster *cluster, const Hf__Member *self, uint64_t member);

/* Tells the other members that this daemon is leaving. Its ranks must already have ended. */
void hf_cluster_leave(struct hf_cluster *cluster, Hf__Death__Cause cause);

/* Asks a member to leave. The request may be lost. */
void hf_cluster_dismiss(struct hf_cluster *cluster, uint64_t node);

/* Declares a member dead at an administrator's request. With `force`, the remaining members may choose the next view
 * even if they are not a majority. */
void hf_cluster_declare_dead(struct hf_cluster *cluster, uint64_t node, bool force);

/* Call every hf_cluster_tick_ms. */
void hf_cluster_tick(struct hf_cluster *cluster);
uint64_t hf_cluster_tick_ms(const struct hf_cluster *cluster);

void hf_cluster_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Packet *packet);

/* Reports that `node`'s port refused a connection. A refusal proves the node dead only if an established link to it had
 * closed first (`after_close`). */
void hf_cluster_refused(struct hf_cluster *cluster, uint64_t node, bool after_close);

/* Call after each batch of events. Delivers the views, facts and messages that have arrived, and sends any replies. */
void hf_cluster_settle(struct hf_cluster *cluster);

/* Sends a message to `to`, which may be this daemon. It is delivered once and in order, unless either daemon is
 * evicted. If the two cannot reach each other for a node timeout, one of them is evicted or becomes absent. A message
 * to an absent member is delivered when that member returns. */
void hf_cluster_send(struct hf_cluster *cluster, uint64_t to, Hf__NodeMessage *node_message);

/* Whether a new neighbour may lack facts that only this daemon has. If so, this daemon should not exit yet. */
bool hf_cluster_is_replaying(const struct hf_cluster *cluster);

/* The coordinator is the oldest member, and the root of the view's tree. */
static inline bool hf_cluster_is_coordinator(const struct hf_cluster *cluster)
{
    return cluster->view->members[0]->id == cluster->self;
}

/* For the `view_changed` callback: whether this daemon was absent between the previous view and this one. */
static inline bool hf_cluster_has_returned(const struct hf_cluster *cluster)
{
    return cluster->returned_view == cluster->view->number;
}

/* Looks up a member, present or absent, in the newest agreed view, which may be newer than `cluster->view`. Returns
 * NULL if that view has no such member. */
const Hf__Member *hf_cluster_member(const struct hf_cluster *cluster, uint64_t id);

/* For how long a member has left one of this daemon's heartbeats unanswered. 0 unless this daemon is the leader. */
uint64_t hf_cluster_unanswered_ms(const struct hf_cluster *cluster, uint64_t id);

/* The reason why daemon `id` was evicted, as text for the user. */
const char *hf_cluster_verdict_on(const struct hf_cluster *cluster, uint64_t id);
bool hf_verdict_is_planned(const char *verdict);

/* Saves a cluster that has just settled and is not HF_OUT, or loads into a new one. To the other daemons, an upgrade is
 * then a short stall in which packets were lost. */
void hf_cluster_serialize(struct hf_archive *archive, struct hf_cluster *cluster);
