/* A checkpoint's part on disk. docs/surviving.md describes the formats for users.
 *
 * Format 2 is a header, an encoded PartMetadata, a checksum of those two, and the part. Format 1, which is only read,
 * is a header and the part. */
#pragma once

#include "proto/layout/checkpoint.h"
#include "provenance.pb-c.h"

/* Takes the rank, the ranks, the version and the id from `header`, and the part from `memory`. Fails with errno. */
bool hf_checkpoint_file_write(int fd, struct hf_part_header header, ProtobufCBinaryData metadata, int memory);

/* Reads all but the part. Returns what is wrong with the file, or else NULL and metadata that the caller frees. */
const char *hf_checkpoint_file_inspect(int fd, struct hf_part_header *header, Hf__PartMetadata **metadata);
