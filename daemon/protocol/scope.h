/* A scope is the set of daemons that a broadcast reaches, and the tree that joins them. One scope is the whole cluster.
 * The directory lists the others (directory.h), each of which has one topic, with the scope's id.
 *
 * A scope's tree has its present members in the view's order. So its root is the coordinator, if that is a member, and
 * it keeps its shape when other daemons come and go. */
#pragma once

#include "daemon/protocol/cluster.h"

struct hf_scope {
    struct hf_cluster *cluster;
    const Hf__Listing *listing; /* NULL for the whole cluster */
    uint64_t first_view;        /* a topic that began before this view reaches this daemon as a snapshot */
    bool is_idle;               /* set by its user: a view that leaves the members as they are needs no round */

    uint64_t tree;    /* names the present tree; it changes with each view and each added member */
    int count, place; /* of the tree's daemons, and this daemon's index among them */
    int *view_places; /* by index in the tree; NULL for the whole cluster */
    bool has_absent;

    struct hf_broadcast *broadcast;
    struct hf_rounds *rounds;
};

struct hf_scope *hf_scope_new(struct hf_cluster *cluster, const Hf__Listing *listing);
void hf_scope_free(struct hf_scope *scope);

/* Rebuilds the tree. Call when the view or the listing has changed. */
void hf_scope_update(struct hf_scope *scope);

/* The id of the daemon at an index of the tree, and the reverse, which gives HF_NOT_A_MEMBER for any other daemon. */
uint64_t hf_scope_member(const struct hf_scope *scope, int place);
int hf_scope_place(const struct hf_scope *scope, uint64_t id);

static inline uint64_t hf_scope_parent(const struct hf_scope *scope)
{
    return hf_scope_member(scope, hf_tree_parent(scope->place));
}

/* As hf_cluster_send. The receiver queues the message until it has heard of as many of the scope's members. */
void hf_scope_send(const struct hf_scope *scope, uint64_t to, Hf__NodeMessage *node_message);

/* Sends a message along the tree, so that `to` needs no link to each sender. A change of tree may drop the message, and
 * then those that were sent after it along the same tree are dropped too. */
void hf_scope_route(const struct hf_scope *scope, uint64_t to, Hf__NodeMessage *message);
void hf_scope_receive_routed(const struct hf_scope *scope, Hf__Routed *routed);
