/* Saving a window's memory with the daemons, and getting it back. */
#pragma once

#include "libmpi/rma/window.h"

int hf_win_checkpoint(struct hf_win *win, const char *name, MPI_Count *version);
int hf_win_restore(struct hf_win *win, const char *name, MPI_Count *version);
int hf_checkpoint_query(const char *name, int rank, MPI_Count *version, int *ranks, MPI_Aint *size);
int hf_checkpoint_read(const char *name, MPI_Count version, int rank, MPI_Aint offset, MPI_Aint size, void *buffer);
