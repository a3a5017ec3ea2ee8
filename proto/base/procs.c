#include "proto/base/procs.h"

#include <stdlib.h>
#include <string.h>

static size_t lower_bound(struct hf_procs set, uint32_t id)
{
    size_t low = 0, high = set.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set.ids[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool hf_procs_contain(struct hf_procs set, uint32_t id)
{
    size_t at = lower_bound(set, id);
    return at < set.count && set.ids[at] == id;
}

void hf_procs_add(struct hf_procs *set, uint32_t id)
{
    size_t at = lower_bound(*set, id);
    if (at < set->count && set->ids[at] == id)
        return;
    (void)HF_APPEND(set->ids, set->count);
    memmove(set->ids + at + 1, set->ids + at, (set->count - 1 - at) * sizeof *set->ids);
    set->ids[at] = id;
}

void hf_procs_unite(struct hf_procs *set, struct hf_procs other)
{
    for (size_t i = 0; i < other.count; i++)
        hf_procs_add(set, other.ids[i]);
}

void hf_procs_intersect(struct hf_procs *set, struct hf_procs other)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (hf_procs_contain(other, set->ids[i]))
            set->ids[kept++] = set->ids[i];
    set->count = kept;
}

void hf_procs_clear(struct hf_procs *set)
{
    free(set->ids);
    *set = (struct hf_procs){0};
}

void hf_runs_add(struct hf_runs *runs, uint32_t first, uint32_t count)
{
    if (runs->count && runs->values[runs->count - 2] + runs->values[runs->count - 1] == first) {
        runs->values[runs->count - 1] += count;
        return;
    }
    *HF_APPEND(runs->values, runs->count) = first;
    *HF_APPEND(runs->values, runs->count) = count;
}

bool hf_runs_contain(struct hf_runs runs, uint32_t id)
{
    for (size_t i = 0; i + 1 < runs.count; i += 2)
        if (id - runs.values[i] < runs.values[i + 1])
            return true;
    return false;
}

bool hf_runs_valid(struct hf_runs runs, uint32_t limit)
{
    uint64_t total = 0;
    for (size_t i = 0; i + 1 < runs.count; i += 2) {
        total += runs.values[i + 1];
        if ((uint64_t)runs.values[i] + runs.values[i + 1] > limit)
            return false;
    }
    return runs.count % 2 == 0 && total <= limit;
}
