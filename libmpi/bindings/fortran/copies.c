/* Makes contiguous copies of array sections that have gaps. The copies for a nonblocking operation are written back to
 * the arrays when a Fortran call finds its request complete.
 *
 * Only the bytes that the operation changed are written back, since the program or another operation may have written
 * the rest of the section meanwhile. It is safe to skip a byte that was received with the value it already had: MPI
 * forbids anyone else to write that byte during the operation, so the array still has that value. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "libmpi/bindings/fortran/sections.h"
#include "proto/base/map.h"

struct hf_copy {
    struct hf_copy *next;
    struct hf_section section;
    bool written, active;
    size_t size;
    alignas(16) char data[]; /* the copy; if `written`, a snapshot of its initial contents follows it */
};

/* Maps a request's Fortran handle to the list of copies that its operation uses. */
static struct hf_map pending;
static atomic_size_t pending_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* `count` blocks of `size` bytes, which are `stride` apart in the array section and contiguous in its copy. */
struct pieces {
    char *at;
    ptrdiff_t count, stride;
    size_t size;
};

static void fetch(struct pieces pieces, char *flat)
{
    for (ptrdiff_t i = 0; i < pieces.count; i++)
        hf_copy(flat + i * pieces.size, pieces.at + i * pieces.stride, pieces.size);
}

static inline __attribute__((always_inline)) void merge_words(char *to, const char *now, const char *before,
                                                              size_t size, size_t width)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    for (size_t at = 0; at < size; at += width) {
        uint64_t word = 0, old = 0, target = 0;
        memcpy(&word, now + at, width);
        memcpy(&old, before + at, width);
        if (word == old)
            continue;
        uint64_t changed = word ^ old;
        uint64_t changed_bytes = (((((changed & low_bits) + low_bits) | changed) & ~low_bits) >> 7) * 0xff;
        memcpy(&target, to + at, width);
        target ^= (target ^ word) & changed_bytes;
        memcpy(to + at, &target, width);
    }
}

/* Returns how many bytes may be stored at a time when writing a copy back. One store must not cover two numbers, or two
 * components of a derived type: the operation may have changed only one, while another thread writes the other. */
static size_t store_width(const struct hf_section *section)
{
    if (section->type < HF_TYPE_INTEGER || section->type > HF_TYPE_COMPLEX)
        return 1;
    size_t number = section->element_size / (section->type == HF_TYPE_COMPLEX ? 2 : 1);
    return number % 8 == 0 ? 8 : number % 4 == 0 ? 4 : 1;
}

static void merge(struct pieces pieces, const char *now, const char *before, size_t width)
{
    for (ptrdiff_t i = 0; i < pieces.count; i++, now += pieces.size, before += pieces.size) {
        char *to = pieces.at + i * pieces.stride;
        if (width == 8)
            merge_words(to, now, before, pieces.size, 8);
        else if (width == 4)
            merge_words(to, now, before, pieces.size, 4);
        else
            merge_words(to, now, before, pieces.size, 1);
    }
}

static char *move(const struct hf_copy *copy, int dimension, char *at, char *flat, bool back)
{
    const struct hf_section *section = &copy->section;
    struct pieces pieces = {at, hf_section_extent(section, dimension), hf_section_stride(section, dimension),
                            section->element_size};
    if (dimension) {
        for (ptrdiff_t i = 0; i < pieces.count; i++)
            flat = move(copy, dimension - 1, at + i * pieces.stride, flat, back);
        return flat;
    }
    if (pieces.stride == (ptrdiff_t)pieces.size)
        pieces = (struct pieces){at, 1, 0, pieces.count * pieces.size};
    if (back)
        merge(pieces, flat, flat + copy->size, store_width(section));
    else
        fetch(pieces, flat);
    return flat + pieces.count * pieces.size;
}

static void transfer(struct hf_copy *copy, bool back)
{
    if (!back || (copy->active && copy->written))
        move(copy, copy->section.rank - 1, copy->section.base, copy->data, back);
    if (!back && copy->written)
        memcpy(copy->data + copy->size, copy->data, copy->size);
    copy->active = !back;
}

struct hf_copy *hf_copy_make(const struct hf_section *section, bool written, struct hf_copy *next)
{
    size_t size = hf_section_elements(section) * section->element_size;
    struct hf_copy *copy = malloc(sizeof *copy + (written ? 2 * size : size));
    if (!copy)
        return NULL;
    *copy = (struct hf_copy){.next = next, .written = written, .size = size};
    memcpy(&copy->section, section,
           offsetof(struct hf_section, dimensions) + section->rank * sizeof(struct hf_dimension));
    transfer(copy, false);
    return copy;
}

void *hf_copy_data(struct hf_copy *copy)
{
    return copy->data;
}

static void give_back(struct hf_copy *copies, bool for_good)
{
    for (struct hf_copy *next; copies; copies = next) {
        next = copies->next;
        transfer(copies, true);
        if (for_good)
            free(copies);
    }
}

static struct hf_copy *look_up(int request, bool remove)
{
    if (HF_LIKELY(!atomic_load_explicit(&pending_count, memory_order_relaxed)))
        return NULL;
    pthread_mutex_lock(&lock);
    struct hf_copy *copies =
        remove ? hf_map_remove(&pending, (uint32_t)request) : hf_map_get(&pending, (uint32_t)request);
    pending_count = pending.count;
    pthread_mutex_unlock(&lock);
    return copies;
}

static bool is_complete(MPI_Request request)
{
    int complete = false;
    PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
    return complete;
}

void hf_copies_finish(struct hf_copy *copies, MPI_Request request, bool persistent)
{
    if (request == MPI_REQUEST_NULL) {
        give_back(copies, true);
        return;
    }
    struct hf_copy **end = &copies;
    for (; *end; end = &(*end)->next)
        (*end)->active = !persistent;
    uint32_t key = (uint32_t)PMPI_Request_c2f(request);
    pthread_mutex_lock(&lock);
    /* Keep any copies already listed under this request, since sends that complete at once may share one request. */
    *end = hf_map_remove(&pending, key);
    hf_map_put(&pending, key, copies);
    pending_count = pending.count;
    pthread_mutex_unlock(&lock);
}

void hf_copies_refresh(const int *requests, long count)
{
    for (long i = 0; i < count; i++)
        for (struct hf_copy *copy = look_up(requests[i], false); copy && !copy->active; copy = copy->next)
            transfer(copy, false);
}

void hf_copies_settle(const int *requests, const MPI_Request *now, long count)
{
    if (HF_LIKELY(!atomic_load_explicit(&pending_count, memory_order_relaxed)))
        return;
    for (long i = 0; i < count; i++) {
        bool gone = now[i] == MPI_REQUEST_NULL;
        struct hf_copy *copies = look_up(requests[i], gone);
        if (copies && (gone || (copies->active && is_complete(now[i]))))
            give_back(copies, gone);
    }
}

void hf_copies_abandon(int request)
{
    struct hf_copy *copies = look_up(request, false);
    /* Write back and free the copies only if the operation has ended. In a correct program it has, because only
     * collective and one-sided calls use copies, and freeing their requests while they are active is erroneous. */
    if (copies && (!copies->active || is_complete(PMPI_Request_f2c(request))))
        give_back(look_up(request, true), true);
}
