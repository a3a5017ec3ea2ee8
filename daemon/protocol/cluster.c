#include "daemon/protocol/cluster.h"

#include <stdlib.h>

#include "daemon/protocol/agreement.h"
#include "daemon/protocol/broadcast.h"
#include "daemon/protocol/channel.h"
#include "daemon/protocol/directory.h"
#include "daemon/protocol/membership.h"
#include "daemon/protocol/rounds.h"
#include "proto/base/crash_point.h"

enum { TICKS_PER_TIMEOUT = 12, LONGEST_TICK_MS = 100 };

struct queued_message {
    struct hf_list link;
    uint64_t from;
    Hf__NodeMessage *node_message;
};

struct hf_cluster *hf_cluster_new(uint64_t self, struct hf_cluster_settings settings,
                                  const struct hf_cluster_actions *actions, void *context)
{
    struct hf_cluster *cluster = hf_allocate(sizeof *cluster);
    *cluster = (struct hf_cluster){.self = self, .settings = settings, .actions = actions, .context = context};
    hf_list_init(&cluster->inbox);
    hf_list_init(&cluster->due_rounds);
    cluster->whole = hf_scope_new(cluster, NULL);
    cluster->agreements = hf_agreements_new();
    cluster->membership = hf_membership_new(cluster);
    return cluster;
}

static void free_queued_message(struct queued_message *queued_message)
{
    hf_list_remove(&queued_message->link);
    hf_message_free(queued_message->node_message);
    free(queued_message);
}

void hf_cluster_free(struct hf_cluster *cluster)
{
    HF_LIST_EACH (queued_message, &cluster->inbox, struct queued_message, link)
        free_queued_message(queued_message);
    hf_membership_free(cluster->membership);
    hf_agreements_free(cluster->agreements);
    hf_directory_free(cluster);
    hf_scope_free(cluster->whole);
    hf_channels_free(cluster);
    hf_view_release(cluster->view);
    free(cluster);
}

void hf_cluster_set_time(struct hf_cluster *cluster, uint64_t now_ms)
{
    uint64_t before_ms = cluster->now_ms;
    cluster->now_ms = now_ms;
    hf_membership_time_passed(cluster->membership, before_ms);
}

void hf_cluster_found(struct hf_cluster *cluster, struct hf_view *view)
{
    hf_membership_found(cluster->membership, view);
}

void hf_cluster_join(struct hf_cluster *cluster, const Hf__Member *self, uint64_t member)
{
    hf_membership_join(cluster->membership, self, member);
}

void hf_cluster_leave(struct hf_cluster *cluster, Hf__Death__Cause cause)
{
    hf_membership_leave(cluster->membership, cause);
}

void hf_cluster_dismiss(struct hf_cluster *cluster, uint64_t node)
{
    hf_membership_dismiss(cluster->membership, node);
}

void hf_cluster_declare_dead(struct hf_cluster *cluster, uint64_t node, bool force)
{
    hf_membership_declare_dead(cluster->membership, node, force);
}

const char *hf_cluster_verdict_on(const struct hf_cluster *cluster, uint64_t id)
{
    return hf_membership_verdict_on(cluster->membership, id);
}

uint64_t hf_cluster_unanswered_ms(const struct hf_cluster *cluster, uint64_t id)
{
    return hf_leader_unanswered_ms(cluster->membership, id);
}

uint64_t hf_cluster_tick_ms(const struct hf_cluster *cluster)
{
    return HF_MAX(HF_MIN(cluster->settings.node_timeout_ms / TICKS_PER_TIMEOUT, LONGEST_TICK_MS), 1);
}

void hf_cluster_tick(struct hf_cluster *cluster)
{
    hf_membership_tick(cluster->membership);
    hf_agreements_tick(cluster);
    hf_channels_tick(cluster);
}

static void file_queued_message(struct hf_cluster *cluster, uint64_t from, Hf__NodeMessage *node_message)
{
    if (!node_message)
        return;
    struct queued_message *queued_message =
        hf_duplicate(&(struct queued_message){.from = from, .node_message = node_message}, sizeof *queued_message);
    hf_list_append(&cluster->inbox, &queued_message->link);
}

void hf_cluster_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Packet *packet)
{
    if (hf_membership_receive(cluster->membership, from, packet) && hf_channel_receive(cluster, from, packet))
        file_queued_message(cluster, from, hf_message_decode(&hf__node_message__descriptor, packet->node_message));
}

void hf_cluster_refused(struct hf_cluster *cluster, uint64_t node, bool after_close)
{
    hf_membership_refused(cluster->membership, node, after_close);
}

void hf_cluster_send(struct hf_cluster *cluster, uint64_t to, Hf__NodeMessage *node_message)
{
    if (!hf_view_has(cluster->view, to))
        return;
    node_message->view = cluster->view->number;
    if (to == cluster->self)
        file_queued_message(cluster, to, hf_message_copy(node_message));
    else
        hf_channel_send(cluster, to, hf_message_encode(node_message));
}

bool hf_cluster_is_replaying(const struct hf_cluster *cluster)
{
    HF_MAP_EACH (scope, &cluster->scopes, struct hf_scope)
        if (hf_broadcast_owes_replay(scope))
            return true;
    return hf_broadcast_owes_replay(cluster->whole) || hf_channels_are_replaying(cluster);
}

static void deliver(struct hf_scope *scope, uint64_t from, const Hf__NodeMessage *node_message)
{
    struct hf_cluster *cluster = scope->cluster;
    switch (node_message->body_case) {
    case HF__NODE_MESSAGE__BODY_FACT:
        hf_broadcast_receive(scope, from, node_message->fact);
        break;
    case HF__NODE_MESSAGE__BODY_SUMMARY:
        hf_broadcast_receive_summary(scope, from, node_message->summary);
        break;
    case HF__NODE_MESSAGE__BODY_SNAPSHOT:
        hf_broadcast_receive_snapshot(scope, from, node_message->snapshot);
        break;
    case HF__NODE_MESSAGE__BODY_ROUND:
        hf_rounds_receive(scope, node_message->round);
        break;
    case HF__NODE_MESSAGE__BODY_ROUND_ACK:
        hf_rounds_receive_ack(scope, node_message->round_ack);
        break;
    case HF__NODE_MESSAGE__BODY_AGREEMENT:
        /* Drop a message from an earlier view, since agreements start over in each view. */
        if (node_message->view == cluster->view->number)
            hf_agreements_receive(cluster, from, node_message->agreement);
        break;
    case HF__NODE_MESSAGE__BODY_ROUTED:
        hf_scope_receive_routed(scope, node_message->routed);
        break;
    default:
        cluster->actions->node_message(cluster->context, from, node_message);
    }
}

/* Delivers or drops a message. Returns false if it must wait. */
static bool take(struct hf_cluster *cluster, uint64_t from, const Hf__NodeMessage *node_message)
{
    if (node_message->view > cluster->view->number || hf_view_is_absent(cluster->view, from))
        return false;
    /* An eviction is final, so messages from an evicted daemon are dropped. */
    if (!hf_view_has(cluster->view, from))
        return true;
    bool is_closed = false;
    struct hf_scope *scope =
        node_message->scope ? hf_directory_scope_for(cluster, node_message->scope, &is_closed) : cluster->whole;
    if (scope)
        deliver(scope, from, node_message);
    return scope || is_closed;
}

static bool deliver_inbox(struct hf_cluster *cluster)
{
    struct hf_list batch;
    struct hf_map waiting = {0}; /* (sender, scope) pairs with a waiting message, which later ones must not pass */
    bool any = false;
    hf_list_move(&batch, &cluster->inbox);
    HF_LIST_EACH (queued_message, &batch, struct queued_message, link) {
        const Hf__ScopeTag *tag = queued_message->node_message->scope;
        uint64_t key = tag ? hf_hash_add(queued_message->from, tag->id) : 0;
        if (!(tag && hf_map_get(&waiting, key)) && take(cluster, queued_message->from, queued_message->node_message)) {
            free_queued_message(queued_message);
            any = true;
            continue;
        }
        if (tag)
            hf_map_put(&waiting, key, queued_message);
        hf_list_remove(&queued_message->link);
        hf_list_append(&cluster->inbox, &queued_message->link);
    }
    hf_map_clear(&waiting);
    return any;
}

static bool install_view(struct hf_cluster *cluster)
{
    struct hf_view *before = cluster->view, *now = hf_membership_view(cluster->membership);
    if (now == before || hf_view_is_absent(now, cluster->self))
        return false;
    cluster->view = hf_view_retain(now);
    if (hf_membership_take_return(cluster->membership))
        cluster->returned_view = now->number;
    if (!before)
        cluster->whole->first_view = now->number;
    hf_channels_view_changed(cluster);
    hf_scope_update(cluster->whole);
    HF_MAP_EACH (scope, &cluster->scopes, struct hf_scope)
        hf_scope_update(scope);
    hf_agreements_view_changed(cluster);
    HF_CRASH_POINT("view.installed");
    cluster->actions->view_changed(cluster->context, before, now);
    hf_view_release(before);
    return true;
}

void hf_cluster_settle(struct hf_cluster *cluster)
{
    const char *reason;
    enum hf_standing standing = hf_membership_settle(cluster->membership, &reason);
    if (standing != HF_OUT)
        install_view(cluster);
    /* When the cluster has just formed, resend all messages, since members that did not yet have the first view dropped
     * them. Otherwise the first job would wait for the retransmission timer. */
    if (standing == HF_RUNNING && cluster->standing == HF_FORMING)
        hf_channels_resend(cluster);
    if (standing != cluster->standing) {
        cluster->standing = standing;
        cluster->actions->standing_changed(cluster->context, standing, reason);
    }
    /* A daemon without a lease decides and delivers nothing: it may already have been evicted. */
    while (standing == HF_RUNNING &&
           (deliver_inbox(cluster) || hf_agreements_advance(cluster) || hf_rounds_advance(cluster)))
        continue;
}

const Hf__Member *hf_cluster_member(const struct hf_cluster *cluster, uint64_t id)
{
    return hf_view_member(hf_membership_view(cluster->membership), id);
}

void hf_cluster_serialize(struct hf_archive *archive, struct hf_cluster *cluster)
{
    HF_ARCHIVE(archive, cluster->settings.node_timeout_ms, cluster->settings.pause_limit_ms, cluster->now_ms,
               cluster->standing, cluster->lease_until_ms, cluster->returned_view);
    HF_ARCHIVE_GROUP (archive, "membership")
        hf_membership_serialize(archive, cluster->membership);
    struct hf_view *newest = hf_membership_view(cluster->membership);
    bool has_newest = newest && cluster->view == newest;
    HF_ARCHIVE(archive, has_newest);
    if (!has_newest)
        hf_view_serialize(archive, &cluster->view);
    else if (hf_archive_loads(archive))
        cluster->view = hf_view_retain(newest);
    HF_ARCHIVE_LIST (archive, queued, cluster->inbox, struct queued_message, link) {
        HF_ARCHIVE(archive, queued->from);
        HF_ARCHIVE_MESSAGE(archive, queued->node_message, node_message);
    }
    hf_channels_serialize(archive, cluster);
    HF_ARCHIVE_MESSAGE_MAP(archive, cluster->listings, listing);
    HF_ARCHIVE_MESSAGE_MAP(archive, cluster->first_facts, fact);
    HF_ARCHIVE_GROUP (archive, "whole")
        hf_scope_serialize(archive, cluster, cluster->whole);
    HF_ARCHIVE_MAP (archive, scope, cluster->scopes, struct hf_scope)
        hf_scope_serialize(archive, cluster, scope);
    HF_ARCHIVE_GROUP (archive, "agreements")
        hf_agreements_serialize(archive, cluster->agreements);
}
