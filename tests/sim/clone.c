#include "tests/sim/clone.h"

#include <stdlib.h>
#include <string.h>

#include "proto/wire/message.h"

enum { ROOM = 16 * HF_MIB, POINTER_LIMIT = HF_MIB };

/* The copy is built here, and its pointers are then moved along with it. */
static _Alignas(8) char draft[ROOM];
static size_t used, pointers[POINTER_LIMIT], pointer_count;

/* Copies what the pointer at `field` points to, and makes it point to the copy. */
static char *take_over(void *field, size_t size)
{
    char **pointer = field, *copy = draft + used;
    used += (size + 7) & ~(size_t)7;
    if (used > ROOM || pointer_count == POINTER_LIMIT)
        abort();
    pointers[pointer_count++] = (size_t)((char *)field - draft);
    return *pointer = memcpy(copy, *pointer, size);
}

static void take_fields(char *message);

static void take_value(ProtobufCType type, void *value)
{
    ProtobufCMessage **message = value;
    ProtobufCBinaryData *bytes = value;
    char **text = value;
    if (type == PROTOBUF_C_TYPE_MESSAGE && *message)
        take_fields(take_over(value, (*message)->descriptor->sizeof_message));
    else if (type == PROTOBUF_C_TYPE_BYTES && bytes->len)
        take_over(&bytes->data, bytes->len);
    else if (type == PROTOBUF_C_TYPE_STRING && *text)
        take_over(value, strlen(*text) + 1);
}

static void take_fields(char *message)
{
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)(void *)message)->descriptor;
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields; field++) {
        void *quantifier = message + field->quantifier_offset, *value = message + field->offset;
        if (field->label != PROTOBUF_C_LABEL_REPEATED) {
            if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) || *(uint32_t *)quantifier == field->id)
                take_value(field->type, value);
            continue;
        }
        /* In packets, these are the only sizes of a repeated field's elements. */
        size_t count = *(size_t *)quantifier, size = field->type == PROTOBUF_C_TYPE_UINT32 ? 4 : 8;
        char *elements = count ? take_over(value, count * size) : NULL;
        for (size_t i = 0; i < count; i++)
            take_value(field->type, elements + i * size);
    }
}

void *clone_message(const void *message)
{
    size_t size = ((const ProtobufCMessage *)message)->descriptor->sizeof_message;
    used = size;
    pointer_count = 0;
    take_fields(memcpy(draft, message, size));
    char *clone = hf_duplicate(draft, used);
    for (size_t i = 0; i < pointer_count; i++) {
        char **pointer = (char **)(void *)(clone + pointers[i]);
        *pointer = clone + (*pointer - draft);
    }
    return clone;
}
