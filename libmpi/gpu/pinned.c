#include "libmpi/gpu/pinned.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "libmpi/gpu/driver.h"

/* A copy of up to SHORT_BYTES is as fast from pageable memory. */
enum { RESERVED = 2, BUFFERS = 32, SHORT_BYTES = 16 * HF_KIB, PAGE_BYTES = 4096 };

/* The memory is the library's, and not the driver's, which cudaDeviceReset would free. Pages are touched only on use.
 */
static char *_Atomic buffers;
static _Atomic uint32_t taken = (1 << RESERVED) - 1;

static char *buffer_at(size_t index)
{
    if (!buffers) {
        char *none = NULL, *made = hf_reallocate(NULL, BUFFERS + 1, HF_PINNED_BYTES);
        if (!atomic_compare_exchange_strong(&buffers, &none, made))
            free(made);
    }
    return buffers + -(uintptr_t)buffers % PAGE_BYTES + index * HF_PINNED_BYTES;
}

/* Returns BUFFERS or more if `address` is in none. */
static size_t index_of(const void *address)
{
    return buffers ? ((uintptr_t)address - (uintptr_t)buffer_at(0)) / HF_PINNED_BYTES : BUFFERS;
}

void *hf_pinned_take(size_t size)
{
    for (uint32_t before = taken; size > SHORT_BYTES && size <= HF_PINNED_BYTES && ~before;) {
        int index = __builtin_ctz(~before);
        if (atomic_compare_exchange_weak(&taken, &before, before | 1U << index))
            return buffer_at((size_t)index);
    }
    return hf_reallocate(NULL, HF_MAX(size, 1), 1);
}

void hf_pinned_free(void *buffer)
{
    size_t index = index_of(buffer);
    if (index < BUFFERS)
        taken &= ~(1U << index);
    else
        free(buffer);
}

void *hf_pinned_reserved(int index)
{
    return buffer_at((size_t)index);
}

void *hf_pinned_pin(const void *address)
{
    size_t index = index_of(address);
    void *reachable = NULL;
    if (index >= BUFFERS)
        return NULL;
    if (hf_gpu_place_of(address).memory_type != CU_MEMORYTYPE_HOST)
        HF_CUDA(cuMemHostRegister_v2, buffer_at(index), HF_PINNED_BYTES,
                CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    HF_CUDA(cuMemHostGetDevicePointer_v2, &reachable, (void *)address, 0);
    return reachable;
}
