#include "proto/util.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "proto/text.h"

static void *require(void *memory)
{
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        abort();
    }
    return memory;
}

void *hf_allocate(size_t size)
{
    return require(calloc(1, size ? size : 1));
}

void *hf_reallocate(void *memory, size_t count, size_t size)
{
    return require(reallocarray(memory, count ? count : 1, size));
}

void *hf_duplicate(const void *memory, size_t size)
{
    void *copy = require(malloc(size ? size : 1));
    return size ? memcpy(copy, memory, size) : copy;
}

char *hf_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return require(length < 0 ? NULL : text);
}

void *hf_make_room(void *array, size_t count, size_t size)
{
    /* The capacity is implied: the array doubles whenever its count is a power of two. */
    return array && (count & (count - 1)) ? array : hf_reallocate(array, count * 2, size);
}

uint64_t hf_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t hf_now_ms(void)
{
    return hf_now_ns() / 1000000;
}

void hf_random_bytes(void *bytes, size_t size)
{
    while (getrandom(bytes, size, 0) != (ssize_t)size) {
        if (errno != EINTR) {
            perror("getrandom");
            abort();
        }
    }
}

uint64_t hf_random_id(void)
{
    uint64_t id = 0;
    while (!id)
        hf_random_bytes(&id, sizeof id);
    return id;
}

uint64_t hf_hash_text(uint64_t seed, const char *text)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325u;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3u;
    return hash;
}

void hf_make_printable(char *text)
{
    char *to = text;
    while (*text) {
        uint32_t character;
        size_t length = hf_utf8_decode(text, &character);
        if (length && !hf_is_control_character(character))
            to = (char *)memmove(to, text, length) + length;
        else
            *to++ = '?';
        text += HF_MAX(length, 1);
    }
    *to = '\0';
}
