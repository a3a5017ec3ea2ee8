/* Maps the GPU memory of another process on this node, with CUDA IPC. Hold the library's lock for these calls. */
#pragma once

#include "libmpi/gpu/driver.h"

/* What another process needs to map a buffer. */
struct hf_gpu_export {
    CUipcMemHandle handle;
    uint64_t allocation_id, allocation_start, allocation_size;
    uint64_t offset; /* where the buffer starts in its allocation */
};

/* Fills in `made`, so that another process can map the `size` bytes at `buffer`. Returns false if they cannot be shared
 * (managed memory and cudaMallocAsync's), or if mapping would cost more than staging through the host. */
bool hf_gpu_export(const void *buffer, size_t size, struct hf_gpu_export *made);

/* Maps a buffer that process `owner` has exported, for copying to the GPU memory at `goal`. Returns its address here,
 * or NULL if the two GPUs cannot reach each other, or the owner is dead. Call hf_gpu_imports_trim after the copy. */
void *hf_gpu_import(uint32_t owner, const struct hf_gpu_export *exported, const void *goal);

/* Unmaps the allocations that were used least recently, until those that stay fit HOLDFAST_GPU_IPC_CACHE. The limit is
 * needed because a mapping keeps an allocation's memory in use after its owner has freed it. */
void hf_gpu_imports_trim(void);

void hf_gpu_imports_drop(uint32_t owner);
