/* A checkpoint's part on disk. docs/checkpoints.md describes the formats for users.
 *
 * Format 2 is a header, an encoded PartMetadata, a checksum of those two, a table of pages (pages.h), and the pages of
 * layer 0. The file `RANK.N` beside it is layer N: a hard link to the file of an earlier version. Format 1, which is
 * only read, is a header and the part. */
#pragma once

#include "proto/layout/checkpoint.h"
#include "provenance.pb-c.h"

/* Writes the header, the metadata and their checksum. The caller sets the header's fields from `rank` on, except
 * `metadata_bytes`. Fails with errno. */
bool hf_checkpoint_file_write_front(int fd, struct hf_part_header header, ProtobufCBinaryData metadata);

/* Reads the header and the metadata, which the caller frees. Returns what is wrong with the file, or NULL. */
const char *hf_checkpoint_file_inspect(int fd, struct hf_part_header *header, Hf__PartMetadata **metadata);
