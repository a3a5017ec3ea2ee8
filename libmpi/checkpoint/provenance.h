/* Keeps a job from restoring or overwriting a checkpoint on disk that came from another command or other input files.
 * `saved` is NULL if the checkpoint does not say where it came from, as in format 1. */
#pragma once

#include "provenance.pb-c.h"

/* Fails with MPI_ERR_ARG, and also prints both commands on standard error, since an error's detail is too short. */
int hf_provenance_check(const char *name, const Hf__Provenance *saved);

/* The encoded PartMetadata of the version that follows `saved`. The caller frees its bytes. */
ProtobufCBinaryData hf_provenance_pass_on(const Hf__Provenance *saved);
