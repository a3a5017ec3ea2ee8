#include "daemon/record/roster.h"

#include <stdlib.h>

#include "daemon/record/requests.h"
#include "daemon/record/vetting.h"
#include "daemon/record/world.h"
#include "proto/base/map.h"
#include "proto/wire/context.h"

/* Returns a copy of a spawn's request, with `shift` added to its process ids. The addition wraps at 2^32, so a negated
 * shift subtracts. */
static Hf__JobRequest *shift_request(const Hf__JobRequest *request, uint32_t shift)
{
    Hf__JobRequest *copy = hf_message_copy(request);
    copy->proc += shift;
    for (size_t i = 0; i < copy->n_group; i += 2)
        copy->group[i] += shift;
    copy->spawn->context += (uint64_t)shift << HF_CONTEXT_COUNTER_BITS;
    /* Clear the numbering that restored parents pass to new children (libmpi/client/renumbering.h). These children will
     * be restored too, and so have it in their images. */
    copy->spawn->job = copy->spawn->job_number = copy->spawn->proc_shift = 0;
    return copy;
}

static Hf__Launch *layout_of(const Hf__Record *record, const Hf__World *world)
{
    Hf__Launch *layout = hf_message_copy(world->layout ? world->layout : world->launch);
    /* If the job was restored before it spawned this world, give the world's logical nodes new ids. Its processes share
     * no memory with the restored ones, even on the same host. */
    if (!world->layout && record->worlds[hf_record_world_index(record, record->world_first)]->layout)
        for (size_t i = 0; i < layout->n_nodes; i++)
            layout->nodes[i] = hf_hash_add(hf_hash_add(layout->nodes[i], record->id), record->restarts) | 1;
    return layout;
}

static Hf__SavedSpawn *save_spawn(const Hf__Record *record, const Hf__World *world, struct hf_procs spawns)
{
    uint32_t base = record->world_first;
    Hf__SavedSpawn *saved =
        HF_NEW_MESSAGE(SavedSpawn, saved_spawn, .first = world->first - base, .layout = layout_of(record, world),
                       .request = shift_request(world->request, -base), .disconnected = world->disconnected);
    /* Save the nearest ancestor that is also in the snapshot as this world's parent. The world counts as disconnected
     * if any ancestor that is skipped was. */
    while (hf_world_is_spawn(world) && world->parent > base && !hf_procs_contain(spawns, world->parent))
        saved->disconnected |= (world = hf_record_proc(record, world->parent).world)->disconnected;
    saved->parent = world->parent - HF_MIN(world->parent, base);
    return saved;
}

Hf__Roster *hf_roster_make(const Hf__Record *record, struct hf_procs spawns, uint32_t status)
{
    uint32_t base = record->world_first;
    size_t own = hf_record_world_index(record, base);
    Hf__Roster *roster = HF_NEW_MESSAGE(Roster, roster, .layout = layout_of(record, record->worlds[own]),
                                        .id_count = record->proc_count - base, .status = status);
    for (size_t i = own + 1; i < record->n_worlds; i++) {
        const Hf__World *world = record->worlds[i];
        if (hf_world_is_spawn(world) && hf_procs_contain(spawns, world->first))
            *HF_APPEND(roster->spawns, roster->n_spawns) = save_spawn(record, world, spawns);
    }
    for (size_t i = 0; i < record->n_names; i++) {
        Hf__PublishedName *name = *HF_APPEND(roster->names, roster->n_names) = hf_message_copy(record->names[i]);
        name->publisher -= base;
    }
    return roster;
}

static bool is_whole_spawn(const Hf__Roster *roster, const Hf__SavedSpawn *saved)
{
    const Hf__JobRequest *request = saved->request;
    bool has_parent = !saved->parent;
    for (size_t i = 0; roster->spawns[i] != saved; i++)
        has_parent |= roster->spawns[i]->first == saved->parent;
    return has_parent && request && request->body_case == HF__JOB_REQUEST__BODY_SPAWN &&
           hf_request_is_well_formed(&(Hf__Record){.proc_count = saved->first}, request) && saved->layout &&
           hf_launch_is_whole(saved->layout, request->spawn->n_apps);
}

static bool is_whole(const Hf__Roster *roster, const Hf__JobSpec *spec)
{
    uint64_t end = 0;
    for (size_t i = 0; i < spec->n_apps; i++)
        end += spec->apps[i]->ranks;
    bool whole = roster->layout && hf_launch_is_whole(roster->layout, spec->n_apps) &&
                 hf_launch_size(roster->layout) == end && roster->n_spawns <= HF_SAVED_SPAWN_LIMIT;
    for (size_t i = 0; whole && i < roster->n_spawns; i++)
        if ((whole = roster->spawns[i]->first >= end && is_whole_spawn(roster, roster->spawns[i])))
            end = (uint64_t)roster->spawns[i]->first + hf_launch_size(roster->spawns[i]->layout);
    for (size_t i = 0; i < roster->n_names; i++)
        whole &= roster->names[i]->service && roster->names[i]->publisher < roster->id_count;
    return whole && end <= roster->id_count && roster->id_count <= HF_PROC_LIMIT;
}

Hf__Roster *hf_roster_decode(const Hf__JobSpec *spec)
{
    Hf__Roster *roster = hf_message_decode(&hf__roster__descriptor, spec->roster);
    if (roster && is_whole(roster, spec))
        return roster;
    hf_message_free(roster);
    return NULL;
}

uint32_t hf_roster_size(const Hf__Roster *roster)
{
    uint32_t size = hf_launch_size(roster->layout);
    for (size_t i = 0; i < roster->n_spawns; i++)
        size += hf_launch_size(roster->spawns[i]->layout);
    return size;
}

uint32_t hf_roster_part(const Hf__Roster *roster, uint32_t id)
{
    uint32_t before = hf_launch_size(roster->layout);
    if (id < before)
        return id;
    for (size_t i = 0; i < roster->n_spawns; before += hf_launch_size(roster->spawns[i++]->layout))
        if (id - roster->spawns[i]->first < hf_launch_size(roster->spawns[i]->layout))
            return before + id - roster->spawns[i]->first;
    return HF_NO_PART;
}

struct hf_runs hf_roster_procs(const Hf__Roster *roster, const Hf__Record *record)
{
    struct hf_runs procs = {0};
    hf_runs_add(&procs, record->world_first, hf_launch_size(roster->layout));
    for (size_t i = 0; i < roster->n_spawns; i++)
        hf_runs_add(&procs, record->world_first + roster->spawns[i]->first, hf_launch_size(roster->spawns[i]->layout));
    return procs;
}

/* Adds a world with the logical nodes `layout` to the record. `all` says on which node each of the roster's processes
 * is to run. `*part` is the index in `all` of the world's first process, and is advanced past the world. */
static Hf__World *add_world(struct hf_step *step, const Hf__Launch *layout, const Hf__JobRequest *request,
                            const Hf__Launch *all, uint32_t *part)
{
    Hf__Launch *launch = HF_NEW_MESSAGE(Launch, launch, );
    for (uint32_t i = 0, first = 0; i < layout->n_ends; first = layout->ends[i++]) {
        size_t at = HF_MIN(hf_run_containing(all->ends, all->n_ends, *part + first), all->n_ends - 1);
        hf_launch_add(launch, &(Hf__Member){.id = all->nodes[at], .name = (char *)hf_launch_node_name(all, at)},
                      layout->apps[i], layout->ends[i] - first);
    }
    *part += hf_launch_size(layout);
    Hf__World *world = hf_world_add(step, launch, request);
    world->layout = hf_message_copy(layout);
    hf_message_free(launch);
    return world;
}

void hf_roster_launch(struct hf_step *step, const Hf__Roster *roster, const Hf__Launch *launch)
{
    Hf__Record *record = step->record;
    uint32_t base = record->proc_count, part = 0;
    const Hf__World *own =
        roster ? add_world(step, roster->layout, NULL, launch, &part) : hf_world_add(step, launch, NULL);
    for (size_t i = 0; roster && i < roster->n_spawns; i++) {
        const Hf__SavedSpawn *saved = roster->spawns[i];
        Hf__JobRequest *request = shift_request(saved->request, base);
        hf_worlds_skip_to(step, base + saved->first);
        Hf__World *world = add_world(step, saved->layout, request, launch, &part);
        world->parent = base + saved->parent;
        world->disconnected = saved->disconnected;
        hf_message_free(request);
    }
    for (size_t i = 0; roster && i < roster->n_names; i++) {
        Hf__PublishedName *name = *HF_APPEND(record->names, record->n_names) = hf_message_copy(roster->names[i]);
        name->publisher += base;
    }
    if (roster) {
        hf_worlds_skip_to(step, base + roster->id_count);
        record->least_status = roster->status;
    }
    hf_world_launch(step, own);
}
