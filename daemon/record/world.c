#include "daemon/record/world.h"

#include <stdlib.h>

#include "daemon/record/journal.h"
#include "daemon/record/outcome.h"
#include "proto/base/map.h"

/* How many ended spawns stay in the record, so that `holdfast ranks` still shows how the most recent ones ended. */
enum { PAST_SPAWNS_KEPT = 64 };

Hf__World *hf_world_add(struct hf_step *step, const Hf__Launch *launch, const Hf__JobRequest *request)
{
    Hf__Record *record = step->record;
    uint32_t size = hf_launch_size(launch);
    Hf__World *world =
        HF_NEW_MESSAGE(World, world, .first = record->proc_count, .size = size, .working = size,
                       .launch = hf_message_copy(launch), .request = request ? hf_message_copy(request) : NULL);
    *HF_APPEND(record->worlds, record->n_worlds) = world;
    *HF_APPEND(record->spans, record->n_spans) = HF_NEW_MESSAGE(Span, span, .first = world->first);
    record->proc_count += size;
    record->undrained_count += size;
    return world;
}

static Hf__Span forgotten_span(uint32_t first)
{
    return *HF_MESSAGE(Span, span, .first = first, .forgotten = true, .reported = true, .finalized = true,
                       .done_working = true, .exited = true, .drained = true, .written_off = true);
}

void hf_worlds_skip_to(struct hf_step *step, uint32_t id)
{
    Hf__Record *record = step->record;
    Hf__Span span = forgotten_span(record->proc_count);
    if (id == record->proc_count)
        return;
    *HF_APPEND(record->spans, record->n_spans) = hf_message_copy(&span);
    record->written_off_count += id - record->proc_count;
    record->proc_count = id;
}

void hf_world_launch(struct hf_step *step, const Hf__World *world)
{
    Hf__Record *record = step->record;
    if (record->finished) {
        /* The launch raced with the exit of the job's last process. This daemon has already finished the job, so make
         * the other daemons end it too. */
        record->status = hf_outcome_status(record);
        record->has_status = true;
        hf_outcome_publish_end(step);
    } else {
        hf_journal_launched(step, world);
    }
    HF_EMIT(step, LAUNCHED, .first = world->first, .count = record->proc_count - world->first);
}

void hf_world_abandon(struct hf_step *step, uint32_t first, uint32_t count)
{
    HF_EACH_RUN_TO_CHANGE (proc, step, first, first + count) {
        hf_step_write_off(step, proc);
        hf_change(proc)->retired = true;
    }
    HF_EMIT(step, KILL, .first = first, .count = count);
}

static void list_busy_nodes(const Hf__Record *record, struct hf_map *busy)
{
    HF_EACH_PLACEMENT (placement, record, record->world_first)
        HF_EACH_RUN (proc, record, placement.first, placement.end)
            if (hf_proc_is_running(proc))
                hf_map_put(busy, placement.node, busy);
}

/* Whether the world has ended and may be forgotten. Each of its processes must be drained (its children and output are
 * done), or share its node with a running process of the job. The latter is enough because a node reports all its
 * processes as drained at once, so the job will still wait for that report. */
static bool is_over(const Hf__Record *record, const Hf__World *world, struct hf_map *busy_nodes)
{
    HF_EACH_RUN (proc, record, world->first, world->first + world->size) {
        const Hf__Span *state = proc.state;
        /* Lost processes stay in the record, since later processes are told of them and may replace them. */
        if (!(state->exited || state->node_lost) || (!state->retired && (state->lost || state->cut_short)))
            return false;
        if (!state->drained && !busy_nodes->count)
            list_busy_nodes(record, busy_nodes);
        for (struct hf_proc each = proc; !state->drained && each.id < proc.id + proc.count;) {
            struct hf_placement placement = hf_proc_placement(each);
            if (!hf_map_get(busy_nodes, placement.node))
                return false;
            each.id = placement.end;
        }
    }
    for (size_t i = 0; i < record->n_open_requests; i++)
        if (record->open_requests[i]->proc_count && record->open_requests[i]->first_proc == world->first)
            return false;
    return true;
}

static bool is_in_mpi(const Hf__Record *record, const Hf__World *world)
{
    HF_EACH_RUN (proc, record, world->first, world->first + world->size)
        if (!hf_proc_is_running(proc) || proc.state->retired || (proc.state->finalized && !proc.state->in_finalize))
            return false;
    return true;
}

bool hf_worlds_list_running(const Hf__Record *record, struct hf_procs *running)
{
    struct hf_map busy_nodes = {0};
    bool is_settled = true;
    for (size_t i = hf_record_world_index(record, record->world_first) + 1; is_settled && i < record->n_worlds; i++) {
        if (is_in_mpi(record, record->worlds[i]))
            hf_procs_add(running, record->worlds[i]->first);
        else
            is_settled = is_over(record, record->worlds[i], &busy_nodes);
    }
    hf_map_clear(&busy_nodes);
    return is_settled;
}

struct hf_procs hf_worlds_list_past(const Hf__Record *record)
{
    struct hf_procs past = {0};
    struct hf_map busy_nodes = {0};
    size_t current = hf_record_world_index(record, record->world_first);
    /* List the worlds from before a restart only if all of them are over. A replacement process refers to the world of
     * the process that it replaced, so those worlds must be forgotten together. */
    while (past.count < current && is_over(record, record->worlds[past.count], &busy_nodes))
        hf_procs_add(&past, record->worlds[past.count]->first);
    size_t retired = past.count = past.count == current ? current : 0;
    for (size_t i = current + 1; record->n_worlds > current + PAST_SPAWNS_KEPT && i < record->n_worlds; i++)
        if (hf_world_is_spawn(record->worlds[i]) && is_over(record, record->worlds[i], &busy_nodes))
            hf_procs_add(&past, record->worlds[i]->first);
    past.count -= HF_MIN(past.count - retired, PAST_SPAWNS_KEPT);
    hf_map_clear(&busy_nodes);
    return past;
}

static void forget(struct hf_step *step, const Hf__World *world)
{
    Hf__Record *record = step->record;
    for (size_t i = 0; i < record->n_worlds; i++) {
        Hf__World *child = record->worlds[i];
        if (hf_world_is_spawn(child) && child->parent == world->first) {
            child->parent = world->parent;
            child->disconnected |= world->disconnected;
        }
    }
    HF_EACH_RUN_TO_CHANGE (proc, step, world->first, world->first + world->size) {
        hf_outcome_forget(record, proc);
        record->undrained_count -= proc.state->drained ? 0 : proc.count;
        *hf_change(proc) = forgotten_span(proc.id);
    }
    HF_EMIT(step, FORGOTTEN, .first = world->first, .count = world->size);
}

void hf_worlds_forget(struct hf_step *step, struct hf_procs firsts)
{
    Hf__Record *record = step->record;
    for (size_t i = 0; firsts.count && i < record->n_worlds; i++)
        if (hf_procs_contain(firsts, record->worlds[i]->first))
            forget(step, record->worlds[i]);
    size_t kept = 0;
    for (size_t i = 0; firsts.count && i < record->n_worlds; i++) {
        if (hf_procs_contain(firsts, record->worlds[i]->first))
            hf_message_free(record->worlds[i]);
        else
            record->worlds[kept++] = record->worlds[i];
    }
    record->n_worlds = firsts.count ? kept : record->n_worlds;
}
