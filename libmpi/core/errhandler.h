/* Error handlers. A user's handler runs at the very end of an MPI call, when the library holds no lock and has nothing
 * left half done, so the handler may call MPI or longjmp. */
#pragma once

#include "libmpi/base/error.h"

/* A user's error handler. One type serves communicators, windows, files and sessions, whose handlers differ only in the
 * type of `handle`. */
typedef void hf_errhandler_function(void *handle, int *error, ...);

struct hf_errhandler {
    struct hf_object object;
    enum hf_kind serves; /* the kind of object that it can be set on; HF_KIND_NONE (any kind) if predefined */
    hf_errhandler_function *function;
    void *state; /* passed to `function` as its third argument */
};

#define HF_ERRHANDLER(predefined_handle) ((struct hf_errhandler *)hf_predefined[(uintptr_t)(predefined_handle)])

/* Returns the initial error handler, which the user may choose at launch. Unless `name` is NULL, sets `*name` to the
 * handler's name as MPI_INFO_ENV reports it. */
struct hf_errhandler *hf_initial_errhandler(const char **name);

int hf_errhandler_create(enum hf_kind serves, hf_errhandler_function *function, void *state,
                         struct hf_errhandler **created);
int hf_errhandler_set(struct hf_object *owner, struct hf_errhandler *errhandler);
int hf_errhandler_get(struct hf_object *owner, struct hf_errhandler **errhandler);
int hf_errhandler_free(struct hf_errhandler **errhandler);

/* Implements MPI_Comm_call_errhandler and the like: makes the current MPI call run `owner`'s handler with `error`, and
 * then return MPI_SUCCESS. */
int hf_errhandler_call(struct hf_object *owner, int error);

/* Makes `errhandler` handle any error of the current call. This is for calls such as MPI_Session_init, which take a
 * handler for an object that does not exist yet. Does nothing if `errhandler` is NULL or is not for objects of
 * `kind`. */
void hf_error_blame_handler(struct hf_errhandler *errhandler, enum hf_kind kind, void *null_handle);

static inline bool hf_errhandler_serves(const struct hf_errhandler *errhandler, enum hf_kind kind)
{
    return !errhandler->serves || errhandler->serves == kind;
}

/* Ends an MPI call that failed: releases the library's lock, and runs the error handler of `owner`, or a default one if
 * `owner` is NULL. Returns the code for the MPI call to return. */
int hf_unlock_and_raise(int error, struct hf_object *owner, const char *call) HF_COLD;
