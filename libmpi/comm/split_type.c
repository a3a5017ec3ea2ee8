/* Splitting by node, by a part of a node's hardware, or by process set. */
#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/comm/construct.h"
#include "libmpi/core/hardware.h"
#include "libmpi/core/session.h"

#define RESOURCE_KEY "mpi_hw_resource_type"

enum { NO_COLOR = -1, INSTANCE_BITS = 16 };

static int64_t color_of_resource(int kind)
{
    int instance = kind < 0 ? -1 : hf_resource_instance(kind);
    /* The color is the node id followed by `instance`, which tells the node's cores (or caches, and so on) apart. The
     * shift drops the id's top bits, but node ids are random, so the remaining bits still tell nodes apart. */
    return instance < 0 ? NO_COLOR : (int64_t)(hf_state.first_node << INSTANCE_BITS >> 1 | (uint64_t)instance);
}

static int64_t color_of_request(const struct hf_info *info, int type, int *kind)
{
    const char *resource = hf_info_value(info, RESOURCE_KEY), *set = hf_info_value(info, "mpi_pset_name");
    if (resource || type == MPI_COMM_TYPE_HW_GUIDED) {
        *kind = hf_info_says(resource, "mpi_shared_memory") ? HF_RESOURCE_NODE : hf_resource_named(resource);
        return color_of_resource(*kind);
    }
    if (hf_info_says(set, HF_PSET_WORLD))
        return hf_state.welcome->world_first;
    return hf_info_says(set, HF_PSET_SELF) ? (int64_t)hf_proc_export(hf_state.proc) : NO_COLOR;
}

/* Sets `*kind` to the largest kind of hardware resource, if any, that separates the ranks which passed
 * MPI_COMM_TYPE_HW_UNGUIDED. `asks` says whether this rank is one of them. This collective runs whatever the split type
 * is, since a rank that passed MPI_UNDEFINED cannot know which type the others passed. */
static int find_dividing_resource(struct hf_comm *comm, bool asks, int *kind)
{
    struct {
        int64_t asks, colors[HF_RESOURCE_KINDS];
    } mine = {.asks = asks}, *all;
    for (int each = 0; asks && each < HF_RESOURCE_KINDS; each++)
        mine.colors[each] = color_of_resource(each);
    int error = hf_gather_records(comm, &mine, sizeof mine, (void **)&all);
    int count = comm->size + (comm->inter ? comm->peer_count : 0);
    for (int each = HF_RESOURCE_KINDS; asks && !error && each--;)
        for (int i = 0; i < count; i++)
            if (all[i].asks && all[i].colors[each] != mine.colors[each])
                *kind = each;
    free(all);
    return error;
}

int hf_comm_split_type(struct hf_comm *comm, int type, int key, struct hf_info *info, struct hf_comm **part)
{
    int64_t color = NO_COLOR;
    int kind = -1;
    if (type == MPI_COMM_TYPE_SHARED)
        color = color_of_resource(HF_RESOURCE_NODE);
    else if (type == MPI_COMM_TYPE_HW_GUIDED || type == MPI_COMM_TYPE_RESOURCE_GUIDED)
        color = color_of_request(info, type, &kind);
    else if (type != MPI_COMM_TYPE_HW_UNGUIDED && type != MPI_UNDEFINED)
        return hf_bad_value(MPI_ERR_ARG, "split_type", type, "an MPI_COMM_TYPE_ constant, or MPI_UNDEFINED");
    HF_TRY(find_dividing_resource(comm, type == MPI_COMM_TYPE_HW_UNGUIDED, &kind));
    HF_TRY(hf_partition(comm, type == MPI_COMM_TYPE_HW_UNGUIDED ? color_of_resource(kind) : color, key, part));
    if (!*part)
        return MPI_SUCCESS;
    if (kind >= 0) {
        (*part)->hints = &hf_info_new(NULL)->object;
        hf_info_put((struct hf_info *)(*part)->hints, RESOURCE_KEY,
                    type == MPI_COMM_TYPE_HW_UNGUIDED ? hf_resource_name(kind) : hf_info_value(info, RESOURCE_KEY));
    }
    if (info && type == MPI_COMM_TYPE_HW_UNGUIDED && !info->object.predefined)
        hf_info_put(info, RESOURCE_KEY, hf_resource_name(kind));
    return hf_comm_set_info(*part, info);
}
