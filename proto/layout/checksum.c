#include "proto/layout/checksum.h"

#include <stdlib.h>

/* Compiles xxHash in, so that no program needs its shared library. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/layout/pages.h"

enum { PIECE_BYTES = 256 * HF_KIB };

uint64_t hf_checksum(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

struct hf_page hf_page_of(const void *bytes, size_t size)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return hf_page_of_with_avx2(bytes, size);
#endif
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (struct hf_page){hash.low64, (uint32_t)hash.high64, 0};
}

bool hf_checksum_file(int fd, off_t offset, uint64_t size, uint64_t *checksum)
{
    char *piece = hf_reallocate(NULL, PIECE_BYTES, 1);
    XXH3_state_t state = {0};
    XXH3_64bits_reset(&state);
    bool good = true;
    for (uint64_t at = 0; good && at < size; at += PIECE_BYTES) {
        size_t step = HF_MIN(size - at, PIECE_BYTES);
        good = hf_read_at(fd, piece, step, offset + (off_t)at);
        if (good)
            XXH3_64bits_update(&state, piece, step);
    }
    *checksum = XXH3_64bits_digest(&state);
    free(piece);
    return good;
}
