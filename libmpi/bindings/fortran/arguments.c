/* Converts Fortran's special arguments, such as MPI_IN_PLACE, and its arrays of handles. */
#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>

#include "libmpi/bindings/fortran/glue.h"

#define FIRST_COPY(name) .name = &name,
struct hf_later_blocks hf_later_blocks = {HF_EACH_COMMON_BLOCK(FIRST_COPY)};

/* Makes all shared objects that are loaded later use the same copy of the COMMON blocks. Objects loaded with
 * RTLD_LOCAL, such as Python modules, would otherwise each have a copy, and this library would recognise MPI_IN_PLACE
 * and the like only in the first. To prevent that, libmpifort_common.so, which holds just the blocks, is loaded with
 * RTLD_GLOBAL, since global symbols take precedence. This library is not made global itself, because its MPI functions
 * would then override the serial MPI stubs that some modules bring. */
__attribute__((constructor)) static void share_common_blocks(void)
{
    void *global = dlopen(NULL, RTLD_LAZY);
    bool shared = true;
#define IS_SHARED(name) shared = shared && dlsym(global, #name);
    HF_EACH_COMMON_BLOCK(IS_SHARED)
    Dl_info self;
    char *own_path = !shared && dladdr(&hf_later_blocks, &self) ? realpath(self.dli_fname, NULL) : NULL;
    char *path = own_path ? hf_format("%s/libmpifort_common.so", dirname(own_path)) : NULL;
    if (path && dlopen(path, RTLD_NOW | RTLD_GLOBAL)) {
#define FIND(name) hf_later_blocks.name = dlsym(global, #name);
        HF_EACH_COMMON_BLOCK(FIND)
    }
    free(path);
    free(own_path);
}

__attribute__((constructor)) static void tell_c(void)
{
#ifdef HOLDFAST_OPENMPI_ABI
    MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_;
    MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
#else
    MPI_F_STATUS_IGNORE = mpipriv1_.status_ignore;
    MPI_F_STATUSES_IGNORE = mpipriv2_.statuses_ignore;
#endif
#ifdef HOLDFAST_MPICH_ABI
    MPI_F08_STATUS_IGNORE = &hf_f08_status_ignore;
    MPI_F08_STATUSES_IGNORE = &hf_f08_statuses_ignore;
#else
    MPI_F08_STATUS_IGNORE = (MPI_F08_status *)MPI_F_STATUS_IGNORE;
    MPI_F08_STATUSES_IGNORE = (MPI_F08_status *)MPI_F_STATUSES_IGNORE;
#endif
}

int *hf_weights_in(void *weights)
{
    if (HF_IS_SPECIAL(weights, mpifcmb5_, , unweighted))
        return MPI_UNWEIGHTED;
    return HF_IS_SPECIAL(weights, mpifcmb9_, , weights_empty) ? MPI_WEIGHTS_EMPTY : weights;
}

int *hf_errcodes_in(void *codes)
{
    return HF_IS_SPECIAL(codes, mpipriv2_, .errcodes_ignore, errcodes_ignore) ? MPI_ERRCODES_IGNORE : codes;
}

void hf_detached_out(void *address)
{
    if (*(void **)address != MPI_BUFFER_AUTOMATIC)
        return;
#ifdef HOLDFAST_MPICH_ABI
    *(void **)address = &hf_f08_buffer_automatic;
#elif !defined HOLDFAST_OPENMPI_ABI
    *(void **)address = &mpifcmba_;
#endif
}

#define DEFINE_HANDLES_IN(name, type, f2c)                                    \
    type *name(struct hf_scratch *scratch, const int *handles, long count)    \
    {                                                                         \
        type *converted = hf_scratch_take(scratch, count, sizeof *converted); \
        for (long i = 0; i < count; i++)                                      \
            converted[i] = HF_F2C(f2c, handles[i]);                           \
        return converted;                                                     \
    }

DEFINE_HANDLES_IN(hf_datatype_handles_in, MPI_Datatype, PMPI_Type_f2c)
DEFINE_HANDLES_IN(hf_info_handles_in, MPI_Info, PMPI_Info_f2c)
DEFINE_HANDLES_IN(hf_request_handles_in, MPI_Request, PMPI_Request_f2c)

MPI_Datatype *hf_datatypes_unset(struct hf_scratch *scratch, long count)
{
    MPI_Datatype *types = hf_scratch_take(scratch, count, sizeof *types);
    for (long i = 0; i < count; i++)
        types[i] = MPI_DATATYPE_NULL;
    return types;
}

void hf_datatypes_out(const MPI_Datatype *from, int *to, long count)
{
    for (long i = 0; i < count && from[i] != MPI_DATATYPE_NULL; i++)
        to[i] = PMPI_Type_c2f(from[i]);
}

void hf_requests_out(const MPI_Request *from, int *to, long count)
{
    int null = hf_c2f(MPI_REQUEST_NULL);
    for (long i = 0; i < count; i++)
        if (from[i] == MPI_REQUEST_NULL)
            to[i] = null;
}

void hf_indices_out(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] != MPI_UNDEFINED;
}
