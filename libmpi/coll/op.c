#include "libmpi/coll/op.h"

#include <limits.h>
#include <stdlib.h>

#include "libmpi/base/lock.h"

enum {
    INTEGERS = HF_C_INTEGER | HF_FORTRAN_INTEGER | HF_MULTI_LANGUAGE,
    ORDERED = INTEGERS | HF_FLOATING,
    NUMBERS = ORDERED | HF_COMPLEX,
    BITS = INTEGERS | HF_BYTE,
    TRUTHS = INTEGERS | HF_LOGICAL, /* MPI allows only the C integers, but programs use the other integers too */
};

HF_AT_LOAD static void predefine_operations(void)
{
    static const struct {
        MPI_Op handle;
        const char *name;
        int categories;
        hf_kernel *const *kernels;
    } descriptions[] = {
        {MPI_SUM, "MPI_SUM", NUMBERS, hf_sum_kernels},
        {MPI_PROD, "MPI_PROD", NUMBERS, hf_prod_kernels},
        {MPI_MIN, "MPI_MIN", ORDERED, hf_min_kernels},
        {MPI_MAX, "MPI_MAX", ORDERED, hf_max_kernels},
        {MPI_BAND, "MPI_BAND", BITS, hf_band_kernels},
        {MPI_BOR, "MPI_BOR", BITS, hf_bor_kernels},
        {MPI_BXOR, "MPI_BXOR", BITS, hf_bxor_kernels},
        {MPI_LAND, "MPI_LAND", TRUTHS, hf_land_kernels},
        {MPI_LOR, "MPI_LOR", TRUTHS, hf_lor_kernels},
        {MPI_LXOR, "MPI_LXOR", TRUTHS, hf_lxor_kernels},
        {MPI_MINLOC, "MPI_MINLOC", HF_PAIR, hf_minloc_kernels},
        {MPI_MAXLOC, "MPI_MAXLOC", HF_PAIR, hf_maxloc_kernels},
        {MPI_REPLACE, "MPI_REPLACE", 0, NULL},
        {MPI_NO_OP, "MPI_NO_OP", 0, NULL},
    };
    static struct hf_op ops[HF_COUNT_OF(descriptions)];
    for (size_t i = 0; i < HF_COUNT_OF(ops); i++) {
        ops[i] = (struct hf_op){.commutative = descriptions[i].kernels != NULL,
                                .name = descriptions[i].name,
                                .categories = descriptions[i].categories,
                                .kernels = descriptions[i].kernels};
        hf_object_init(&ops[i].object, HF_KIND_OP, NULL);
        hf_object_predefine(&ops[i].object, descriptions[i].handle);
    }
}

int hf_op_check(const struct hf_op *op, const struct hf_datatype *type)
{
    if (!op->name || (type->basic && hf_op_kernel(op, type->basic)))
        return MPI_SUCCESS;
    if (!op->kernels)
        return hf_fail(MPI_ERR_OP, "op is %s, which is only for one-sided calls", op->name);
    return hf_fail(MPI_ERR_OP, "op is %s, which is not defined for %s", op->name,
                   type->object.predefined ? type->name : "this datatype");
}

static void call_user(const struct hf_op *op, void *in, void *inout, MPI_Count count, const struct hf_datatype *type)
{
    for (MPI_Count done = 0, step; done < count; done += step) {
        step = op->function ? HF_MIN(count - done, INT_MAX) : count;
        /* Pass pointers to copies of the datatype handle and the count, since the user's function may change them. */
        MPI_Datatype handle = hf_handle_of(type, MPI_DATATYPE_NULL);
        if (op->function)
            op->function(hf_offset(in, done * type->extent), hf_offset(inout, done * type->extent), &(int){(int)step},
                         &handle);
        else if (op->large_function)
            op->large_function(in, inout, &(MPI_Count){step}, &handle);
        else
            op->function_with_state(in, inout, step, handle, op->state);
    }
}

/* Calls the user's function without the library's lock, since the function may wait for another thread that is in an
 * MPI call (one that holds Python's GIL, say). `op` and `type` are retained, since another thread may free them
 * meanwhile. */
static void call_user_unlocked(const struct hf_op *op, void *in, void *inout, MPI_Count count,
                               const struct hf_datatype *type)
{
    const char *call = hf_state.call;
    hf_retain(op);
    hf_retain(type);
    int depth = hf_lock_suspend();
    call_user(op, in, inout, count, type);
    hf_lock_resume(depth);
    hf_state.call = call;
    hf_release(type);
    hf_release(op);
}

/* Applies `kernel` to a non-contiguous type by copying its elements, a batch at a time, into two plain arrays. */
static void apply_in_batches(hf_kernel *kernel, struct hf_cursor in, struct hf_cursor inout,
                             const struct hf_datatype *basic)
{
    char left[4 * HF_KIB], right[sizeof left];
    struct hf_cursor out = inout;
    while (in.position < in.size) {
        MPI_Count count =
            HF_MIN((MPI_Count)sizeof left / basic->extent, (MPI_Count)(in.size - in.position) / basic->size);
        struct hf_cursor lefts = hf_cursor_of(left, count, basic), rights = hf_cursor_of(right, count, basic);
        struct hf_cursor results = rights;
        hf_cursor_copy(&lefts, &in);
        hf_cursor_copy(&rights, &inout);
        kernel(left, right, right, (size_t)count);
        hf_cursor_copy(&out, &results);
    }
}

void hf_op_apply(const struct hf_op *op, const void *in, void *inout, MPI_Count count, const struct hf_datatype *type)
{
    if (op->kernels && type->basic == type) {
        op->kernels[type->scalar](in, inout, inout, (size_t)count);
        return;
    }
    struct hf_cursor from = hf_cursor_of(in, count, type), to = hf_cursor_of(inout, count, type);
    if (!op->name && hf_locking)
        call_user_unlocked(op, (void *)in, inout, count, type);
    else if (!op->name)
        call_user(op, (void *)in, inout, count, type);
    else if (op == HF_OP(MPI_REPLACE))
        hf_cursor_copy(&to, &from);
    else if (op->kernels && type->dense && type->basic->dense)
        op->kernels[type->basic->scalar](from.base, to.base, to.base, to.size / (size_t)type->basic->size);
    else if (op->kernels)
        apply_in_batches(op->kernels[type->basic->scalar], from, to, type->basic);
}

static void destroy(struct hf_object *object)
{
    free(object);
}

int hf_op_create(MPI_User_function *function, MPI_User_function_c *large_function, int commutative, struct hf_op **op)
{
    *op = hf_allocate(sizeof **op);
    **op = (struct hf_op){.commutative = commutative, .function = function, .large_function = large_function};
    hf_object_init(&(*op)->object, HF_KIND_OP, destroy);
    return MPI_SUCCESS;
}

int hf_op_create_with_state(MPIX_User_function_with_state *function, int commutative, void *state, struct hf_op **op)
{
    HF_TRY(hf_op_create(NULL, NULL, commutative, op));
    (*op)->function_with_state = function;
    (*op)->state = state;
    return MPI_SUCCESS;
}

int hf_op_free(struct hf_op **op)
{
    if ((*op)->name)
        return hf_fail(MPI_ERR_OP, "op is %s, which is predefined and cannot be freed", (*op)->name);
    hf_release(*op);
    *op = NULL;
    return MPI_SUCCESS;
}
