/* A "step" is one change to a job's record, such as applying a fact. This header is private to daemon/record/. */
#pragma once

#include "daemon/record/record.h"

struct hf_step {
    Hf__Record *record;
    uint64_t time_ms;
    struct hf_effects *effects;
    uint32_t changed_first, changed_end; /* the range of process ids whose spans this step may have split */
};

/* Returns the longest run of processes from `id` on, and before `end`, that share a world and a state. Splits spans so
 * that the run is exactly one span, whose state hf_change can then alter without affecting other processes. */
struct hf_proc hf_step_run(struct hf_step *step, uint32_t id, uint32_t end);

static inline struct hf_proc hf_step_proc(struct hf_step *step, uint32_t id)
{
    return hf_step_run(step, id, id + 1);
}

#define HF_EACH_RUN_TO_CHANGE(proc, step, first, end)                     \
    for (struct hf_proc proc = hf_step_run(step, first, end); proc.count; \
         proc = hf_step_run(step, proc.id + proc.count, end))

/* Returns a writable pointer to the processes' state. `proc` must come from hf_step_run or hf_step_proc. */
Hf__Span *hf_change(struct hf_proc proc);

static inline Hf__World *hf_change_world(const Hf__World *world)
{
    return (Hf__World *)world;
}

/* Merges adjacent spans that have become equal. No hf_proc from this step may be used afterwards. */
void hf_step_end(struct hf_step *step);

void hf_step_write_off(struct hf_step *step, struct hf_proc proc);

#define HF_EMIT(step, KIND, ...) \
    hf_effects_add((step)->effects, (struct hf_effect){.kind = HF_EFFECT_##KIND, __VA_ARGS__})
#define HF_EMIT_FOR(step, KIND, proc, ...) HF_EMIT(step, KIND, .first = (proc).id, .count = (proc).count, __VA_ARGS__)
