/* Copies contiguous bytes to, from or between GPUs. */
#include "libmpi/gpu/driver.h"
#include "libmpi/gpu/pinned.h"

void hf_gpu_copy(void *to, const void *from, size_t size)
{
    if (!size)
        return;
    bool to_gpu = hf_gpu_holds(to);
    if (!to_gpu && !hf_gpu_holds(from)) {
        memmove(to, from, size);
        return;
    }
    struct hf_gpu_place place = hf_gpu_place_of(to_gpu ? to : from);
    hf_gpu_enter(&place);
    hf_pinned_pin(to_gpu ? from : to);
    HF_CUDA(cuMemcpyAsync, to, from, size, CU_STREAM_PER_THREAD);
    HF_CUDA(cuStreamSynchronize, CU_STREAM_PER_THREAD);
    hf_gpu_leave(&place);
}
