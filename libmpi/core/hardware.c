#include "libmpi/core/hardware.h"
#include "proto/base/processors.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "hwloc://"

/* The resource names are hwloc's, since programs written for other MPI libraries use those. */
static const struct {
    const char *name;
    const char *cpu_list; /* the sysfs file, in a CPU's folder, that lists the CPUs sharing this resource */
} kinds[HF_RESOURCE_KINDS] = {
    {PREFIX "Machine", NULL},
    {PREFIX "Package", "topology/core_siblings_list"},
    {PREFIX "NUMANode", "node*/cpulist"},
    {PREFIX "L3Cache", "cache/index3/shared_cpu_list"},
    {PREFIX "L2Cache", "cache/index2/shared_cpu_list"},
    {PREFIX "L1Cache", "cache/index0/shared_cpu_list"},
    {PREFIX "Core", "topology/thread_siblings_list"},
    {PREFIX "PU", NULL},
};

const char *hf_resource_name(int kind)
{
    return kinds[kind].name;
}

int hf_resource_named(const char *name)
{
    for (int kind = 0; kind < HF_RESOURCE_KINDS; kind++)
        if (hf_info_says(name, kinds[kind].name) || hf_info_says(name, kinds[kind].name + strlen(PREFIX)))
            return kind;
    return -1;
}

/* Returns the lowest-numbered CPU that shares `cpu`'s resource of this kind (its core, say), or -1 if that is unknown.
 * The number serves as the resource's id. */
static int instance_of_cpu(int kind, int cpu)
{
    if (!kinds[kind].cpu_list)
        return cpu;
    char pattern[128], text[16];
    snprintf(pattern, sizeof pattern, "/sys/devices/system/cpu/cpu%d/%s", cpu, kinds[kind].cpu_list);
    glob_t found = {0};
    FILE *file = glob(pattern, 0, NULL, &found) ? NULL : fopen(found.gl_pathv[0], "re");
    globfree(&found);
    if (!file)
        return -1;
    int first = fgets(text, sizeof text, file) ? (int)strtol(text, NULL, 10) : -1;
    fclose(file);
    return first;
}

int hf_resource_instance(int kind)
{
    struct hf_processors allowed;
    if (kind == HF_RESOURCE_NODE)
        return 0;
    if (!hf_processors_of(0, &allowed))
        return -1;
    int instance = -1;
    for (int cpu = 0; cpu < HF_PROCESSOR_LIMIT; cpu++) {
        if (!hf_processors_have(&allowed, cpu))
            continue;
        int own = instance_of_cpu(kind, cpu);
        if (own < 0 || (instance >= 0 && own != instance))
            return -1;
        instance = own;
    }
    return instance;
}

int hf_get_hw_resource_info(struct hf_info **info)
{
    *info = hf_info_new(NULL);
    for (int kind = 0; kind < HF_RESOURCE_KINDS; kind++)
        hf_info_put(*info, kinds[kind].name, hf_resource_instance(kind) >= 0 ? "true" : "false");
    return MPI_SUCCESS;
}
