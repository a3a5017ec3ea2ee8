#include <stdio.h>

#include "libmpi/datatype/plan.h"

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
    if (!size || (HF_UNLIKELY(hf_gpu_supported) && hf_cursor_copy_on_gpu(to, from, size)))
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

struct listing {
    struct iovec *runs;
    size_t count, capacity, bytes;
};

/* list_run appends an iovec for one contiguous block, and list_range appends those for a range of packed bytes. Both
 * return false if the array of iovecs runs out of room. */
static inline bool list_run(struct listing *listing, char *start, size_t size)
{
    struct iovec *last = listing->count ? &listing->runs[listing->count - 1] : NULL;
    if (last && hf_offset(last->iov_base, (MPI_Count)last->iov_len) == start)
        last->iov_len += size;
    else if (listing->count < listing->capacity)
        listing->runs[listing->count++] = (struct iovec){start, size};
    else
        return false;
    listing->bytes += size;
    return true;
}

static bool list_range(struct listing *listing, const struct hf_plan *plan, MPI_Count position, MPI_Count size,
                       const char *typed)
{
    MPI_Count index = hf_plan_seek(plan, position), skip = position - hf_plan_start_of(plan, index);
    for (MPI_Count step; size; size -= step, skip = 0) {
        struct hf_layout part = hf_plan_part(plan, index++);
        step = HF_MIN(part.size - skip, size);
        if (part.plan ? !list_range(listing, part.plan, skip, step, hf_offset(typed, part.offset))
                      : !list_run(listing, hf_offset(typed, part.offset + skip), (size_t)step))
            return false;
    }
    return true;
}

size_t hf_cursor_runs(struct hf_cursor *cursor, size_t most_bytes, struct iovec *runs, size_t most_runs)
{
    struct listing listing = {.runs = runs, .capacity = most_runs};
    size_t size = HF_MIN(most_bytes, cursor->size - cursor->position);
    if (size && cursor->type) {
        struct hf_plan all = hf_plan_of_cursor(cursor);
        list_range(&listing, &all, (MPI_Count)cursor->position, (MPI_Count)size, hf_cursor_first_byte(cursor));
    } else if (size) {
        list_run(&listing, hf_offset(cursor->base, (MPI_Count)cursor->position), size);
    }
    cursor->position += listing.bytes;
    return listing.count;
}
