/* The part of the CUDA 12 driver API that the library uses. It is declared here so that the build needs no toolkit. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUlib_st *CUlibrary;
typedef struct CUkern_st *CUkernel;

typedef struct {
    char reserved[64];
} CUipcMemHandle;

enum { CUDA_SUCCESS = 0, CUDA_ERROR_NOT_INITIALIZED = 3 };

enum {
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_BUFFER_ID = 7,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
    CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12,
};

enum { CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_DEVICE = 2 };
enum { CU_MEMHOSTREGISTER_PORTABLE = 1, CU_MEMHOSTREGISTER_DEVICEMAP = 2 };
enum { CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1 };

#define CU_STREAM_PER_THREAD ((CUstream)2)

/* Each function's symbol and parameters. All return a CUresult. CUdeviceptr parameters are declared as pointers. */
/* clang-format off */
#define HF_CUDA_FUNCTIONS(X) \
    X(cuGetErrorString, int error, const char **text) \
    X(cuPointerGetAttributes, unsigned count, const int *attributes, void **values, const void *address) \
    X(cuDevicePrimaryCtxRetain, CUcontext *context, int device) \
    X(cuDevicePrimaryCtxRelease_v2, int device) \
    X(cuCtxPushCurrent_v2, CUcontext context) \
    X(cuCtxPopCurrent_v2, CUcontext *context) \
    X(cuCtxGetId, CUcontext context, unsigned long long *id) \
    X(cuMemHostRegister_v2, void *address, size_t size, unsigned flags) \
    X(cuMemHostGetDevicePointer_v2, void **device_address, void *address, unsigned flags) \
    X(cuMemcpyAsync, void *to, const void *from, size_t size, CUstream stream) \
    X(cuStreamSynchronize, CUstream stream) \
    X(cuLibraryLoadData, CUlibrary *library, const void *code, int *jit_options, void **jit_values, \
      unsigned jit_count, int *options, void **values, unsigned count) \
    X(cuLibraryGetKernel, CUkernel *kernel, CUlibrary library, const char *name) \
    X(cuLaunchKernel, CUkernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
      unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra) \
    X(cuIpcGetMemHandle, CUipcMemHandle *handle, void *address) \
    X(cuIpcOpenMemHandle_v2, void **address, CUipcMemHandle handle, unsigned flags) \
    X(cuIpcCloseMemHandle, void *address)
/* clang-format on */
