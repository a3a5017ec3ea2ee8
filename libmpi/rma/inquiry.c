/* A window's group, attributes, name and shared memory. */
#include "libmpi/base/names.h"
#include "libmpi/rma/calls.h"
#include "libmpi/rma/members.h"

int hf_win_shared_query(struct hf_win *win, int rank, MPI_Aint *size, MPI_Count *disp_unit, void *base_out)
{
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return hf_fail(MPI_ERR_RMA_FLAVOR, "win is dynamic");
    if (!base_out)
        return hf_null_argument(MPI_ERR_ARG, "baseptr");
    for (size_t i = 0; rank == MPI_PROC_NULL && i < win->part_run_count; i++)
        if (win->part_runs[i].size)
            rank = win->part_runs[i].first_rank;
    rank = HF_MAX(rank, 0);
    struct hf_member member = {.rank = rank, .base = rank == win->self->rank ? win->self->base : NULL};
    hf_member_locate(win, &member);
    *size = (MPI_Aint)member.direct_bytes;
    *disp_unit = member.disp_unit;
    memcpy(base_out, &member.base, sizeof member.base);
    return MPI_SUCCESS;
}

int hf_win_get_group(struct hf_win *win, struct hf_group **group)
{
    *group = hf_retain(win->comm->group);
    return MPI_SUCCESS;
}

int hf_win_get_attr(struct hf_win *win, int keyval, void *value_out, int *found)
{
    void *value;
    if (!value_out)
        return hf_null_argument(MPI_ERR_ARG, "attribute_val");
    switch (keyval) {
    case MPI_WIN_BASE:
        value = win->self->base;
        break;
    case MPI_WIN_SIZE:
        value = &win->self->size;
        break;
    case MPI_WIN_DISP_UNIT:
        value = &win->narrow_disp_unit;
        break;
    case MPI_WIN_CREATE_FLAVOR:
        value = &win->flavor;
        break;
    case MPI_WIN_MODEL:
        value = &win->model;
        break;
    default:
        return hf_attribute_get(&win->object, keyval, value_out, found);
    }
    memcpy(value_out, &value, sizeof value);
    *found = true;
    return MPI_SUCCESS;
}

int hf_win_set_name(struct hf_win *win, const char *name)
{
    hf_name_set(win->name, name);
    return hf_name_set(win->comm->name, name);
}
