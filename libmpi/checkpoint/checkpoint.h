/* The checkpoint calls, which give the daemons a window's memory or a list of buffers to keep, and restore it later. */
#pragma once

#include "libmpi/coll/schedule.h"
#include "libmpi/rma/window.h"

int hf_win_checkpoint(struct hf_win *win, const char *name, MPI_Count *version, struct hf_form form);
int hf_win_restore(struct hf_win *win, const char *name, MPI_Count *version);
int hf_comm_checkpoint(struct hf_comm *comm, const char *name, int count, void *const buffers[], const MPI_Aint sizes[],
                       MPI_Count *version, struct hf_form form);
int hf_comm_restore(struct hf_comm *comm, const char *name, int *count, void *const buffers[], MPI_Aint sizes[],
                    MPI_Count *version);
int hf_checkpoint_query(const char *name, int rank, MPI_Count *version, int *ranks, MPI_Aint *size);
int hf_checkpoint_read(const char *name, MPI_Count version, int rank, MPI_Aint offset, MPI_Aint size, void *buffer);
int hf_checkpoint_delete(const char *name);
