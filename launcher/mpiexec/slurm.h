/* The Slurm allocation that mpiexec runs in. */
#pragma once

#include "launcher/mpiexec/host_list.h"
#include "types.pb-c.h"

/* The allocation's nodes, with a slot for each task. The list is empty outside an allocation. */
struct hf_host_list hf_slurm_allocation(void);

/* What Slurm calls this machine, which need not be its host name; or NULL. */
const char *hf_slurm_own_name(void);

/* Lists in app->local_variables the inherited variables that Slurm sets for each node, such as CUDA_VISIBLE_DEVICES. */
void hf_slurm_mark_local_variables(Hf__App *app);
