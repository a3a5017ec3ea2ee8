/* Keeps a job from restoring or overwriting a checkpoint on disk that came from another command or other input files.
 * The daemon says what this job runs and reads, and a part's metadata says the same of the job that saved it. */
#pragma once

#include <sys/uio.h>

#include "proto/layout/checkpoint_format.h"

struct hf_part_metadata;

/* Reads the header and metadata of a part's file. Returns NULL, or the cause of failure with `*metadata` NULL. */
const char *hf_part_metadata_read(int fd, struct hf_part_header *header, struct hf_part_metadata **metadata);

/* In the functions below, `metadata` may be NULL. */
void hf_part_metadata_free(struct hf_part_metadata *metadata);

/* Fails with MPI_ERR_ARG if the checkpoint came from another command or input, and prints both commands on standard
 * error, since an error string is too short for them. A checkpoint with no provenance, as in format 1, passes. */
int hf_provenance_check(const char *name, const struct hf_part_metadata *metadata);

/* Asks the daemon for this job's command and input files, unless it has already been asked. */
void hf_provenance_learn(void);

/* Encodes the metadata for a checkpoint's next version, given the previous version's. The caller frees the bytes. Call
 * hf_provenance_learn first. */
struct iovec hf_provenance_pass_on(const struct hf_part_metadata *metadata);
