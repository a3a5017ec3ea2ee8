#include "proto/base/util.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>

#include "proto/base/memory.h"
#include "proto/base/text.h"

static void give_up(void)
{
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    abort();
}

static void (*relieve)(void) = give_up;

void hf_memory_set_relief(void (*make_room)(void))
{
    relieve = make_room;
}

void *hf_allocate(size_t size)
{
    void *memory;
    while (HF_UNLIKELY(!(memory = calloc(1, size ? size : 1))))
        relieve();
    return memory;
}

void *hf_reallocate(void *memory, size_t count, size_t size)
{
    void *moved;
    while (HF_UNLIKELY(!(moved = reallocarray(memory, count ? count : 1, size ? size : 1))))
        relieve();
    return moved;
}

void *hf_duplicate(const void *memory, size_t size)
{
    void *copy;
    while (HF_UNLIKELY(!(copy = malloc(size ? size : 1))))
        relieve();
    return size ? memcpy(copy, memory, size) : copy;
}

char *hf_format(const char *format, ...)
{
    for (int cause = errno;; relieve()) {
        char *text;
        va_list arguments;
        va_start(arguments, format);
        errno = cause; /* a %m in `format` must print the caller's errno */
        int length = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (length >= 0)
            return text;
    }
}

void *hf_make_room(void *array, size_t count, size_t size)
{
    size_t capacity = count ? (size_t)2 << (63 - __builtin_clzll(count)) : 1;
#ifdef __SANITIZE_ADDRESS__
    /* AddressSanitizer's realloc always copies, so skip it when the array is big enough. */
    if (array && malloc_usable_size(array) >= capacity * size)
        return array;
#endif
    /* Always call realloc, since the capacity cannot be told from `count`: an array that was copied, or decoded from a
     * message, has none to spare. The call is usually cheap, because `capacity` changes only at powers of two. */
    return hf_reallocate(array, capacity, size);
}

bool hf_file_may_reach(uint64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) || bytes <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

uint64_t hf_now_ns(void)
{
    struct timespec now;
    /* CLOCK_MONOTONIC would stop while the machine is suspended. The node's lease would then seem valid after a resume,
     * although the other nodes may have evicted it. */
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t hf_now_ms(void)
{
    return hf_now_ns() / 1000000;
}

bool hf_fd_is_ready(int fd, short events, int limit_ms)
{
    uint64_t until_ms = hf_now_ms() + (uint64_t)limit_ms;
    int ready;
    while ((ready = poll(&(struct pollfd){fd, events, 0}, 1, limit_ms)) < 0 && errno == EINTR) {
        uint64_t now_ms = hf_now_ms();
        limit_ms = (int)(HF_MAX(until_ms, now_ms) - now_ms);
    }
    return ready > 0;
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

/* Computes the FNV-1a hash of `text`. The bits of `set` are ORed into each byte first, which can hide letter case. */
static uint64_t hash_bytes(uint64_t seed, const char *text, unsigned char set)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325u;
    for (; *text; text++)
        hash = (hash ^ ((unsigned char)*text | set)) * 0x100000001b3u;
    return hash;
}

uint64_t hf_hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, 0);
}

uint64_t hf_hash_name(const char *name)
{
    return hash_bytes(0, name, 'a' ^ 'A');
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
