/* A checkpoint's part on disk. docs/surviving.md describes the formats for users.
 *
 * Format 2 is a header, an encoded PartMetadata, a checksum of those two, and the part. Format 1, which is only read,
 * is a header and the part. */
#pragma once

#include "proto/layout/checkpoint.h"
#include "provenance.pb-c.h"

enum { HF_CHECKPOINT_FORMAT = 2 };

#define HF_CHECKPOINT_MAGIC "HFCKPT\r\n"

struct hf_part_header {
    char magic[8];
    uint32_t format, rank, ranks, metadata_bytes;
    uint64_t version, id, bytes;
    uint64_t checksum; /* of the part; in format 1, of the fields above too */
};

/* Writes the part in the memfd `memory` to `fd`. The caller sets the header's `rank`, `ranks`, `version` and `id`.
 * Fails with errno. */
bool hf_checkpoint_file_write(int fd, struct hf_part_header header, ProtobufCBinaryData metadata, int memory);

/* Both return what is wrong with the file, or NULL. `inspect` reads the header and, on success, the metadata, which the
 * caller frees. `verify` checks the checksum of the part's data. */
const char *hf_checkpoint_file_inspect(int fd, struct hf_part_header *header, Hf__PartMetadata **metadata);
const char *hf_checkpoint_file_verify(int fd, const struct hf_part_header *header);

off_t hf_checkpoint_file_part_offset(const struct hf_part_header *header);
