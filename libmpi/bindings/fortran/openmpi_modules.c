/* Defines the variables and procedures that a program links against if it was compiled with Open MPI's Fortran
 * modules. */
#include "libmpi/bindings/fortran/glue.h"

#ifdef HOLDFAST_OPENMPI_ABI
#include "libmpi/bindings/fortran/module_procedures.h"

/* Version 4 has the operators in mpi_f08_types, and version 5 in mpi_types. */
#define NAME_COMPARISONS(kind)                                  \
    HF_ALIAS(__mpi_f08_types_MOD_ompi_##kind##_op_eq, equal);   \
    HF_ALIAS(__mpi_f08_types_MOD_ompi_##kind##_op_ne, unequal); \
    HF_ALIAS(__mpi_types_MOD_ompi_##kind##_op_eq, equal);       \
    HF_ALIAS(__mpi_types_MOD_ompi_##kind##_op_ne, unequal)

HF_EACH_HANDLE_TYPE(NAME_COMPARISONS);

/* MPI_SIZEOF has a procedure for each type and each rank of array. */
#define NAME_SIZEOF(name, bytes)                  \
    HF_ALIAS(mpi_sizeof_##name##_, size_##bytes); \
    HF_ALIAS(pmpi_sizeof_##name##_, size_##bytes)
#define NAME_FOUR(type, bytes, a, b, c, d) \
    NAME_SIZEOF(type##_##a, bytes);        \
    NAME_SIZEOF(type##_##b, bytes);        \
    NAME_SIZEOF(type##_##c, bytes);        \
    NAME_SIZEOF(type##_##d, bytes)
#define NAME_SIZEOFS(type, bytes)               \
    NAME_FOUR(type, bytes, scalar, r1, r2, r3); \
    NAME_FOUR(type, bytes, r4, r5, r6, r7);     \
    NAME_FOUR(type, bytes, r8, r9, r10, r11);   \
    NAME_FOUR(type, bytes, r12, r13, r14, r15)

NAME_SIZEOFS(character, 1);
NAME_SIZEOFS(logical, 4);
NAME_SIZEOFS(int8, 1);
NAME_SIZEOFS(int16, 2);
NAME_SIZEOFS(int32, 4);
NAME_SIZEOFS(int64, 8);
NAME_SIZEOFS(real32, 4);
NAME_SIZEOFS(real64, 8);
NAME_SIZEOFS(real128, 16);
NAME_SIZEOFS(complex32, 8);
NAME_SIZEOFS(complex64, 16);
NAME_SIZEOFS(complex128, 32);

#define HF_HANDLE_CONSTANT(name, short_name, value) \
    HF_EXPORT const int __mpi_f08_types_MOD_##name = value, ompi_f08_##short_name = value;

/* This generated file defines mpi_f08's predefined handles, and stubs for the extensions that are not supported. */
#include "openmpi/fortran.h"

#endif
