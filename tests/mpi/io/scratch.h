/* A folder for a test's files, which is every rank's working directory. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/check.h"

static char scratch[256];

static inline void enter_scratch(void)
{
    snprintf(scratch, sizeof scratch, "%s/holdfast-io-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    CHECK(rank_in(MPI_COMM_WORLD) || mkdtemp(scratch));
    CHECK_OK(MPI_Bcast(scratch, sizeof scratch, MPI_CHAR, 0, MPI_COMM_WORLD));
    CHECK(!chdir(scratch));
}

/* The folder must be empty, so nothing may have been left in it. */
static inline void leave_scratch(MPI_Comm comm)
{
    CHECK_OK(MPI_Barrier(comm));
    CHECK(rank_in(comm) || !rmdir(scratch));
}

static inline MPI_File open_temporary(MPI_Comm comm, const char *name, MPI_Info info)
{
    MPI_File file;
    CHECK_OK(MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info,
                           &file));
    return file;
}

/* Reads a file without MPI, and returns its size. */
static inline size_t slurp(const char *name, void *bytes, size_t room)
{
    int descriptor = open(name, O_RDONLY);
    ssize_t size = read(descriptor, bytes, room);
    CHECK(size >= 0 && !close(descriptor));
    return (size_t)size;
}

static inline int count_in(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    CHECK_OK(MPI_Get_count(status, type, &count));
    return count;
}

static inline MPI_Datatype committed(MPI_Datatype type)
{
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

/* Sets a view of every `stride`th element from the `first`. */
static inline int view_strided(MPI_File file, int first, int stride, MPI_Datatype element, const char *representation)
{
    MPI_Datatype filetype;
    CHECK_OK(MPI_Type_create_subarray(1, &stride, &(int){1}, &first, MPI_ORDER_C, element, &filetype));
    int error = MPI_File_set_view(file, 0, element, committed(filetype), representation, MPI_INFO_NULL);
    CHECK_OK(MPI_Type_free(&filetype));
    return error;
}
