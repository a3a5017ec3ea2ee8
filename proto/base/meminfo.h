/* Finds how much memory this process can have. The kernel grants more shared memory than it has, and later kills some
 * process when memory runs out. So code that allocates much shared memory checks here first. */
#pragma once

#include "proto/base/util.h"

/* All in bytes. An unlimited or unknown value is HF_UNLIMITED_BYTES, which can be added to without overflow. */
struct hf_meminfo {
    uint64_t total, available, free_swap; /* for the whole node */
    /* The minimum over this process's cgroup and its ancestors. `cgroup_room` counts page cache and swap as free. */
    uint64_t cgroup_limit, cgroup_room;
};

#define HF_UNLIMITED_BYTES ((uint64_t)1 << 62)

struct hf_meminfo hf_meminfo_read(void);

/* The number after `key` on the first line of folder/file that starts with `key`, or `otherwise` if there is none. */
uint64_t hf_kernel_figure(const char *folder, const char *file, const char *key, uint64_t otherwise);
