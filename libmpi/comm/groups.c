#include "libmpi/comm/groups.h"

#include <stdlib.h>

/* A new group under construction: `procs` has its `count` processes so far, and `picked` marks the ranks of the source
 * `group` that the user has listed. */
struct selection {
    struct hf_group *group;
    bool *picked;
    uint32_t *procs;
    int count;
};

static struct selection select_from(struct hf_group *group, int extra_room)
{
    return (struct selection){group, hf_allocate((size_t)group->size + 1),
                              hf_reallocate(NULL, (size_t)group->size + (size_t)extra_room + 1, sizeof(uint32_t)), 0};
}

static int pick(struct selection *selection, int64_t rank, const char *name)
{
    if (rank < 0 || rank >= selection->group->size)
        return hf_fail(MPI_ERR_RANK, "%s names rank %lld, but the group has %d", name, (long long)rank,
                       selection->group->size);
    if (selection->picked[rank])
        return hf_fail(MPI_ERR_RANK, "%s names rank %d twice", name, (int)rank);
    selection->picked[rank] = true;
    selection->procs[selection->count++] = hf_group_proc(selection->group, (int)rank);
    return MPI_SUCCESS;
}

static int pick_ranks(struct selection *selection, int count, const int ranks[])
{
    for (int i = 0; i < count; i++)
        HF_TRY(pick(selection, ranks[i], "ranks"));
    return MPI_SUCCESS;
}

static int pick_ranges(struct selection *selection, int count, int ranges[][3])
{
    for (int i = 0; i < count; i++) {
        int64_t first = ranges[i][0], last = ranges[i][1], stride = ranges[i][2];
        if (!stride || (stride > 0 ? first > last : first < last))
            return hf_fail(MPI_ERR_ARG, "ranges[%d] has a stride of %d, which does not lead from %d to %d", i,
                           (int)stride, (int)first, (int)last);
        for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
            HF_TRY(pick(selection, rank, "ranges"));
    }
    return MPI_SUCCESS;
}

/* Adds the processes of `group` that are in `other` if `members` is true, and otherwise those that are not in it. */
static void pick_by_membership(struct selection *selection, const struct hf_group *group, struct hf_group *other,
                               bool members)
{
    for (int rank = 0; rank < group->size; rank++)
        if ((hf_group_rank_of(other, hf_group_proc(group, rank)) != MPI_UNDEFINED) == members)
            selection->procs[selection->count++] = hf_group_proc(group, rank);
}

static void invert(struct selection *selection)
{
    selection->count = 0;
    for (int rank = 0; rank < selection->group->size; rank++)
        if (!selection->picked[rank])
            selection->procs[selection->count++] = hf_group_proc(selection->group, rank);
}

static int conclude(struct selection *selection, int error, struct hf_group **result)
{
    if (!error)
        *result = hf_group_in_session(hf_group_of_procs(selection->procs, selection->count), selection->group->session);
    free(selection->picked);
    free(selection->procs);
    return error;
}

int hf_group_union(struct hf_group *first, struct hf_group *second, struct hf_group **result)
{
    if (!first->size) {
        *result = hf_retain(second);
        return MPI_SUCCESS;
    }
    struct selection selection = select_from(first, second->size);
    invert(&selection);
    pick_by_membership(&selection, second, first, false);
    return conclude(&selection, MPI_SUCCESS, result);
}

int hf_group_intersection(struct hf_group *first, struct hf_group *second, struct hf_group **result)
{
    struct selection selection = select_from(first, 0);
    pick_by_membership(&selection, first, second, true);
    return conclude(&selection, MPI_SUCCESS, result);
}

int hf_group_difference(struct hf_group *first, struct hf_group *second, struct hf_group **result)
{
    struct selection selection = select_from(first, 0);
    pick_by_membership(&selection, first, second, false);
    return conclude(&selection, MPI_SUCCESS, result);
}

int hf_group_incl(struct hf_group *group, int count, const int ranks[], struct hf_group **result)
{
    struct selection selection = select_from(group, 0);
    return conclude(&selection, pick_ranks(&selection, count, ranks), result);
}

int hf_group_excl(struct hf_group *group, int count, const int ranks[], struct hf_group **result)
{
    struct selection selection = select_from(group, 0);
    int error = pick_ranks(&selection, count, ranks);
    invert(&selection);
    return conclude(&selection, error, result);
}

int hf_group_range_incl(struct hf_group *group, int count, int ranges[][3], struct hf_group **result)
{
    struct selection selection = select_from(group, 0);
    return conclude(&selection, pick_ranges(&selection, count, ranges), result);
}

int hf_group_range_excl(struct hf_group *group, int count, int ranges[][3], struct hf_group **result)
{
    struct selection selection = select_from(group, 0);
    int error = pick_ranges(&selection, count, ranges);
    invert(&selection);
    return conclude(&selection, error, result);
}

int hf_group_free(struct hf_group **group)
{
    if (!(*group)->object.predefined)
        hf_release(*group);
    *group = NULL;
    return MPI_SUCCESS;
}

int hf_group_translate_ranks(struct hf_group *from, int count, const int ranks[], struct hf_group *to, int translated[])
{
    for (int i = 0; i < count; i++) {
        if (ranks[i] != MPI_PROC_NULL && (unsigned)ranks[i] >= (unsigned)from->size)
            return hf_bad_value(MPI_ERR_RANK, "an element of ranks1", ranks[i], "a rank of group1");
        translated[i] = ranks[i] == MPI_PROC_NULL ? MPI_PROC_NULL : hf_group_rank_of(to, hf_group_proc(from, ranks[i]));
    }
    return MPI_SUCCESS;
}
