#include "proto/layout/checksum.h"

#include <stdlib.h>

/* Compiles xxHash in, so that no program needs its shared library. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/layout/checkpoint.h"

enum { PIECE_BYTES = 256 * HF_KIB };

uint64_t hf_checksum(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

bool hf_checksum_file(int fd, off_t offset, uint64_t size, int copy, uint64_t *checksum)
{
    char *piece = hf_reallocate(NULL, PIECE_BYTES, 1);
    XXH3_state_t state = {0};
    XXH3_64bits_reset(&state);
    bool good = true;
    for (uint64_t at = 0; good && at < size; at += PIECE_BYTES) {
        size_t step = HF_MIN(size - at, PIECE_BYTES);
        good = hf_read_at(fd, piece, step, offset + (off_t)at) && (copy < 0 || hf_write_all(copy, piece, step));
        if (good)
            XXH3_64bits_update(&state, piece, step);
    }
    *checksum = XXH3_64bits_digest(&state);
    free(piece);
    return good;
}
