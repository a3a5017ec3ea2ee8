#include "daemon/ranks/welcome.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/ranks/control_block.h"
#include "daemon/record/snapshots.h"

/* Adds the processes from `first` up to `end`, which run on `node`, to the map. `node` is 0 for processes that the
 * record has forgotten. A mailbox index is given only for processes on this daemon's node. */
static void add_range(Hf__ProcMap *map, const struct hf_job *job, uint64_t node, uint32_t first, uint32_t end)
{
    const struct hf_rank *rank = hf_rank_find(job, first);
    Hf__ProcRange *last = map->n_proc_range ? map->proc_range[map->n_proc_range - 1] : NULL;
    /* Ranks of different jobs share no memory, so they must not seem to be on the same node. Adding the job's number
     * gives the node a different id in each job. */
    node += job->record->number;
    if (last && last->node == node && (!rank || rank->mailbox == last->first_mailbox + last->count))
        last->count += end - first;
    else
        *HF_APPEND(map->proc_range, map->n_proc_range) =
            HF_NEW_MESSAGE(ProcRange, proc_range, .first_proc = first, .count = end - first, .node = node,
                           .first_mailbox = rank ? rank->mailbox : 0);
}

/* Returns the id of the node that the process counts as being on, and lowers `*end` to where that changes. A restored
 * rank keeps its logical node, which it shares with no process that was spawned since. */
static uint64_t logical_node_of(const struct hf_placement *placement, uint32_t proc, uint32_t *end)
{
    const Hf__World *world = placement->world;
    if (!world->layout)
        return placement->node;
    size_t run = hf_run_containing(world->layout->ends, world->layout->n_ends, proc - world->first);
    *end = HF_MIN(*end, world->first + world->layout->ends[run]);
    return ~world->layout->nodes[run];
}

Hf__ProcMap *hf_welcome_proc_map(const struct hf_job *job, uint32_t first, uint32_t end)
{
    Hf__ProcMap *map = HF_NEW_MESSAGE(ProcMap, proc_map, );
    HF_EACH_PLACEMENT (placement, job->record, first) {
        if (first < HF_MIN(placement.first, end))
            add_range(map, job, 0, first, HF_MIN(placement.first, end));
        for (uint32_t next; (first = HF_MAX(first, placement.first)) < HF_MIN(placement.end, end); first = next) {
            next = placement.node == hf_daemon.self->id ? first + 1 : HF_MIN(placement.end, end);
            uint64_t node = logical_node_of(&placement, first, &next);
            add_range(map, job, node, first, next);
        }
    }
    if (first < end)
        add_range(map, job, 0, first, end);
    return map;
}

void hf_welcome_send_proc_map(struct hf_rank *rank, uint32_t first)
{
    Hf__ProcMap *proc_map = hf_welcome_proc_map(rank->job, first, rank->job->record->proc_count);
    hf_stream_send(rank->stream, HF_NOTICE(PROC_MAP, .proc_map = proc_map));
    hf_message_free(proc_map);
}

void hf_welcome_send(struct hf_rank *rank, int inquiries)
{
    struct hf_job *job = rank->job;
    struct hf_proc proc = hf_rank_proc(rank);
    const Hf__World *world = proc.world;
    Hf__App app = *hf_proc_app(proc);
    app.n_environment = 0;
    Hf__ProcMap *proc_map = hf_welcome_proc_map(job, job->record->world_first, job->record->proc_count);
    Hf__Welcome *message = HF_MESSAGE(
        Welcome, welcome, .world_first = hf_proc_world_first(proc), .world_size = hf_proc_world_size(proc),
        .node_name = hf_daemon.self->name, .app_number = hf_proc_app_number(proc), .app = &app,
        .policy = job->spec->policy, .secret = job->record->secret, .listen_address = (char *)hf_daemon.listen_address,
        .node_timeout_ms = hf_daemon.cluster->settings.node_timeout_ms, .n_proc_range = proc_map->n_proc_range,
        .proc_range = proc_map->proc_range, .checkpoint_directory = job->spec->checkpoint_directory,
        .first_port = hf_daemon.ports.first, .last_port = hf_daemon.ports.last);
    message->encrypts = job->spec->encrypt;
    message->profiles = job->spec->profile;
    message->job_number = job->record->number;
    /* Logical nodes reach each other by TCP, even in a cluster of one node. */
    message->has_logical_nodes = hf_job_proc(job, job->record->world_first).world->layout != NULL;
    if (message->has_logical_nodes && !message->listen_address)
        message->listen_address = "127.0.0.1";
    message->restores = hf_record_is_restoring(job->record);
    uint64_t parents = hf_world_is_spawn(world) ? hf_runs_size(HF_RUNS_OF(world->request)) : 0;
    message->universe_size =
        HF_MAX(job->spec->spare_slots + job->record->universe_size, message->world_size + (uint32_t)parents);
    Hf__JobRequest origin;
    Hf__Spawn spawn;
    if (world->request) {
        origin = *world->request;
        message->origin = &origin;
        message->origin_first = world->first;
    }
    if (hf_world_is_spawn(world)) {
        spawn = *world->request->spawn;
        spawn.n_apps = 0;
        origin.spawn = &spawn;
    }
    hf_mailbox_of(rank)->process_group = rank->child;
    size_t fd_count;
    const int *control_block_fds = hf_control_block_fds(job, &fd_count);
    message->doorbell_count = (uint32_t)fd_count - HF_FIRST_DOORBELL_FD;
    int fds[HF_PASSED_FD_LIMIT];
    memcpy(fds, control_block_fds, fd_count * sizeof *fds);
    fds[fd_count] = inquiries;
    hf_stream_send_fds(rank->stream, HF_NOTICE(WELCOME, .welcome = message), fds, fd_count + (inquiries >= 0));
    if (inquiries >= 0)
        close(inquiries);
    hf_message_free(proc_map);
}
