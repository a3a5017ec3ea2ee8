#include "daemon/record/launch.h"

#include <string.h>

void hf_launch_add(Hf__Launch *launch, const Hf__Member *node, uint32_t app, uint32_t count)
{
    size_t last = launch->n_ends - 1;
    uint32_t end = hf_launch_size(launch) + count;
    if (launch->n_ends && launch->nodes[last] == node->id && launch->apps[last] == app) {
        launch->ends[last] = end;
        return;
    }
    *HF_APPEND(launch->ends, launch->n_ends) = end;
    *HF_APPEND(launch->nodes, launch->n_nodes) = node->id;
    *HF_APPEND(launch->apps, launch->n_apps) = app;
    *HF_APPEND(launch->name_offsets, launch->n_name_offsets) = (uint32_t)launch->names.len;
    size_t size = strlen(node->name) + 1;
    launch->names.data = hf_make_room(launch->names.data, launch->names.len + size, 1);
    memcpy(launch->names.data + launch->names.len, node->name, size);
    launch->names.len += size;
}

size_t hf_run_containing(const uint32_t *ends, size_t count, uint32_t index)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ends[middle] <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
