/* Defines the variables and procedures that a program links against if it was compiled with MPICH's Fortran modules. */
#include "libmpi/bindings/fortran/sections.h"

#ifdef HOLDFAST_MPICH_ABI
#include "libmpi/bindings/fortran/module_procedures.h"

int hf_f08_bottom, hf_f08_in_place, hf_f08_buffer_automatic, hf_f08_errcodes_ignore;
int hf_f08_unweighted, hf_f08_weights_empty;
MPI_Status hf_f08_status_ignore, hf_f08_statuses_ignore;
char hf_f08_argv_null, hf_f08_argvs_null;

#define NAME_COMPARISON(kind, operation, function)                            \
    HF_ALIAS(__mpi_constants_MOD_##kind##operation, function);                \
    HF_ALIAS(__mpi_f08_types_MOD_mpi_##kind##_##operation, function);         \
    HF_ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f08_##operation##_f, function); \
    HF_ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f_##operation##_f08, function)
#define NAME_COMPARISONS(kind)        \
    NAME_COMPARISON(kind, eq, equal); \
    NAME_COMPARISON(kind, neq, unequal)

HF_EACH_HANDLE_TYPE(NAME_COMPARISONS);

static void convert_status(const MPI_Status *from, MPI_Status *to, int *ierror)
{
    *to = *from;
    if (ierror)
        *ierror = MPI_SUCCESS;
}

HF_ALIAS(__mpi_f08_types_MOD_mpi_status_f2f08, convert_status);
HF_ALIAS(__mpi_f08_types_MOD_mpi_status_f082f, convert_status);
HF_ALIAS(__mpi_f08_types_MOD_pmpi_status_f2f08, convert_status);
HF_ALIAS(__mpi_f08_types_MOD_pmpi_status_f082f, convert_status);

#define NAME_SIZEOF(type, bytes)                                 \
    HF_ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type, size_##bytes); \
    HF_ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type##v, size_##bytes)
#define NAME_F08_SIZEOF(type, bytes) HF_ALIAS(__mpi_f08_types_MOD_mpi_sizeof_##type, size_##bytes)

NAME_SIZEOF(ch1, 1);
NAME_SIZEOF(l4, 4);
NAME_SIZEOF(i1, 1);
NAME_SIZEOF(i2, 2);
NAME_SIZEOF(i4, 4);
NAME_SIZEOF(i8, 8);
NAME_SIZEOF(r4, 4);
NAME_SIZEOF(r8, 8);
NAME_SIZEOF(cx8, 8);
NAME_SIZEOF(cx16, 16);

/* MPICH's names for the MPI_SIZEOF procedures before its version 4.1. */
NAME_SIZEOF(ch, 1);
NAME_SIZEOF(l, 4);
NAME_SIZEOF(i, 4);
NAME_SIZEOF(r, 4);
NAME_SIZEOF(d, 8);
NAME_SIZEOF(cx, 8);

NAME_F08_SIZEOF(character, 1);
NAME_F08_SIZEOF(logical, 4);
NAME_F08_SIZEOF(xint8, 1);
NAME_F08_SIZEOF(xint16, 2);
NAME_F08_SIZEOF(xint32, 4);
NAME_F08_SIZEOF(xint64, 8);
NAME_F08_SIZEOF(xreal32, 4);
NAME_F08_SIZEOF(xreal64, 8);
NAME_F08_SIZEOF(xreal128, 16);
NAME_F08_SIZEOF(xcomplex32, 8);
NAME_F08_SIZEOF(xcomplex64, 16);
NAME_F08_SIZEOF(xcomplex128, 32);

#define HF_HANDLE_CONSTANT(name, short_name, value) HF_EXPORT const int __mpi_f08_compile_constants_MOD_##name = value;

/* This generated file defines mpi_f08's predefined handles, and stubs for the MPICH extensions that are not
 * supported. */
#include "mpich/fortran.h"

#endif
