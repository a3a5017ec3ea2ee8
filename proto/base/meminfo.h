/* Finds how much memory this process can have. Code that allocates much shared memory checks here first, because the
 * allocation itself would not fail: the kernel overcommits, and kills some process when memory runs out. */
#pragma once

#include "proto/base/util.h"

/* All in bytes. An unlimited or unknown value is HF_UNLIMITED_BYTES, which can be added to without overflow. */
struct hf_meminfo {
    uint64_t total, available, free_swap; /* for the whole node */
    /* The smallest memory limit, and the least free room under a limit, among this process's cgroup and its ancestors.
     * Page cache and free swap count as room. */
    uint64_t cgroup_limit, cgroup_room;
};

#define HF_UNLIMITED_BYTES ((uint64_t)1 << 62)

struct hf_meminfo hf_meminfo_read(void);

/* Returns the number after `key` on the first line of `folder`/`file` that starts with `key`. Returns `otherwise` if
 * there is no such number. */
uint64_t hf_kernel_figure(const char *folder, const char *file, const char *key, uint64_t otherwise);
