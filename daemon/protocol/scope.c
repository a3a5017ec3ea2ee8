#include "daemon/protocol/scope.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/protocol/broadcast.h"
#include "daemon/protocol/rounds.h"
#include "proto/base/procs.h"

static void init(struct hf_scope *scope, struct hf_cluster *cluster)
{
    scope->cluster = cluster;
    scope->broadcast = hf_broadcast_new();
    scope->rounds = hf_rounds_new(scope);
}

struct hf_scope *hf_scope_new(struct hf_cluster *cluster, const Hf__Listing *listing)
{
    struct hf_scope *scope = hf_duplicate(&(struct hf_scope){.listing = listing}, sizeof *scope);
    init(scope, cluster);
    return scope;
}

void hf_scope_free(struct hf_scope *scope)
{
    hf_rounds_free(scope->rounds);
    hf_broadcast_free(scope->broadcast);
    free(scope->view_places);
    free(scope);
}

static int ascending(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

/* Lists the scope's present members in `view_places`, and updates the tree's id. Returns a hash of those members. */
static uint64_t list_members(struct hf_scope *scope)
{
    const struct hf_view *view = scope->cluster->view;
    uint64_t present = 0;
    scope->tree = view->number;
    scope->count = scope->has_absent = 0;
    HF_RUNS_EACH (run, HF_RUNS_OF(scope->listing)) {
        scope->tree = hf_hash_add(hf_hash_add(scope->tree, run.first), run.end);
        for (uint32_t serial = run.first; serial < run.end; serial++) {
            int place = hf_view_index_of_serial(view, serial);
            scope->has_absent |= place >= view->count;
            if (place == HF_NOT_A_MEMBER || place >= view->count)
                continue;
            *HF_APPEND(scope->view_places, scope->count) = place;
            present = hf_hash_add(present, serial);
        }
    }
    qsort(scope->view_places, (size_t)scope->count, sizeof *scope->view_places, ascending);
    return hf_hash_add(present, hf_scope_member(scope, 0));
}

void hf_scope_update(struct hf_scope *scope)
{
    const struct hf_view *view = scope->cluster->view;
    scope->tree = view->number;
    scope->count = view->count;
    scope->has_absent = view->absent_count;
    uint64_t members = scope->listing ? list_members(scope) : view->number;
    scope->place = hf_scope_place(scope, scope->cluster->self);
    assert(scope->place != HF_NOT_A_MEMBER);
    hf_broadcast_tree_changed(scope);
    hf_rounds_tree_changed(scope, members);
}

uint64_t hf_scope_member(const struct hf_scope *scope, int place)
{
    return scope->cluster->view->members[scope->listing ? scope->view_places[place] : place]->id;
}

int hf_scope_place(const struct hf_scope *scope, uint64_t id)
{
    int place = hf_view_index(scope->cluster->view, id);
    if (!scope->listing)
        return place;
    const int *found = bsearch(&place, scope->view_places, (size_t)scope->count, sizeof place, ascending);
    return found ? (int)(found - scope->view_places) : HF_NOT_A_MEMBER;
}

void hf_scope_send(const struct hf_scope *scope, uint64_t to, Hf__NodeMessage *node_message)
{
    const Hf__Listing *listing = scope->listing;
    Hf__NodeMessage tagged = *node_message;
    Hf__ScopeTag tag = HF__SCOPE_TAG__INIT;
    if (listing) {
        tag.id = listing->id;
        tag.size = listing->size;
        tag.opener = listing->opener;
        tag.opened = listing->opened;
        tagged.scope = &tag;
    }
    hf_cluster_send(scope->cluster, to, &tagged);
}

static void pass_on(const struct hf_scope *scope, Hf__Routed *routed)
{
    int goal = hf_scope_place(scope, routed->to);
    if (goal == HF_NOT_A_MEMBER)
        return;
    int next = goal == scope->place ? goal : hf_tree_child_towards(scope->place, goal);
    hf_scope_send(scope, next == HF_NOT_A_MEMBER ? hf_scope_parent(scope) : hf_scope_member(scope, next),
                  HF_NODE_MESSAGE(ROUTED, .routed = routed));
}

void hf_scope_route(const struct hf_scope *scope, uint64_t to, Hf__NodeMessage *message)
{
    pass_on(scope, HF_MESSAGE(Routed, routed, .from = scope->cluster->self, .to = to, .message = message,
                              .tree = scope->tree));
}

void hf_scope_receive_routed(const struct hf_scope *scope, Hf__Routed *routed)
{
    const struct hf_cluster *cluster = scope->cluster;
    if (routed->tree != scope->tree)
        return;
    if (routed->to != cluster->self)
        pass_on(scope, routed);
    else if (routed->message)
        cluster->actions->node_message(cluster->context, routed->from, routed->message);
}

void hf_scope_serialize(struct hf_archive *archive, struct hf_cluster *cluster, struct hf_scope *scope)
{
    if (!scope->cluster)
        init(scope, cluster);
    uint64_t id = scope->listing ? scope->listing->id : 0;
    HF_ARCHIVE(archive, id, scope->first_view, scope->is_idle, scope->tree, scope->count, scope->place,
               scope->has_absent);
    if ((scope->listing = hf_map_get(&cluster->listings, id)))
        HF_ARCHIVE_VALUES(archive, scope->view_places, scope->count);
    HF_ARCHIVE_GROUP (archive, "broadcast")
        hf_broadcast_serialize(archive, scope->broadcast);
    HF_ARCHIVE_GROUP (archive, "rounds")
        hf_rounds_serialize(archive, scope->rounds);
}
