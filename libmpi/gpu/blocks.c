#include "libmpi/gpu/blocks.h"

#include <pthread.h>

#include "libmpi/gpu/pinned.h"

enum {
    THREADS = 128,
    UNITS_PER_TASK = 4 * THREADS,
    LARGEST_UNIT = 16,
    MOST_TASKS = HF_PINNED_BYTES / sizeof(struct hf_gpu_task),
    LONGEST_ROUND_BYTES = 1024 * HF_MIB, /* limits one copy, since the GPU kernel's indices have 32 bits */
};

enum { TASKS, BOUNCE };

/* The GPU kernel that copies the blocks. It is PTX source, which the driver compiles for whichever GPU it finds. */
static const char source[] = ".version 7.0\n"
                             ".target sm_50\n"
                             ".address_size 64\n"
                             ".visible .entry copy_blocks(.param .u64 tasks)\n"
                             "{\n"
                             "  .reg .pred done, is16, is8, is4, is1;\n"
                             "  .reg .u32 index, step, width, end, unit, row, column, word;\n"
                             "  .reg .u64 task, to, from, to_stride, from_stride, wide, offset, t, f, low, high;\n"
                             "  ld.param.u64 task, [tasks];\n"
                             "  mov.u32 index, %ctaid.x;\n"
                             "  mad.wide.u32 task, index, 48, task;\n"
                             "  ld.global.v2.u64 {to, from}, [task];\n"
                             "  ld.global.v2.u64 {to_stride, from_stride}, [task + 16];\n"
                             "  ld.global.v4.u32 {width, index, end, unit}, [task + 32];\n"
                             "  mov.u32 step, %tid.x;\n"
                             "  add.u32 index, index, step;\n"
                             "  mov.u32 step, %ntid.x;\n"
                             "  setp.eq.u32 is16, unit, 16;\n"
                             "  setp.eq.u32 is8, unit, 8;\n"
                             "  setp.eq.u32 is4, unit, 4;\n"
                             "  setp.eq.u32 is1, unit, 1;\n"
                             "next:\n"
                             "  setp.ge.u32 done, index, end;\n"
                             "  @done ret;\n"
                             "  div.u32 row, index, width;\n"
                             "  rem.u32 column, index, width;\n"
                             "  cvt.u64.u32 wide, row;\n"
                             "  mul.wide.u32 offset, column, unit;\n"
                             "  mad.lo.u64 t, wide, to_stride, offset;\n"
                             "  mad.lo.u64 f, wide, from_stride, offset;\n"
                             "  add.u64 t, t, to;\n"
                             "  add.u64 f, f, from;\n"
                             "  @is16 ld.global.v2.u64 {low, high}, [f];\n"
                             "  @is16 st.global.v2.u64 [t], {low, high};\n"
                             "  @is8 ld.global.u64 low, [f];\n"
                             "  @is8 st.global.u64 [t], low;\n"
                             "  @is4 ld.global.u32 word, [f];\n"
                             "  @is4 st.global.u32 [t], word;\n"
                             "  @is1 ld.global.u8 word, [f];\n"
                             "  @is1 st.global.u8 [t], word;\n"
                             "  add.u32 index, index, step;\n"
                             "  bra next;\n"
                             "}\n";

_Static_assert(sizeof(struct hf_gpu_task) == 48, "the kernel knows a task's layout");

/* Guards the two pinned buffers, TASKS and BOUNCE. The library's lock is not enough, since MPI-IO packs data without
 * holding it. */
static pthread_mutex_t in_use = PTHREAD_MUTEX_INITIALIZER;

/* Returns the GPU kernel. It is loaded only once, since a CUlibrary belongs to no CUDA context: it serves every GPU,
 * and outlives cudaDeviceReset. */
static CUkernel kernel(void)
{
    static CUkernel loaded;
    if (!loaded) {
        CUlibrary library;
        HF_CUDA(cuLibraryLoadData, &library, source, NULL, NULL, 0, NULL, NULL, 0);
        HF_CUDA(cuLibraryGetKernel, &loaded, library, "copy_blocks");
    }
    return loaded;
}

static void run_tasks(struct hf_gpu_blocks *blocks)
{
    void *tasks = hf_pinned_pin(blocks->tasks);
    HF_CUDA(cuLaunchKernel, kernel(), (unsigned)blocks->task_count, 1, 1, THREADS, 1, 1, 0, CU_STREAM_PER_THREAD,
            (void *[]){&tasks}, NULL);
    HF_CUDA(cuStreamSynchronize, CU_STREAM_PER_THREAD);
    blocks->task_count = 0;
}

size_t hf_gpu_blocks_begin(struct hf_gpu_blocks *blocks, const void *typed, char *flat, size_t size, bool packing)
{
    pthread_mutex_lock(&in_use);
    *blocks = (struct hf_gpu_blocks){.place = hf_gpu_place_of(typed),
                                     .packing = packing,
                                     .flat = flat,
                                     .size = HF_MIN(size, LONGEST_ROUND_BYTES),
                                     .tasks = hf_pinned_reserved(TASKS)};
    hf_gpu_enter(&blocks->place);
    struct hf_gpu_place other = hf_gpu_place_of(flat);
    bool is_beside = other.memory_type == CU_MEMORYTYPE_DEVICE && other.device == blocks->place.device &&
                     other.context == blocks->place.context;
    if (!(blocks->next = is_beside ? flat : hf_pinned_pin(flat))) {
        blocks->next = hf_pinned_pin(blocks->bounce = hf_pinned_reserved(BOUNCE));
        blocks->size = HF_MIN(size, HF_PINNED_BYTES);
        if (!packing)
            hf_gpu_copy(blocks->bounce, flat, blocks->size);
    }
    return blocks->size;
}

void hf_gpu_blocks_add(struct hf_gpu_blocks *blocks, char *typed, size_t size, size_t count, int64_t stride)
{
    uint64_t all = (uintptr_t)typed | (uintptr_t)blocks->next | size | (uint64_t)stride | LARGEST_UNIT;
    uint32_t unit = all % 4 ? 1 : (uint32_t)(all & -all), width = (uint32_t)(size / unit);
    uint32_t units = width * (uint32_t)count;
    struct hf_gpu_task task = blocks->packing
                                  ? (struct hf_gpu_task){blocks->next, typed, (int64_t)size, stride, width, 0, 0, unit}
                                  : (struct hf_gpu_task){typed, blocks->next, stride, (int64_t)size, width, 0, 0, unit};
    for (; task.first < units; task.first = task.end) {
        task.end = HF_MIN(task.first + UNITS_PER_TASK, units);
        if (blocks->task_count == MOST_TASKS)
            run_tasks(blocks);
        blocks->tasks[blocks->task_count++] = task;
    }
    blocks->next += size * count;
}

void hf_gpu_blocks_end(struct hf_gpu_blocks *blocks)
{
    if (blocks->task_count)
        run_tasks(blocks);
    if (blocks->bounce && blocks->packing)
        hf_gpu_copy(blocks->flat, blocks->bounce, blocks->size);
    hf_gpu_leave(&blocks->place);
    pthread_mutex_unlock(&in_use);
}
