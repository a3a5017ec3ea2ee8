/* Declares the variables that stand for MPI_BOTTOM and the other special arguments in MPICH's mpi_f08 module. That
 * module does not use the variables in the COMMON blocks. */
#pragma once

#define HF_LINK_CONSTANT(name) hf_f08_##name __asm__("__mpi_f08_link_constants_MOD_mpi_" #name)

HF_EXPORT extern int hf_f08_bottom __asm__("MPIR_F08_MPI_BOTTOM"), hf_f08_in_place __asm__("MPIR_F08_MPI_IN_PLACE");
HF_EXPORT extern MPI_Status hf_f08_status_ignore __asm__("MPIR_F08_MPI_STATUS_IGNORE_OBJ");
HF_EXPORT extern MPI_Status hf_f08_statuses_ignore __asm__("MPIR_F08_MPI_STATUSES_IGNORE_OBJ");
HF_EXPORT extern int HF_LINK_CONSTANT(buffer_automatic), HF_LINK_CONSTANT(errcodes_ignore);
HF_EXPORT extern int HF_LINK_CONSTANT(unweighted), HF_LINK_CONSTANT(weights_empty);
HF_EXPORT extern char HF_LINK_CONSTANT(argv_null), HF_LINK_CONSTANT(argvs_null);
