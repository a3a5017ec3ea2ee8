/* The places on this machine that ranks can be bound to, in the order in which a job's ranks take them. */
#pragma once

#include "proto/loop/machine.h"

struct hf_place {
    hwloc_cpuset_t taken; /* the cores or threads that are the rank's alone */
    hwloc_cpuset_t bound; /* those, or the larger parts that hold them */
};

struct hf_places {
    struct hf_place *all;
    size_t count;
};

/* For `count` ranks with these numbers of threads, and then for as many again while there is room. With `share`, there
 * are at least `count`, which may overlap. There are none if the machine cannot be read. */
struct hf_places hf_places_list(const Hf__Affinity *affinity, const uint32_t *threads, size_t count, bool share);
void hf_places_free(struct hf_places places);

/* As in "processors 2,10, core 2, package 0". The caller frees the text. */
char *hf_place_describe(const struct hf_place *place);
