/* The checksum of stored data: XXH3, of 64 bits. */
#pragma once

#include <sys/types.h>

#include "proto/base/util.h"

uint64_t hf_checksum(const void *bytes, size_t size);

/* Checksums `size` bytes from `offset`, and writes them to descriptor `copy` unless it is -1. Fails with errno. */
bool hf_checksum_file(int fd, off_t offset, uint64_t size, int copy, uint64_t *checksum);
