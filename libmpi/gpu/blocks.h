/* Packs and unpacks noncontiguous data with a kernel on the GPU. A driver call for each block would take microseconds.
 */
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

/* A pack or an unpack in progress. Its fields are blocks.c's own. */
struct hf_gpu_blocks {
    struct hf_gpu_place place;
    bool packing;
    char *flat, *next; /* the caller's packed bytes; the kernel's address of the first that has no block yet */
    char *bounce;      /* holds the packed bytes in place of `flat`, if the kernel cannot reach that */
    size_t size;
    struct hf_gpu_task *tasks;
    size_t task_count;
};

/* Begins to pack data on the GPU that holds `typed` into the `size` bytes at `flat`, or to unpack it from them. `flat`
 * may be any kind of memory. Returns how many of the bytes this round can take. */
size_t hf_gpu_blocks_begin(struct hf_gpu_blocks *blocks, const void *typed, char *flat, size_t size, bool packing);

/* Gives the places of the next packed bytes: `count` blocks of `size` bytes, `stride` apart, from `typed`. */
void hf_gpu_blocks_add(struct hf_gpu_blocks *blocks, char *typed, size_t size, size_t count, int64_t stride);

/* Finishes the copy. */
void hf_gpu_blocks_end(struct hf_gpu_blocks *blocks);
