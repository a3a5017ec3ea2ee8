/* Copies of contiguous bytes. */
#include "libmpi/gpu/driver.h"
#include "libmpi/gpu/pinned.h"

void hf_gpu_copy(void *to, const void *from, size_t size)
{
    if (!size)
        return;
    struct hf_gpu_place place = hf_gpu_place_of(to);
    const void *other = from;
    if (place.memory_type != CU_MEMORYTYPE_DEVICE) {
        place = hf_gpu_place_of(from);
        other = to;
    }
    if (place.memory_type != CU_MEMORYTYPE_DEVICE) {
        memmove(to, from, size);
        return;
    }
    hf_gpu_enter(&place);
    hf_pinned_pin(other);
    HF_CUDA(cuMemcpyAsync, to, from, size, CU_STREAM_PER_THREAD);
    HF_CUDA(cuStreamSynchronize, CU_STREAM_PER_THREAD);
    hf_gpu_leave(&place);
}
