/* Adapters that call a user's Fortran callbacks, passing every argument by reference. The adapters for attribute
 * callbacks are in attributes.c. */
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#include "libmpi/bindings/fortran/glue.h"

#define DEFINE_HANDLER_MAKER(kind, Kind)                                                                         \
    static void handle_##kind##_error(MPI_##Kind *handle, int *error, ...)                                       \
    {                                                                                                            \
        va_list rest;                                                                                            \
        va_start(rest, error);                                                                                   \
        void (*function)(int *, int *) = va_arg(rest, void *);                                                   \
        va_end(rest);                                                                                            \
        function(&(int){PMPI_##Kind##_c2f(*handle)}, error);                                                     \
    }                                                                                                            \
    int hf_fortran_##kind##_create_errhandler(hf_function *function, MPI_Errhandler *errhandler)                 \
    {                                                                                                            \
        return PMPIX_##Kind##_create_errhandler_with_state(handle_##kind##_error, (void *)function, errhandler); \
    }

DEFINE_HANDLER_MAKER(comm, Comm)
DEFINE_HANDLER_MAKER(file, File)
DEFINE_HANDLER_MAKER(session, Session)
DEFINE_HANDLER_MAKER(win, Win)

static void reduce(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *function)
{
    MPI_Aint lower_bound, extent = 0;
    if (count > INT_MAX)
        PMPI_Type_get_extent(type, &lower_bound, &extent);
    for (MPI_Count done = 0; done < count; done += INT_MAX)
        ((void (*)(uintptr_t, uintptr_t, int *, int *))function)(
            (uintptr_t)in + done * extent, (uintptr_t)inout + done * extent, &(int){(int)HF_MIN(count - done, INT_MAX)},
            &(int){PMPI_Type_c2f(type)});
}

static void reduce_large(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *function)
{
    ((void (*)(void *, void *, MPI_Count *, int *))function)(in, inout, &count, &(int){PMPI_Type_c2f(type)});
}

int hf_fortran_op_create(hf_function *function, int commute, MPI_Op *op)
{
    return PMPIX_Op_create_with_state(reduce, commute, (void *)function, op);
}

int hf_fortran_op_create_c(hf_function *function, int commute, MPI_Op *op)
{
    return PMPIX_Op_create_with_state(reduce_large, commute, (void *)function, op);
}

struct generalized {
    void (*query)(MPI_Aint *state, MPI_Status *status, int *error);
    void (*release)(MPI_Aint *state, int *error);
    void (*cancel)(MPI_Aint *state, int *complete, int *error);
    MPI_Aint state, *origin;
};

/* Saves a callback's change to a generalized request's `extra_state`, both in `request` and in the variable that the
 * user passed to MPI_Grequest_start. Other MPIs give callbacks that variable itself, and programs rely on seeing
 * changes in it. Here callbacks get a copy, and the variable is touched only after a change, since it may no longer
 * exist. */
static void keep_state(struct generalized *request, MPI_Aint state)
{
    if (state != request->state)
        *request->origin = request->state = state;
}

static int query_request(void *context, MPI_Status *status)
{
    struct generalized *request = context;
    MPI_Aint state = request->state;
    int error = MPI_SUCCESS;
    request->query(&state, status, &error);
    keep_state(request, state);
    return error;
}

static int free_request(void *context)
{
    struct generalized *request = context;
    MPI_Aint state = request->state;
    int error = MPI_SUCCESS;
    request->release(&state, &error);
    keep_state(request, state);
    free(request);
    return error;
}

static int cancel_request(void *context, int complete)
{
    struct generalized *request = context;
    MPI_Aint state = request->state;
    int error = MPI_SUCCESS;
    request->cancel(&state, &(int){complete != 0}, &error);
    keep_state(request, state);
    return error;
}

int hf_fortran_grequest_start(hf_function *query, hf_function *release, hf_function *cancel, MPI_Aint *state,
                              MPI_Request *request)
{
    struct generalized *made = hf_duplicate(
        &(struct generalized){(void *)query, (void *)release, (void *)cancel, *state, state}, sizeof *made);
    int error = PMPI_Grequest_start(query_request, free_request, cancel_request, made, request);
    if (error)
        free(made);
    return error;
}

/* MPI_CONVERSION_FN_NULL. It is never called, and is recognised by its address. */
HF_SUBROUTINE(conversion_fn_null, void)
{
}

HF_ALIAS(mpi_conversion_fn_null_c_, pmpi_conversion_fn_null_);
#if defined HOLDFAST_MPICH_ABI || defined HOLDFAST_OPENMPI_ABI
HF_ALIAS(__mpi_f08_callbacks_MOD_mpi_conversion_fn_null, pmpi_conversion_fn_null_);
HF_ALIAS(__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c, pmpi_conversion_fn_null_);
#endif

/* Whether `function` is a real conversion function, and not MPI_CONVERSION_FN_NULL. Every alias of that constant is
 * checked, since each has its own address in a program that is not position-independent. */
static bool converts(hf_function *function)
{
#if defined HOLDFAST_MPICH_ABI || defined HOLDFAST_OPENMPI_ABI
    if (function == __mpi_f08_callbacks_MOD_mpi_conversion_fn_null ||
        function == __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c)
        return false;
#endif
    return function != mpi_conversion_fn_null_ && function != mpi_conversion_fn_null_c_;
}

#define DEFINE_CONVERTER(name, index, count_type)                                                                    \
    static int name(void *data, MPI_Datatype type, count_type count, void *stored, MPI_Offset position, void *state) \
    {                                                                                                                \
        const struct hf_closure *closure = state;                                                                    \
        int error = MPI_SUCCESS;                                                                                     \
        ((void (*)(void *, int *, count_type *, void *, MPI_Offset *, MPI_Aint *, int *))closure->functions[index])( \
            data, &(int){PMPI_Type_c2f(type)}, &count, stored, &position, &(MPI_Aint){(MPI_Aint)closure->state},     \
            &error);                                                                                                 \
        return error;                                                                                                \
    }

DEFINE_CONVERTER(convert_read, 0, int)
DEFINE_CONVERTER(convert_written, 1, int)
DEFINE_CONVERTER(convert_read_large, 0, MPI_Count)
DEFINE_CONVERTER(convert_written_large, 1, MPI_Count)

static int stored_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    const struct hf_closure *closure = state;
    int error = MPI_SUCCESS;
    ((void (*)(int *, MPI_Aint *, MPI_Aint *, int *))closure->functions[2])(
        &(int){PMPI_Type_c2f(type)}, extent, &(MPI_Aint){(MPI_Aint)closure->state}, &error);
    return error;
}

int hf_fortran_register_datarep(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                const MPI_Aint *state)
{
    return PMPI_Register_datarep(name, converts(read) ? convert_read : NULL, converts(write) ? convert_written : NULL,
                                 stored_extent,
                                 hf_closure_keep((struct hf_closure){{read, write, extent}, (void *)*state}));
}

int hf_fortran_register_datarep_c(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                  const MPI_Aint *state)
{
    return PMPI_Register_datarep_c(name, converts(read) ? convert_read_large : NULL,
                                   converts(write) ? convert_written_large : NULL, stored_extent,
                                   hf_closure_keep((struct hf_closure){{read, write, extent}, (void *)*state}));
}
