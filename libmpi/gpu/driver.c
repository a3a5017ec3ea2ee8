#include "libmpi/gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/base/settings.h"
#include "libmpi/base/state.h"

/* An address within this distance below the top of the main thread's stack belongs to that stack, since Linux maps
 * nothing else there. */
enum { STACK_ONLY_BYTES = 64 * HF_MIB };

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's name */

struct hf_cuda hf_cuda;
bool hf_gpu_supported;

static uintptr_t heap_start;

HF_AT_LOAD static void note_heap(void)
{
    heap_start = (uintptr_t)sbrk(0);
}

static void load(void)
{
    void *library = hf_settings.gpu ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) : NULL;
    bool complete = library;
#define FIND(name, ...) complete = complete && (*(void **)&hf_cuda.name = dlsym(library, #name));
    HF_CUDA_FUNCTIONS(FIND)
    /* The program must not find this failure in dlerror. The second call frees the message. */
    while (dlerror())
        continue;
    /* Make a trial call, since the CUDA toolkit's stub library has every function, but they all fail. */
    hf_gpu_supported = complete && !hf_cuda.cuGetErrorString(CUDA_SUCCESS, &(const char *){NULL});
}

bool hf_gpu_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* Load the settings, which say whether to use GPUs. Ignore a bad value here, since MPI_Init reports it. */
    if (hf_settings_load())
        hf_error_forget();
    pthread_once(&once, load);
    return hf_gpu_supported;
}

const char *hf_memory_kinds(void)
{
    return hf_gpu_load() ? "mpi,system,cuda" : "mpi,system";
}

_Noreturn void hf_cuda_fail(const char *function, int error)
{
    const char *text = NULL;
    hf_cuda.cuGetErrorString(error, &text);
    fprintf(stderr, "holdfast: rank %d cannot reach a buffer on its GPU: %s: %s\n", hf_world_rank(), function,
            text ? text : "unknown error");
    abort();
}

static int ask_memory_type(const void *address, unsigned *type)
{
    return hf_cuda.cuPointerGetAttributes(1, (int[]){CU_POINTER_ATTRIBUTE_MEMORY_TYPE}, (void *[]){type}, address);
}

bool hf_gpu_ask_if_started(void)
{
    static atomic_bool started;
    if (!started && ask_memory_type(&started, &(unsigned){0}) != CUDA_ERROR_NOT_INITIALIZED)
        started = true;
    return started;
}

/* Returns whether `address` is in the brk heap or on the main thread's stack, where most host buffers are. This saves
 * asking the driver, which takes as long as a short send. */
static bool is_heap_or_stack(uintptr_t address)
{
    return (uintptr_t)__libc_stack_end - address < STACK_ONLY_BYTES ||
           (address >= heap_start && address < (uintptr_t)sbrk(0));
}

bool hf_gpu_ask_if_holds(const void *address)
{
    unsigned type = 0;
    return !is_heap_or_stack((uintptr_t)address) && !ask_memory_type(address, &type) && type == CU_MEMORYTYPE_DEVICE;
}

struct hf_gpu_place hf_gpu_place_of(const void *address)
{
    static const int attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                     CU_POINTER_ATTRIBUTE_CONTEXT};
    struct hf_gpu_place place = {0};
    void *values[] = {&place.memory_type, &place.device, &place.context};
    if (hf_cuda.cuPointerGetAttributes(HF_COUNT_OF(attributes), attributes, values, address))
        return (struct hf_gpu_place){0};
    return place;
}

CUcontext hf_gpu_enter(const struct hf_gpu_place *place)
{
    CUcontext context = place->context;
    if (!context)
        HF_CUDA(cuDevicePrimaryCtxRetain, &context, place->device);
    HF_CUDA(cuCtxPushCurrent_v2, context);
    return context;
}

void hf_gpu_leave(const struct hf_gpu_place *place)
{
    HF_CUDA(cuCtxPopCurrent_v2, &(CUcontext){NULL});
    if (!place->context)
        HF_CUDA(cuDevicePrimaryCtxRelease_v2, place->device);
}
