/* Host buffers through which GPU data is staged. A GPU reads and writes pinned memory about five times as fast as
 * pageable memory. */
#pragma once

#include "proto/base/util.h"

/* The usual size of a buffer, and the most that one should ask for. */
enum { HF_PINNED_BYTES = HF_MIB, HF_MOST_PINNED_BYTES = 16 * HF_MIB };

/* Returns a buffer of `size` bytes. It is pinned if that is worth while and one is free, and otherwise malloc's. */
void *hf_pinned_take(size_t size);

/* Frees a buffer from hf_pinned_take or from malloc, or NULL. */
void hf_pinned_free(void *buffer);

/* Returns one of two pinned buffers that are set aside for the kernel in blocks.c, which cannot do with malloc's. */
void *hf_pinned_reserved(int index);

/* Returns the address by which the current context reaches a pinned buffer, or NULL if `address` is not in one. The
 * buffers are pinned here, on first use, and again after the program has reset its GPU. */
void *hf_pinned_pin(const void *address);
