/* Slices of typed data as datatypes of their own, and mapping addresses to positions. File views need both. */
#pragma once

#include "libmpi/datatype/plan.h"

/* A type for the `size` bytes from `position` in the packed form of an endless array of `type` at `base`. The caller
 * releases it. It has no recipe. */
int hf_type_slice(const struct hf_datatype *type, MPI_Count base, MPI_Count position, MPI_Count size,
                  struct hf_datatype **slice);

/* The address of a byte of the packed form. */
MPI_Count hf_layout_address_of(struct hf_layout layout, MPI_Count position);

/* How many bytes of an ascending layout lie below `address`. */
MPI_Count hf_layout_bytes_below(struct hf_layout layout, MPI_Count address);
