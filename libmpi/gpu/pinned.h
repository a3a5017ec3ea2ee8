/* Host buffers through which GPU data is staged. A GPU reads and writes pinned memory about five times as fast as
 * pageable memory. */
#pragma once

#include "proto/base/util.h"

/* The usual size of a staging buffer, and the largest size that a caller should pass to hf_pinned_take. */
enum { HF_PINNED_BYTES = HF_MIB, HF_MOST_PINNED_BYTES = 16 * HF_MIB };

/* Returns a buffer of `size` bytes. It comes from the pinned pool, or from malloc if it is too short to gain from
 * pinning or the pool has no room. */
void *hf_pinned_take(size_t size);

/* Frees a buffer from hf_pinned_take or from malloc, or NULL. */
void hf_pinned_free(void *buffer);

/* Returns pinned buffer 0 or 1. These two are set aside for the packing kernel in blocks.c, because a GPU kernel cannot
 * reach the pageable memory that hf_pinned_take may return. */
void *hf_pinned_reserved(int index);

/* Returns the device address of `address` in the current CUDA context, or NULL if it is not in the pinned pool. Pins
 * the pool if necessary: on first use, and again after the program has reset its GPU. */
void *hf_pinned_pin(const void *address);
