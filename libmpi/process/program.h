/* Converts the arguments of MPI_Comm_spawn to a list of programs for the daemons to start. */
#pragma once

#include "libmpi/base/error.h"
#include "libmpi/client/job_requests.h"

struct hf_program_list {
    struct hf_spawned_program *programs;
    size_t count;
};

/* Adds one command of a spawn. `argv` may be NULL. The program inherits this process's environment and directory, and
 * the hints `wdir`, `path`, `host` and `mpi_initial_errhandler` apply. */
int hf_program_list_add(struct hf_program_list *list, const char *command, char *const argv[], int count,
                        MPI_Info info);
void hf_program_list_free(struct hf_program_list *list);
