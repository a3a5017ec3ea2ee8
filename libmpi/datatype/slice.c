#include "libmpi/datatype/slice.h"

#include "libmpi/datatype/shape.h"

static int add_repeated(struct hf_layout_list *list, struct hf_layout part, MPI_Count count, MPI_Count stride)
{
    hf_layout_retain(part);
    int error = hf_layout_repeat(&part, count, stride);
    if (!error)
        error = hf_layout_list_add(list, part);
    hf_plan_release(part.plan);
    return error;
}

static int add_range(struct hf_layout_list *list, struct hf_layout layout, MPI_Count position, MPI_Count size)
{
    const struct hf_plan *plan = layout.plan;
    if (!plan || size == layout.size)
        return hf_layout_list_add(list, (struct hf_layout){layout.offset + position, size, layout.plan});
    MPI_Count index = hf_plan_seek(plan, position), skip = position - hf_plan_start_of(plan, index);
    for (MPI_Count step; size; size -= step, skip = 0) {
        struct hf_layout part = hf_plan_part(plan, index);
        part.offset += layout.offset;
        MPI_Count whole = skip || plan->offsets ? 0 : size / part.size;
        step = whole ? whole * part.size : HF_MIN(part.size - skip, size);
        HF_TRY(whole ? add_repeated(list, part, whole, plan->stride) : add_range(list, part, skip, step));
        index += HF_MAX(whole, 1);
    }
    return MPI_SUCCESS;
}

static int cut(const struct hf_datatype *type, MPI_Count base, MPI_Count position, MPI_Count size,
               struct hf_layout *slice)
{
    MPI_Count skip = position % type->size, count = (MPI_Count)(((__int128)skip + size - 1) / type->size + 1);
    struct hf_shape tiles =
        hf_shape_repeat((struct hf_shape){.layout = hf_layout_retain(type->layout)}, count, type->extent);
    tiles = hf_shape_shift(tiles, base + (__int128)(position / type->size) * type->extent);
    struct hf_layout_list list = {0};
    int error = tiles.error ? tiles.error : add_range(&list, tiles.layout, skip, size);
    if (!error)
        error = hf_layout_list_join(&list, slice);
    hf_layout_list_clear(&list);
    hf_plan_release(tiles.layout.plan);
    return error;
}

int hf_type_slice(const struct hf_datatype *type, MPI_Count base, MPI_Count position, MPI_Count size,
                  struct hf_datatype **slice)
{
    struct hf_shape shape = {0};
    if (size)
        shape.error = cut(type, base, position, size, &shape.layout);
    return hf_type_from_shape(shape, slice);
}

MPI_Count hf_layout_address_of(struct hf_layout layout, MPI_Count position)
{
    MPI_Count address = layout.offset;
    for (; layout.plan; address += layout.offset) {
        MPI_Count index = hf_plan_seek(layout.plan, position);
        position -= hf_plan_start_of(layout.plan, index);
        layout = hf_plan_part(layout.plan, index);
    }
    return address + position;
}

MPI_Count hf_layout_bytes_below(struct hf_layout layout, MPI_Count address)
{
    for (MPI_Count bytes = 0;;) {
        if (address <= layout.offset)
            return bytes;
        if (address >= hf_layout_high(layout))
            return bytes + layout.size;
        address -= layout.offset;
        if (!layout.plan)
            return bytes + address;
        MPI_Count last = 0;
        for (MPI_Count left = layout.plan->count; left > 1; left -= left / 2)
            if (hf_plan_part(layout.plan, last + left / 2).offset <= address)
                last += left / 2;
        bytes += hf_plan_start_of(layout.plan, last);
        layout = hf_plan_part(layout.plan, last);
    }
}
