/* A queue of bytes that grows as needed. A zeroed struct is an empty buffer. */
#pragma once

#include "proto/base/util.h"

struct hf_buffer {
    uint8_t *memory;
    size_t start, size, capacity;
};

static inline uint8_t *hf_buffer_data(const struct hf_buffer *buffer)
{
    return buffer->memory ? buffer->memory + buffer->start : NULL;
}

/* Makes room for `size` more bytes after the data, and returns a pointer to that room. The caller then increases
 * `buffer->size` by the number of bytes that it wrote. */
uint8_t *hf_buffer_reserve(struct hf_buffer *buffer, size_t size);
/* Like hf_buffer_reserve, but returns NULL instead of aborting if memory runs out. Use it for sizes that a user
 * chose. */
uint8_t *hf_buffer_try_reserve(struct hf_buffer *buffer, size_t size);
void hf_buffer_append(struct hf_buffer *buffer, const void *data, size_t size);
void hf_buffer_consume(struct hf_buffer *buffer, size_t size);
void hf_buffer_clear(struct hf_buffer *buffer);
