/* Calls a user's functions with the foreign ABI's handles, statuses and error codes. */
#include <stdarg.h>
#include <stdlib.h>

#include "libmpi/bindings/foreign/adapters.h"

/* Gives the adapter `ours` to register in place of the user's callback `users`, or NULL if `users` is NULL. The result
 * is a void *, so that it converts to any callback type. */
#define STAND_IN(users, ours) ((users) ? (void *)(ours) : NULL)

typedef int attribute_deleter(hf_foreign_handle handle, int keyval, void *value, void *state);

static int copy_attribute(void *handle, int keyval, const struct hf_closure *closure, void *value, void *copy,
                          int *flag)
{
    hf_attribute_copier *copier = (hf_attribute_copier *)closure->functions[0];
    return (int)hf_error_in(
        copier(hf_handle_out(handle), (int)hf_keyval_out(keyval), closure->state, value, copy, flag));
}

static int delete_attribute(void *handle, int keyval, void *value, const struct hf_closure *closure)
{
    attribute_deleter *deleter = (attribute_deleter *)closure->functions[1];
    return (int)hf_error_in(deleter(hf_handle_out(handle), (int)hf_keyval_out(keyval), value, closure->state));
}

#define DEFINE_KEYVAL_MAKER(name, call)                                                                     \
    int name(hf_function *copier, hf_function *deleter, int *keyval, void *state)                           \
    {                                                                                                       \
        return HF_CALL(call)(STAND_IN(copier, copy_attribute), STAND_IN(deleter, delete_attribute), keyval, \
                             hf_closure_keep((struct hf_closure){{copier, deleter}, state}));               \
    }

DEFINE_KEYVAL_MAKER(hf_foreign_comm_create_keyval, Comm_create_keyval)
DEFINE_KEYVAL_MAKER(hf_foreign_type_create_keyval, Type_create_keyval)
DEFINE_KEYVAL_MAKER(hf_foreign_win_create_keyval, Win_create_keyval)

static void run_handler(const struct hf_closure *closure, void *handle, int *error)
{
    int code = hf_result(*error);
    ((void (*)(void *, int *, ...))closure->functions[0])(handle, &code, closure->state);
    *error = (int)hf_error_in(code);
}

static void handle_error(void **handle, int *error, ...)
{
    va_list rest;
    va_start(rest, error);
    const struct hf_closure *closure = va_arg(rest, void *);
    va_end(rest);
    run_handler(closure, &(hf_foreign_handle){hf_handle_out(*handle)}, error);
}

static void handle_file_error(MPI_File *file, int *error, ...)
{
    va_list rest;
    va_start(rest, error);
    const struct hf_closure *closure = va_arg(rest, void *);
    va_end(rest);
    run_handler(closure, &(MPI_File){hf_file_out(*file)}, error);
}

#define DEFINE_HANDLER_MAKER(name, call, handler)                                                                      \
    int name(hf_function *function, void *state, MPI_Errhandler *errhandler)                                           \
    {                                                                                                                  \
        return HF_STANDARD(call)(STAND_IN(function, handler), hf_closure_keep((struct hf_closure){{function}, state}), \
                                 errhandler);                                                                          \
    }

DEFINE_HANDLER_MAKER(hf_foreign_comm_create_errhandler_with_state, PMPIX_Comm_create_errhandler_with_state,
                     handle_error)
DEFINE_HANDLER_MAKER(hf_foreign_file_create_errhandler_with_state, PMPIX_File_create_errhandler_with_state,
                     handle_file_error)
DEFINE_HANDLER_MAKER(hf_foreign_session_create_errhandler_with_state, PMPIX_Session_create_errhandler_with_state,
                     handle_error)
DEFINE_HANDLER_MAKER(hf_foreign_win_create_errhandler_with_state, PMPIX_Win_create_errhandler_with_state, handle_error)

static void reduce(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *function)
{
    MPI_Aint lower_bound, extent = 0;
    if (count > INT_MAX)
        HF_CALL(Type_get_extent)(type, &lower_bound, &extent);
    for (MPI_Count done = 0; done < count; done += INT_MAX)
        ((void (*)(uintptr_t, uintptr_t, int *, hf_foreign_handle *))function)(
            (uintptr_t)in + done * extent, (uintptr_t)inout + done * extent, &(int){(int)HF_MIN(count - done, INT_MAX)},
            &(hf_foreign_handle){hf_handle_out(type)});
}

static void reduce_large(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *function)
{
    ((void (*)(void *, void *, MPI_Count *, hf_foreign_handle *))function)(in, inout, &count,
                                                                           &(hf_foreign_handle){hf_handle_out(type)});
}

static void reduce_with_state(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *state)
{
    const struct hf_closure *closure = state;
    ((void (*)(void *, void *, MPI_Count, hf_foreign_handle, void *))closure->functions[0])(
        in, inout, count, hf_handle_out(type), closure->state);
}

int hf_foreign_op_create(hf_function *function, int commute, MPI_Op *op)
{
    return HF_STANDARD(PMPIX_Op_create_with_state)(function ? reduce : NULL, commute, (void *)function, op);
}

int hf_foreign_op_create_c(hf_function *function, int commute, MPI_Op *op)
{
    return HF_STANDARD(PMPIX_Op_create_with_state)(function ? reduce_large : NULL, commute, (void *)function, op);
}

int hf_foreign_op_create_with_state(hf_function *function, int commute, void *state, MPI_Op *op)
{
    return HF_STANDARD(PMPIX_Op_create_with_state)(function ? reduce_with_state : NULL, commute,
                                                   hf_closure_keep((struct hf_closure){{function}, state}), op);
}

static int query_request(const struct hf_closure *closure, MPI_Status *status)
{
    struct hf_foreign_status theirs;
    hf_statuses_out(status, &theirs, 1);
    int error = ((int (*)(void *, struct hf_foreign_status *))closure->functions[0])(closure->state, &theirs);
    hf_status_in(&theirs, status);
    return (int)hf_error_in(error);
}

static int free_request(void *state)
{
    struct hf_closure closure = *(struct hf_closure *)state;
    free(state);
    return closure.functions[1] ? (int)hf_error_in(((int (*)(void *))closure.functions[1])(closure.state))
                                : MPI_SUCCESS;
}

static int cancel_request(const struct hf_closure *closure, int complete)
{
    return (int)hf_error_in(((int (*)(void *, int))closure->functions[2])(closure->state, complete));
}

int hf_foreign_grequest_start(hf_function *query, hf_function *release, hf_function *cancel, void *state,
                              MPI_Request *request)
{
    struct hf_closure *closure = hf_duplicate(&(struct hf_closure){{query, release, cancel}, state}, sizeof *closure);
    int error = HF_CALL(Grequest_start)(STAND_IN(query, query_request), free_request, STAND_IN(cancel, cancel_request),
                                        closure, request);
    if (error)
        free(closure);
    return error;
}

#define DEFINE_CONVERTER(name, index, count_type)                                                                   \
    static int name(void *data, MPI_Datatype type, count_type count, void *stored, MPI_Offset position,             \
                    const struct hf_closure *closure)                                                               \
    {                                                                                                               \
        return (                                                                                                    \
            (int (*)(void *, hf_foreign_handle, count_type, void *, MPI_Offset, void *))closure->functions[index])( \
            data, hf_handle_out(type), count, stored, position, closure->state);                                    \
    }

DEFINE_CONVERTER(convert_read, 0, int)
DEFINE_CONVERTER(convert_written, 1, int)
DEFINE_CONVERTER(convert_read_large, 0, MPI_Count)
DEFINE_CONVERTER(convert_written_large, 1, MPI_Count)

static int stored_extent(MPI_Datatype type, MPI_Aint *extent, const struct hf_closure *closure)
{
    return ((int (*)(hf_foreign_handle, MPI_Aint *, void *))closure->functions[2])(hf_handle_out(type), extent,
                                                                                   closure->state);
}

int hf_foreign_register_datarep(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                void *state)
{
    return HF_CALL(Register_datarep)(name, STAND_IN(read, convert_read), STAND_IN(write, convert_written),
                                     STAND_IN(extent, stored_extent),
                                     hf_closure_keep((struct hf_closure){{read, write, extent}, state}));
}

int hf_foreign_register_datarep_c(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                  void *state)
{
    return HF_CALL(Register_datarep_c)(name, STAND_IN(read, convert_read_large), STAND_IN(write, convert_written_large),
                                       STAND_IN(extent, stored_extent),
                                       hf_closure_keep((struct hf_closure){{read, write, extent}, state}));
}
