/* The names that users give to communicators, datatypes and windows. */
#pragma once

#include <mpi.h>
#include <string.h>

/* Stores `name` in `kept`, truncated to fit and without trailing blanks. */
static inline int hf_name_set(char kept[MPI_MAX_OBJECT_NAME], const char *name)
{
    size_t length = strnlen(name, MPI_MAX_OBJECT_NAME - 1);
    while (length && name[length - 1] == ' ')
        length--;
    memcpy(kept, name, length);
    kept[length] = '\0';
    return MPI_SUCCESS;
}

static inline int hf_name_get(const char *kept, char *name, int *length)
{
    *length = (int)(stpcpy(name, kept) - name);
    return MPI_SUCCESS;
}
