#include "proto/wire/utf8.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/wire/message.h"

static size_t valid_length(const char *text)
{
    uint32_t character;
    size_t length = 0;
    for (size_t step; text[length] && (step = hf_utf8_decode(text + length, &character));)
        length += step;
    return length;
}

static bool is_valid(char **text)
{
    return !(*text)[valid_length(*text)];
}

char *hf_text_to_utf8(const char *text)
{
    struct hf_buffer repaired = {0};
    while (*text) {
        size_t length = valid_length(text);
        hf_buffer_append(&repaired, length ? text : "\uFFFD", length ? length : strlen("\uFFFD"));
        text += HF_MAX(length, 1);
    }
    return hf_buffer_to_text(&repaired);
}

static bool repair(char **text)
{
    if (is_valid(text))
        return true;
    char *repaired = hf_text_to_utf8(*text);
    free(*text);
    *text = repaired;
    return true;
}

/* Calls `visit` on every string in the message, at any depth. Stops and returns false as soon as `visit` does. */
static bool all_strings(const ProtobufCMessage *message, bool (*visit)(char **text))
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *quantifier = (const char *)message + field->quantifier_offset;
        bool is_string = field->type == PROTOBUF_C_TYPE_STRING, repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        if ((!is_string && field->type != PROTOBUF_C_TYPE_MESSAGE) ||
            (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != field->id))
            continue;
        void **member = (void **)((char *)message + field->offset), **values = repeated ? *member : member;
        for (size_t k = 0; k < (repeated ? *(const size_t *)quantifier : 1); k++)
            if (values[k] && !(is_string ? visit((char **)&values[k]) : all_strings(values[k], visit)))
                return false;
    }
    return true;
}

void *hf_message_to_utf8(const void *message)
{
    if (all_strings(message, is_valid))
        return NULL;
    void *copy = hf_message_copy(message);
    all_strings(copy, repair);
    return copy;
}
