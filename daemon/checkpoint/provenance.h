/* A job's provenance: its command and input files, which tell its checkpoints on disk from another job's. */
#pragma once

#include "daemon/job/job.h"

/* Returns the job's encoded Provenance message. The caller frees its bytes. */
ProtobufCBinaryData hf_provenance_of(const struct hf_job *job);

/* Removes output files from the list of the job's input files in `*metadata`, an encoded PartMetadata. A file counts as
 * an output if it was named on the command line and has changed since the job started. This call blocks, so run it in a
 * thread. */
void hf_provenance_drop_outputs(ProtobufCBinaryData *metadata);
