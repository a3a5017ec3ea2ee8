/* Manages the shared-memory file that holds the rings and receive pools of a job's ranks on this node. Each ring or
 * pool is a region of the file, and starts with a label that names its sender and its reader. The labels link a
 * reader's regions into a list, whose head is in the reader's mailbox. The daemon frees those regions when it gives the
 * mailbox to another process. */
#pragma once

#include "libmpi/transport/shm/ring.h"

/* Reserves a region of the file for a header and 2^`shift` bytes, without allocating memory. Returns the region's
 * `place`, a number that encodes its offset and size. On failure, returns 0 and sets errno. */
uint32_t hf_ring_file_reserve(unsigned shift);

/* Allocates memory for a range of a region. Call it before touching the range, so that a lack of memory is an error
 * instead of a SIGBUS. */
bool hf_ring_file_commit(uint32_t place, size_t offset, size_t size);
void hf_ring_file_discard(uint32_t place, size_t offset, size_t size);

/* Maps a region's first `size` bytes. Returns NULL on failure. */
void *hf_ring_file_map(uint32_t place, size_t size);

/* Reads a region's first `size` bytes without mapping it. Returns false on failure. */
bool hf_ring_file_read(uint32_t place, void *header, size_t size);

/* Maps the ring at `place`. On failure, returns false and leaves `ring` unchanged. */
bool hf_ring_map(struct hf_ring *ring, uint32_t place);
void hf_ring_unmap(const struct hf_ring *ring);
