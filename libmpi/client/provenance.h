/* Keeps a job from restoring or overwriting a checkpoint on disk that came from another command or other input files.
 * The daemon says what this job runs and reads, and a part's metadata says the same of the job that saved it. */
#pragma once

#include <sys/uio.h>

#include "proto/layout/checkpoint_format.h"

struct hf_part_metadata;

/* Reads a part's file up to its data. Returns what is wrong with it, or NULL. `*metadata` is NULL if that fails. */
const char *hf_part_metadata_read(int fd, struct hf_part_header *header, struct hf_part_metadata **metadata);

/* The rest accept NULL for the metadata. */
void hf_part_metadata_free(struct hf_part_metadata *metadata);

/* Fails with MPI_ERR_ARG, and also prints both commands on standard error, since an error's detail is too short. A
 * checkpoint that does not say where it came from, as in format 1, passes. */
int hf_provenance_check(const char *name, const struct hf_part_metadata *metadata);

/* The encoded metadata for the version after the one with `metadata`. The caller frees the bytes. */
struct iovec hf_provenance_pass_on(const struct hf_part_metadata *metadata);
