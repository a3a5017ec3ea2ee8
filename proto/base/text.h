/* Formatting and parsing of human-readable text. */
#pragma once

#include "proto/base/buffer.h"

void hf_buffer_print(struct hf_buffer *buffer, const char *format, ...) HF_PRINTF(2, 3);

/* Empties the buffer into a string, which the caller frees. */
char *hf_buffer_to_text(struct hf_buffer *buffer);

/* The length of the UTF-8 sequence at `text`, or 0 if it is not a valid one. */
size_t hf_utf8_decode(const char *text, uint32_t *character);

/* Whether the character could control a terminal, or reorder the text around it. The replacement character U+FFFD
 * counts too, so that an invalid byte is printed the same way whether or not it was already replaced by U+FFFD. */
bool hf_is_control_character(uint32_t character);

/* A duration as text: "250 ms", "12 s", "3 min 20 s", "2 d 4 h". */
struct hf_duration {
    char text[32];
};

struct hf_duration hf_duration_of(uint64_t ms);

/* Reads "2", "0.5s", "200 ms", "10min" or "1h". Fails below `least_ms`, and above a year. */
bool hf_duration_parse(const char *text, uint64_t least_ms, uint64_t *duration_ms);
