/* The handles and the status of Open MPI's ABI. Only translate.h includes this. */
#pragma once

#define HF_FOREIGN_MPI "Open MPI"
#define HF_ALIAS_FOR_OPENMPI HF_ALIAS

/* A predefined handle is the address of an object that this library exports. Any other is the standard ABI's. */
typedef void *hf_foreign_handle;

/* The loader may copy such an object into the program, so it is known by its contents and not by its address. The
 * objects behind other handles begin with an int that is never HF_PREDEFINED_MARK. */
struct hf_predefined_object {
    int mark, in_fortran;
    void *standard;
};

enum { HF_PREDEFINED_MARK = 0x6f6d7069, HF_NUMBERED_OBJECTS = 80, HF_LOWEST_OBJECT = 65536 };

/* The object has Open MPI's size, or else the loader would warn when it copies it. */
#define HF_DEFINE_OBJECT(symbol, bytes, in_fortran, standard) \
    __attribute__((visibility("default"))) union {            \
        struct hf_predefined_object object;                   \
        char room[bytes];                                     \
    } symbol = {{HF_PREDEFINED_MARK, in_fortran, standard}}

static inline const struct hf_predefined_object *hf_if_predefined(const void *handle)
{
    const struct hf_predefined_object *object = handle;
    return (uintptr_t)handle >= HF_LOWEST_OBJECT && object->mark == HF_PREDEFINED_MARK ? object : NULL;
}

static inline void *hf_handle_in(void *handle)
{
    const struct hf_predefined_object *object = hf_if_predefined(handle);
    return object ? object->standard : handle;
}

#include "openmpi/constants.h"

extern void *const hf_foreign_predefined[];

static inline void *hf_handle_out(const void *handle)
{
    return (uintptr_t)handle < HF_PREDEFINED_HANDLES ? hf_foreign_predefined[(uintptr_t)handle] : (void *)handle;
}

#define hf_file_out hf_handle_out

/* In Fortran, the predefined handles of each kind are numbered from 0. The others are as in the standard ABI. */
static inline int hf_file_to_int(void *handle)
{
    const struct hf_predefined_object *object = hf_if_predefined(handle);
    return object ? object->in_fortran : handle ? HF_CALL(Comm_toint)(handle) : -1;
}

#define HF_TO_INT(kind, handle) hf_file_to_int(handle)
#define HF_FROM_INT(kind, integer)                                                 \
    ({                                                                             \
        extern void *const hf_##kind##_by_number[];                                \
        (unsigned)(integer) < HF_NUMBERED_OBJECTS ? hf_##kind##_by_number[integer] \
        : (integer) < HF_FIRST_INTEGER            ? NULL                           \
                                                  : hf_handle_from_int(integer);              \
    })
#define hf_file_from_int(integer) HF_FROM_INT(file, integer)

#define hf_find_complete_request(count, requests) hf_find_complete(count, requests, NULL, 0)

struct hf_foreign_status {
    int source, tag, error, cancelled;
    unsigned low_bytes, high_bytes;
};

/* Also takes Open MPI's own types, such as OMPI_COMM_TYPE_NUMA. It is in extensions.c. */
int hf_foreign_comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made);
