#include "libmpi/core/group.h"

#include <stdlib.h>

#include "libmpi/base/state.h"

static struct hf_group empty = {.rank = MPI_UNDEFINED, .stride = 1};

HF_AT_LOAD static void predefine_empty_group(void)
{
    hf_object_init(&empty.object, HF_KIND_GROUP, NULL);
    hf_object_predefine(&empty.object, MPI_GROUP_EMPTY);
}

static void destroy(struct hf_object *object)
{
    struct hf_group *group = (struct hf_group *)object;
    hf_map_clear(&group->ranks_by_proc);
    hf_release(group->session);
    free(group->procs);
    free(group);
}

static struct hf_group *make_regular(int64_t first, int64_t stride, int count)
{
    if (!count)
        return hf_retain(&empty);
    struct hf_group *group = hf_allocate(sizeof *group);
    *group = (struct hf_group){.size = count, .first = first, .stride = stride};
    hf_object_init(&group->object, HF_KIND_GROUP, destroy);
    group->rank = hf_group_rank_of(group, hf_state.proc);
    return group;
}

struct hf_group *hf_group_of_range(uint32_t first, int count)
{
    return make_regular(first, 1, count);
}

struct hf_group *hf_group_of_procs(const uint32_t *procs, int count)
{
    struct hf_group *group = make_regular(count ? procs[0] : 0, count > 1 ? (int64_t)procs[1] - procs[0] : 1, count);
    int regular = 0;
    while (regular < count && group->first + regular * group->stride == procs[regular])
        regular++;
    if (regular == count)
        return group;
    group->procs = hf_duplicate(procs, (size_t)count * sizeof *procs);
    group->rank = MPI_UNDEFINED;
    for (int rank = 0; rank < count; rank++)
        if (procs[rank] == hf_state.proc)
            group->rank = rank;
    return group;
}

int hf_group_rank_of(struct hf_group *group, uint32_t proc)
{
    if (!group->procs) {
        int64_t distance = proc - group->first, rank = distance / group->stride;
        return distance % group->stride == 0 && rank >= 0 && rank < group->size ? (int)rank : MPI_UNDEFINED;
    }
    for (int rank = (int)group->ranks_by_proc.count; rank < group->size; rank++)
        hf_map_put(&group->ranks_by_proc, group->procs[rank], &group->procs[rank]);
    const uint32_t *found = hf_map_get(&group->ranks_by_proc, proc);
    return found ? (int)(found - group->procs) : MPI_UNDEFINED;
}

struct hf_group *hf_group_in_session(struct hf_group *group, struct hf_object *session)
{
    if (group->size && !group->session)
        group->session = hf_retain(session);
    return group;
}

int hf_group_overlap(const struct hf_group *part, struct hf_group *whole)
{
    int count = 0;
    for (int rank = 0; rank < part->size; rank++)
        count += hf_group_rank_of(whole, hf_group_proc(part, rank)) != MPI_UNDEFINED;
    return count;
}

int hf_group_likeness(struct hf_group *one, struct hf_group *other)
{
    if (one->size != other->size)
        return MPI_UNEQUAL;
    for (int rank = 0; one != other && rank < one->size; rank++)
        if (hf_group_proc(one, rank) != hf_group_proc(other, rank))
            return hf_group_overlap(one, other) == one->size ? MPI_SIMILAR : MPI_UNEQUAL;
    return MPI_IDENT;
}

void hf_group_add_runs(const struct hf_group *group, struct hf_runs *runs)
{
    if (!group->procs && group->stride == 1)
        hf_runs_add(runs, (uint32_t)group->first, (uint32_t)group->size);
    else
        for (int rank = 0; rank < group->size; rank++)
            hf_runs_add(runs, hf_group_proc(group, rank), 1);
}

struct hf_runs hf_group_runs(const struct hf_group *group)
{
    struct hf_runs runs = {0};
    hf_group_add_runs(group, &runs);
    return runs;
}
