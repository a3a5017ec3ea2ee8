/* CUDA's driver library, which is loaded on demand, and the contexts in which its calls run. */
#pragma once

#include "libmpi/gpu/cuda.h"
#include "libmpi/gpu/gpu.h"

struct hf_cuda {
#define HF_CUDA_POINTER(name, ...) int (*(name))(__VA_ARGS__);
    HF_CUDA_FUNCTIONS(HF_CUDA_POINTER)
};

extern struct hf_cuda hf_cuda __attribute__((visibility("hidden")));

/* Ends this process, since a copy that failed would leave wrong data. It is the GPU's counterpart of a segmentation
 * fault, and the job's failure policy applies. */
_Noreturn void hf_cuda_fail(const char *function, int error);

#define HF_CUDA(function, ...)                      \
    do {                                            \
        int error_ = hf_cuda.function(__VA_ARGS__); \
        if (error_)                                 \
            hf_cuda_fail(#function, error_);        \
    } while (0)

/* What the driver knows of an address. All is zero for ordinary host memory. */
struct hf_gpu_place {
    unsigned memory_type;
    int device;
    CUcontext context; /* NULL for memory that belongs to no context, such as cudaMallocAsync's */
};

struct hf_gpu_place hf_gpu_place_of(const void *address);

/* These make the place's context this thread's current one, and restore the previous. `enter` returns the context. */
CUcontext hf_gpu_enter(const struct hf_gpu_place *place);
void hf_gpu_leave(const struct hf_gpu_place *place);
