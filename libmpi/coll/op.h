/* Reduction operations. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* out[i] = left[i] op right[i]. `out` may be either input. */
typedef void hf_kernel(const void *left, const void *right, void *out, size_t count);

struct hf_op {
    struct hf_object object;
    bool commutative;
    /* A predefined one has these, and a user's has one of the functions. */
    const char *name;
    enum hf_category categories;
    hf_kernel *const *kernels; /* by hf_scalar */
    MPI_User_function *function;
    MPI_User_function_c *large_function;
};

#define HF_OP(predefined_handle) ((struct hf_op *)hf_predefined[(uintptr_t)(predefined_handle)])

/* Whether a collective may reduce `type` with `op`. */
int hf_op_check(const struct hf_op *op, const struct hf_datatype *type);

/* inout = in op inout */
void hf_op_apply(const struct hf_op *op, const void *in, void *inout, MPI_Count count, const struct hf_datatype *type);
