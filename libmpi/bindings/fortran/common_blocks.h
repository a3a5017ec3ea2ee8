/* Fortran's special arguments, such as MPI_BOTTOM, are recognised by their addresses in these COMMON blocks. The
 * standard ABI uses MPICH's blocks, so that one definition serves both. */
#pragma once

#include "mpi.h"

#pragma GCC visibility push(default)
#ifdef HOLDFAST_OPENMPI_ABI
extern int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_buffer_automatic_, mpi_fortran_errcodes_ignore_;
extern int mpi_fortran_status_ignore_[MPI_F_STATUS_SIZE], mpi_fortran_statuses_ignore_[MPI_F_STATUS_SIZE];
extern int mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
extern char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

/* clang-format off */
#define HF_EACH_COMMON_BLOCK(DO) \
    DO(mpi_fortran_bottom_) DO(mpi_fortran_in_place_) DO(mpi_fortran_buffer_automatic_) \
    DO(mpi_fortran_errcodes_ignore_) DO(mpi_fortran_status_ignore_) DO(mpi_fortran_statuses_ignore_) \
    DO(mpi_fortran_unweighted_) DO(mpi_fortran_weights_empty_) DO(mpi_fortran_argv_null_) DO(mpi_fortran_argvs_null_)
/* clang-format on */
#else
extern struct hf_first_block {
    int bottom, in_place, status_ignore[MPI_F_STATUS_SIZE];
} mpipriv1_;
extern struct hf_second_block {
    int statuses_ignore[MPI_F_STATUS_SIZE], errcodes_ignore;
} mpipriv2_;
extern struct hf_character_block {
    char argvs_null, argv_null;
} mpiprivc_;
extern int mpifcmb5_, mpifcmb9_, mpifcmba_; /* MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY, MPI_BUFFER_AUTOMATIC */

#define HF_EACH_COMMON_BLOCK(DO) DO(mpipriv1_) DO(mpipriv2_) DO(mpiprivc_) DO(mpifcmb5_) DO(mpifcmb9_) DO(mpifcmba_)
#endif
#pragma GCC visibility pop
