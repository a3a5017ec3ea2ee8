/* Checksums for stored data, using the 64-bit XXH3 hash. */
#pragma once

#include <sys/types.h>

#include "proto/base/util.h"

uint64_t hf_checksum(const void *bytes, size_t size);

/* Checksums `size` bytes of `fd` from `offset` on. On failure, returns false and sets errno. */
bool hf_checksum_file(int fd, off_t offset, uint64_t size, uint64_t *checksum);
