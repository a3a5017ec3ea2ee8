/* Buffers in each kind of memory, for tests that run on the stand-in driver and on a real GPU alike. A test does a call
 * on such buffers, and compares the outcome with that of the same call on host memory. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include "tests/gpu/functions.h"
#include "tests/support/check.h"

#define POINTER(name, ...) int (*(name))(__VA_ARGS__);
static struct {
    HF_CUDA_FUNCTIONS(POINTER)
    TEST_CUDA_FUNCTIONS(POINTER)
} cuda;

#define CUDA(function, ...) CHECK_EQUAL(cuda.function(__VA_ARGS__), CUDA_SUCCESS)
#define COUNT_OF(array) (int)(sizeof(array) / sizeof *(array))

enum { KIB = 1024, MIB = KIB * KIB };

enum memory { HOST, DEVICE, POOLED, MANAGED, MEMORY_KINDS };

static inline void start_cuda(void)
{
    CUcontext context;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    CHECK(library);
#define FIND(name, ...) CHECK((*(void **)&cuda.name = dlsym(library, #name)));
    HF_CUDA_FUNCTIONS(FIND)
    TEST_CUDA_FUNCTIONS(FIND)
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxPushCurrent_v2, context);
}

/* Returns `size` bytes that depend on `seed`. As ints or as doubles, they are small whole numbers or tiny ones. */
static inline char *pattern(size_t size, unsigned seed)
{
    uint32_t *words = malloc(size + sizeof *words);
    for (size_t i = 0; i <= size / sizeof *words; i++)
        words[i] = ((uint32_t)i * 2654435761U + seed * 40503U + 1) >> 12;
    return (char *)words;
}

static inline void fill(void *buffer, size_t size, unsigned seed)
{
    char *bytes = pattern(size, seed);
    if (size)
        CUDA(cuMemcpy, buffer, bytes, size);
    free(bytes);
}

static inline char *make(enum memory kind, size_t size, unsigned seed)
{
    void *buffer = NULL;
    if (kind == HOST)
        return pattern(size, seed);
    if (kind == DEVICE)
        CUDA(cuMemAlloc_v2, &buffer, size + 1);
    else if (kind == MANAGED)
        CUDA(cuMemAllocManaged, &buffer, size + 1, 1);
    else
        CUDA(cuMemAllocAsync, &buffer, size + 1, NULL);
    fill(buffer, size, seed);
    return buffer;
}

static inline void discard(enum memory kind, void *buffer)
{
    if (kind == HOST)
        free(buffer);
    else
        CUDA(cuMemFree_v2, buffer);
}

static inline bool holds(const void *buffer, const void *expected, size_t size)
{
    char *bytes = malloc(size + 1);
    if (size)
        CUDA(cuMemcpy, bytes, buffer, size);
    bool equal = !memcmp(bytes, expected, size);
    free(bytes);
    return equal;
}

static inline bool holds_pattern(const void *buffer, size_t size, unsigned seed)
{
    char *expected = pattern(size, seed);
    bool equal = holds(buffer, expected, size);
    free(expected);
    return equal;
}

/* The bytes that this rank has received by CUDA IPC. */
static inline unsigned long long ipc_bytes(void)
{
    static MPI_T_pvar_session session;
    static MPI_T_pvar_handle handle;
    unsigned long long bytes;
    int index;
    if (!handle) {
        CHECK_OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}));
        CHECK_OK(MPI_T_pvar_get_index("gpu_ipc_bytes", MPI_T_PVAR_CLASS_AGGREGATE, &index));
        CHECK_OK(MPI_T_pvar_session_create(&session));
        CHECK_OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &(int){0}));
        MPI_T_pvar_start(session, handle);
    }
    CHECK_OK(MPI_T_pvar_read(session, handle, &bytes));
    return bytes;
}

enum { SHAPES = 7 };

/* Returns a committed type of `ints` ints, a multiple of 12. Its data lies in the first `span_of(ints)` bytes. */
static inline MPI_Datatype shape(int which, int ints)
{
    MPI_Datatype type, inner, resized;
    int *places = malloc((size_t)ints * sizeof *places);
    for (int i = 0; i < ints / 3; i++)
        places[i] = (ints / 3 - 1 - i) * 5 + i % 2;
    if (which == 0) {
        CHECK_OK(MPI_Type_contiguous(ints, MPI_INT, &type));
    } else if (which == 1) {
        CHECK_OK(MPI_Type_vector(ints / 2, 2, 4, MPI_INT, &type));
    } else if (which == 2) {
        CHECK_OK(MPI_Type_create_indexed_block(ints / 3, 3, places, MPI_INT, &type));
    } else if (which == 3) {
        CHECK_OK(MPI_Type_create_subarray(3, (int[]){4, ints / 12 + 1, 4}, (int[]){3, ints / 12, 4}, (int[]){1, 1, 0},
                                          MPI_ORDER_C, MPI_INT, &type));
    } else if (which == 4) {
        CHECK_OK(MPI_Type_create_hvector(ints / 4, 4, 19, MPI_INT, &type));
    } else if (which == 5) {
        CHECK_OK(MPI_Type_indexed(1, &ints, (int[]){3}, MPI_INT, &type));
    } else {
        CHECK_OK(MPI_Type_indexed(2, (int[]){1, 3}, (int[]){5, 0}, MPI_INT, &inner));
        CHECK_OK(MPI_Type_create_resized(inner, 0, 7 * sizeof(int), &resized));
        CHECK_OK(MPI_Type_contiguous(ints / 4, resized, &type));
        CHECK_OK(MPI_Type_free(&inner));
        CHECK_OK(MPI_Type_free(&resized));
    }
    free(places);
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

static inline size_t span_of(int ints)
{
    return ((size_t)ints * 2 + 16) * sizeof(int);
}
