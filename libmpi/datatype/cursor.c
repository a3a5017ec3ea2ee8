#include "libmpi/datatype/datatype.h"

#include <stdio.h>

int hf_bad_buffer(const char *name, const void *buffer)
{
    return hf_fail(MPI_ERR_BUFFER, "%s is %s", name,
                   buffer ? "MPI_IN_PLACE, which is not allowed here" : "a null pointer");
}

int hf_check_data(const char *prefix, const void *buffer, MPI_Count count, MPI_Datatype handle,
                  struct hf_datatype **type)
{
    *type = hf_object_from(handle, HF_KIND_DATATYPE);
    if (count < 0)
        return hf_fail(MPI_ERR_COUNT, "%scount is %lld, but must be at least 0", prefix, (long long)count);
    if (!*type || !(*type)->committed)
        return hf_fail(MPI_ERR_TYPE, "%stype is not a committed datatype", prefix);
    if (!hf_buffer_is_bad(buffer, count, *type))
        return MPI_SUCCESS;
    char name[32];
    snprintf(name, sizeof name, "%sbuf", prefix);
    return hf_bad_buffer(name, buffer);
}

void hf_cursor_copy(struct hf_cursor *to, struct hf_cursor *from)
{
    size_t size = HF_MIN(from->size - from->position, to->size - to->position);
    if (!size)
        return;
    if (!from->type) {
        hf_cursor_unpack(to, from->base + from->position, size);
        from->position += size;
    } else if (!to->type) {
        hf_cursor_pack(from, to->base + to->position, size);
        to->position += size;
    } else {
        char flat[8 * HF_KIB];
        for (size_t step; size; size -= step) {
            step = HF_MIN(size, sizeof flat);
            hf_cursor_pack(from, flat, step);
            hf_cursor_unpack(to, flat, step);
        }
    }
}
