/* A job's provenance: its command and input files, which tell its checkpoints on disk from another job's. */
#pragma once

#include "daemon/job/job.h"

/* Returns the job's encoded Provenance message. The caller frees its bytes. */
ProtobufCBinaryData hf_provenance_of(const struct hf_job *job);

/* Removes from the input files listed in an encoded PartMetadata those that a program's argument names and that have
 * changed since the job started. Such files are really outputs. This call blocks, so run it in a thread. */
void hf_provenance_drop_outputs(ProtobufCBinaryData *metadata);
