/* Tells GPU memory from host memory, and copies between them. Every copy has finished when its call returns, so none
 * can touch a buffer after its request has failed or been cancelled. A copy first waits for the work that is queued on
 * CUDA's default stream, as cudaMemcpy does. These calls do not need the library's lock. */
#pragma once

#include <string.h>

#include "proto/base/util.h"

/* Whether CUDA's driver is loaded. If it is not, each inline function below adds only a test of this flag. */
extern bool hf_gpu_supported __attribute__((visibility("hidden")));

/* Loads the driver, once, if the node has one and the settings allow it. Returns hf_gpu_supported. It does not
 * initialise CUDA, so the program may still fork, or set CUDA_VISIBLE_DEVICES. */
bool hf_gpu_load(void);

/* Returns the value of the info key mpi_memory_alloc_kinds. */
const char *hf_memory_kinds(void);

bool hf_gpu_ask_if_started(void);
bool hf_gpu_ask_if_holds(const void *address);
void hf_gpu_copy(void *to, const void *from, size_t size);

/* Whether the program has initialised CUDA, and so may have GPU memory. */
static inline bool hf_gpu_in_use(void)
{
    return HF_UNLIKELY(hf_gpu_supported) && hf_gpu_ask_if_started();
}

/* Whether `address` is in device memory or in managed memory. */
static inline bool hf_gpu_holds(const void *address)
{
    return HF_UNLIKELY(hf_gpu_supported) && hf_gpu_ask_if_holds(address);
}

/* Like memmove, for any kind of memory. Two buffers on a GPU must not overlap. */
static inline void hf_copy_anywhere(void *to, const void *from, size_t size)
{
    if (HF_UNLIKELY(hf_gpu_supported))
        hf_gpu_copy(to, from, size);
    else
        memmove(to, from, size);
}
