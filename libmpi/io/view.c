#include "libmpi/io/view.h"

#include "libmpi/datatype/calls.h"
#include "libmpi/datatype/slice.h"
#include "libmpi/io/team.h"

static int check_order(const char *name, const struct hf_datatype *type, bool writable)
{
    enum hf_order order = hf_layout_order(type->layout);
    if (type->true_lower_bound < 0 || order == HF_UNORDERED)
        return hf_fail(MPI_ERR_IO, "the displacements in %s must not be negative or decrease", name);
    if (writable && order == HF_OVERLAPPING)
        return hf_fail(MPI_ERR_IO, "%s overlaps itself, which only a read-only file allows", name);
    return MPI_SUCCESS;
}

int hf_view_make(struct hf_view *view, struct hf_datatype *etype, struct hf_datatype *filetype,
                 const char *representation, bool writable)
{
    *view = (struct hf_view){.etype = hf_retain(etype), .filetype = hf_retain(filetype)};
    struct hf_datatype *stored;
    HF_TRY(hf_representation_find(representation, &view->representation));
    HF_TRY(hf_representation_type(view->representation, etype, &stored));
    view->unit = stored->size;
    int error = check_order("etype", stored, writable);
    hf_release(stored);
    HF_TRY(error);
    HF_TRY(hf_representation_type(view->representation, filetype, &view->tile));
    HF_TRY(check_order("filetype", view->tile, writable));
    if (!view->unit)
        return hf_fail(MPI_ERR_TYPE, "etype is empty");
    if (view->tile->size % view->unit)
        return hf_fail(MPI_ERR_TYPE, "filetype is not made of whole etypes");
    return MPI_SUCCESS;
}

void hf_view_clear(struct hf_view *view)
{
    hf_release(view->etype);
    hf_release(view->filetype);
    hf_release(view->tile);
}

int hf_view_position(const struct hf_view *view, MPI_Count origin, MPI_Offset offset, MPI_Count *position)
{
    __int128 result = origin + (__int128)offset * view->unit;
    if (result < 0 || result > INT64_MAX)
        return hf_fail(MPI_ERR_ARG, "offset is %lld, which leads outside the view", (long long)offset);
    *position = (MPI_Count)result;
    return MPI_SUCCESS;
}

MPI_Count hf_view_end(const struct hf_view *view, MPI_Offset file_size)
{
    const struct hf_datatype *tile = view->tile;
    MPI_Count length = file_size - view->displacement, high = hf_layout_high(tile->layout);
    MPI_Count whole = length >= high && tile->extent > 0 ? (length - high) / tile->extent + 1 : 0;
    MPI_Count bytes = whole * tile->size + hf_layout_bytes_below(tile->layout, length - whole * tile->extent);
    return (bytes + view->unit - 1) / view->unit * view->unit;
}

int hf_view_pattern(const struct hf_view *view, MPI_Count position, MPI_Count size, struct hf_datatype **pattern)
{
    if (size && !view->tile->size)
        return hf_fail(MPI_ERR_IO, "the view's filetype is empty, so no data can go through it");
    int error = hf_type_slice(view->tile, view->displacement, position, size, pattern);
    if (error == MPI_ERR_VALUE_TOO_LARGE || (!error && (*pattern)->true_lower_bound < 0))
        return hf_fail(MPI_ERR_ARG, "the data would lie outside any file");
    return error;
}

int hf_view_address(const struct hf_view *view, MPI_Count position, MPI_Offset *address)
{
    struct hf_datatype *byte = NULL;
    int error = view->tile->size ? hf_view_pattern(view, position, 1, &byte) : MPI_SUCCESS;
    if (!error)
        *address = byte ? byte->true_lower_bound : view->displacement;
    hf_release(byte);
    return error;
}

static int check_displacement(const struct hf_file *file, MPI_Offset displacement)
{
    if (file->mode & MPI_MODE_SEQUENTIAL)
        return displacement == MPI_DISPLACEMENT_CURRENT
                   ? MPI_SUCCESS
                   : hf_bad_value(MPI_ERR_ARG, "disp", displacement, "MPI_DISPLACEMENT_CURRENT for a sequential file");
    return displacement < 0 ? hf_bad_value(MPI_ERR_ARG, "disp", displacement, "at least 0") : MPI_SUCCESS;
}

static int replace_view(struct hf_file *file, int error, struct hf_view *view)
{
    /* hf_check_same and hf_share_greatest act as barriers, so no rank uses the shared file pointer while it is reset
     * between them. */
    HF_TRY(hf_check_same(file->comm, error, "the size of etype", view->unit));
    MPI_Offset current = 0;
    if (!file->comm->rank && file->mode & MPI_MODE_SEQUENTIAL)
        error = hf_view_address(&file->view, file->shared_position, &current);
    if (!error)
        file->shared_position = 0;
    HF_TRY(hf_share_greatest(file->comm, error, &current));
    if (file->mode & MPI_MODE_SEQUENTIAL)
        view->displacement = current;
    struct hf_view old = file->view;
    file->view = *view;
    file->position = 0;
    *view = old;
    return MPI_SUCCESS;
}

int hf_file_set_view(struct hf_file *file, MPI_Offset displacement, struct hf_datatype *etype,
                     struct hf_datatype *filetype, const char *representation, const struct hf_info *info)
{
    struct hf_view view = {0};
    int error = check_displacement(file, displacement);
    if (!error)
        error = hf_view_make(&view, etype, filetype, representation, !(file->mode & MPI_MODE_RDONLY));
    view.displacement = displacement;
    error = replace_view(file, error, &view);
    hf_view_clear(&view);
    if (!error)
        hf_file_take_hints(file, info);
    return error;
}

int hf_file_get_view(const struct hf_file *file, MPI_Offset *displacement, struct hf_datatype **etype,
                     struct hf_datatype **filetype, char *representation)
{
    *displacement = file->view.displacement;
    *etype = hf_type_give(file->view.etype);
    *filetype = hf_type_give(file->view.filetype);
    strcpy(representation, hf_representation_name(file->view.representation));
    return MPI_SUCCESS;
}

int hf_file_get_type_extent(const struct hf_file *file, const struct hf_datatype *type, MPI_Count *extent)
{
    struct hf_datatype *stored;
    HF_TRY(hf_representation_type(file->view.representation, type, &stored));
    *extent = stored->extent;
    hf_release(stored);
    return MPI_SUCCESS;
}
