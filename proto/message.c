#include "proto/message.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

void hf_message_frame(struct hf_buffer *buffer, const void *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint32_t length = htole32((uint32_t)size);
    uint8_t *room = hf_buffer_reserve(buffer, sizeof length + size);
    memcpy(room, &length, sizeof length);
    protobuf_c_message_pack(message, room + sizeof length);
    buffer->size += sizeof length + size;
}

void *hf_message_take(struct hf_buffer *buffer, const ProtobufCMessageDescriptor *type, bool *malformed)
{
    uint32_t length;
    *malformed = false;
    if (buffer->size < sizeof length)
        return NULL;
    memcpy(&length, hf_buffer_data(buffer), sizeof length);
    length = le32toh(length);
    *malformed = length > HF_MESSAGE_LIMIT;
    if (*malformed || buffer->size - sizeof length < length)
        return NULL;
    void *message = hf_message_decode(type, (ProtobufCBinaryData){length, hf_buffer_data(buffer) + sizeof length});
    hf_buffer_consume(buffer, sizeof length + length);
    *malformed = !message;
    return message;
}

ProtobufCBinaryData hf_message_encode(const void *message)
{
    uint8_t *data = hf_reallocate(NULL, protobuf_c_message_get_packed_size(message), 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, data), data};
}

void *hf_message_decode(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes)
{
    return protobuf_c_message_unpack(type, NULL, bytes.len, bytes.data);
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
