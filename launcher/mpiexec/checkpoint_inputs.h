/* The inputs that tell one run of a command from another, so that neither resumes from the other's checkpoints. */
#pragma once

#include "types.pb-c.h"

/* Returns an encoded Provenance that has only inputs. It takes nothing from the standard input. */
ProtobufCBinaryData hf_checkpoint_inputs(const Hf__JobSpec *spec);
