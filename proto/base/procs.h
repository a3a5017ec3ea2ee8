/* Sets of process ids. A process id is unique within its job, and never used again. */
#pragma once

#include "proto/base/util.h"

enum { HF_PROC_LIMIT = 1 << 24 };

/* Sorted, without repeats. All zeroes is the empty set. */
struct hf_procs {
    uint32_t *ids;
    size_t count;
};

/* A set that borrows a repeated field of a message. */
#define HF_PROCS_OF(message, field) ((struct hf_procs){(message)->field, (message)->n_##field})

bool hf_procs_contain(struct hf_procs set, uint32_t id);
void hf_procs_add(struct hf_procs *set, uint32_t id);
void hf_procs_unite(struct hf_procs *set, struct hf_procs other);
void hf_procs_intersect(struct hf_procs *set, struct hf_procs other);
void hf_procs_clear(struct hf_procs *set);

/* A group as it travels: pairs of a first id and a count, in any order. */
struct hf_runs {
    uint32_t *values;
    size_t count;
};

#define HF_RUNS_OF(message) ((struct hf_runs){(message)->group, (message)->n_group})

void hf_runs_add(struct hf_runs *runs, uint32_t first, uint32_t count);
bool hf_runs_contain(struct hf_runs runs, uint32_t id);

/* Whether `runs` is well formed, and names only ids below `limit`. */
bool hf_runs_valid(struct hf_runs runs, uint32_t limit);
