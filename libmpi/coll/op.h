/* Reduction operations. */
#pragma once

#include "libmpi/coll/kernels.h"

struct hf_op {
    struct hf_object object;
    bool commutative;
    /* A predefined operation has the next three fields; a user-defined one has one of the function pointers instead.
     * MPI_REPLACE and MPI_NO_OP have only a name. */
    const char *name;
    enum hf_category categories;
    hf_kernel *const *kernels; /* indexed by enum hf_scalar */
    MPI_User_function *function;
    MPI_User_function_c *large_function;
    MPIX_User_function_with_state *function_with_state;
    void *state;
};

#define HF_OP(predefined_handle) ((struct hf_op *)hf_predefined[(uintptr_t)(predefined_handle)])

/* The loop that applies `op` to `type`. NULL unless both are predefined, and `op` is defined for `type`. */
static inline hf_kernel *hf_op_kernel(const struct hf_op *op, const struct hf_datatype *type)
{
    return type->basic == type && op->categories & type->category ? op->kernels[type->scalar] : NULL;
}

/* Checks that a collective may reduce `type` with `op`, and fails with MPI_ERR_OP if not. A predefined operation also
 * accepts a derived type that is made of one predefined type. MPI_REPLACE and MPI_NO_OP are refused. */
int hf_op_check(const struct hf_op *op, const struct hf_datatype *type);

/* Computes inout = in op inout. Takes any `op` and `type` that hf_op_check accepts, and also MPI_REPLACE and MPI_NO_OP
 * on any type. The library's lock is released while a user's function runs. */
void hf_op_apply(const struct hf_op *op, const void *in, void *inout, MPI_Count count, const struct hf_datatype *type);

/* Implements MPI_Op_create, which passes `function`, and MPI_Op_create_c, which passes `large_function`. The other
 * pointer is NULL. */
int hf_op_create(MPI_User_function *function, MPI_User_function_c *large_function, int commutative, struct hf_op **op);
int hf_op_create_with_state(MPIX_User_function_with_state *function, int commutative, void *state, struct hf_op **op);
int hf_op_free(struct hf_op **op);
