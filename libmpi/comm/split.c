/* MPI_Comm_split, MPI_Comm_create and MPI_Intercomm_merge. Each allgathers the ranks' colors and keys. */
#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/comm/construct.h"

struct candidate {
    uint64_t context;
    int64_t color;
    int key, rank;
};

static int by_key_then_rank(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

/* Returns the group of the ranks that chose `color`, and raises `*context` to the greatest context id that they
 * proposed. Overwrites `candidates`. */
static struct hf_group *group_of_color(const struct hf_group *group, struct candidate *candidates, int64_t color,
                                       uint64_t *context)
{
    int count = 0;
    for (int rank = 0; rank < group->size; rank++)
        if (candidates[rank].color == color)
            candidates[count++] = candidates[rank];
    qsort(candidates, (size_t)count, sizeof *candidates, by_key_then_rank);
    uint32_t *procs = hf_reallocate(NULL, (size_t)count + 1, sizeof *procs);
    for (int i = 0; i < count; i++) {
        procs[i] = hf_group_proc(group, candidates[i].rank);
        *context = HF_MAX(*context, candidates[i].context);
    }
    struct hf_group *result = hf_group_of_procs(procs, count);
    free(procs);
    return result;
}

int hf_partition(struct hf_comm *comm, int64_t color, int key, struct hf_comm **part)
{
    struct candidate mine = {hf_context_propose(), color, key, comm->rank}, *all;
    int error = hf_gather_records(comm, &mine, sizeof mine, (void **)&all);
    *part = NULL;
    if (!error && color >= 0) {
        struct hf_group *remote =
            comm->inter ? group_of_color(comm->peers, all + comm->size, color, &mine.context) : NULL;
        if (!remote || remote->size) {
            *part = hf_comm_new(comm, group_of_color(comm->group, all, color, &mine.context), remote);
            hf_comm_open(*part, mine.context);
        }
    }
    free(all);
    return error;
}

int hf_comm_split(struct hf_comm *comm, int color, int key, struct hf_comm **part)
{
    if (color < 0 && color != MPI_UNDEFINED)
        return hf_bad_value(MPI_ERR_ARG, "color", color, "at least 0, or MPI_UNDEFINED");
    return hf_partition(comm, color, key, part);
}

int hf_comm_create(struct hf_comm *comm, struct hf_group *group, struct hf_comm **part)
{
    HF_TRY(hf_check_subgroup(comm, group));
    /* Ranks may pass different groups, but only disjoint ones, so a group's first process id can serve as its color. */
    int64_t color = group->rank == MPI_UNDEFINED ? -1
                    : comm->inter                ? 0
                                                 : (int64_t)hf_proc_export(hf_group_proc(group, 0));
    return hf_partition(comm, color, group->rank, part);
}

static struct hf_group *concatenate(const struct hf_group *first, const struct hf_group *second)
{
    uint32_t *procs = hf_reallocate(NULL, (size_t)first->size + (size_t)second->size, sizeof *procs);
    for (int rank = 0; rank < first->size; rank++)
        procs[rank] = hf_group_proc(first, rank);
    for (int rank = 0; rank < second->size; rank++)
        procs[first->size + rank] = hf_group_proc(second, rank);
    struct hf_group *group = hf_group_of_procs(procs, first->size + second->size);
    free(procs);
    return group;
}

int hf_intercomm_merge(struct hf_comm *comm, int high, struct hf_comm **merged)
{
    struct candidate mine = {hf_context_propose(), 0, high != 0, comm->rank}, *all;
    int error = hf_gather_records(comm, &mine, sizeof mine, (void **)&all);
    *merged = NULL;
    if (!error) {
        const struct candidate *ours = all, *theirs = comm->peer_count ? all + comm->size : all;
        bool ours_first = ours->key != theirs->key ? !ours->key : ours->context <= theirs->context;
        *merged = hf_comm_new(
            comm, ours_first ? concatenate(comm->group, comm->peers) : concatenate(comm->peers, comm->group), NULL);
        hf_comm_open(*merged, HF_MAX(ours->context, theirs->context));
    }
    free(all);
    return error;
}
