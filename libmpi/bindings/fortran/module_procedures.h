/* The procedures that another MPI's Fortran modules have for comparing handles, and for MPI_SIZEOF. The file that
 * includes this gives them that MPI's names. */
#pragma once

#include "libmpi/bindings/fortran/glue.h"

#define HF_EACH_HANDLE_TYPE(DO) \
    DO(comm);                   \
    DO(datatype);               \
    DO(errhandler);             \
    DO(file);                   \
    DO(group);                  \
    DO(info);                   \
    DO(message);                \
    DO(op);                     \
    DO(request);                \
    DO(session);                \
    DO(win)

static int equal(const int *left, const int *right)
{
    return *left == *right;
}

static int unequal(const int *left, const int *right)
{
    return *left != *right;
}

#define DEFINE_SIZEOF(bytes)                                                   \
    static void size_##bytes(HF_UNUSED void *variable, int *size, int *ierror) \
    {                                                                          \
        *size = bytes;                                                         \
        if (ierror)                                                            \
            *ierror = MPI_SUCCESS;                                             \
    }

DEFINE_SIZEOF(1)
DEFINE_SIZEOF(2)
DEFINE_SIZEOF(4)
DEFINE_SIZEOF(8)
DEFINE_SIZEOF(16)
DEFINE_SIZEOF(32)
