/* Lists this machine's "places", the sets of processors that ranks can be bound to, in the order of their use. */
#pragma once

#include "proto/loop/machine.h"

struct hf_place {
    hwloc_cpuset_t taken; /* the cores or hardware threads that are reserved for the rank */
    hwloc_cpuset_t bound; /* `taken`, widened to whole packages or other objects if the user binds to those */
};

struct hf_places {
    struct hf_place *all;
    size_t count;
};

/* Lists places for `count` ranks, where rank i has `threads[i]` threads, and repeats that pattern until the machine is
 * full. With `share`, cores are reused until there are at least `count` places. The list is empty if hwloc fails. */
struct hf_places hf_places_list(const Hf__Affinity *affinity, const uint32_t *threads, size_t count, bool share);

/* Returns the place that a rank file gives, which is empty if this machine lacks one of its cores. */
struct hf_place hf_place_pinned(const Hf__Pinning *pinning);

void hf_places_free(struct hf_places places);

/* Describes a place, as in "processors 2,10, core 2, package 0". The caller frees the text. */
char *hf_place_describe(const struct hf_place *place);
