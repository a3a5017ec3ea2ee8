/* The file that holds one rank's part of a checkpoint. docs/checkpoints.md describes the formats for users.
 *
 * A file of the current format, number 2, holds a header, an encoded PartMetadata, a checksum of those two, a table of
 * the part's pages (pages.h), and the pages that were written for this version (layer 0). The other pages are in
 * earlier versions' files, which are hard-linked beside it as `RANK.N` (layer N).
 *
 * A file of the older format 1 holds a header and then the whole part. That format is read, but never written. */
#pragma once

#include "proto/layout/checkpoint.h"
#include "provenance.pb-c.h"

/* Writes the header, the metadata and their checksum at the start of the file. The caller fills in all of `header`
 * except `magic`, `format` and `metadata_bytes`. On failure, returns false and sets errno. */
bool hf_checkpoint_file_write_front(int fd, struct hf_part_header header, ProtobufCBinaryData metadata);

/* Reads and checks the header and the metadata. Returns what is wrong with the file, or NULL. The caller frees
 * `*metadata`. */
const char *hf_checkpoint_file_inspect(int fd, struct hf_part_header *header, Hf__PartMetadata **metadata);
