/* CUDA's driver library, which is loaded on demand, and the CUDA contexts in which its calls run. */
#pragma once

#include "libmpi/gpu/cuda.h"
#include "libmpi/gpu/gpu.h"

struct hf_cuda {
#define HF_CUDA_POINTER(name, ...) int (*(name))(__VA_ARGS__);
    HF_CUDA_FUNCTIONS(HF_CUDA_POINTER)
};

extern struct hf_cuda hf_cuda __attribute__((visibility("hidden")));

/* Reports a failed driver call and aborts this process, since going on would leave wrong data in a buffer. The job's
 * failure policy treats this like any other crash. */
_Noreturn void hf_cuda_fail(const char *function, int error);

#define HF_CUDA(function, ...)                      \
    do {                                            \
        int error_ = hf_cuda.function(__VA_ARGS__); \
        if (error_)                                 \
            hf_cuda_fail(#function, error_);        \
    } while (0)

/* The kind of memory, the GPU and the CUDA context of an address. All are zero for ordinary host memory. */
struct hf_gpu_place {
    unsigned memory_type;
    int device;
    CUcontext context; /* NULL for memory that belongs to no context, such as cudaMallocAsync's */
};

struct hf_gpu_place hf_gpu_place_of(const void *address);

/* hf_gpu_enter makes the place's CUDA context current in this thread, and returns it. A place without a context gets
 * its GPU's primary one. hf_gpu_leave restores the previous context. */
CUcontext hf_gpu_enter(const struct hf_gpu_place *place);
void hf_gpu_leave(const struct hf_gpu_place *place);
