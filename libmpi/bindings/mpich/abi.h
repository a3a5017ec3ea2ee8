/* The handles and the status of MPICH's ABI. Only translate.h includes this. */
#pragma once

#define HF_FOREIGN_MPI "MPICH"
#define HF_ALIAS_FOR_OPENMPI(symbol, function, real)

/* Files are the exception: they are pointers. */
typedef int hf_foreign_handle;

/* The handle of a user-created object is its MPI_Comm_toint value with these bits set. */
enum { HF_HANDLE_BITS = ~HF_LAST_INTEGER };

/* Converts the handle of a user-created object. Any other value gives NULL, which the MPI call then rejects. */
static inline void *hf_user_handle_in(int handle)
{
    return (unsigned)handle >= (unsigned)(HF_HANDLE_BITS | HF_FIRST_INTEGER)
               ? hf_handle_from_int(handle & HF_LAST_INTEGER)
               : NULL;
}

#include "mpich/constants.h"

extern const int hf_foreign_predefined[];

/* MPI_Comm_toint serves for every kind of handle. */
static inline int hf_handle_out(const void *handle)
{
    if ((uintptr_t)handle < HF_PREDEFINED_HANDLES)
        return hf_foreign_predefined[(uintptr_t)handle];
    return HF_HANDLE_BITS | HF_CALL(Comm_toint)((MPI_Comm)handle);
}

/* A file's handle passes through unchanged, except for MPI_FILE_NULL, which is NULL in MPICH. */
static inline MPI_File hf_file_in(MPI_File file)
{
    return file ? file : MPI_FILE_NULL;
}

static inline MPI_File hf_file_out(MPI_File file)
{
    return file == MPI_FILE_NULL ? NULL : file;
}

/* Fortran has the same handles as C, except for files. */
#define HF_TO_INT(kind, handle) (handle)
#define HF_FROM_INT(kind, integer) (integer)
#define hf_file_to_int(file) ((file) ? HF_CALL(File_toint)(file) : 0)
#define hf_file_from_int(integer) ((integer) ? HF_CALL(File_fromint)(integer) : NULL)

#define hf_find_complete_request(count, requests) hf_find_complete(count, NULL, requests, HF_HANDLE_BITS)

struct hf_foreign_status {
    unsigned low_bytes;
    unsigned cancelled : 1, high_bytes : 31;
    int source, tag, error;
};

#define hf_foreign_comm_split_type HF_CALL(Comm_split_type)

/* These are in extensions.c. */
int hf_mpich_request_is_complete(MPI_Request request);
int hf_mpich_gpu_query_support(int gpu_type, int *supported);
