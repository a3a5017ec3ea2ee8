/* A scope is the set of daemons that a broadcast reaches, and the tree that joins them. One scope is the whole cluster.
 * The directory lists the others (directory.h). Each of those carries one topic, whose id is the scope's id.
 *
 * A scope's tree consists of its present members, in the view's order. The root is therefore the coordinator, if the
 * scope includes it, and the tree keeps its shape when daemons outside the scope come and go. */
#pragma once

#include "daemon/protocol/cluster.h"
#include "proto/wire/archive.h"

struct hf_scope {
    struct hf_cluster *cluster;
    const Hf__Listing *listing; /* NULL for the whole cluster */
    uint64_t first_view;        /* for topics older than this view, this daemon gets a snapshot instead of the facts */
    bool is_idle; /* set for a finished job: a new view needs no round if the tree's members stay the same */

    uint64_t tree;    /* an id for the current tree, which changes with each view and each added member */
    int count, place; /* the number of daemons in the tree, and this daemon's index among them */
    int *view_places; /* maps an index in the tree to one in the view; NULL for the whole cluster */
    bool has_absent;

    struct hf_broadcast *broadcast;
    struct hf_rounds *rounds;
};

struct hf_scope *hf_scope_new(struct hf_cluster *cluster, const Hf__Listing *listing);
void hf_scope_free(struct hf_scope *scope);

/* Rebuilds the tree. Call when the view or the listing has changed. */
void hf_scope_update(struct hf_scope *scope);

/* These convert between an index in the tree and a daemon's id. hf_scope_place returns HF_NOT_A_MEMBER for a daemon
 * that is not in the tree. */
uint64_t hf_scope_member(const struct hf_scope *scope, int place);
int hf_scope_place(const struct hf_scope *scope, uint64_t id);

static inline uint64_t hf_scope_parent(const struct hf_scope *scope)
{
    return hf_scope_member(scope, hf_tree_parent(scope->place));
}

/* Sends a message directly to daemon `to`. The receiver queues it until its own directory lists at least as many
 * members of the scope as the sender's did. */
void hf_scope_send(const struct hf_scope *scope, uint64_t to, Hf__NodeMessage *node_message);

/* Sends a message hop by hop along the tree, so that `to` needs no direct link to each sender. If the tree changes, the
 * message may be dropped. Later messages on the old tree are then dropped too, so the receiver sees no gap. */
void hf_scope_route(const struct hf_scope *scope, uint64_t to, Hf__NodeMessage *message);
void hf_scope_receive_routed(const struct hf_scope *scope, Hf__Routed *routed);

void hf_scope_serialize(struct hf_archive *archive, struct hf_cluster *cluster, struct hf_scope *scope);
