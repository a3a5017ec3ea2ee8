/* A job's provenance: its command and input files, which tell its checkpoints on disk from another job's. */
#pragma once

#include "daemon/job/job.h"

/* Returns the job's encoded Provenance message. The caller frees its bytes. */
ProtobufCBinaryData hf_provenance_of(const struct hf_job *job);
