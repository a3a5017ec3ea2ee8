/* A type as it would be on a machine whose basic types have other sizes and need no alignment, such as a file. */
#pragma once

#include "libmpi/datatype/datatype.h"

typedef int hf_basic_sizer(const struct hf_datatype *basic, const void *context, MPI_Count *size);

/* Repeats the constructors that made `type`, so displacements given in elements scale, and those in bytes do not. The
 * caller releases the result. */
int hf_type_remake(const struct hf_datatype *type, hf_basic_sizer *sizer, const void *context,
                   struct hf_datatype **remade);
