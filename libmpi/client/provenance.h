/* Keeps a job from restoring or overwriting a checkpoint on disk that came from another command or other input files. A
 * job's command and input files are its *provenance*. This job's provenance, which the daemon supplies, is compared
 * with the one recorded in the checkpoint's metadata. */
#pragma once

#include <sys/uio.h>

#include "proto/layout/checkpoint_format.h"

struct hf_part_metadata;

/* Reads the header and metadata of a part's file. Returns NULL on success. On failure, returns a description of the
 * problem, and sets `*metadata` to NULL. */
const char *hf_part_metadata_read(int fd, struct hf_part_header *header, struct hf_part_metadata **metadata);

/* In the functions below, `metadata` may be NULL. */
void hf_part_metadata_free(struct hf_part_metadata *metadata);

/* Checks that the checkpoint was saved with this job's command and input files. If not, fails with MPI_ERR_ARG, and
 * prints both commands on standard error, since an error string is too short for them. A checkpoint also passes if it
 * records no command, as in the older file format, or if the job has --checkpoint-adopt. */
int hf_provenance_check(const char *name, const struct hf_part_metadata *metadata);

/* Fetches this job's command and input files from the daemon, and caches them. Later calls do nothing. */
void hf_provenance_learn(void);

/* Encodes the metadata for a checkpoint's next version, given the previous version's. The caller frees the bytes. Call
 * hf_provenance_learn first. */
struct iovec hf_provenance_pass_on(const struct hf_part_metadata *metadata);
