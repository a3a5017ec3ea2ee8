#include "libmpi/transport/shm/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmpi/base/state.h"

uint32_t hf_ring_file_reserve(unsigned shift)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t size = (HF_RING_HEADER_BYTES + ((uint64_t)1 << shift) + page - 1) / page * page;
    /* Leave the file's first page unused, so that no region's encoded location (`place`) is 0. That value means "no
     * region". */
    uint64_t offset = page + atomic_fetch_add(&hf_state.control_block->ring_file_bytes, size);
    uint32_t place = (uint32_t)(offset / HF_RING_HEADER_BYTES) << HF_RING_SHIFT_BITS | (shift - HF_SMALLEST_RING_SHIFT);
    if (hf_ring_offset(place) == offset && hf_file_may_reach(offset + size))
        return place;
    errno = EFBIG;
    return 0;
}

bool hf_ring_file_commit(uint32_t place, size_t offset, size_t size)
{
    while (fallocate(hf_state.ring_file, 0, (off_t)(hf_ring_offset(place) + offset), (off_t)size))
        if (errno != EINTR)
            return false;
    return true;
}

void hf_ring_file_discard(uint32_t place, size_t offset, size_t size)
{
    fallocate(hf_state.ring_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(hf_ring_offset(place) + offset),
              (off_t)size);
}

void *hf_ring_file_map(uint32_t place, size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, hf_state.ring_file, (off_t)hf_ring_offset(place));
    return memory == MAP_FAILED ? NULL : memory;
}

bool hf_ring_file_read(uint32_t place, void *header, size_t size)
{
    return pread(hf_state.ring_file, header, size, (off_t)hf_ring_offset(place)) == (ssize_t)size;
}

bool hf_ring_map(struct hf_ring *ring, uint32_t place)
{
    char *memory = hf_ring_file_map(place, HF_RING_HEADER_BYTES + hf_ring_size(place));
    if (memory)
        *ring = hf_ring_at((void *)memory, (void *)(memory + HF_RING_HEADER_BYTES),
                           (uint32_t)(hf_ring_size(place) / HF_CELL_BYTES));
    return memory;
}

void hf_ring_unmap(const struct hf_ring *ring)
{
    munmap(ring->header, HF_RING_HEADER_BYTES + (size_t)ring->capacity * HF_CELL_BYTES);
}
