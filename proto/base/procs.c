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

struct hf_procs hf_procs_between(struct hf_procs set, uint32_t first, uint32_t end)
{
    size_t at = lower_bound(set, first), count = lower_bound(set, end) - at;
    return (struct hf_procs){count ? set.ids + at : NULL, count};
}

void hf_procs_remove_between(struct hf_procs *set, uint32_t first, uint32_t end)
{
    size_t at = lower_bound(*set, first), after = lower_bound(*set, end);
    if (at < after)
        memmove(set->ids + at, set->ids + after, (set->count - after) * sizeof *set->ids);
    set->count -= after - at;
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

uint64_t hf_runs_size(struct hf_runs runs)
{
    uint64_t size = 0;
    HF_RUNS_EACH (run, runs)
        size += run.end - run.first;
    return size;
}

void hf_runs_clear(struct hf_runs *runs)
{
    free(runs->values);
    *runs = (struct hf_runs){0};
}

/* Returns the index in `values` of the first run whose end (first id plus count) is at least `id`. */
static size_t first_reaching(struct hf_runs set, uint32_t id)
{
    size_t low = 0, high = set.count / 2;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set.values[2 * middle] + set.values[2 * middle + 1] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return 2 * low;
}

void hf_runs_insert(struct hf_runs *set, uint32_t first, uint32_t count)
{
    if (!count)
        return;
    uint32_t end = first + count;
    size_t at = first_reaching(*set, first), after = at;
    for (; after < set->count && set->values[after] <= end; after += 2) {
        first = HF_MIN(first, set->values[after]);
        end = HF_MAX(end, set->values[after] + set->values[after + 1]);
    }
    size_t tail = set->count - after;
    set->values = hf_make_room(set->values, set->count + 1, sizeof first);
    memmove(set->values + at + 2, set->values + after, tail * sizeof first);
    set->values[at] = first;
    set->values[at + 1] = end - first;
    set->count = at + 2 + tail;
}

bool hf_runs_cover(struct hf_runs set, uint32_t first, uint32_t count)
{
    size_t at = first_reaching(set, first + count);
    return at < set.count && set.values[at] <= first;
}

struct hf_procs hf_runs_list(struct hf_runs runs)
{
    struct hf_procs list = {hf_reallocate(NULL, hf_runs_size(runs), sizeof *list.ids), 0};
    HF_RUNS_EACH (run, runs)
        for (uint32_t id = run.first; id < run.end; id++)
            list.ids[list.count++] = id;
    return list;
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
