/* A view: the cluster's members under one number, oldest first. It never changes, and may be shared.
 *
 * An absent member (absence.c) has not been evicted, but has no index (`place`) in the view: no tree, quorum or count
 * includes it. */
#pragma once

#include "membership.pb-c.h"
#include "proto/base/map.h"

enum { HF_TREE_ARITY = 8, HF_NOT_A_MEMBER = -1 };

struct hf_view {
    int references;
    uint64_t number;
    int count, absent_count;
    Hf__Member **members; /* the `count` present members, and then the absent ones */
    struct hf_map slots_by_id;
    Hf__Change *change;        /* the change from the previous view, if known */
    struct hf_view *successor; /* caches hf_view_after, so that simulated daemons share one copy */
};

/* Makes a view with a copy of each member, and one reference. */
struct hf_view *hf_view_new(uint64_t number, Hf__Member *const *members, size_t count);

/* The view that results from applying `change`. The caller releases the reference. */
struct hf_view *hf_view_after(struct hf_view *view, const Hf__Change *change);

struct hf_view *hf_view_retain(struct hf_view *view);
void hf_view_release(struct hf_view *view);

/* The index of a present member, or HF_NOT_A_MEMBER. */
int hf_view_index(const struct hf_view *view, uint64_t id);

/* The member with this id, present or absent, or NULL. */
const Hf__Member *hf_view_member(const struct hf_view *view, uint64_t id);

static inline bool hf_view_has(const struct hf_view *view, uint64_t id)
{
    return hf_view_member(view, id);
}

static inline bool hf_view_is_present(const struct hf_view *view, uint64_t id)
{
    return hf_view_index(view, id) != HF_NOT_A_MEMBER;
}

static inline bool hf_view_is_absent(const struct hf_view *view, uint64_t id)
{
    return view && view->absent_count && hf_view_has(view, id) && !hf_view_is_present(view, id);
}

/* Marks the last `absent_count` members as absent. Call only on a view fresh from hf_view_new. */
static inline void hf_view_set_absent_count(struct hf_view *view, int absent_count)
{
    view->count -= view->absent_count = absent_count;
}

/* The members' indices (`place`), 0 to count - 1, form a tree with 0 at the root. */
static inline int hf_tree_parent(int place)
{
    return (place - 1) / HF_TREE_ARITY;
}

/* The child of `top` whose subtree contains `place`, or HF_NOT_A_MEMBER. */
static inline int hf_tree_child_towards(int top, int place)
{
    while (place > top && hf_tree_parent(place) != top)
        place = hf_tree_parent(place);
    return place > top ? place : HF_NOT_A_MEMBER;
}

static inline int hf_tree_first_child(int place)
{
    return place * HF_TREE_ARITY + 1;
}

static inline int hf_tree_child_count(int place, int count)
{
    return HF_MAX(0, HF_MIN(count - hf_tree_first_child(place), HF_TREE_ARITY));
}
