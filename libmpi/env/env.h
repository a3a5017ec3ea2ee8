/* MPI_Init, MPI_Finalize and MPI_Abort, queries about the environment, and MPI_Alloc_mem. */
#pragma once

#include "libmpi/core/communicator.h"
#include "libmpi/core/info.h"

int hf_init_thread(int required, int *provided);
int hf_finalize(void);
int hf_abort(int code);
int hf_initialized(int *flag);
int hf_finalized(int *flag);
int hf_query_thread(int *level);
int hf_is_thread_main(int *flag);

int hf_get_version(int *version, int *subversion);
int hf_get_library_version(char *version, int *length);
int hf_get_processor_name(char *name, int *length);
double hf_wtime(void);
double hf_wtick(void);

/* `base_out` is really a `void **`, as in MPI_Alloc_mem. It gets the address of the memory. */
int hf_alloc_mem(MPI_Aint size, const struct hf_info *info, void *base_out);
int hf_free_mem(void *base);
