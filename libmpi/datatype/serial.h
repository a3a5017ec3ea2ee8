/* A datatype as bytes, so that another process of the job can lay out data by it. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* Gives the type's serialized form, which the type owns and frees. Its size is a multiple of 8, and grows with the copy
 * plan, not with the data. */
int hf_type_serialize(const struct hf_datatype *type, const void **bytes, size_t *size);

/* Rebuilds a serialized type, committed, for the caller to release. Malformed input gives MPI_ERR_TYPE. `bytes` need
 * not be aligned. The type has the original's size, bounds, contiguity and basic type, but not its constructor's
 * arguments, so it can be used for packing and reductions but not given to the user. Its true bounds are recomputed
 * from the copy plan, so even with corrupt input no access falls outside them. */
int hf_type_deserialize(const void *bytes, size_t size, struct hf_datatype **type);
