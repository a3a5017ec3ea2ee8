#include "proto/base/meminfo.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The names under which cgroups v2 and v1 show memory limits and usage. Both versions are read in the same way. */
static const struct hierarchy {
    const char *controller, *mount, *limit, *usage, *active_cache, *inactive_cache;
} hierarchies[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", "active_file ", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
     "total_inactive_file "},
};

uint64_t hf_kernel_figure(const char *folder, const char *file, const char *key, uint64_t otherwise)
{
    char *path = hf_format("%s/%s", folder, file), line[128];
    FILE *stream = fopen(path, "re");
    while (stream && fgets(line, sizeof line, stream))
        if (!strncmp(line, key, strlen(key)) && sscanf(line + strlen(key), "%" SCNu64, &otherwise) == 1)
            break;
    if (stream)
        fclose(stream);
    free(path);
    return otherwise;
}

static void apply_limit(struct hf_meminfo *info, const struct hierarchy *names, const char *folder)
{
    uint64_t limit = hf_kernel_figure(folder, names->limit, "", HF_UNLIMITED_BYTES);
    if (limit >= HF_UNLIMITED_BYTES)
        return;
    uint64_t used = hf_kernel_figure(folder, names->usage, "", 0);
    uint64_t swap = hf_kernel_figure(folder, "memory.swap.max", "", HF_UNLIMITED_BYTES);
    uint64_t most = limit + HF_MIN(swap, info->free_swap) +
                    hf_kernel_figure(folder, "memory.stat", names->active_cache, 0) +
                    hf_kernel_figure(folder, "memory.stat", names->inactive_cache, 0) +
                    hf_kernel_figure(folder, "memory.stat", "slab_reclaimable ", 0);
    info->cgroup_limit = HF_MIN(info->cgroup_limit, limit);
    info->cgroup_room = HF_MIN(info->cgroup_room, most - HF_MIN(used, most));
}

/* Lowers the limit and the free room in `info` to those of the cgroup at `path` and of each of its ancestors. Missing
 * folders are skipped, since a container may see only part of the cgroup tree. */
static void apply_limits(struct hf_meminfo *info, const struct hierarchy *names, const char *path)
{
    char *folder = hf_format("%s%.*s/", names->mount, (int)strcspn(path, "\n"), path);
    for (char *end; (end = strrchr(folder + strlen(names->mount), '/'));) {
        *end = '\0';
        apply_limit(info, names, folder);
    }
    free(folder);
}

struct hf_meminfo hf_meminfo_read(void)
{
    struct hf_meminfo info = {
        .total = hf_kernel_figure("/proc", "meminfo", "MemTotal:", HF_UNLIMITED_BYTES / HF_KIB) * HF_KIB,
        .available = hf_kernel_figure("/proc", "meminfo", "MemAvailable:", HF_UNLIMITED_BYTES / HF_KIB) * HF_KIB,
        .free_swap = hf_kernel_figure("/proc", "meminfo", "SwapFree:", 0) * HF_KIB,
        .cgroup_limit = HF_UNLIMITED_BYTES,
        .cgroup_room = HF_UNLIMITED_BYTES};
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char *line = NULL;
    for (size_t room = 0; groups && getline(&line, &room, groups) > 0;) {
        const char *after_id = line + strspn(line, "0123456789");
        for (const struct hierarchy *names = hierarchies; names < hierarchies + HF_COUNT_OF(hierarchies); names++)
            if (!strncmp(after_id, names->controller, strlen(names->controller)))
                apply_limits(&info, names, after_id + strlen(names->controller));
    }
    if (groups)
        fclose(groups);
    free(line);
    return info;
}
