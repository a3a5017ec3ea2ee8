/* How much memory this process can have. The kernel never refuses shared memory that is not there, and kills some
 * process instead, so whoever takes much of it asks here first. */
#pragma once

#include "proto/base/util.h"

/* In bytes. What is unlimited or unknown is HF_UNLIMITED_BYTES, to which more can be added. */
struct hf_meminfo {
    uint64_t total, available, free_swap; /* the node's */
    /* The least among this process's cgroup and those above it. The room includes page cache and swap. */
    uint64_t cgroup_limit, cgroup_room;
};

#define HF_UNLIMITED_BYTES ((uint64_t)1 << 62)

struct hf_meminfo hf_meminfo_read(void);

/* The number after `key` on the first line of the file that starts so, or `otherwise`. */
uint64_t hf_kernel_figure(const char *folder, const char *file, const char *key, uint64_t otherwise);
