/* Helpers for the Fortran procedures, which are C functions that follow GFortran's conventions and use only the public
 * C interface. They are built once for each ABI, with its mpi.h. */
#pragma once

#include "libmpi/base/integer_handles.h"
#include "libmpi/bindings/common/closure.h"
#include "libmpi/bindings/common/scratch.h"
#include "libmpi/bindings/fortran/common_blocks.h"
#include "mpi.h"

#define HF_CALL(name) PMPI_##name
#include "libmpi/bindings/common/lengths.h"

#define HF_EXPORT __attribute__((visibility("default")))
#define HF_ALIAS(name, real) HF_EXPORT extern __typeof__(real) name __attribute__((weak, alias(#real)))

/* Defines mpi_NAME_ and its profiling name pmpi_NAME_. The function's body follows the macro. */
#define HF_SUBROUTINE(name, ...)                \
    HF_EXPORT void pmpi_##name##_(__VA_ARGS__); \
    HF_ALIAS(mpi_##name##_, pmpi_##name##_);    \
    void pmpi_##name##_(__VA_ARGS__)

/* The addresses of the COMMON blocks, as seen by shared objects that are loaded after this library. They may differ
 * from this library's, since those objects may bind to the copy in libmpifort_common.so (see arguments.c). */
extern struct hf_later_blocks {
#define HF_POINTER_TO(name) __typeof__(name) *name;
    HF_EACH_COMMON_BLOCK(HF_POINTER_TO)
} hf_later_blocks __attribute__((visibility("hidden")));

/* Whether `address` points to the variable `member` of the COMMON block `block`, in this library's copy of the block or
 * in libmpifort_common.so's. Pass `member` as `.field`, or leave it empty if the block has only one variable. */
#define HF_IS_COMMON(address, block, member) \
    ((address) == (void *)&(block)member || (address) == (void *)&(*hf_later_blocks.block)member)

#ifdef HOLDFAST_MPICH_ABI
#include "libmpi/bindings/fortran/mpich_modules.h"
#define HF_IS_SPECIAL(address, block, member, f08) \
    (HF_IS_COMMON(address, block, member) || (address) == (void *)&hf_f08_##f08)
#elif defined HOLDFAST_OPENMPI_ABI
#define HF_IS_SPECIAL(address, block, member, f08) HF_IS_COMMON(address, mpi_fortran_##f08##_, )
#else
#define HF_IS_SPECIAL(address, block, member, f08) HF_IS_COMMON(address, block, member)
#endif

static const int hf_one = 1;

/* These do what MPI_Comm_f2c and MPI_Comm_c2f do, for every kind of handle but files, and mostly without a call. */
#ifdef HOLDFAST_MPICH_ABI
#define HF_HANDLE_BITS (~HF_LAST_INTEGER)
#define HF_F2C(call, integer) (integer)
#define hf_c2f(handle) (handle)
#elif defined HOLDFAST_OPENMPI_ABI
#define HF_HANDLE_BITS 0
#define HF_F2C(call, integer) call(integer)
#define hf_c2f(handle) PMPI_Comm_c2f((MPI_Comm)(handle))
#else
#define HF_HANDLE_BITS 0
#define HF_F2C(call, integer) hf_handle_from_int(integer)

static inline int hf_c2f(void *handle)
{
    return (uintptr_t)handle < HF_PREDEFINED_HANDLES ? (int)(uintptr_t)handle : PMPI_Comm_toint(handle);
}
#endif

/* Each of these converts a special Fortran argument, such as MPI_IN_PLACE, to the C constant, and returns any other
 * argument unchanged. */
static inline void *hf_buffer_in(void *buffer)
{
    if (HF_IS_SPECIAL(buffer, mpipriv1_, .bottom, bottom))
        return MPI_BOTTOM;
    if (HF_IS_SPECIAL(buffer, mpipriv1_, .in_place, in_place))
        return MPI_IN_PLACE;
    return HF_IS_SPECIAL(buffer, mpifcmba_, , buffer_automatic) ? MPI_BUFFER_AUTOMATIC : buffer;
}

static inline MPI_Status *hf_status_in(void *status)
{
    bool ignored = HF_IS_SPECIAL(status, mpipriv1_, .status_ignore, status_ignore) ||
                   HF_IS_SPECIAL(status, mpipriv2_, .statuses_ignore, statuses_ignore);
    return ignored ? MPI_STATUS_IGNORE : status;
}

int *hf_weights_in(void *weights);
int *hf_errcodes_in(void *codes);

/* Converts the address that MPI_Buffer_detach returned, if it is MPI_BUFFER_AUTOMATIC, to Fortran's constant. */
void hf_detached_out(void *address);

MPI_Datatype *hf_datatype_handles_in(struct hf_scratch *scratch, const int *handles, long count);
MPI_Info *hf_info_handles_in(struct hf_scratch *scratch, const int *handles, long count);
MPI_Request *hf_request_handles_in(struct hf_scratch *scratch, const int *handles, long count);
MPI_Datatype *hf_datatypes_unset(struct hf_scratch *scratch, long count);
void hf_datatypes_out(const MPI_Datatype *from, int *to, long count);
void hf_requests_out(const MPI_Request *from, int *to, long count);
void hf_indices_out(int *indices, int count);

/* These convert Fortran strings to C strings, and are in strings.c. They drop trailing blanks, and also leading blanks
 * unless `keep_leading` is set. */
char *hf_string_in(struct hf_scratch *scratch, const char *text, size_t length, bool keep_leading);
char **hf_strings_in(struct hf_scratch *scratch, const char *texts, size_t length, long count);
char **hf_argv_in(struct hf_scratch *scratch, const char *texts, size_t length, bool wanted);
char ***hf_argvs_in(struct hf_scratch *scratch, const char *texts, size_t length, long count);

/* hf_string_unset allocates a buffer that is large enough for any output string, and marks it as unwritten.
 * hf_string_out copies such a buffer to a Fortran string, but only if the MPI call has written to it. */
char *hf_string_unset(struct hf_scratch *scratch);
void hf_string_out(const char *from, char *to, size_t length);

/* These implement the calls that need more than a conversion of each argument. They are in strings.c, attributes.c and
 * callbacks.c. */
int hf_fortran_info_get_string(MPI_Info info, const char *key, int *length, char *value, int *found);
int hf_fortran_session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *length, char *name);

int hf_fortran_keyval_create(hf_function *copier, hf_function *deleter, int *keyval, const int *state);
int hf_fortran_attr_put(MPI_Comm comm, int keyval, const int *value);
int hf_fortran_attr_get(MPI_Comm comm, int keyval, int *value, int *found);

#define HF_DECLARE_ATTRIBUTES(kind, type)                                                         \
    int hf_fortran_##kind##_create_keyval(hf_function *copier, hf_function *deleter, int *keyval, \
                                          const MPI_Aint *state);                                 \
    int hf_fortran_##kind##_set_attr(type handle, int keyval, const MPI_Aint *value);             \
    int hf_fortran_##kind##_get_attr(type handle, int keyval, MPI_Aint *value, int *found)
HF_DECLARE_ATTRIBUTES(comm, MPI_Comm);
HF_DECLARE_ATTRIBUTES(type, MPI_Datatype);
HF_DECLARE_ATTRIBUTES(win, MPI_Win);

int hf_fortran_comm_create_errhandler(hf_function *function, MPI_Errhandler *errhandler);
int hf_fortran_file_create_errhandler(hf_function *function, MPI_Errhandler *errhandler);
int hf_fortran_session_create_errhandler(hf_function *function, MPI_Errhandler *errhandler);
int hf_fortran_win_create_errhandler(hf_function *function, MPI_Errhandler *errhandler);
int hf_fortran_op_create(hf_function *function, int commute, MPI_Op *op);
int hf_fortran_op_create_c(hf_function *function, int commute, MPI_Op *op);
int hf_fortran_grequest_start(hf_function *query, hf_function *release, hf_function *cancel, MPI_Aint *state,
                              MPI_Request *request);
int hf_fortran_register_datarep(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                const MPI_Aint *state);
int hf_fortran_register_datarep_c(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                  const MPI_Aint *state);
