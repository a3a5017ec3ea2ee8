/* Building and reading a Launch, which says where new processes run. */
#pragma once

#include "job.pb-c.h"
#include "proto/base/util.h"

/* Appends `count` processes that run program `app` on `node`. */
void hf_launch_add(Hf__Launch *launch, const Hf__Member *node, uint32_t app, uint32_t count);

static inline uint32_t hf_launch_size(const Hf__Launch *launch)
{
    return launch->n_ends ? launch->ends[launch->n_ends - 1] : 0;
}

static inline const char *hf_launch_node_name(const Hf__Launch *launch, size_t placement)
{
    return (const char *)launch->names.data + launch->name_offsets[placement];
}

/* Finds which of `count` consecutive ranges contains `index`. `ends` holds each range's exclusive end, in ascending
 * order. Returns `count` if `index` is beyond the last range. */
size_t hf_run_containing(const uint32_t *ends, size_t count, uint32_t index);
