/* Reads from the environment the allocation of PBS, LSF or Grid Engine that mpiexec runs in. Slurm's is in slurm.h. */
#pragma once

#include "launcher/mpiexec/host_list.h"

/* The list is empty outside an allocation. */
struct hf_host_list hf_batch_allocation(void);
