/* What a job is, for telling its checkpoints on disk from those of another. */
#pragma once

#include "daemon/job/job.h"

/* An encoded Provenance. The caller frees its bytes. */
ProtobufCBinaryData hf_provenance_of(const struct hf_job *job);
