/* Temporary memory for the converted arguments of one MPI call. It comes from a buffer on the caller's stack, and from
 * the heap when that is full. */
#pragma once

#include <stdalign.h>

#include "proto/base/util.h"

struct hf_scratch {
    size_t used;
    struct hf_scratch_block *blocks;
    alignas(16) char room[4 * HF_KIB];
};

/* Declares an empty struct hf_scratch called `name`, without spending time on zeroing its `room`. */
#define HF_SCRATCH(name)    \
    struct hf_scratch name; \
    name.used = 0;          \
    name.blocks = NULL

/* Allocates `count` uninitialised items, and never returns NULL. A negative count is taken as 0, since the MPI call
 * will reject it. */
void *hf_scratch_take(struct hf_scratch *scratch, long count, size_t size);
void hf_scratch_free(struct hf_scratch *scratch);
