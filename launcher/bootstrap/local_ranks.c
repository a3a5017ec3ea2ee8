#include "launcher/bootstrap/local_ranks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base/processors.h"
#include "proto/loop/stream.h"

struct local_rank {
    struct hf_stream *stream;
    const Hf__Enlistment *enlistment;
    bool ended;
    uint32_t code, signal_number;
};

static const Hf__NodeLayout *node_layout;
static const struct hf_local_ranks_listener *listener;
static uv_poll_t listen_poll;
static int listen_fd;
static Hf__Enlistment **enlistments;
static struct local_rank **locals;
static size_t local_count, cancelled_count;
static struct hf_processors processors;
static bool admitted;

static void note_end(struct local_rank *local, uint32_t code, uint32_t signal_number)
{
    if (local->ended)
        return;
    *local = (struct local_rank){local->stream, local->enlistment, true, code, signal_number};
    if (admitted)
        listener->ended(local->enlistment->rank, code, signal_number);
}

static void on_message(void *owner, const void *message)
{
    struct local_rank *local = owner;
    const Hf__Enlistment *enlistment = message;
    if (local->enlistment) {
        note_end(local, enlistment->code, enlistment->signal);
        return;
    }
    size_t at = 0;
    while (at < node_layout->n_ranks && node_layout->ranks[at] != enlistment->rank)
        at++;
    if (at == node_layout->n_ranks || enlistments[at] || !enlistment->app || !enlistment->app->n_argv) {
        hf_stream_close(local->stream);
        free(local);
        return;
    }
    local->enlistment = enlistments[at] = hf_message_copy(enlistment);
    *HF_APPEND(locals, local_count) = local;
    if (local_count < node_layout->n_ranks)
        return;
    /* Every rank has connected, so close the listener to free its socket name. If the ranks are scripts that run
     * another MPI program next, that program's node agent will listen under the same name. */
    uv_poll_stop(&listen_poll);
    close(listen_fd);
    listener->complete();
}

static void on_hang_up(void *owner, HF_UNUSED const char *problem)
{
    struct local_rank *local = owner;
    hf_stream_close(local->stream);
    local->stream = NULL;
    if (!local->enlistment) {
        free(local);
        return;
    }
    note_end(local, 0, 0);
    if (local->enlistment->has_stand_in && ++cancelled_count == node_layout->n_ranks)
        listener->cancelled();
}

static void on_connection(HF_UNUSED uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    static const struct hf_stream_handler handler = {&hf__enlistment__descriptor, on_message, on_hang_up};
    for (int fd; (fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        pid_t pid = hf_unix_own_peer(fd);
        struct hf_processors own;
        if (pid > 0 && hf_processors_of(pid, &own))
            CPU_OR_S(sizeof own, processors.sets, processors.sets, own.sets);
        struct local_rank *local = hf_allocate(sizeof *local);
        if (pid < 0 || !(local->stream = hf_stream_open(uv_default_loop(), fd, fd, &handler, local))) {
            close(fd);
            free(local);
        }
    }
}

bool hf_local_ranks_start(const Hf__NodeLayout *given, const struct hf_local_ranks_listener *ranks_listener)
{
    node_layout = given;
    listener = ranks_listener;
    enlistments = hf_allocate(node_layout->n_ranks * sizeof *enlistments);
    if ((listen_fd = hf_unix_listen(node_layout->socket)) < 0)
        return false;
    uv_poll_init(uv_default_loop(), &listen_poll, listen_fd);
    uv_poll_start(&listen_poll, UV_READABLE, on_connection);
    return true;
}

Hf__Enlistment **hf_local_ranks(void)
{
    return enlistments;
}

void hf_local_ranks_share_processors(void)
{
    hf_processors_bind_to(&processors);
}

void hf_local_ranks_admit(uint64_t job, const char *daemon_socket)
{
    admitted = true;
    for (size_t i = 0; i < local_count; i++) {
        const struct local_rank *local = locals[i];
        char *identity = hf_format("%" PRIx64 ":%u:%s", job, local->enlistment->rank, daemon_socket);
        if (local->stream)
            hf_stream_send(local->stream, HF_MESSAGE(Enlisted, enlisted, .identity = identity));
        if (local->ended)
            listener->ended(local->enlistment->rank, local->code, local->signal_number);
        free(identity);
    }
}

void hf_local_ranks_finish(uint32_t status)
{
    for (size_t i = 0; i < local_count; i++)
        if (locals[i]->stream)
            hf_stream_send(locals[i]->stream, HF_MESSAGE(Enlisted, enlisted, .status = status));
}

static bool run_the_same(const Hf__Enlistment *a, const Hf__Enlistment *b)
{
    bool same = a->app_number == b->app_number && a->app->n_argv == b->app->n_argv &&
                !strcmp(a->app->directory, b->app->directory);
    for (size_t i = 0; same && i < a->app->n_argv; i++)
        same = !strcmp(a->app->argv[i], b->app->argv[i]);
    return same;
}

/* Adds the program `app` to the job, with this process's environment minus the PMIX_ variables. That environment is for
 * processes that are spawned or restarted later. The daemons start those, so they must not use the launcher's PMIx
 * server. */
static void add_app(Hf__JobSpec *spec, Hf__App *app)
{
    app->ranks = 0;
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "PMIX_", strlen("PMIX_")))
            *HF_APPEND(app->environment, app->n_environment) = *variable;
    *HF_APPEND(spec->apps, spec->n_apps) = app;
}

bool hf_local_ranks_plan(Hf__JobSpec *spec, Hf__NodeRanks *const *nodes, size_t node_count, uint32_t size)
{
    struct {
        const Hf__Enlistment *enlistment;
        char *node;
    } *ranks = hf_allocate(size * sizeof *ranks);
    for (size_t i = 0; i < node_count; i++) {
        for (size_t k = 0; k < nodes[i]->n_ranks; k++) {
            const Hf__Enlistment *enlistment = nodes[i]->ranks[k];
            if (enlistment->rank < size && enlistment->app)
                ranks[enlistment->rank] = (__typeof__(*ranks)){enlistment, nodes[i]->member->name};
        }
    }
    uint32_t rank = 0;
    for (; rank < size && ranks[rank].enlistment; rank++) {
        if (!rank || !run_the_same(ranks[rank - 1].enlistment, ranks[rank].enlistment))
            add_app(spec, ranks[rank].enlistment->app);
        if (!rank || ranks[rank - 1].node != ranks[rank].node)
            *HF_APPEND(spec->hosts, spec->n_hosts) =
                hf_duplicate(HF_MESSAGE(Host, host, .name = ranks[rank].node), sizeof(Hf__Host));
        spec->apps[spec->n_apps - 1]->ranks++;
        spec->hosts[spec->n_hosts - 1]->slots++;
    }
    free(ranks);
    return rank == size;
}
