/* Datatypes for buffers that are noncontiguous arrays, such as Fortran array sections. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* Makes a datatype that accesses a strided array in place. It selects the bytes that `count` elements of `old` would
 * select in a contiguous copy of the array. The first dimension varies fastest, and strides are in bytes. If `old`
 * mixes basic types, or a basic element would straddle a gap in the array, the result is made of MPI_BYTE and
 * `*same_signature` is false. */
int hf_type_create_section(MPI_Count count, const struct hf_datatype *old, MPI_Count element_size, int dimensions,
                           const MPI_Count *extents, const MPI_Count *strides, int *same_signature,
                           struct hf_datatype **type);
