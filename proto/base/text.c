#include "proto/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void hf_buffer_print(struct hf_buffer *buffer, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length > 0) {
        vsnprintf((char *)hf_buffer_reserve(buffer, (size_t)length + 1), (size_t)length + 1, format, again);
        buffer->size += (size_t)length;
    }
    va_end(again);
    va_end(arguments);
}

char *hf_buffer_to_text(struct hf_buffer *buffer)
{
    hf_buffer_append(buffer, "", 1);
    char *text = memmove(buffer->memory, hf_buffer_data(buffer), buffer->size);
    *buffer = (struct hf_buffer){0};
    return text;
}

size_t hf_utf8_decode(const char *text, uint32_t *character)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = *bytes < 0x80 ? 1 : *bytes < 0xc0 ? 0 : *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4;
    *character = length > 1 ? *bytes & 0xffu >> length : *bytes;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < lowest[length] || *character > 0x10ffff || is_surrogate ? 0 : length;
}

bool hf_is_control_character(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069) ||
           character == 0xfffd;
}

struct hf_duration hf_duration_of(uint64_t ms)
{
    struct hf_duration duration;
    unsigned s = (unsigned)(ms / 1000), min = s / 60, h = min / 60;
    if (!s)
        snprintf(duration.text, sizeof duration.text, "%u ms", (unsigned)ms);
    else if (!min)
        snprintf(duration.text, sizeof duration.text, "%u s", s);
    else if (!h)
        snprintf(duration.text, sizeof duration.text, "%u min %u s", min, s % 60);
    else if (h < 24)
        snprintf(duration.text, sizeof duration.text, "%u h %u min", h, min % 60);
    else
        snprintf(duration.text, sizeof duration.text, "%u d %u h", h / 24, h % 24);
    return duration;
}

bool hf_duration_parse(const char *text, uint64_t least_ms, uint64_t *duration_ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1000}, {"s", 1000}, {"ms", 1}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}};
    const double year_ms = 365 * 24 * 3600e3;
    char *unit;
    double value = strtod(text, &unit);
    for (size_t i = 0; unit != text && value >= 0 && i < HF_COUNT_OF(units); i++) {
        double ms = value * units[i].ms + 0.5;
        if (!strcasecmp(unit + strspn(unit, " "), units[i].name) && ms >= (double)least_ms && ms < year_ms + 1) {
            *duration_ms = (uint64_t)ms;
            return true;
        }
    }
    return false;
}
