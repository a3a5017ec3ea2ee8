/* Reads a job's processes from its record. The record has no object for each process. Instead it has spans of processes
 * that are in the same state, and placements of processes that run on the same node. */
#pragma once

#include "daemon/record/launch.h"
#include "proto/base/procs.h"
#include "proto/wire/message.h"
#include "record.pb-c.h"

/* Refers to one process, or to `count` consecutive processes of one world that are in the same state. It is valid until
 * the record changes. If the record has forgotten the process, `world` points to a dummy whose node id is 0. */
struct hf_proc {
    uint32_t id, count;
    const Hf__Record *record;
    const Hf__World *world;
    const Hf__Span *state;
};

/* Looks up one process. The result's `count` is 0 if no process has that id yet. */
struct hf_proc hf_record_proc(const Hf__Record *record, uint32_t id);

/* Returns the longest run of processes from `id` on, and before `end`, that share a world and a state. The result's
 * `count` is 0 if there is no such process. */
struct hf_proc hf_record_run(const Hf__Record *record, uint32_t id, uint32_t end);

#define HF_EACH_RUN(proc, record, first, end)                                 \
    for (struct hf_proc proc = hf_record_run(record, first, end); proc.count; \
         proc = hf_record_run(record, proc.id + proc.count, end))

/* Consecutive processes of one world that run one program on one node. */
struct hf_placement {
    uint32_t first, end;
    uint64_t node;
    const Hf__World *world;
    size_t world_index, index;
};

/* Loops over every placement of the world that contains process `from`, and of all later worlds. */
#define HF_EACH_PLACEMENT(placement, record, from) \
    for (struct hf_placement placement = {.end = (from)}; hf_record_next_placement(record, &placement);)

bool hf_record_next_placement(const Hf__Record *record, struct hf_placement *placement);

/* The placement that contains process `proc.id`. Its `world_index` is not set. */
struct hf_placement hf_proc_placement(struct hf_proc proc);

/* Whether any process with an id from `first` up to `end` was placed on the node, even if the process has ended. */
bool hf_record_has_proc_on(const Hf__Record *record, uint64_t node, uint32_t first, uint32_t end);

/* Returns the node's processes that are not yet "drained": they or their children still run, or the sink has not
 * acknowledged all their output. The caller frees the runs. */
struct hf_runs hf_record_undrained_on(const Hf__Record *record, uint64_t node);

/* The process that has this rank in the job's MPI_COMM_WORLD after any repairs. `count` is 0 for an invalid rank. */
struct hf_proc hf_record_rank(const Hf__Record *record, uint32_t rank);

/* Returns the id of the process that gets the job's standard input. */
uint32_t hf_record_reader(const Hf__Record *record);

uint64_t hf_proc_node(struct hf_proc proc);
const char *hf_proc_node_name(struct hf_proc proc);
uint32_t hf_proc_app_number(struct hf_proc proc);
const Hf__App *hf_proc_app(struct hf_proc proc);

static inline bool hf_world_is_spawn(const Hf__World *world)
{
    return world->request && world->request->body_case == HF__JOB_REQUEST__BODY_SPAWN;
}

static inline bool hf_world_is_repair(const Hf__World *world)
{
    return world->n_originals;
}

/* These two return the first process id and the size of the process's MPI_COMM_WORLD. A replacement that a repair
 * started is the only process in its MPI_COMM_WORLD. */
static inline uint32_t hf_proc_world_first(struct hf_proc proc)
{
    return hf_world_is_repair(proc.world) ? proc.id : proc.world->first;
}

static inline uint32_t hf_proc_world_size(struct hf_proc proc)
{
    return hf_world_is_repair(proc.world) ? 1 : proc.world->size;
}

static inline uint32_t hf_proc_rank(struct hf_proc proc)
{
    return proc.id - hf_proc_world_first(proc);
}

/* If `proc` is a replacement, returns the process that held its rank before any repair. Otherwise returns `proc`. */
struct hf_proc hf_proc_original(struct hf_proc proc);

/* The process's latest replacement, or the process itself if it was never replaced. */
struct hf_proc hf_proc_newest(struct hf_proc proc);

/* The rank to show to users. A replacement is shown with the rank of the process that it replaces. */
static inline uint32_t hf_proc_known_rank(struct hf_proc proc)
{
    return hf_proc_rank(hf_proc_original(proc));
}

/* Whether the process, or the original process that it replaces, was started by a spawn. */
static inline bool hf_proc_is_spawned(struct hf_proc proc)
{
    return hf_world_is_spawn(hf_proc_original(proc).world);
}

static inline bool hf_proc_is_running(struct hf_proc proc)
{
    return !proc.state->exited && !proc.state->lost && !proc.state->node_lost;
}

static inline bool hf_proc_holds_slot(struct hf_proc proc)
{
    return !proc.state->lost && !proc.state->finalized && !proc.state->exited && !proc.state->retired;
}

/* Whether users still see the process as one of the job's. It stops being current when the record forgets it, a repair
 * replaces it, or a restart or a failed spawn discards ("retires") it. */
static inline bool hf_proc_is_current(struct hf_proc proc)
{
    return !proc.state->retired && !proc.state->successor && !proc.state->forgotten;
}

/* Whether the process was run without a launcher, and so started its own daemon. */
static inline bool hf_proc_is_singleton(struct hf_proc proc)
{
    return proc.record->spec->singleton && !proc.id;
}

/* Whether the process was started by another launcher, such as srun, rather than by a daemon. */
static inline bool hf_proc_is_adopted(struct hf_proc proc)
{
    return proc.record->spec->adopted && !proc.state->forgotten && !proc.world->first;
}

/* The first function returns the index of the span that contains process `id`. The second returns the index of the
 * world that contains it, or of the next world if the process's own has been forgotten. */
size_t hf_record_span_index(const Hf__Record *record, uint32_t id);
size_t hf_record_world_index(const Hf__Record *record, uint32_t id);
