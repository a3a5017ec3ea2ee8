/* Rebuilds a datatype with other sizes for its basic types and no alignment padding, as a file's data representation
 * requires. */
#pragma once

#include "libmpi/datatype/datatype.h"

typedef int hf_basic_sizer(const struct hf_datatype *basic, const void *context, MPI_Count *size);

/* Rebuilds `type` by calling its constructors again, on basic types whose sizes `sizer` gives. Displacements that were
 * given in elements scale with the new sizes, and those given in bytes do not. The caller releases the result. */
int hf_type_remake(const struct hf_datatype *type, hf_basic_sizer *sizer, const void *context,
                   struct hf_datatype **remade);
