/* A job's provenance: its command and input files, which tell its checkpoints on disk from another job's. */
#pragma once

#include "daemon/job/job.h"

/* Returns the job's encoded Provenance message. The caller frees its bytes. */
ProtobufCBinaryData hf_provenance_of(const struct hf_job *job);

/* Takes out of an encoded PartMetadata the files that have changed since the job started, since they are its outputs.
 * It blocks, so it runs in a thread. */
void hf_provenance_drop_outputs(ProtobufCBinaryData *metadata);
