/* The portable representation: big-endian two's complement and IEEE 754, in sizes that the standard fixes. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* Both convert `count` elements, which take `count * type->external_size` bytes at `external`. An integer that is too
 * large for its external size keeps its low bytes, as the standard says. */
void hf_external32_pack(const void *buffer, MPI_Count count, const struct hf_datatype *type, void *external);

/* Stops after storing `most_bytes` bytes of native data in `buffer`, for a file read that came up short. */
void hf_external32_unpack(void *buffer, MPI_Count count, const struct hf_datatype *type, const void *external,
                          MPI_Count most_bytes);
