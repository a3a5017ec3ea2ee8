/* Typed data in an array with gaps, such as a section of a Fortran array. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* A type for `count` of `old`, whose displacements count the array's bytes as if it had no gaps. The first dimension
 * varies fastest, and strides are in bytes. The result is made of bytes, and `same_signature` is false, if `old` mixes
 * basic types or a gap cuts one in two. */
int hf_type_create_section(MPI_Count count, const struct hf_datatype *old, MPI_Count element_size, int dimensions,
                           const MPI_Count *extents, const MPI_Count *strides, int *same_signature,
                           struct hf_datatype **type);
