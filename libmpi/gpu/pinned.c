#include "libmpi/gpu/pinned.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "libmpi/gpu/driver.h"

enum {
    CHUNKS = 32,
    RESERVED = 2,
    SHORT_BYTES = 16 * HF_KIB, /* a copy of up to this size is as fast from pageable memory */
    PAGE_BYTES = 4096,
};

/* The pool of staging buffers: CHUNKS chunks of HF_PINNED_BYTES each. It comes from malloc and is pinned later, since
 * cudaDeviceReset would free memory that the driver had allocated. */
static char *_Atomic memory;
/* `taken` has a bit for each chunk in use. A buffer may span several chunks: if it starts at chunk i, `buffers[i]` has
 * the bits of all its chunks. */
static _Atomic uint32_t taken = (1 << RESERVED) - 1;
static uint32_t buffers[CHUNKS];

static char *chunk_at(size_t index)
{
    if (!memory) {
        char *none = NULL, *made = hf_reallocate(NULL, CHUNKS + 1, HF_PINNED_BYTES);
        if (!atomic_compare_exchange_strong(&memory, &none, made))
            free(made);
    }
    return memory + -(uintptr_t)memory % PAGE_BYTES + index * HF_PINNED_BYTES;
}

/* Returns the index of the chunk that holds `address`, or at least CHUNKS if no chunk does. */
static size_t chunk_of(const void *address)
{
    return memory ? ((uintptr_t)address - (uintptr_t)chunk_at(0)) / HF_PINNED_BYTES : CHUNKS;
}

void *hf_pinned_take(size_t size)
{
    size_t count = (size + HF_PINNED_BYTES - 1) / HF_PINNED_BYTES;
    for (size_t first = RESERVED; size > SHORT_BYTES && first + count <= CHUNKS; first++) {
        uint32_t before = taken, wanted = ((1U << count) - 1) << first;
        if (!(before & wanted) && atomic_compare_exchange_strong(&taken, &before, before | wanted)) {
            buffers[first] = wanted;
            return chunk_at(first);
        }
    }
    return hf_reallocate(NULL, HF_MAX(size, 1), 1);
}

void hf_pinned_free(void *buffer)
{
    size_t first = chunk_of(buffer);
    if (first < CHUNKS)
        taken &= ~buffers[first];
    else
        free(buffer);
}

void *hf_pinned_reserved(int index)
{
    return chunk_at((size_t)index);
}

void *hf_pinned_pin(const void *address)
{
    static pthread_mutex_t pinning = PTHREAD_MUTEX_INITIALIZER;
    void *reachable = NULL;
    if (chunk_of(address) >= CHUNKS)
        return NULL;
    pthread_mutex_lock(&pinning);
    if (hf_gpu_place_of(address).memory_type != CU_MEMORYTYPE_HOST)
        HF_CUDA(cuMemHostRegister_v2, chunk_at(0), (size_t)CHUNKS * HF_PINNED_BYTES,
                CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    pthread_mutex_unlock(&pinning);
    HF_CUDA(cuMemHostGetDevicePointer_v2, &reachable, (void *)address, 0);
    return reachable;
}
