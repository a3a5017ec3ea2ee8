/* A datatype as bytes, so that another process of the job can lay out data by it. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* Gives the type's serialized form, which the type owns and frees. Its size is a multiple of 8, and grows with the copy
 * plan, not with the data. */
int hf_type_serialize(const struct hf_datatype *type, const void **bytes, size_t *size);

/* Makes a committed type, which the caller releases, or fails with MPI_ERR_TYPE. `bytes` need not be aligned. The type
 * has the original's size, bounds, `dense` and `basic`, but no recipe, so it serves cursors and reductions and is not
 * for users. Its true bounds are worked out from the plan, so even malformed input cannot reach outside them. */
int hf_type_deserialize(const void *bytes, size_t size, struct hf_datatype **type);
