#include "proto/loop/machine.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/base/processors.h"

static hwloc_topology_t topology;
static hwloc_cpuset_t allowed;

/* Whether the environment tells hwloc to use a synthetic or XML topology instead of examining this machine. */
static bool is_described(void)
{
    return getenv("HWLOC_SYNTHETIC") || getenv("HWLOC_XMLFILE");
}

uint32_t hf_processor_count(void)
{
    struct hf_processors own;
    if (is_described() && hf_machine())
        return (uint32_t)hwloc_bitmap_weight(allowed);
    return hf_processors_of(0, &own) ? (uint32_t)CPU_COUNT_S(sizeof own, own.sets) : 1;
}

/* Restricts `allowed` to this process's affinity mask, since with an XML or synthetic topology hwloc allows every
 * processor. Does nothing if such a topology has a different processor count from this machine, so that users can try
 * out other machines' layouts. */
static void keep_own_processors(void)
{
    struct hf_processors own;
    int described = hwloc_bitmap_weight(hwloc_topology_get_complete_cpuset(topology));
    if ((is_described() && described != sysconf(_SC_NPROCESSORS_ONLN)) || !hf_processors_of(0, &own))
        return;
    for (int each = -1; (each = hwloc_bitmap_next(allowed, each)) >= 0;)
        if (!hf_processors_have(&own, each))
            hwloc_bitmap_clr(allowed, (unsigned)each);
}

/* Loads the topology, with only the given level of `cache`, or returns NULL on failure. Skips hwloc's plug-ins and x86
 * back end, which are slow and add only I/O devices and model names. */
static hwloc_topology_t read_topology(hwloc_obj_type_t cache)
{
    static const char plugins[] = "HWLOC_PLUGINS_PATH";
    hwloc_topology_t read;
    bool had_plugins = getenv(plugins);
    setenv(plugins, "", 0);
    int failed = hwloc_topology_init(&read);
    if (!had_plugins)
        unsetenv(plugins);
    if (failed)
        return NULL;
    hwloc_topology_set_components(read, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_all_types_filter(read, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(read, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(read, cache, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(read, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(read, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    if (!hwloc_topology_load(read))
        return read;
    hwloc_topology_destroy(read);
    return NULL;
}

static bool load(void)
{
    if (!(topology = read_topology(HWLOC_OBJ_L3CACHE)) ||
        !(allowed = hwloc_bitmap_dup(hwloc_topology_get_allowed_cpuset(topology))))
        return false;
    keep_own_processors();
    return !hwloc_bitmap_iszero(allowed);
}

hwloc_topology_t hf_machine(void)
{
    static bool tried, loaded;
    loaded = tried ? loaded : load();
    tried = true;
    return loaded ? topology : NULL;
}

/* Returns a topology that includes L2 caches, or the usual one if that cannot be loaded. The usual topology leaves L2
 * caches out, because finding them reads several files for each core. */
static hwloc_topology_t with_l2_caches(void)
{
    static hwloc_topology_t detailed;
    if (!detailed)
        detailed = read_topology(HWLOC_OBJ_L2CACHE);
    return detailed ? detailed : topology;
}

hwloc_const_cpuset_t hf_machine_allowed(void)
{
    return allowed;
}

hwloc_obj_t *hf_machine_parts(Hf__Part kind, size_t *count)
{
    static const hwloc_obj_type_t types[] = {HWLOC_OBJ_CORE,     HWLOC_OBJ_PU,      HWLOC_OBJ_L3CACHE,
                                             HWLOC_OBJ_NUMANODE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_L2CACHE};
    hwloc_obj_t *parts = NULL;
    *count = 0;
    if (!hf_machine())
        return NULL;
    hwloc_topology_t machine = kind == HF__PART__PART_L2_CACHE ? with_l2_caches() : topology;
    hwloc_obj_type_t type = types[(size_t)kind < HF_COUNT_OF(types) ? kind : HF__PART__PART_CORE];
    if (type == HWLOC_OBJ_L2CACHE && hwloc_get_nbobjs_by_type(machine, type) <= 0)
        type = HWLOC_OBJ_CORE;
    if (type == HWLOC_OBJ_L3CACHE && hwloc_get_nbobjs_by_type(machine, type) <= 0)
        type = HWLOC_OBJ_PACKAGE;
    if (hwloc_get_nbobjs_by_type(machine, type) <= 0)
        type = type == HWLOC_OBJ_CORE ? HWLOC_OBJ_PU : HWLOC_OBJ_MACHINE;
    /* Keep the objects that have an allowed processor. If several share processors, as NUMA nodes can, keep only the
     * first. */
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_obj_by_type(machine, type, part));)
        if (hwloc_bitmap_intersects(part->cpuset, allowed) &&
            (!*count || !hwloc_bitmap_intersects(part->cpuset, parts[*count - 1]->cpuset)))
            *HF_APPEND(parts, *count) = part;
    return parts;
}

uint32_t hf_part_count(Hf__Part kind)
{
    size_t count;
    free(hf_machine_parts(kind, &count));
    return (uint32_t)HF_MAX(count, 1);
}
