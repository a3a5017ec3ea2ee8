/* Where on its node this process is bound, as Linux describes it. */
#pragma once

#include "libmpi/core/info.h"

/* Kinds of hardware resource, from the whole node down to a hardware thread. */
enum { HF_RESOURCE_NODE, HF_RESOURCE_KINDS = 8 };

/* Such as "hwloc://NUMANode". */
const char *hf_resource_name(int kind);

/* Accepts the name with or without its prefix. -1 for one that is unknown. */
int hf_resource_named(const char *name);

/* The instance of this kind that the calling thread is bound within, as a number below 65536, or -1 if there is none.
 */
int hf_resource_instance(int kind);

int hf_get_hw_resource_info(struct hf_info **info);
