/* Makes a datatype for a byte range of packed data, and converts between offsets in packed data and displacements. MPI
 * file views need both. */
#pragma once

#include "libmpi/datatype/plan.h"

/* Makes a datatype for the `size` bytes that would be at offset `position` if an endless array of `type`, starting at
 * displacement `base`, were packed. The caller releases the new type, which MPI_Type_get_contents cannot decode. */
int hf_type_slice(const struct hf_datatype *type, MPI_Count base, MPI_Count position, MPI_Count size,
                  struct hf_datatype **slice);

/* The displacement of the byte that is at offset `position` when the layout's data is packed. */
MPI_Count hf_layout_address_of(struct hf_layout layout, MPI_Count position);

/* How many of the layout's bytes have displacements below `address`. Its blocks must be in ascending order, without
 * overlap. */
MPI_Count hf_layout_bytes_below(struct hf_layout layout, MPI_Count address);
