#include "daemon/job/welcome.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job/board.h"
#include "daemon/job/wishes.h"

Hf__Seated *hf_welcome_seating(const struct hf_job *job, uint32_t first, uint32_t end)
{
    Hf__Seated *seated = HF_NEW_MESSAGE(Seated, seated, );
    Hf__Seating *run = NULL;
    for (uint32_t id = first; id < end; id++) {
        const struct hf_proc *proc = job->procs[id];
        uint64_t node = hf_proc_node(proc) + job->number;
        if (!run || run->node != node || (proc->local && proc->seat != run->first_seat + run->count))
            run = *HF_APPEND(seated->seating, seated->n_seating) = hf_duplicate(
                HF_MESSAGE(Seating, seating, .first_proc = id, .node = node, .first_seat = proc->seat), sizeof *run);
        run->count++;
    }
    return seated;
}

void hf_welcome_send_seating(struct hf_rank *rank, uint32_t first)
{
    Hf__Seated *seated = hf_welcome_seating(rank->job, first, rank->job->proc_count);
    hf_stream_send(rank->stream, HF_NOTICE(SEATED, .seated = seated));
    hf_message_free(seated);
}

static uint32_t count_parents(const struct hf_world *world)
{
    uint32_t parents = 0;
    for (size_t i = 1; hf_wish_is_spawn(world->wish) && i < world->wish->message->n_group; i += 2)
        parents += world->wish->message->group[i];
    return parents;
}

void hf_welcome_send(struct hf_rank *rank, int inquiries)
{
    struct hf_job *job = rank->job;
    const struct hf_world *world = rank->proc->world;
    Hf__App app = *hf_proc_app(rank->proc);
    app.n_environment = 0;
    Hf__Seated *seated = hf_welcome_seating(job, job->world->first, job->proc_count);
    Hf__Welcome *message = HF_MESSAGE(
        Welcome, welcome, .world_first = world->first, .world_size = world->size, .node_name = hf_daemon.self->name,
        .app_number = rank->proc->placement->app, .app = &app, .policy = job->spec->policy,
        .secret = {sizeof job->secret, job->secret}, .listen_address = (char *)hf_daemon.listen_address,
        .node_timeout_ms = hf_daemon.cluster->settings.node_timeout_ms, .n_seating = seated->n_seating,
        .seating = seated->seating, .checkpoint_directory = job->spec->checkpoint_directory,
        .first_port = hf_daemon.ports.first, .last_port = hf_daemon.ports.last);
    message->job_number = job->number;
    message->universe_size = job->spec->spare_slots;
    for (size_t i = 0; i < job->spec->n_hosts; i++)
        message->universe_size += job->spec->hosts[i]->slots;
    message->universe_size = HF_MAX(message->universe_size, world->size + count_parents(world));
    Hf__Wish origin;
    Hf__Spawn spawn = HF__SPAWN__INIT;
    if (world->wish) {
        origin = *world->wish->message;
        message->origin = &origin;
        message->origin_first = world->wish->first_proc;
    }
    if (hf_wish_is_spawn(world->wish)) {
        spawn.context = world->wish->message->spawn->context;
        origin.spawn = &spawn;
    }
    hf_board_seat(rank)->process_group = rank->child;
    size_t fd_count;
    const int *board_fds = hf_board_fds(job, &fd_count);
    int fds[HF_PASSED_FD_LIMIT];
    memcpy(fds, board_fds, fd_count * sizeof *fds);
    fds[fd_count] = inquiries;
    hf_stream_send_fds(rank->stream, HF_NOTICE(WELCOME, .welcome = message), fds, fd_count + (inquiries >= 0));
    if (inquiries >= 0)
        close(inquiries);
    hf_message_free(seated);
}
