/* Error handlers. A user's runs last in a call, with no lock or state held, so it may call MPI or longjmp. */
#pragma once

#include "libmpi/base/error.h"

/* Communicators, windows, files and sessions share this type, since only the handle's type differs. */
typedef void hf_errhandler_function(void *handle, int *error, ...);

struct hf_errhandler {
    struct hf_object object;
    enum hf_kind serves; /* the kind of object that it is for; HF_KIND_NONE if predefined, and so for any */
    hf_errhandler_function *function;
    void *state; /* the function's third argument */
};

#define HF_ERRHANDLER(predefined_handle) ((struct hf_errhandler *)hf_predefined[(uintptr_t)(predefined_handle)])

/* The handler that mpiexec was told to start with, and its name as MPI_INFO_ENV gives it. */
struct hf_errhandler *hf_initial_errhandler(const char **name);

int hf_errhandler_create(enum hf_kind serves, hf_errhandler_function *function, void *state,
                         struct hf_errhandler **created);
int hf_errhandler_set(struct hf_object *owner, struct hf_errhandler *errhandler);
int hf_errhandler_get(struct hf_object *owner, struct hf_errhandler **errhandler);
int hf_errhandler_free(struct hf_errhandler **errhandler);

/* Makes the current call run `owner`'s handler with `error`, and then succeed. */
int hf_errhandler_call(struct hf_object *owner, int error);

/* Sends the current call's error to `errhandler`, for calls such as MPI_Session_init that take one for the object that
 * they create. Does nothing if it is NULL, or is for another kind of object. */
void hf_error_blame_handler(struct hf_errhandler *errhandler, enum hf_kind kind, void *null_handle);

static inline bool hf_errhandler_serves(const struct hf_errhandler *errhandler, enum hf_kind kind)
{
    return !errhandler->serves || errhandler->serves == kind;
}

/* Ends an MPI call that failed. `owner` may be NULL. Returns what the call returns. */
int hf_unlock_and_raise(int error, struct hf_object *owner, const char *call) HF_COLD;
