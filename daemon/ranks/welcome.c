#include "daemon/ranks/welcome.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/coordinator/job_requests.h"
#include "daemon/ranks/control_block.h"

Hf__ProcMap *hf_welcome_proc_map(const struct hf_job *job, uint32_t first, uint32_t end)
{
    Hf__ProcMap *proc_map = HF_NEW_MESSAGE(ProcMap, proc_map, );
    Hf__ProcRange *run = NULL;
    for (uint32_t id = first; id < end; id++) {
        const struct hf_proc *proc = job->procs[id];
        uint64_t node = hf_proc_node(proc) + job->number;
        if (!run || run->node != node || (proc->local && proc->mailbox != run->first_mailbox + run->count))
            run = *HF_APPEND(proc_map->proc_range, proc_map->n_proc_range) = hf_duplicate(
                HF_MESSAGE(ProcRange, proc_range, .first_proc = id, .node = node, .first_mailbox = proc->mailbox),
                sizeof *run);
        run->count++;
    }
    return proc_map;
}

void hf_welcome_send_proc_map(struct hf_rank *rank, uint32_t first)
{
    Hf__ProcMap *proc_map = hf_welcome_proc_map(rank->job, first, rank->job->proc_count);
    hf_stream_send(rank->stream, HF_NOTICE(PROC_MAP, .proc_map = proc_map));
    hf_message_free(proc_map);
}

static uint32_t count_parents(const struct hf_world *world)
{
    uint32_t parents = 0;
    for (size_t i = 1; hf_job_request_is_spawn(world->job_request) && i < world->job_request->message->n_group; i += 2)
        parents += world->job_request->message->group[i];
    return parents;
}

void hf_welcome_send(struct hf_rank *rank, int inquiries)
{
    struct hf_job *job = rank->job;
    const struct hf_world *world = rank->proc->world;
    Hf__App app = *hf_proc_app(rank->proc);
    app.n_environment = 0;
    Hf__ProcMap *proc_map = hf_welcome_proc_map(job, job->world->first, job->proc_count);
    Hf__Welcome *message = HF_MESSAGE(
        Welcome, welcome, .world_first = world->first, .world_size = world->size, .node_name = hf_daemon.self->name,
        .app_number = rank->proc->placement->app, .app = &app, .policy = job->spec->policy,
        .secret = {sizeof job->secret, job->secret}, .listen_address = (char *)hf_daemon.listen_address,
        .node_timeout_ms = hf_daemon.cluster->settings.node_timeout_ms, .n_proc_range = proc_map->n_proc_range,
        .proc_range = proc_map->proc_range, .checkpoint_directory = job->spec->checkpoint_directory,
        .first_port = hf_daemon.ports.first, .last_port = hf_daemon.ports.last);
    message->job_number = job->number;
    message->universe_size = job->spec->spare_slots;
    for (size_t i = 0; i < job->spec->n_hosts; i++)
        message->universe_size += job->spec->hosts[i]->slots;
    message->universe_size = HF_MAX(message->universe_size, world->size + count_parents(world));
    Hf__JobRequest origin;
    Hf__Spawn spawn = HF__SPAWN__INIT;
    if (world->job_request) {
        origin = *world->job_request->message;
        message->origin = &origin;
        message->origin_first = world->job_request->first_proc;
    }
    if (hf_job_request_is_spawn(world->job_request)) {
        spawn.context = world->job_request->message->spawn->context;
        origin.spawn = &spawn;
    }
    hf_mailbox_of(rank)->process_group = rank->child;
    size_t fd_count;
    const int *control_block_fds = hf_control_block_fds(job, &fd_count);
    int fds[HF_PASSED_FD_LIMIT];
    memcpy(fds, control_block_fds, fd_count * sizeof *fds);
    fds[fd_count] = inquiries;
    hf_stream_send_fds(rank->stream, HF_NOTICE(WELCOME, .welcome = message), fds, fd_count + (inquiries >= 0));
    if (inquiries >= 0)
        close(inquiries);
    hf_message_free(proc_map);
}
