#include "launcher/holdfast/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Prints the bytes from `text` up to `end` as a JSON string. The bytes may include NULs. `*end` must be a NUL, so that
 * UTF-8 decoding stops there. */
static void print_string(const char *text, const char *end)
{
    putchar('"');
    while (text < end) {
        uint32_t character;
        size_t length = hf_utf8_decode(text, &character);
        if (!length || hf_is_control_character(character))
            printf("\\u%04x", length ? character : 0xfffd);
        else
            printf("%s%.*s", character == '"' || character == '\\' ? "\\" : "", (int)length, text);
        text += HF_MAX(length, 1);
    }
    putchar('"');
}

void hf_json_text(const char *text)
{
    print_string(text, text + strlen(text));
}

void hf_json_bytes(const void *bytes, size_t size)
{
    char *text = hf_allocate(size + 1);
    hf_copy(text, bytes, size);
    print_string(text, text + size);
    free(text);
}

/* Prints one value of `field` as JSON. Returns the value's size in memory, so that the caller can step through an
 * array. */
static size_t print_value(const ProtobufCFieldDescriptor *field, const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        hf_json_text(*(char *const *)value);
        return sizeof(char *);
    case PROTOBUF_C_TYPE_MESSAGE:
        hf_json_object(*(void *const *)value);
        return sizeof(void *);
    case PROTOBUF_C_TYPE_ENUM:
        hf_json_text(hf_enum_word(field->descriptor, *(const int *)value));
        return sizeof(int);
    case PROTOBUF_C_TYPE_BOOL:
        fputs(*(const protobuf_c_boolean *)value ? "true" : "false", stdout);
        return sizeof(protobuf_c_boolean);
    case PROTOBUF_C_TYPE_FIXED64:
        printf(*(const uint64_t *)value ? "\"%" PRIx64 "\"" : "null", *(const uint64_t *)value);
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_UINT64:
        printf("%" PRIu64, *(const uint64_t *)value);
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_UINT32:
        printf("%" PRIu32, *(const uint32_t *)value);
        return sizeof(uint32_t);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
        printf("%" PRId32, *(const int32_t *)value);
        return sizeof(int32_t);
    default:
        hf_die("the field %s has no form in JSON", field->name);
    }
}

static void print_field(const ProtobufCFieldDescriptor *field, const char *message)
{
    const void *value = message + field->offset, *quantifier = message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        const char *element = *(char *const *)value;
        putchar('[');
        for (size_t i = 0; i < *(const size_t *)quantifier; i++) {
            fputs(i ? ", " : "", stdout);
            element += print_value(field, element);
        }
        putchar(']');
    } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != field->id) {
        fputs("null", stdout);
    } else {
        print_value(field, value);
    }
}

void hf_json_object(const void *message)
{
    if (!message) {
        fputs("null", stdout);
        return;
    }
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    for (unsigned i = 0; i < type->n_fields; i++) {
        printf("%s\"%s\": ", i ? ", " : "{", type->fields[i].name);
        print_field(&type->fields[i], message);
    }
    putchar('}');
}

void hf_json_array(const void *messages, size_t count)
{
    putchar('[');
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n  " : "\n  ", stdout);
        hf_json_object(((void *const *)messages)[i]);
    }
    fputs(count ? "\n]" : "]", stdout);
}
