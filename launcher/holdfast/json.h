/* Prints protobuf messages as JSON objects, with the field names as keys. An enum is printed as its value's name in
 * lower case, an id (fixed64) as a string of hexadecimal digits, and an absent value as null. */
#pragma once

#include "launcher/holdfast/holdfast.h"

/* Prints a JSON string. Invalid UTF-8 becomes U+FFFD, and control characters are escaped. */
void hf_json_text(const char *text);
void hf_json_bytes(const void *bytes, size_t size);

void hf_json_object(const void *message);

/* Prints a JSON array with one object on each line, and no newline after the closing bracket. `messages` is an array of
 * pointers to messages. */
void hf_json_array(const void *messages, size_t count);

/* The name of `message->state` in lower case, such as "running". `type` is the message's type, such as job_info. */
#define HF_STATE_WORD(type, message) hf_enum_word(&hf__##type##__state__descriptor, (int)(message)->state)
