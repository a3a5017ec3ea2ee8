#include "libmpi/core/errhandler.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "libmpi/base/lock.h"
#include "libmpi/client/daemon.h"
#include "libmpi/core/error_codes.h"

/* hf_errhandler_call returns this pseudo-error so that the MPI call goes on to run the error handler. The user's code
 * travels separately, in `code_to_pass`, because it may be MPI_SUCCESS, for which no handler would run. */
enum { CALL_HANDLER = -0x48f0 };

static _Thread_local int code_to_pass;
static _Thread_local struct hf_errhandler *named_handler;
static _Thread_local void *named_handle;

static bool self_has_own_handler;

static const struct {
    MPI_Errhandler handle;
    const char *name;
} predefined[] = {
    {MPI_ERRORS_ARE_FATAL, "mpi_errors_are_fatal"},
    {MPI_ERRORS_ABORT, "mpi_errors_abort"},
    {MPI_ERRORS_RETURN, "mpi_errors_return"},
};

HF_AT_LOAD static void predefine_handlers(void)
{
    static struct hf_errhandler handlers[HF_COUNT_OF(predefined)];
    for (size_t i = 0; i < HF_COUNT_OF(predefined); i++) {
        hf_object_init(&handlers[i].object, HF_KIND_ERRHANDLER, NULL);
        hf_object_predefine(&handlers[i].object, predefined[i].handle);
    }
}

struct hf_errhandler *hf_initial_errhandler(const char **name)
{
    const char *wanted = getenv(HF_ERRHANDLER_VARIABLE);
    size_t chosen = 0;
    for (size_t i = 0; wanted && i < HF_COUNT_OF(predefined); i++)
        if (!strcasecmp(wanted, predefined[i].name))
            chosen = i;
    if (name)
        *name = predefined[chosen].name;
    return HF_ERRHANDLER(predefined[chosen].handle);
}

static void destroy(struct hf_object *object)
{
    free(object);
}

int hf_errhandler_create(enum hf_kind serves, hf_errhandler_function *function, void *state,
                         struct hf_errhandler **created)
{
    *created =
        hf_duplicate(&(struct hf_errhandler){.serves = serves, .function = function, .state = state}, sizeof **created);
    hf_object_init(&(*created)->object, HF_KIND_ERRHANDLER, destroy);
    return MPI_SUCCESS;
}

int hf_errhandler_set(struct hf_object *owner, struct hf_errhandler *errhandler)
{
    if (!hf_errhandler_serves(errhandler, hf_kind_of(owner)))
        return hf_fail(MPI_ERR_ARG, "errhandler was made for another kind of object");
    self_has_own_handler |= owner->errhandler && hf_handle_of(owner, NULL) == MPI_COMM_SELF;
    hf_retain(errhandler);
    hf_release(owner->errhandler);
    owner->errhandler = errhandler;
    return MPI_SUCCESS;
}

int hf_errhandler_get(struct hf_object *owner, struct hf_errhandler **errhandler)
{
    *errhandler = hf_retain(owner->errhandler);
    return MPI_SUCCESS;
}

int hf_errhandler_free(struct hf_errhandler **errhandler)
{
    if (!(*errhandler)->object.predefined)
        hf_release(*errhandler);
    *errhandler = NULL;
    return MPI_SUCCESS;
}

int hf_errhandler_call(struct hf_object *owner, int error)
{
    hf_error_blame(owner);
    code_to_pass = error;
    return CALL_HANDLER;
}

void hf_error_blame_handler(struct hf_errhandler *errhandler, enum hf_kind kind, void *null_handle)
{
    if (!errhandler || !hf_errhandler_serves(errhandler, kind))
        return;
    named_handler = errhandler;
    named_handle = null_handle;
}

static _Noreturn void end_job(int error, const char *call)
{
    char rank[32] = "", class[96], reason[256 + MPI_MAX_ERROR_STRING];
    if (hf_world_rank() >= 0)
        snprintf(rank, sizeof rank, " on rank %d", hf_world_rank());
    if (hf_error_class_name(error))
        snprintf(class, sizeof class, "%s", hf_error_class_name(error));
    else
        snprintf(class, sizeof class, "error code %d", error);
    const char *detail = *hf_error_detail() ? hf_error_detail() : hf_error_code_text(error);
    snprintf(reason, sizeof reason, "%s failed%s: %s (%s)", call, rank, detail && *detail ? detail : "a user's error",
             class);
    hf_make_printable(reason);
    hf_daemon_abort(error ? error : MPI_ERR_OTHER, reason);
}

int hf_unlock_and_raise(int error, struct hf_object *owner, const char *call)
{
    int code = error == CALL_HANDLER ? code_to_pass : error;
    if (hf_error_blamed())
        owner = hf_error_blamed();
    /* An error that belongs to no object goes to MPI_COMM_SELF's handler if the program set one. Otherwise it goes to
     * MPI_COMM_WORLD's, as before MPI 4, since most programs set a handler only on MPI_COMM_WORLD. */
    if (!owner || !owner->errhandler)
        owner = hf_object_from(self_has_own_handler ? MPI_COMM_SELF : MPI_COMM_WORLD, HF_KIND_COMM);
    const struct hf_errhandler *handler = named_handler ? named_handler
                                          : owner       ? owner->errhandler
                                                        : hf_initial_errhandler(NULL);
    void *handle = named_handler ? named_handle : hf_handle_of(owner, NULL);
    hf_errhandler_function *function = handler->function;
    void *state = handler->state;
    if (!function && handler != HF_ERRHANDLER(MPI_ERRORS_RETURN))
        end_job(code, call);
    named_handler = NULL;
    /* Keep `owner` alive while its handler runs. The thread's error state may hold the last reference, as for a
     * communicator that was freed with a request pending, and hf_error_forget drops that reference. */
    struct hf_object *kept =
        function && owner && owner == hf_error_blamed() && owner->references == 1 ? hf_retain(owner) : NULL;
    hf_error_forget();
    hf_unlock();
    if (function)
        function(&handle, &code, state);
    if (kept) {
        hf_lock();
        hf_release(kept);
        hf_unlock();
    }
    /* Return `code` with any change that the handler made. The standard does not require this, but programs expect
     * it. */
    return error == CALL_HANDLER ? MPI_SUCCESS : code;
}
