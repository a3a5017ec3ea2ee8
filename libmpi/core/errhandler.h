/* Error handlers. A user's runs last in a call, with no lock or state held, so it may call MPI or longjmp. */
#pragma once

#include "libmpi/base/error.h"

/* The four kinds' functions differ only in their handle's type. */
typedef void hf_errhandler_function(void *handle, int *error, ...);

struct hf_errhandler {
    struct hf_object object;
    enum hf_kind serves; /* HF_KIND_NONE for a predefined one, which serves all */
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

/* For a call whose handler is an argument, because it makes the object that will have it. Does nothing if the
 * handler is NULL, or is for another kind of object. */
void hf_error_blame_handler(struct hf_errhandler *errhandler, enum hf_kind kind, void *null_handle);

static inline bool hf_errhandler_serves(const struct hf_errhandler *errhandler, enum hf_kind kind)
{
    return !errhandler->serves || errhandler->serves == kind;
}

/* Ends an MPI call that failed. `owner` may be NULL. Returns what the call returns. */
int hf_unlock_and_raise(int error, struct hf_object *owner, const char *call) HF_COLD;
