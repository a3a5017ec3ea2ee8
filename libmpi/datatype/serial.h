/* Serializes a datatype, so that another process of the job can pack and unpack with it. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* Points `*bytes` at the type's serialized form, which the type owns and frees. The form's size is a multiple of 8, and
 * grows with how irregular the type is, not with how much data it describes. */
int hf_type_serialize(const struct hf_datatype *type, const void **bytes, size_t *size);

/* Rebuilds a serialized type, committed, for the caller to release. Malformed input gives MPI_ERR_TYPE. `bytes` need
 * not be aligned. The type has the original's size, bounds, contiguity and basic type, but not its constructor's
 * arguments, so it can be used for packing and reductions but not given to the user. Its true bounds are computed from
 * the blocks that were read, so even with corrupt input no access falls outside those bounds. */
int hf_type_deserialize(const void *bytes, size_t size, struct hf_datatype **type);
