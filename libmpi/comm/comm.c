#include "libmpi/comm/comm.h"

#include <stdlib.h>

#include "libmpi/coll/coll.h"
#include "libmpi/runtime/attribute.h"

struct candidate {
    uint64_t context;
    int color, key, rank;
    int unused;
};

int hf_comm_dup(struct hf_comm *comm, struct hf_comm **copy)
{
    uint64_t context = hf_context_propose();
    HF_TRY(hf_allreduce(MPI_IN_PLACE, &context, 1, HF_TYPE(MPI_UINT64_T), HF_OP(MPI_MAX), comm, HF_BLOCKING));
    *copy = hf_comm_new(comm, hf_retain(comm->group), NULL);
    hf_comm_open(*copy, context);
    return hf_attributes_copy(&comm->object, &(*copy)->object);
}

static int by_key_then_rank(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

int hf_comm_split(struct hf_comm *comm, int color, int key, struct hf_comm **part)
{
    if (color < 0 && color != MPI_UNDEFINED)
        return hf_bad_value(MPI_ERR_ARG, "color", color, "at least 0, or MPI_UNDEFINED");
    struct candidate *all = hf_reallocate(NULL, (size_t)comm->size, sizeof *all);
    all[comm->rank] = (struct candidate){hf_context_propose(), color, key, comm->rank, 0};
    struct hf_team team = hf_schedule_begin(comm, HF_BLOCKING);
    hf_plan_allgather(&team, HF_DATA(all, sizeof *all, HF_TYPE(MPI_BYTE)));
    int error = hf_schedule_finish(team.schedule), count = 0;
    if (!error && color != MPI_UNDEFINED) {
        for (int rank = 0; rank < comm->size; rank++)
            if (all[rank].color == color)
                all[count++] = all[rank];
        qsort(all, (size_t)count, sizeof *all, by_key_then_rank);
        uint32_t *procs = hf_reallocate(NULL, (size_t)count, sizeof *procs);
        for (int i = 0; i < count; i++)
            procs[i] = hf_group_proc(comm->group, all[i].rank);
        *part = hf_comm_new(comm, hf_group_of_procs(procs, count), NULL);
        hf_comm_open(*part, all[0].context);
        free(procs);
    }
    free(all);
    return error;
}

int hf_comm_free(struct hf_comm **comm)
{
    if ((*comm)->object.predefined)
        return hf_fail(MPI_ERR_COMM, "comm is predefined, and cannot be freed");
    HF_TRY(hf_attributes_delete(&(*comm)->object));
    hf_release(*comm);
    *comm = NULL;
    return MPI_SUCCESS;
}

int hf_comm_group(struct hf_comm *comm, struct hf_group **group)
{
    *group = hf_retain(comm->group);
    return MPI_SUCCESS;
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
