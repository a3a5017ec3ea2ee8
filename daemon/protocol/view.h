/* A view is a numbered list of the cluster's members, oldest first. A view is immutable and reference-counted.
 *
 * An absent member is a silent one that is waited for instead of evicted. The view still lists it, but hf_view_index
 * gives it no index, and no tree or quorum includes it.
 *
 * Each member has a serial number, which counts from 1 in the order of joining. Unlike an index, it is the same in
 * every view. Unlike the random ids, serial numbers are consecutive, so a large set of members fits in a few ranges. */
#pragma once

#include "membership.pb-c.h"
#include "proto/base/map.h"
#include "proto/wire/archive.h"

enum { HF_TREE_ARITY = 8, HF_NOT_A_MEMBER = -1 };

struct hf_view {
    int references;
    uint64_t number;
    int count, absent_count;
    Hf__Member **members; /* the `count` present members, and then the absent ones */
    uint32_t *serials;    /* the serial number of each entry of `members` */
    uint32_t last_serial;
    struct hf_map slots_by_id, slots_by_serial, slots_by_name;
    Hf__Change *change;        /* the change from the previous view, if known */
    struct hf_view *successor; /* caches hf_view_after, so that simulated daemons share one copy */
};

/* Both return a view with one reference. hf_view_first makes a cluster's first view, and copies the members.
 * hf_view_from_whole makes a view from another daemon's message, or returns NULL if the message is malformed. */
struct hf_view *hf_view_first(Hf__Member *const *members, size_t count);
struct hf_view *hf_view_from_whole(uint64_t number, const Hf__WholeView *whole);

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

/* The present member with this node name, or NULL. If a restarted daemon and its earlier incarnation are both in the
 * view, returns the newer. */
const Hf__Member *hf_view_named(const struct hf_view *view, const char *name);

/* The serial number of a member, present or absent, or 0. */
uint32_t hf_view_serial(const struct hf_view *view, uint64_t id);

/* The index in `members` of the member with this serial number, present or absent, or HF_NOT_A_MEMBER. */
int hf_view_index_of_serial(const struct hf_view *view, uint32_t serial);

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

/* The message points into the view. */
Hf__WholeView hf_view_whole(const struct hf_view *view);
void hf_view_serialize(struct hf_archive *archive, struct hf_view **view);
