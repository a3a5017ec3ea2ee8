/* The cores, caches, NUMA nodes and packages that this process may use, from hwloc. libmpi must not use this file,
 * since it does not link hwloc. */
#pragma once

#include <hwloc.h>

#include "proto/base/util.h"
#include "types.pb-c.h"

/* Returns how many processors this process may use. It is quick, since it normally avoids loading hwloc's topology. */
uint32_t hf_processor_count(void);

/* Returns the machine's topology, which is loaded on first use, or NULL if it cannot be loaded. */
hwloc_topology_t hf_machine(void);

/* The processors that this process may use. */
hwloc_const_cpuset_t hf_machine_allowed(void);

/* Returns, in order, the hwloc objects of this kind that contain a processor which this process may use. If the machine
 * has none of that kind, the closest kind is used. The caller frees the array. */
hwloc_obj_t *hf_machine_parts(Hf__Part kind, size_t *count);

/* How many objects hf_machine_parts would return, but at least 1. */
uint32_t hf_part_count(Hf__Part kind);
