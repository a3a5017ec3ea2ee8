/* Keeps a job from resuming from, or writing over, what another command or another input left on disk. `saved` is NULL
 * where nothing is known of that, as in format 1. */
#pragma once

#include "provenance.pb-c.h"

/* Fails with MPI_ERR_ARG, and then also explains itself on standard error, where both commands fit. */
int hf_provenance_check(const char *name, const Hf__Provenance *saved);

/* The encoded PartMetadata of the version that follows `saved`. The caller frees its bytes. */
ProtobufCBinaryData hf_provenance_pass_on(const Hf__Provenance *saved);
