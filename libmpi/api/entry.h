/* Macros and helpers for the generated MPI entry points. */
#pragma once

#include <limits.h>

#include "libmpi/base/lock.h"
#include "libmpi/base/profile.h"
#include "libmpi/base/state.h"
#include "libmpi/core/errhandler.h"
#include "libmpi/datatype/datatype.h"

#define HF_EXPORT __attribute__((visibility("default")))
#define HF_ALIAS(name, real) HF_EXPORT extern __typeof__(real) name __attribute__((weak, alias(#real)))

static inline void hf_enter(const char *call)
{
    hf_lock();
    hf_state.call = call;
}

/* Ends an MPI call: releases the library's lock, and passes any `error` to an error handler. `owner` is the object,
 * such as a communicator, whose error handler applies. It is NULL if the call has no such object. */
static inline int hf_leave(int error, void *owner, const char *call)
{
    if (HF_UNLIKELY(error))
        return hf_unlock_and_raise(error, owner, call);
    hf_unlock();
    return MPI_SUCCESS;
}

static inline int hf_leave_silently(int error)
{
    hf_error_forget();
    hf_unlock();
    return error;
}

static inline int hf_narrow(MPI_Count value)
{
    return value > INT_MAX ? MPI_UNDEFINED : (int)value;
}

/* Stores `value` in `*result`, and returns MPI_SUCCESS. It is the whole body of simple calls such as MPI_Comm_rank. */
static inline int hf_give(int *result, int value)
{
    *result = value;
    return MPI_SUCCESS;
}
