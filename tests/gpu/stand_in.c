/* A stand-in for CUDA's driver library, libcuda.so.1. It is stricter than a GPU, to show up the library's mistakes: the
 * host faults on "device" memory, queued work runs only when its stream is synchronised, and a call without a current
 * context, or a kernel's access to pageable or misaligned memory, ends the process. */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmpi/gpu/blocks.h"
#include "tests/gpu/functions.h"

#define DECLARE(name, ...) __attribute__((visibility("default"))) int name(__VA_ARGS__);
HF_CUDA_FUNCTIONS(DECLARE)
TEST_CUDA_FUNCTIONS(DECLARE)

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_HANDLE = 400, MOST_RANGES = 1024, MOST_QUEUED = 16, DEEPEST = 8 };

/* Device memory is a file. The address that the program gets has no access, and `hidden` is the file's real mapping. */
static struct range {
    enum { FREE, DEVICE, POOLED, IMPORTED, PINNED } kind;
    char *start, *hidden;
    size_t size;
    int fd;
    unsigned long long id;
} ranges[MOST_RANGES];

static size_t range_count;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Atomic bool started;
static _Atomic unsigned long long last_id, context_id = 1;
static char the_context;

static _Thread_local CUcontext contexts[DEEPEST];
static _Thread_local int depth;
static _Thread_local struct work {
    void *to;
    const void *from;
    size_t size;
    const struct hf_gpu_task *tasks;
} queued[MOST_QUEUED];
static _Thread_local int queued_count;

static struct range find(const void *address)
{
    struct range found = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < range_count; i++)
        if (ranges[i].kind && (uintptr_t)address - (uintptr_t)ranges[i].start < ranges[i].size)
            found = ranges[i];
    pthread_mutex_unlock(&lock);
    return found;
}

static void add(struct range range)
{
    size_t i = 0;
    range.id = ++last_id;
    pthread_mutex_lock(&lock);
    while (ranges[i].kind)
        i++;
    assert(i + 1 < MOST_RANGES);
    ranges[i] = range;
    range_count = HF_MAX(range_count, i + 1);
    pthread_mutex_unlock(&lock);
}

/* With a NULL `start`, removes every range. */
static int remove_range(const void *start)
{
    int error = INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (struct range *range = ranges; range < ranges + range_count; range++) {
        if (!range->kind || (start && range->start != start))
            continue;
        if (range->kind != PINNED) {
            munmap(range->start, range->size);
            munmap(range->hidden, range->size);
            close(range->fd);
        }
        range->kind = FREE;
        error = CUDA_SUCCESS;
    }
    pthread_mutex_unlock(&lock);
    return error;
}

static int map(void **address, struct range range)
{
    assert(depth);
    range.hidden = mmap(NULL, range.size, PROT_READ | PROT_WRITE, MAP_SHARED, range.fd, 0);
    *address = range.start = mmap(NULL, range.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(range.hidden != MAP_FAILED && range.start != MAP_FAILED);
    add(range);
    return CUDA_SUCCESS;
}

static int allocate(void **address, size_t size, int kind)
{
    int fd = memfd_create("stand-in GPU", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)size))
        return OUT_OF_MEMORY;
    return map(address, (struct range){.kind = kind, .size = size, .fd = fd});
}

/* Returns where the bytes really are, or NULL if they run out of their allocation. */
static char *reach(const void *address, size_t size)
{
    struct range range = find(address);
    if (!range.kind)
        return (char *)address;
    size_t offset = (size_t)((const char *)address - range.start);
    return offset + size <= range.size ? range.hidden + offset : NULL;
}

static char *reach_from_kernel(const char *address, size_t size, struct range *last)
{
    if ((uintptr_t)address - (uintptr_t)last->start >= last->size)
        *last = find(address);
    assert(last->kind && address + size <= last->start + last->size && (uintptr_t)address % HF_MIN(size, 16) == 0);
    return last->hidden + (address - last->start);
}

static void run_kernel(const struct hf_gpu_task *tasks, size_t count)
{
    struct range of_tasks = {0}, of_to = {0}, of_from = {0};
    for (size_t i = 0; i < count; i++) {
        struct hf_gpu_task task = *(struct hf_gpu_task *)reach_from_kernel((char *)&tasks[i], sizeof task, &of_tasks);
        assert(task.unit == 1 || task.unit == 4 || task.unit == 8 || task.unit == 16);
        for (uint32_t index = task.first; index < task.end; index++) {
            int64_t row = index / task.width, offset = (int64_t)(index % task.width) * task.unit;
            memcpy(reach_from_kernel(task.to + row * task.to_stride + offset, task.unit, &of_to),
                   reach_from_kernel(task.from + row * task.from_stride + offset, task.unit, &of_from), task.unit);
        }
    }
}

static int enqueue(struct work work, CUstream stream)
{
    assert(depth && stream == CU_STREAM_PER_THREAD && queued_count < MOST_QUEUED);
    queued[queued_count++] = work;
    return CUDA_SUCCESS;
}

int cuStreamSynchronize(CUstream stream)
{
    assert(depth && stream == CU_STREAM_PER_THREAD);
    for (struct work *work = queued; work < queued + queued_count; work++)
        if (work->tasks)
            run_kernel(work->tasks, work->size);
        else
            memcpy(work->to, work->from, work->size);
    queued_count = 0;
    return CUDA_SUCCESS;
}

int cuMemcpyAsync(void *to, const void *from, size_t size, CUstream stream)
{
    struct work copy = {reach(to, size), reach(from, size), size, NULL};
    return copy.to && copy.from ? enqueue(copy, stream) : INVALID_VALUE;
}

int cuMemcpy(void *to, const void *from, size_t size)
{
    int error = cuMemcpyAsync(to, from, size, CU_STREAM_PER_THREAD);
    return error ? error : cuStreamSynchronize(CU_STREAM_PER_THREAD);
}

int cuLaunchKernel(CUkernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                   void **extra)
{
    assert(kernel && grid_x && block_x && grid_y * grid_z * block_y * block_z == 1 && !shared_bytes && !extra);
    return enqueue((struct work){.size = grid_x, .tasks = *(void **)parameters[0]}, stream);
}

int cuLibraryLoadData(CUlibrary *library, const void *code, HF_UNUSED int *jit_options, HF_UNUSED void **jit_values,
                      HF_UNUSED unsigned jit_count, HF_UNUSED int *options, HF_UNUSED void **values,
                      HF_UNUSED unsigned count)
{
    *library = (CUlibrary)code;
    return CUDA_SUCCESS;
}

int cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    return (*kernel = (CUkernel)strstr((char *)library, name)) ? CUDA_SUCCESS : INVALID_VALUE;
}

int cuInit(HF_UNUSED unsigned flags)
{
    started = true;
    return CUDA_SUCCESS;
}

int cuGetErrorString(int error, const char **text)
{
    *text = error ? "invalid argument" : "no error";
    return CUDA_SUCCESS;
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, const void *address)
{
    if (!started)
        return CUDA_ERROR_NOT_INITIALIZED;
    struct range range = find(address);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_CONTEXT)
            *(void **)values[i] = range.kind && range.kind != POOLED ? &the_context : NULL;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = range.kind == PINNED ? CU_MEMORYTYPE_HOST : range.kind ? CU_MEMORYTYPE_DEVICE : 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID)
            *(unsigned long long *)values[i] = range.id;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = range.kind ? 0 : -2;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(void **)values[i] = range.start;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)values[i] = range.size;
        else
            return INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

int cuDevicePrimaryCtxRetain(CUcontext *context, int device)
{
    *context = (CUcontext)&the_context;
    return device ? INVALID_VALUE : CUDA_SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    return device ? INVALID_VALUE : CUDA_SUCCESS;
}

int cuDevicePrimaryCtxReset_v2(HF_UNUSED int device)
{
    remove_range(NULL);
    context_id++;
    return CUDA_SUCCESS;
}

int cuCtxPushCurrent_v2(CUcontext context)
{
    assert(started && context == (CUcontext)&the_context && depth < DEEPEST);
    contexts[depth++] = context;
    return CUDA_SUCCESS;
}

int cuCtxPopCurrent_v2(CUcontext *context)
{
    assert(depth && !queued_count);
    *context = contexts[--depth];
    return CUDA_SUCCESS;
}

int cuCtxGetId(HF_UNUSED CUcontext context, unsigned long long *id)
{
    *id = context_id;
    return CUDA_SUCCESS;
}

int cuCtxSynchronize(void)
{
    return cuStreamSynchronize(CU_STREAM_PER_THREAD);
}

int cuMemAlloc_v2(void **address, size_t size)
{
    return allocate(address, size, DEVICE);
}

int cuMemAllocAsync(void **address, size_t size, HF_UNUSED CUstream stream)
{
    return allocate(address, size, POOLED);
}

int cuMemAllocManaged(void **address, size_t size, HF_UNUSED unsigned flags)
{
    return allocate(address, size, POOLED);
}

int cuMemFree_v2(void *address)
{
    return remove_range(address);
}

int cuMemHostRegister_v2(void *address, size_t size, HF_UNUSED unsigned flags)
{
    assert(depth && !find(address).kind);
    add((struct range){.kind = PINNED, .start = address, .hidden = address, .size = size});
    return CUDA_SUCCESS;
}

int cuMemHostGetDevicePointer_v2(void **device_address, void *address, HF_UNUSED unsigned flags)
{
    *device_address = address;
    return find(address).kind == PINNED ? CUDA_SUCCESS : INVALID_VALUE;
}

/* The handle is the file's name in /proc. */
int cuIpcGetMemHandle(CUipcMemHandle *handle, void *address)
{
    struct range range = find(address);
    *handle = (CUipcMemHandle){0};
    snprintf(handle->reserved, sizeof handle->reserved, "/proc/%d/fd/%d", getpid(), range.fd);
    return depth && range.kind == DEVICE && range.start == address ? CUDA_SUCCESS : INVALID_VALUE;
}

int cuIpcOpenMemHandle_v2(void **address, CUipcMemHandle handle, HF_UNUSED unsigned flags)
{
    int fd = open(handle.reserved, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return INVALID_HANDLE;
    return map(address, (struct range){.kind = IMPORTED, .size = (size_t)lseek(fd, 0, SEEK_END), .fd = fd});
}

int cuIpcCloseMemHandle(void *address)
{
    assert(depth && find(address).kind == IMPORTED);
    return remove_range(address);
}

/* Counts this process's own allocations and mappings only. */
int cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
    *free_bytes = *total = (size_t)1 << 36;
    for (size_t i = 0; i < range_count; i++)
        *free_bytes -= ranges[i].kind && ranges[i].kind != PINNED ? ranges[i].size : 0;
    return CUDA_SUCCESS;
}
