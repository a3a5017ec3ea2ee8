/* Computes a checkpoint page's checksum with AVX2. xxHash chooses its instructions at compile time, so this file
 * compiles a second copy of xxHash; the portable copy is in checksum.c. */
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2")
#endif

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/layout/pages.h"

struct hf_page hf_page_of_with_avx2(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (struct hf_page){hash.low64, (uint32_t)hash.high64, 0};
}
