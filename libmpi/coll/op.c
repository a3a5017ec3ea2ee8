#include "libmpi/coll/op.h"

#define KERNEL(name, type, result)                                                 \
    static void name(const void *left, const void *right, void *out, size_t count) \
    {                                                                              \
        for (size_t i = 0; i < count; i++) {                                       \
            type a = ((const type *)left)[i], b = ((const type *)right)[i];        \
            ((type *)out)[i] = (type)(result);                                     \
        }                                                                          \
    }

#define OPERATION(name, result)                                                       \
    KERNEL(name##_i32, int32_t, result)                                               \
    KERNEL(name##_i64, int64_t, result)                                               \
    KERNEL(name##_u64, uint64_t, result)                                              \
    KERNEL(name##_f32, float, result)                                                 \
    KERNEL(name##_f64, double, result)                                                \
    static hf_kernel *const name##_kernels[HF_SCALAR_COUNT] = {[HF_I32] = name##_i32, \
                                                               [HF_I64] = name##_i64, \
                                                               [HF_U64] = name##_u64, \
                                                               [HF_F32] = name##_f32, \
                                                               [HF_F64] = name##_f64};

OPERATION(sum, a + b)
OPERATION(min, a < b ? a : b)
OPERATION(max, a > b ? a : b)

HF_AT_LOAD static void predefine_operations(void)
{
    static struct hf_op ops[] = {{.name = "MPI_SUM", .kernels = sum_kernels},
                                 {.name = "MPI_MIN", .kernels = min_kernels},
                                 {.name = "MPI_MAX", .kernels = max_kernels}};
    const MPI_Op handles[] = {MPI_SUM, MPI_MIN, MPI_MAX};
    for (size_t i = 0; i < HF_COUNT_OF(ops); i++) {
        ops[i].commutative = true;
        ops[i].categories = HF_C_INTEGER | HF_FORTRAN_INTEGER | HF_FLOATING | HF_MULTI_LANGUAGE;
        hf_object_init(&ops[i].object, HF_KIND_OP, NULL);
        hf_object_predefine(&ops[i].object, handles[i]);
    }
}

int hf_op_check(const struct hf_op *op, const struct hf_datatype *type)
{
    if (op->categories & type->category && op->kernels[type->scalar])
        return MPI_SUCCESS;
    return hf_fail(MPI_ERR_OP, "op is %s, which is not defined for this datatype", op->name);
}

void hf_op_apply(const struct hf_op *op, const void *in, void *inout, MPI_Count count, const struct hf_datatype *type)
{
    op->kernels[type->scalar](in, inout, inout, (size_t)count);
}
