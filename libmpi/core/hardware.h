/* Finds the hardware resources, such as the core or NUMA node, that this process is bound to. It reads sysfs. */
#pragma once

#include "libmpi/core/info.h"

/* Kinds of hardware resource, from the whole node down to a hardware thread. */
enum { HF_RESOURCE_NODE, HF_RESOURCE_KINDS = 8 };

/* The name of a kind of resource, such as "hwloc://NUMANode". */
const char *hf_resource_name(int kind);

/* The kind of resource with this name, with or without its "hwloc://" prefix, or -1 if there is none. */
int hf_resource_named(const char *name);

/* Returns an id, below 65536, for the resource of this kind (the core, say) that holds all the CPUs that the calling
 * thread is bound to. Returns -1 if no single resource holds them all. */
int hf_resource_instance(int kind);

int hf_get_hw_resource_info(struct hf_info **info);
