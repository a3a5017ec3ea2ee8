#include "daemon/record/procs.h"

#include <assert.h>

static const Hf__World *forgotten_world(void)
{
    static const char name[] = "a forgotten node";
    static const uint32_t ends[] = {UINT32_MAX}, zeroes[] = {0};
    static const uint64_t nodes[] = {0};
    static const Hf__Launch launch = {.n_ends = 1,
                                      .ends = (uint32_t *)ends,
                                      .nodes = (uint64_t *)nodes,
                                      .apps = (uint32_t *)zeroes,
                                      .name_offsets = (uint32_t *)zeroes,
                                      .names = {sizeof name, (uint8_t *)name}};
    static const Hf__JobRequest request = {.body_case = HF__JOB_REQUEST__BODY_SPAWN};
    static const Hf__World world = {
        .size = UINT32_MAX, .launch = (Hf__Launch *)&launch, .request = (Hf__JobRequest *)&request};
    return &world;
}

size_t hf_record_span_index(const Hf__Record *record, uint32_t id)
{
    size_t low = 0, high = record->n_spans;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (record->spans[middle]->first <= id)
            low = middle;
        else
            high = middle;
    }
    return low;
}

size_t hf_record_world_index(const Hf__Record *record, uint32_t id)
{
    size_t low = 0, high = record->n_worlds;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (record->worlds[middle]->first + record->worlds[middle]->size <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct hf_proc hf_record_run(const Hf__Record *record, uint32_t id, uint32_t end)
{
    end = HF_MIN(end, record->proc_count);
    if (id >= end)
        return (struct hf_proc){.id = id, .record = record};
    size_t span = hf_record_span_index(record, id);
    const Hf__Span *state = record->spans[span];
    const Hf__World *world = state->forgotten ? forgotten_world() : record->worlds[hf_record_world_index(record, id)];
    assert(state->first <= id && world->first <= id);
    if (span + 1 < record->n_spans)
        end = HF_MIN(end, record->spans[span + 1]->first);
    /* Return a repair's processes one at a time, since each replaces a different original process. */
    end = hf_world_is_repair(world) ? id + 1 : HF_MIN(end, world->first + world->size);
    return (struct hf_proc){id, end - id, record, world, state};
}

struct hf_proc hf_record_proc(const Hf__Record *record, uint32_t id)
{
    return hf_record_run(record, id, id + 1);
}

static struct hf_placement placement_at(const Hf__World *world, size_t world_index, size_t index)
{
    const Hf__Launch *launch = world->launch;
    return (struct hf_placement){.first = world->first + (index ? launch->ends[index - 1] : 0),
                                 .end = world->first + launch->ends[index],
                                 .node = launch->nodes[index],
                                 .world = world,
                                 .world_index = world_index,
                                 .index = index};
}

bool hf_record_next_placement(const Hf__Record *record, struct hf_placement *placement)
{
    size_t world = placement->world_index, index = placement->index + 1;
    if (!placement->world || index == placement->world->launch->n_ends) {
        world = placement->world ? world + 1 : hf_record_world_index(record, placement->end);
        index = 0;
    }
    if (world == record->n_worlds)
        return false;
    *placement = placement_at(record->worlds[world], world, index);
    return true;
}

struct hf_placement hf_proc_placement(struct hf_proc proc)
{
    const Hf__Launch *launch = proc.world->launch;
    return placement_at(proc.world, 0, hf_run_containing(launch->ends, launch->n_ends, proc.id - proc.world->first));
}

bool hf_record_has_proc_on(const Hf__Record *record, uint64_t node, uint32_t first, uint32_t end)
{
    HF_EACH_PLACEMENT (placement, record, first)
        if (placement.node == node)
            return placement.first < end;
    return false;
}

struct hf_runs hf_record_undrained_on(const Hf__Record *record, uint64_t node)
{
    struct hf_runs undrained = {0};
    HF_EACH_PLACEMENT (placement, record, 0)
        if (placement.node == node)
            HF_EACH_RUN (proc, record, placement.first, placement.end)
                if (!proc.state->drained)
                    hf_runs_add(&undrained, proc.id, proc.count);
    return undrained;
}

struct hf_proc hf_proc_original(struct hf_proc proc)
{
    if (!hf_world_is_repair(proc.world))
        return proc;
    return hf_record_proc(proc.record, proc.world->originals[proc.id - proc.world->first]);
}

struct hf_proc hf_proc_newest(struct hf_proc proc)
{
    while (proc.state->successor)
        proc = hf_record_proc(proc.record, proc.state->successor);
    return proc;
}

struct hf_proc hf_record_rank(const Hf__Record *record, uint32_t rank)
{
    return rank < record->world_size ? hf_proc_newest(hf_record_proc(record, record->world_first + rank))
                                     : (struct hf_proc){0};
}

uint32_t hf_record_reader(const Hf__Record *record)
{
    return record->world_first + HF_MIN(record->spec->input_rank, record->world_size - 1);
}

uint64_t hf_proc_node(struct hf_proc proc)
{
    return hf_proc_placement(proc).node;
}

const char *hf_proc_node_name(struct hf_proc proc)
{
    return hf_launch_node_name(proc.world->launch, hf_proc_placement(proc).index);
}

uint32_t hf_proc_app_number(struct hf_proc proc)
{
    return proc.world->launch->apps[hf_proc_placement(proc).index];
}

const Hf__App *hf_proc_app(struct hf_proc proc)
{
    assert(!proc.state->forgotten);
    const Hf__World *home = hf_proc_original(proc).world;
    return (home->request ? home->request->spawn->apps : proc.record->spec->apps)[hf_proc_app_number(proc)];
}
