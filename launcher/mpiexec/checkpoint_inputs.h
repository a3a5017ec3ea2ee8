/* Fingerprints a job's input files, so that a run with other inputs does not resume from its checkpoints. */
#pragma once

#include "types.pb-c.h"

/* Returns an encoded Provenance message with only `inputs` set. Standard input is not consumed. */
ProtobufCBinaryData hf_checkpoint_inputs(const Hf__JobSpec *spec);
