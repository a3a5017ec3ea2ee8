/* Building and reading a Launch, which says where new processes run. */
#pragma once

#include "job.pb-c.h"
#include "proto/base/util.h"

/* Adds processes after those that it has. */
void hf_launch_add(Hf__Launch *launch, const Hf__Member *node, uint32_t app, uint32_t count);

static inline uint32_t hf_launch_size(const Hf__Launch *launch)
{
    return launch->n_ends ? launch->ends[launch->n_ends - 1] : 0;
}

static inline const char *hf_launch_node_name(const Hf__Launch *launch, size_t placement)
{
    return (const char *)launch->names.data + launch->name_offsets[placement];
}

/* In a rising list of the ends of runs, the run that has `index`. */
size_t hf_run_containing(const uint32_t *ends, size_t count, uint32_t index);
