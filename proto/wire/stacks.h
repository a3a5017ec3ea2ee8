/* Merges equal call stacks. */
#pragma once

#include "admin.pb-c.h"
#include "proto/base/map.h"

/* Adds `stack`'s threads to the equal stack in the list, or else appends a copy. `index` belongs to the list. */
void hf_stacks_merge(Hf__Stack ***list, size_t *count, struct hf_map *index, const Hf__Stack *stack);
