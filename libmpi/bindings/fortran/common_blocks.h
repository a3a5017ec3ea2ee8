/* Fortran's special arguments, such as MPI_BOTTOM, are recognised by their addresses in these COMMON blocks. The blocks
 * have MPICH's names and layout, so that one definition serves both the standard ABI and MPICH's. */
#pragma once

#include "mpi.h"

#pragma GCC visibility push(default)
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
#pragma GCC visibility pop

#define HF_EACH_COMMON_BLOCK(DO) DO(mpipriv1_) DO(mpipriv2_) DO(mpiprivc_) DO(mpifcmb5_) DO(mpifcmb9_) DO(mpifcmba_)
