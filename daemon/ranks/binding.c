#include "daemon/ranks/binding.h"

#include <stdlib.h>

struct parts {
    hwloc_obj_t *all;
    size_t count;
};

static struct parts parts_of(Hf__Part kind)
{
    struct parts parts;
    parts.all = hf_machine_parts(kind, &parts.count);
    return parts;
}

static bool is_above_cores(Hf__Part kind)
{
    return kind != HF__PART__PART_CORE && kind != HF__PART__PART_THREAD;
}

/* Adds a place (the processors for one rank) with `width` free cores or hardware threads from `region`, and removes
 * them from the free set `left`. Returns false if too few are free. */
static bool add_place(struct hf_places *places, struct parts units, hwloc_cpuset_t left, hwloc_const_cpuset_t region,
                      size_t width)
{
    hwloc_cpuset_t taken = hwloc_bitmap_alloc();
    for (size_t i = 0; i < units.count && width; i++) {
        hwloc_const_cpuset_t unit = units.all[i]->cpuset;
        if (hwloc_bitmap_intersects(unit, left) && hwloc_bitmap_intersects(unit, region)) {
            hwloc_bitmap_or(taken, taken, unit);
            width--;
        }
    }
    if (width) {
        hwloc_bitmap_free(taken);
        return false;
    }
    hwloc_bitmap_and(taken, taken, left);
    hwloc_bitmap_andnot(left, left, taken);
    *HF_APPEND(places->all, places->count) = (struct hf_place){taken, hwloc_bitmap_dup(taken)};
    return true;
}

static void widen(struct hf_places places, Hf__Part kind)
{
    struct parts parts = parts_of(kind);
    for (struct hf_place *place = places.all; place < places.all + places.count; place++) {
        for (size_t i = 0; i < parts.count; i++)
            if (hwloc_bitmap_intersects(parts.all[i]->cpuset, place->taken))
                hwloc_bitmap_or(place->bound, place->bound, parts.all[i]->cpuset);
        hwloc_bitmap_and(place->bound, place->bound, hf_machine_allowed());
    }
    free(parts.all);
}

static size_t units_in(struct parts units, const struct hwloc_obj *part)
{
    size_t count = 0;
    for (size_t i = 0; i < units.count; i++)
        count += hwloc_bitmap_intersects(units.all[i]->cpuset, part->cpuset);
    return count;
}

/* Returns the most cores or hardware threads that a multithreaded rank may get. The rank must fit in the object that it
 * is bound to, such as a package, and `affinity->run` ranks must fit in each of the `regions` that ranks are spread
 * over. */
static size_t widest_for_threads(const Hf__Affinity *affinity, struct parts units, struct parts regions)
{
    size_t widest = units.count;
    if (regions.count && affinity->run)
        widest = units_in(units, regions.all[0]) / affinity->run;
    struct parts bounds = is_above_cores(affinity->bind_to) ? parts_of(affinity->bind_to) : (struct parts){0};
    if (bounds.count)
        widest = HF_MIN(widest, units_in(units, bounds.all[0]));
    free(bounds.all);
    return HF_MAX(widest, 1);
}

/* Adds places until the machine is full, going round-robin over `regions` (such as packages) and taking `run` places
 * from each. Place i has `widths[i % count]` cores or hardware threads. */
static void add_places(struct hf_places *places, struct parts units, struct parts regions, uint32_t run,
                       const size_t *widths, size_t count)
{
    hwloc_cpuset_t left = hwloc_bitmap_dup(hf_machine_allowed());
    for (bool any = true; any;) {
        any = false;
        for (size_t i = 0; i < regions.count; i++)
            for (uint32_t k = 0;
                 k < run && add_place(places, units, left, regions.all[i]->cpuset, widths[places->count % count]); k++)
                any = true;
    }
    while (add_place(places, units, left, hf_machine_allowed(), widths[places->count % count]))
        continue;
    hwloc_bitmap_free(left);
}

struct hf_places hf_places_list(const Hf__Affinity *affinity, const uint32_t *threads, size_t count, bool share)
{
    struct hf_places places = {0};
    struct parts units = parts_of(affinity->bind_to == HF__PART__PART_THREAD ? affinity->bind_to : HF__PART__PART_CORE);
    if (!units.count)
        return places;
    struct parts regions = is_above_cores(affinity->spread_over) ? parts_of(affinity->spread_over) : (struct parts){0};
    size_t *widths = hf_allocate(count * sizeof *widths), widest = widest_for_threads(affinity, units, regions);
    for (size_t i = 0; i < count; i++)
        widths[i] = affinity->width ? HF_MIN(affinity->width, units.count) : HF_MIN(threads[i], widest);
    do
        add_places(&places, units, regions, HF_MAX(affinity->run, 1), widths, count);
    while (share && places.count < count);
    if (is_above_cores(affinity->bind_to))
        widen(places, affinity->bind_to);
    free(widths);
    free(regions.all);
    free(units.all);
    return places;
}

struct hf_place hf_place_pinned(const Hf__Pinning *pinning)
{
    struct parts cores = parts_of(HF__PART__PART_CORE), packages = parts_of(HF__PART__PART_PACKAGE);
    bool is_whole = cores.count && (!pinning->within_case || pinning->package < packages.count);
    size_t count = 0;
    for (size_t i = 0; is_whole && i < cores.count; i++)
        if (!pinning->within_case ||
            hwloc_bitmap_intersects(cores.all[i]->cpuset, packages.all[pinning->package]->cpuset))
            cores.all[count++] = cores.all[i];
    const uint32_t all[] = {0, (uint32_t)count}, *runs = pinning->n_cores > 1 ? pinning->cores : all;
    hwloc_cpuset_t taken = hwloc_bitmap_alloc();
    for (size_t run = 0; is_whole && run + 1 < HF_MAX(pinning->n_cores, 2); run += 2)
        for (uint64_t i = runs[run]; i < (uint64_t)runs[run] + runs[run + 1] && (is_whole = i < count); i++)
            hwloc_bitmap_or(taken, taken, cores.all[i]->cpuset);
    if (is_whole)
        hwloc_bitmap_and(taken, taken, hf_machine_allowed());
    else
        hwloc_bitmap_zero(taken);
    free(cores.all);
    free(packages.all);
    return (struct hf_place){taken, hwloc_bitmap_dup(taken)};
}

void hf_places_free(struct hf_places places)
{
    for (size_t i = 0; i < places.count; i++) {
        hwloc_bitmap_free(places.all[i].taken);
        hwloc_bitmap_free(places.all[i].bound);
    }
    free(places.all);
}

/* Writes a phrase such as "cores 2-3" for the objects of this type that `set` touches. Processors have the kernel's
 * numbers, and cores and packages have hwloc's logical indexes. */
static void describe_parts(char *text, size_t room, const char *name, hwloc_obj_type_t type, hwloc_const_cpuset_t set)
{
    char list[256];
    hwloc_bitmap_t numbers = hwloc_bitmap_alloc();
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_obj_covering_cpuset_by_type(hf_machine(), set, type, part));)
        hwloc_bitmap_set(numbers, type == HWLOC_OBJ_PU ? part->os_index : part->logical_index);
    int count = hwloc_bitmap_weight(numbers);
    hwloc_bitmap_list_snprintf(list, sizeof list, numbers);
    hwloc_bitmap_free(numbers);
    if (count)
        snprintf(text, room, "%s%s %s", name, count > 1 ? "s" : "", list);
}

char *hf_place_describe(const struct hf_place *place)
{
    char processors[300] = "", cores[300] = "", packages[300] = "";
    describe_parts(processors, sizeof processors, "processor", HWLOC_OBJ_PU, place->bound);
    describe_parts(cores, sizeof cores, ", core", HWLOC_OBJ_CORE, place->bound);
    describe_parts(packages, sizeof packages, ", package", HWLOC_OBJ_PACKAGE, place->bound);
    return hf_format("%s%s%s", processors, cores, packages);
}
