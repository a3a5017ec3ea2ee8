#include "proto/wire/message.h"

#include <ctype.h>
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t write_frame(uint8_t *room, const void *message)
{
    size_t size = protobuf_c_message_pack(message, room + sizeof(uint32_t));
    uint32_t length = htole32((uint32_t)size);
    memcpy(room, &length, sizeof length);
    return sizeof length + size;
}

size_t hf_message_frame_in(uint8_t *bytes, size_t room, const void *message)
{
    return sizeof(uint32_t) + protobuf_c_message_get_packed_size(message) > room ? 0 : write_frame(bytes, message);
}

void hf_message_frame(struct hf_buffer *buffer, const void *message)
{
    uint8_t *room = hf_buffer_reserve(buffer, sizeof(uint32_t) + protobuf_c_message_get_packed_size(message));
    buffer->size += write_frame(room, message);
}

static void *allocate(void *data, size_t size)
{
    struct hf_allowance *allowance = data;
    if (allowance && (allowance->used += size) > allowance->granted) {
        allowance->granted = 2 * allowance->used;
        if ((allowance->refused = !allowance->can_take(allowance->used)))
            return NULL;
    }
    return hf_reallocate(NULL, size, 1);
}

static void release(HF_UNUSED void *data, void *memory)
{
    free(memory);
}

static void *decode(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes, struct hf_allowance *allowance)
{
    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, release, allowance}, bytes.len, bytes.data);
}

size_t hf_message_length(const struct hf_buffer *buffer)
{
    uint32_t length = 0;
    if (buffer->size >= sizeof length)
        memcpy(&length, hf_buffer_data(buffer), sizeof length);
    return le32toh(length);
}

void *hf_message_take_within(struct hf_buffer *buffer, const ProtobufCMessageDescriptor *type, bool *malformed,
                             struct hf_allowance *allowance)
{
    size_t length = hf_message_length(buffer), header = sizeof(uint32_t);
    *malformed = length > HF_MESSAGE_LIMIT;
    if (*malformed || buffer->size < header + length)
        return NULL;
    void *message = decode(type, (ProtobufCBinaryData){length, hf_buffer_data(buffer) + header}, allowance);
    hf_buffer_consume(buffer, header + length);
    *malformed = !message;
    return message;
}

void *hf_message_take(struct hf_buffer *buffer, const ProtobufCMessageDescriptor *type, bool *malformed)
{
    return hf_message_take_within(buffer, type, malformed, NULL);
}

ProtobufCBinaryData hf_message_encode(const void *message)
{
    uint8_t *data = hf_reallocate(NULL, protobuf_c_message_get_packed_size(message), 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, data), data};
}

void *hf_message_decode(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes)
{
    return decode(type, bytes, NULL);
}

void *hf_message_copy(const void *message)
{
    ProtobufCBinaryData bytes = hf_message_encode(message);
    void *copy = hf_message_decode(((const ProtobufCMessage *)message)->descriptor, bytes);
    free(bytes.data);
    return copy;
}

void hf_message_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

const char *hf_enum_word(const ProtobufCEnumDescriptor *type, int value)
{
    static char word[32];
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(type, value);
    snprintf(word, sizeof word, "%s", known ? known->name : "unknown");
    for (char *letter = word; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return word;
}
