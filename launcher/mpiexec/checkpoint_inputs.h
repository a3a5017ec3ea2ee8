/* Fingerprints a job's input files, so that a run with other inputs does not resume from its checkpoints. */
#pragma once

#include "types.pb-c.h"

/* Returns the sizes and checksums of the job's standard input and of the files that its arguments name, encoded as the
 * `inputs` of a Provenance message. Standard input is not consumed. */
ProtobufCBinaryData hf_checkpoint_inputs(const Hf__JobSpec *spec);
