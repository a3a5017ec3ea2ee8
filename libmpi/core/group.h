/* A group: an immutable, ordered set of processes. If their ids are evenly spaced, only the first id and the stride are
 * stored. */
#pragma once

#include "libmpi/base/error.h"
#include "proto/base/map.h"
#include "proto/base/procs.h"

struct hf_group {
    struct hf_object object;
    int size;
    int rank;        /* this process's rank, or MPI_UNDEFINED */
    uint32_t *procs; /* process ids by rank; NULL when they are `first`, `first + stride` and so on */
    int64_t first, stride;
    struct hf_map ranks_by_proc; /* the inverse of `procs`, built on first use */
    struct hf_object *session;   /* NULL in the world model */
};

/* These make a group from a list, or a range, of process ids. The caller releases the group. */
struct hf_group *hf_group_of_procs(const uint32_t *procs, int count);
struct hf_group *hf_group_of_range(uint32_t first, int count);

static inline uint32_t hf_group_proc(const struct hf_group *group, int rank)
{
    return group->procs ? group->procs[rank] : (uint32_t)(group->first + rank * group->stride);
}

/* The rank of `proc` in the group, or MPI_UNDEFINED. */
int hf_group_rank_of(struct hf_group *group, uint32_t proc);

/* Sets the session that a new group derives from, which is NULL in the world model. Returns `group`. */
struct hf_group *hf_group_in_session(struct hf_group *group, struct hf_object *session);

/* Compares two groups as MPI_Group_compare does: returns MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int hf_group_likeness(struct hf_group *one, struct hf_group *other);

/* How many of `part`'s processes are in `whole`. */
int hf_group_overlap(const struct hf_group *part, struct hf_group *whole);

/* Returns the group's process ids as ranges, the form used in messages. The caller frees the result's `values`. */
struct hf_runs hf_group_runs(const struct hf_group *group);
void hf_group_add_runs(const struct hf_group *group, struct hf_runs *runs);
