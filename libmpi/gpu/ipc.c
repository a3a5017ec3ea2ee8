#include "libmpi/gpu/ipc.h"

#include <stdlib.h>

#include "libmpi/base/settings.h"
#include "proto/base/list.h"

enum {
    /* The driver maps whole pages of this size. */
    GPU_PAGE_BYTES = 2 * HF_MIB,
    /* Mapping and unmapping an allocation takes about as long as staging this much through the host. */
    WORTH_MAPPING_BYTES = HF_MIB,
};

struct import {
    struct hf_list link;
    uint32_t owner;
    struct hf_gpu_export exported;
    CUcontext context;
    unsigned long long context_id; /* tells whether the context was reset, which destroys the mapping */
    char *address;
};

/* The other processes' allocations that are mapped here, from the least to the most recently used. */
static struct hf_list imports = HF_LIST_INIT(imports);
static uint64_t imported_bytes;

static uint64_t mapped_bytes(const struct hf_gpu_export *exported)
{
    return (exported->allocation_size + GPU_PAGE_BYTES - 1) / GPU_PAGE_BYTES * GPU_PAGE_BYTES;
}

static bool fits_cache(const struct hf_gpu_export *exported)
{
    return mapped_bytes(exported) <= (uint64_t)hf_settings.gpu_ipc_cache;
}

bool hf_gpu_export(const void *buffer, size_t size, struct hf_gpu_export *made)
{
    static const int attributes[] = {CU_POINTER_ATTRIBUTE_BUFFER_ID, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                     CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&made->allocation_id, &made->allocation_start, &made->allocation_size};
    struct hf_gpu_place place = hf_gpu_place_of(buffer);
    if (!place.context || hf_cuda.cuPointerGetAttributes(HF_COUNT_OF(attributes), attributes, values, buffer))
        return false;
    made->offset = (uintptr_t)buffer - made->allocation_start;
    if (made->offset + size > made->allocation_size || (size < WORTH_MAPPING_BYTES && !fits_cache(made)))
        return false;
    hf_gpu_enter(&place);
    int error = hf_cuda.cuIpcGetMemHandle(&made->handle, (void *)(uintptr_t)made->allocation_start);
    hf_gpu_leave(&place);
    return !error;
}

static void unmap(struct import *import)
{
    unsigned long long id;
    if (!hf_cuda.cuCtxGetId(import->context, &id) && id == import->context_id &&
        !hf_cuda.cuCtxPushCurrent_v2(import->context)) {
        hf_cuda.cuIpcCloseMemHandle(import->address);
        HF_CUDA(cuCtxPopCurrent_v2, &(CUcontext){NULL});
    }
    imported_bytes -= mapped_bytes(&import->exported);
    hf_list_remove(&import->link);
    free(import);
}

static bool overlap(const struct hf_gpu_export *one, const struct hf_gpu_export *other)
{
    return one->allocation_start < other->allocation_start + other->allocation_size &&
           other->allocation_start < one->allocation_start + one->allocation_size;
}

/* Returns the existing mapping of `wanted`, or NULL. Also unmaps stale mappings that overlap it: either their owner has
 * freed the allocation and reused its addresses, or they were made in another CUDA context. */
static struct import *look_up(const struct import *wanted)
{
    HF_LIST_EACH (import, &imports, struct import, link) {
        if (import->owner != wanted->owner || !overlap(&import->exported, &wanted->exported))
            continue;
        if (import->exported.allocation_id == wanted->exported.allocation_id &&
            import->context_id == wanted->context_id)
            return import;
        unmap(import);
    }
    return NULL;
}

void *hf_gpu_import(uint32_t owner, const struct hf_gpu_export *exported, const void *goal)
{
    struct hf_gpu_place place = hf_gpu_place_of(goal);
    struct import wanted = {.owner = owner, .exported = *exported, .context = hf_gpu_enter(&place)};
    HF_CUDA(cuCtxGetId, wanted.context, &wanted.context_id);
    struct import *import = look_up(&wanted);
    if (import) {
        hf_list_remove(&import->link);
    } else if (!hf_cuda.cuIpcOpenMemHandle_v2((void **)&wanted.address, exported->handle,
                                              CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)) {
        import = hf_duplicate(&wanted, sizeof wanted);
        imported_bytes += mapped_bytes(exported);
    }
    hf_gpu_leave(&place);
    if (!import)
        return NULL;
    /* Put the mapping last in the list, as the most recently used. But put one that is too large for the cache first,
     * so that hf_gpu_imports_trim unmaps it without evicting the others. */
    hf_list_append(fits_cache(exported) ? &imports : imports.next, &import->link);
    return import->address + exported->offset;
}

void hf_gpu_imports_trim(void)
{
    HF_LIST_EACH (import, &imports, struct import, link) {
        if (imported_bytes <= (uint64_t)hf_settings.gpu_ipc_cache)
            break;
        unmap(import);
    }
}

void hf_gpu_imports_drop(uint32_t owner)
{
    HF_LIST_EACH (import, &imports, struct import, link)
        if (import->owner == owner)
            unmap(import);
}
