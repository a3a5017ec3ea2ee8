#include "proto/base/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { IDLE_CAPACITY_LIMIT = 256 * HF_KIB };

uint8_t *hf_buffer_reserve(struct hf_buffer *buffer, size_t size)
{
    if (buffer->start + buffer->size + size > buffer->capacity && buffer->start && buffer->start >= buffer->size) {
        memcpy(buffer->memory, buffer->memory + buffer->start, buffer->size);
        buffer->start = 0;
    }
    size_t needed = buffer->start + buffer->size + size;
    if (needed > buffer->capacity || !buffer->memory) {
        buffer->capacity = HF_MAX(needed, buffer->capacity * 2);
        buffer->memory = hf_reallocate(buffer->memory, buffer->capacity, 1);
    }
    return buffer->memory + buffer->start + buffer->size;
}

uint8_t *hf_buffer_try_reserve(struct hf_buffer *buffer, size_t size)
{
    size_t needed = buffer->start + buffer->size + size;
    if (needed > buffer->capacity) {
        uint8_t *memory = realloc(buffer->memory, needed);
        if (!memory)
            return NULL;
        buffer->memory = memory;
        buffer->capacity = needed;
    }
    return hf_buffer_reserve(buffer, size);
}

void hf_buffer_append(struct hf_buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(hf_buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void hf_buffer_consume(struct hf_buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->start = buffer->size ? buffer->start + size : 0;
    if (!buffer->size && buffer->capacity > IDLE_CAPACITY_LIMIT)
        hf_buffer_clear(buffer);
}

void hf_buffer_clear(struct hf_buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct hf_buffer){0};
}
