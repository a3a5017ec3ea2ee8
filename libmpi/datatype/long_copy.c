/* A memcpy for long data that is not in this core's cache. */
#include "libmpi/datatype/long_copy.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LINE_BYTES = 64, AHEAD_BYTES = 2 * HF_KIB };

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
    if (__builtin_cpu_supports("avx2")) {
        copy_with_prefetch(to, from, size);
        return;
    }
#endif
    memcpy(to, from, size);
}
