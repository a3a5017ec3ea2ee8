/* The driver's functions that the tests call, beyond those that the library does. */
#pragma once

#include "libmpi/gpu/cuda.h"

/* clang-format off */
#define TEST_CUDA_FUNCTIONS(X) \
    X(cuInit, unsigned flags) \
    X(cuDevicePrimaryCtxReset_v2, int device) \
    X(cuCtxSynchronize, void) \
    X(cuMemAlloc_v2, void **address, size_t size) \
    X(cuMemAllocAsync, void **address, size_t size, CUstream stream) \
    X(cuMemAllocManaged, void **address, size_t size, unsigned flags) \
    X(cuMemFree_v2, void *address) \
    X(cuMemGetInfo_v2, size_t *free_bytes, size_t *total) \
    X(cuMemcpy, void *to, const void *from, size_t size)
/* clang-format on */
