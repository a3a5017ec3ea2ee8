/* Formatting and parsing of human-readable text. */
#pragma once

#include "proto/base/buffer.h"

void hf_buffer_print(struct hf_buffer *buffer, const char *format, ...) HF_PRINTF(2, 3);

/* Returns the buffer's contents as a string, which the caller frees, and leaves the buffer empty. */
char *hf_buffer_to_text(struct hf_buffer *buffer);

/* Decodes the UTF-8 sequence at `text` into `*character`. Returns its length in bytes, or 0 if it is invalid. */
size_t hf_utf8_decode(const char *text, uint32_t *character);

/* Whether the character could control a terminal, or reorder the text around it. Also true for U+FFFD, which stands for
 * an invalid byte, so that such a byte is printed the same way before and after it has been replaced. */
bool hf_is_control_character(uint32_t character);

/* A duration as text: "250 ms", "12 s", "3 min 20 s", "2 d 4 h". */
struct hf_duration {
    char text[32];
};

struct hf_duration hf_duration_of(uint64_t ms);

/* Parses a duration such as "2" (seconds), "0.5s", "200 ms", "10min" or "1h". Returns false if it is malformed, shorter
 * than `least_ms`, or longer than a year. */
bool hf_duration_parse(const char *text, uint64_t least_ms, uint64_t *duration_ms);
