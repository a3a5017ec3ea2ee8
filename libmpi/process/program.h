/* Turning the arguments of a spawn into what the daemons run. */
#pragma once

#include "libmpi/base/error.h"
#include "types.pb-c.h"

/* Adds a program to `spawn`, which the caller frees whatever the result. `argv` may be NULL. The program gets this
 * process's environment and directory, and the hints `wdir`, `path`, `host` and `mpi_initial_errhandler`. */
int hf_program_add(Hf__Spawn *spawn, const char *command, char *const argv[], int count, MPI_Info info);
