/* The external32 data representation: big-endian two's complement and IEEE 754, in sizes that the standard fixes. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* Converts `count` elements to external32, which fills `count * type->external_size` bytes at `external`. An integer
 * that is too large for its external size keeps its low bytes, as the standard says. */
void hf_external32_pack(const void *buffer, MPI_Count count, const struct hf_datatype *type, void *external);

/* Converts `count` elements from external32, but stores at most `most_bytes` bytes in `buffer`. The limit is for a file
 * read that returned less than was asked for. */
void hf_external32_unpack(void *buffer, MPI_Count count, const struct hf_datatype *type, const void *external,
                          MPI_Count most_bytes);
