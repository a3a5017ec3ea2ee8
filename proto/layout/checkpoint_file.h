/* A checkpoint's part on disk. docs/surviving.md describes the formats for users.
 *
 * Format 2 is a header, an encoded PartMetadata, a checksum of those two, and the part. Format 1, which is only read,
 * is a header and the part. */
#pragma once

#include "proto/layout/checkpoint.h"
#include "provenance.pb-c.h"

/* Writes the part in the memfd `memory` to `fd`. The caller sets rank, ranks, version and id in `header`. Fails with
 * errno. */
bool hf_checkpoint_file_write(int fd, struct hf_part_header header, ProtobufCBinaryData metadata, int memory);

/* Reads the header and the metadata, which the caller frees. Returns what is wrong with the file, or NULL. */
const char *hf_checkpoint_file_inspect(int fd, struct hf_part_header *header, Hf__PartMetadata **metadata);
