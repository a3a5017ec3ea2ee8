#pragma once

#include <string.h>

#include "proto/base/util.h"

enum { HF_LONG_COPY_BYTES = 4 * HF_KIB };

/* A memcpy for data that moves between cores. `size` must be at least HF_LONG_COPY_BYTES. */
void hf_copy_long(void *to, const void *from, size_t size);

/* Copies a user's data like memcpy. The pointers may be NULL if `size` is 0. */
static inline void hf_copy_data(void *to, const void *from, size_t size)
{
    if (size >= HF_LONG_COPY_BYTES)
        hf_copy_long(to, from, size);
    else if (size)
        memcpy(to, from, size);
}
