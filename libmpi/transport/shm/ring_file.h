/* The file that holds the rings and receive pools of a job's ranks on this node. Each is a region with a label, on a
 * list that starts in its reader's mailbox. The daemon frees the list when it gives that mailbox to another process. */
#pragma once

#include "libmpi/transport/shm/ring.h"

/* Reserves a region for a header and 2^`shift` bytes, without allocating pages. Returns its `place`, which encodes its
 * file offset and size, or 0 with errno set. */
uint32_t hf_ring_file_reserve(unsigned shift);

/* Allocates pages of a region before they are touched, so that a lack of memory is an error instead of a SIGBUS. */
bool hf_ring_file_commit(uint32_t place, size_t offset, size_t size);
void hf_ring_file_discard(uint32_t place, size_t offset, size_t size);

/* Maps a region's first `size` bytes. Returns NULL on failure. */
void *hf_ring_file_map(uint32_t place, size_t size);

/* Reads a region's first `size` bytes without mapping it. Returns false on failure. */
bool hf_ring_file_read(uint32_t place, void *header, size_t size);

/* Leaves `ring` as it was on failure. */
bool hf_ring_map(struct hf_ring *ring, uint32_t place);
void hf_ring_unmap(const struct hf_ring *ring);
