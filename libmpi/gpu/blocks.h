/* Packs and unpacks noncontiguous data with a kernel on the GPU. Copying each block with a driver call instead would
 * cost microseconds per block. */
#pragma once

#include "libmpi/gpu/driver.h"

/* One thread block's work, as the kernel reads it. The data is rows of `width` units of `unit` bytes, and the thread
 * block copies the units from `first` to `end` - 1. */
struct hf_gpu_task {
    char *to;
    const char *from;
    int64_t to_stride, from_stride;
    uint32_t width, first, end, unit;
};

/* A pack or an unpack in progress. Only blocks.c uses its fields. */
struct hf_gpu_blocks {
    struct hf_gpu_place place;
    bool packing;
    char *flat, *next; /* the caller's packed buffer; the GPU's address for the next block's packed bytes */
    char *bounce;      /* a pinned buffer that stands in for `flat` if the GPU cannot reach `flat` */
    size_t size;
    struct hf_gpu_task *tasks;
    size_t task_count;
};

/* Begins to pack GPU data into the `size` bytes at `flat`, or to unpack it from them. `typed` is an address in the
 * noncontiguous data, and selects the GPU. `flat` may be any kind of memory. Returns how many bytes the caller may add
 * with hf_gpu_blocks_add before it calls hf_gpu_blocks_end. That may be fewer than `size`. */
size_t hf_gpu_blocks_begin(struct hf_gpu_blocks *blocks, const void *typed, char *flat, size_t size, bool packing);

/* Adds `count` blocks of `size` bytes to the copy. They start at `typed`, are `stride` bytes apart, and correspond to
 * the next bytes of the packed buffer. */
void hf_gpu_blocks_add(struct hf_gpu_blocks *blocks, char *typed, size_t size, size_t count, int64_t stride);

/* Copies the blocks that remain, and waits for the GPU to finish. */
void hf_gpu_blocks_end(struct hf_gpu_blocks *blocks);
