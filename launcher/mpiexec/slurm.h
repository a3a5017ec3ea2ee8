/* Reads from the environment the Slurm allocation that mpiexec runs in. */
#pragma once

#include "launcher/mpiexec/host_list.h"
#include "types.pb-c.h"

/* Returns the allocation's nodes, each with a slot for each of its tasks. The list is empty outside an allocation. */
struct hf_host_list hf_slurm_allocation(void);

/* Returns Slurm's name for this machine, which need not be its host name, or NULL if there is none. */
const char *hf_slurm_own_name(void);

/* Lists in app->local_variables the inherited variables that Slurm sets differently on each node, such as
 * CUDA_VISIBLE_DEVICES. Each private daemon then gives its ranks its own node's values. */
void hf_slurm_mark_local_variables(Hf__App *app);
