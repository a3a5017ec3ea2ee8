/* A memcpy for long data that is not in this core's cache. */
#include "libmpi/datatype/long_copy.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

enum { LINE_BYTES = 64, AHEAD_BYTES = 2 * HF_KIB, PAGE_BYTES = 4 * HF_KIB, ERMS_BIT = 1 << 9 };

static bool has_fast_strings;

__attribute__((constructor)) static void ask_processor(void)
{
    unsigned a, b = 0, c, d;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    has_fast_strings = b & ERMS_BIT;
}

/* The string instruction writes whole lines without first fetching them from the core that read them last. The C
 * library avoids it on some processors, since it judges by copies within one core's cache. */
static void copy_as_string(char *to, const char *from, size_t size)
{
    size_t head = -(uintptr_t)to % LINE_BYTES;
    memcpy(to, from, LINE_BYTES);
    to += head, from += head, size -= head;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* Copies with software prefetching. The hardware prefetcher stops at page boundaries, so by itself it keeps too few
 * cache misses in flight. */
__attribute__((target("avx2,prfchw"))) static void copy_with_prefetch(char *to, const char *from, size_t size)
{
    size_t at = -(uintptr_t)to % LINE_BYTES;
    memcpy(to, from, at);
    for (; at + LINE_BYTES <= size; at += LINE_BYTES) {
        __builtin_prefetch((const void *)((uintptr_t)from + at + AHEAD_BYTES), 0);
        __builtin_prefetch((const void *)((uintptr_t)to + at + AHEAD_BYTES), 1);
        const __m256i_u *line = (const __m256i_u *)(from + at);
        _mm256_store_si256((__m256i *)(to + at), _mm256_loadu_si256(line));
        _mm256_store_si256((__m256i *)(to + at) + 1, _mm256_loadu_si256(line + 1));
    }
    memcpy(to + at, from + at, size - at);
}
#endif

void hf_copy_long(void *to, const void *from, size_t size)
{
#ifdef __x86_64__
    /* Some of AMD's processors move bytes one by one if the destination is just after the source within its page. */
    if (has_fast_strings && ((uintptr_t)to - (uintptr_t)from - 1) % PAGE_BYTES >= LINE_BYTES - 1) {
        copy_as_string(to, from, size);
        return;
    }
    if (__builtin_cpu_supports("avx2")) {
        copy_with_prefetch(to, from, size);
        return;
    }
#endif
    memcpy(to, from, size);
}
