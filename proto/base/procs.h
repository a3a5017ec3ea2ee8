/* Sets of process ids. A process id is unique within its job, and never used again. */
#pragma once

#include "proto/base/util.h"

enum { HF_PROC_LIMIT = 1 << 24 };

/* A set of process ids, sorted and without repeats. A zeroed struct is the empty set. */
struct hf_procs {
    uint32_t *ids;
    size_t count;
};

/* Views a repeated field of a protobuf message as a set, without copying it. */
#define HF_PROCS_OF(message, field) ((struct hf_procs){(message)->field, (message)->n_##field})

bool hf_procs_contain(struct hf_procs set, uint32_t id);
/* Returns the set's ids in [first, end). The result is not a copy: it points into `set`. */
struct hf_procs hf_procs_between(struct hf_procs set, uint32_t first, uint32_t end);
void hf_procs_remove_between(struct hf_procs *set, uint32_t first, uint32_t end);
void hf_procs_add(struct hf_procs *set, uint32_t id);
void hf_procs_unite(struct hf_procs *set, struct hf_procs other);
void hf_procs_intersect(struct hf_procs *set, struct hf_procs other);
void hf_procs_clear(struct hf_procs *set);

/* A group of processes, as protobuf messages carry it. Each run of consecutive ids is a pair in `values`: the first id
 * and the number of ids. The runs may be in any order. */
struct hf_runs {
    uint32_t *values;
    size_t count;
};

#define HF_RUNS_OF(message) ((struct hf_runs){(message)->group, (message)->n_group})

/* These macros set the `group` field in a message's initializer: HF_JOB_FACT(LOST, HF_GROUP_OF_ONE(id), ...). */
#define HF_GROUP(runs) .n_group = (runs).count, .group = (runs).values
#define HF_GROUP_OF_ONE(id)             \
    .n_group = 2, .group = (uint32_t[]) \
    {                                   \
        (id), 1                         \
    }

struct hf_run {
    uint32_t first, end;
    size_t next;
};

#define HF_RUNS_EACH(run, runs) for (struct hf_run run = {0}; hf_runs_next(runs, &run);)

static inline bool hf_runs_next(struct hf_runs runs, struct hf_run *run)
{
    if (run->next + 1 >= runs.count)
        return false;
    const uint32_t *pair = runs.values + run->next;
    *run = (struct hf_run){pair[0], pair[0] + pair[1], run->next + 2};
    return true;
}

void hf_runs_add(struct hf_runs *runs, uint32_t first, uint32_t count);
bool hf_runs_contain(struct hf_runs runs, uint32_t id);
uint64_t hf_runs_size(struct hf_runs runs);
void hf_runs_clear(struct hf_runs *runs);

/* The first adds `count` ids from `first` on to `set`, and the second tells whether `set` has them all. Both need the
 * runs in `set` to be sorted, and neither to overlap nor to adjoin. */
void hf_runs_insert(struct hf_runs *set, uint32_t first, uint32_t count);
bool hf_runs_cover(struct hf_runs set, uint32_t first, uint32_t count);

/* Returns a list of all the ids, in the order of the runs. The caller frees it. */
struct hf_procs hf_runs_list(struct hf_runs runs);

/* Whether `runs` is well formed, and names only ids below `limit`. */
bool hf_runs_valid(struct hf_runs runs, uint32_t limit);
