#include "daemon/main/private.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/cluster/nodes.h"
#include "daemon/control/control.h"
#include "daemon/job/outage.h"
#include "daemon/main/lifecycle.h"
#include "daemon/main/node.h"
#include "daemon/main/recall.h"
#include "daemon/net/identity.h"
#include "daemon/net/interfaces.h"
#include "daemon/net/network.h"
#include "daemon/net/tls.h"
#include "daemon/ranks/ranks.h"
#include "daemon/stdio/log_sink.h"
#include "daemon/stdio/sink.h"

enum {
    /* The daemon exits if no job has come within this time, since its launcher is then presumably gone. */
    JOB_WAIT_MS = 300 * 1000,
    FORMING_LIMIT_MS = 15 * 1000,
    JOIN_EVERY_MS = 20,
    /* How long the daemon stays after its job ends, so that the last facts reach every daemon. */
    LINGER_MS = 300,
    UNCOLLECTED_LINGER_MS = 20 * 1000,
    COLLECTED_LINGER_MS = 3 * 1000,
};

static struct hf_client *launcher;
static bool launcher_in_doubt;
static struct hf_job *own_job;
static struct hf_timer *exit_timer, *forming_timer, *join_timer;
static Hf__Setup *own_setup;
static struct hf_view *first_view; /* the cluster's founding view; NULL if this daemon joined later */

/* Whether to keep running after a detached job has ended. The daemon that writes the job's log stays a while, so that
 * `holdfast wait` and `holdfast logs` can still reach it. */
static bool awaits_collection(void)
{
    if (!own_job || !own_job->spec->detach || !own_job->sink)
        return false;
    return own_job->collected_at_ms ? hf_now_ms() < own_job->collected_at_ms + COLLECTED_LINGER_MS
                                    : hf_wall_clock_us() / 1000 - own_job->record->ended_ms < UNCOLLECTED_LINGER_MS;
}

static void exit_when_idle(HF_UNUSED void *data)
{
    bool attended = own_job && own_job->sink && own_job->sink->is_client;
    if (attended || awaits_collection() || hf_log_sinks_busy() ||
        (own_job && own_job->sink_timer &&
         (launcher_in_doubt || !hf_view_has(hf_daemon.cluster->view, own_job->record->sink->node))))
        hf_timer_start(&exit_timer, LINGER_MS, exit_when_idle, NULL);
    else
        hf_daemon_exit(0);
}

static void on_job(struct hf_job *job)
{
    if (!own_job)
        hf_recall_start(job, own_setup);
    own_job = own_job ? own_job : job;
    if (job != own_job)
        return;
    if (job->spec->adopted && launcher && !launcher->job && !launcher->awaited_job) {
        launcher->awaited_job = job->id;
        hf_client_send(launcher, HF_REPLY(ACCEPTED, .accepted = HF_MESSAGE(JobId, job_id, .job = job->id)));
    }
    if (job->record->finished)
        hf_timer_start(&exit_timer, job->spec->singleton ? 0 : LINGER_MS, exit_when_idle, NULL);
    else
        hf_timer_stop(&exit_timer);
}

/* Keeps the job from being cancelled when mpiexec's own host (the first view's first member) is down. This applies if
 * mpiexec had lost its local daemon and attached to this one. Losing mpiexec is then part of a node failure, so this
 * daemon waits for mpiexec to attach again. */
static void doubt_launcher_if_its_node_is_down(const struct hf_node *node)
{
    if (!first_view || own_setup->reach != HF__SETUP__REACH__NETWORK || !own_job || !node ||
        node != hf_nodes_find(first_view->members[0]->name) || node->state != HF_NODE_DOWN ||
        own_job->record->sink->node != hf_daemon.self->id ||
        (own_job->sink ? !own_job->sink->is_client : !own_job->sink_timer))
        return;
    launcher_in_doubt = true;
    hf_sink_await_client(own_job);
    if (launcher) {
        launcher->job = 0;
        hf_client_send(launcher, HF_REPLY(DETACHED, .detached = HF_EMPTY));
    }
}

/* At the coordinator: when the node of the daemon that mpiexec is attached to is down, sends mpiexec DETACHED, so that
 * mpiexec attaches here instead. mpiexec cannot tell by itself that its daemon has frozen. */
static void call_launcher_if_its_daemon_is_down(const struct hf_node *node)
{
    if (launcher && !launcher->job && own_job && node && node->state == HF_NODE_DOWN &&
        own_job->record->sink->node == node->member->id && !own_job->record->sink->to_log && !own_job->spec->adopted &&
        hf_is_coordinator())
        hf_client_send(launcher, HF_REPLY(DETACHED, .detached = HF_EMPTY));
}

static void on_node_changed(const struct hf_node *node)
{
    call_launcher_if_its_daemon_is_down(node);
    doubt_launcher_if_its_node_is_down(node);
}

static void on_standing(enum hf_standing standing, const char *reason)
{
    if (standing == HF_RUNNING && forming_timer && launcher)
        hf_stream_send(launcher->stream, HF_REPLY(FOUNDED, .founded = HF_EMPTY));
    hf_timer_stop(&forming_timer);
    if (standing != HF_OUT)
        return;
    if (!own_job && !own_setup->contact)
        hf_log("%s", reason);
    hf_daemon_exit(1);
}

static void give_up_forming(HF_UNUSED void *data)
{
    char *trouble = hf_network_trouble();
    if (launcher)
        hf_client_refuse(launcher, "%s", trouble ? trouble : "the daemons do not answer each other");
    free(trouble);
    hf_daemon_exit(1);
}

static void found(Hf__Member *const *members, size_t count)
{
    first_view = hf_view_first(members, count);
    hf_cluster_found(hf_daemon_cluster(), first_view);
}

static void ask_to_join(HF_UNUSED void *data)
{
    if (hf_daemon.cluster->view)
        return;
    hf_network_meet(own_setup->contact);
    hf_cluster_join(hf_daemon_cluster(), hf_daemon.self, own_setup->contact->id);
    hf_timer_start(&join_timer, JOIN_EVERY_MS, ask_to_join, NULL);
}

/* Exits at the launcher's request, after telling the daemons that joined later to leave too. The launcher knows only
 * the founding daemons, so the later ones would take the shutdown for node failures and keep running. */
static _Noreturn void shut_down(void)
{
    const struct hf_view *view = hf_daemon.cluster ? hf_daemon.cluster->view : NULL;
    for (int place = 0; view && place < view->count; place++)
        if (!hf_view_has(first_view, view->members[place]->id))
            hf_cluster_dismiss(hf_daemon_cluster(), view->members[place]->id);
    hf_network_flush();
    hf_daemon_exit(0);
}

static void set_up(const Hf__Setup *setup)
{
    bool alone = setup->reach == HF__SETUP__REACH__ALONE, loopback = setup->reach == HF__SETUP__REACH__LOOPBACK;
    own_setup = hf_message_copy(setup);
    hf_log_set_level(setup->verbosity > 1 ? HF_LOG_DEBUG : setup->verbosity ? HF_LOG_INFO : HF_LOG_WARNING);
    hf_daemon.self = hf_identity_new(setup->name, !alone && !loopback);
    hf_daemon.listen_address = alone ? NULL : loopback ? "127.0.0.1" : "::";
    hf_daemon.ports = (struct hf_ports){(uint16_t)setup->first_port, (uint16_t)setup->last_port};
    if (!alone && !loopback && !hf_interfaces_restrict(hf_daemon.self, setup->interfaces, setup->n_interfaces)) {
        hf_client_refuse(launcher, "it has no address on the interface %s", setup->interfaces[0]);
        hf_daemon_exit(1);
    }
    if (!alone && (setup->key.len != HF_KEY_BYTES || !hf_tls_start(setup->key.data))) {
        hf_client_refuse(launcher, "cannot set up TLS");
        hf_daemon_exit(1);
    }
    if (!hf_control_listen() || (!alone && !hf_network_start(hf_daemon.listen_address))) {
        if (errno == EADDRINUSE && setup->first_port)
            hf_client_refuse(launcher, "no port from %u to %u is free", setup->first_port, setup->last_port);
        else
            hf_client_refuse(launcher, "cannot listen: %m");
        hf_daemon_exit(1);
    }
    struct hf_cluster_settings settings = {setup->node_timeout_ms ? setup->node_timeout_ms : HF_DEFAULT_NODE_TIMEOUT_MS,
                                           setup->pause_limit_ms ? setup->pause_limit_ms : HF_DEFAULT_PAUSE_LIMIT_MS};
    hf_node_start(settings, on_standing);
    hf_outage_allow_waiting(!setup->node_timeout_ms);
    hf_log_info("started, as process %d", getpid());
    if (!alone)
        hf_log_debug("listens on port %u, with a node timeout of %g s", hf_daemon.self->port,
                     (double)settings.node_timeout_ms / 1000);
    if (alone) {
        found(&hf_daemon.self, 1);
        hf_cluster_settle(hf_daemon.cluster);
    } else if (setup->contact) {
        hf_timer_start(&forming_timer, FORMING_LIMIT_MS, give_up_forming, NULL);
        ask_to_join(NULL);
    }
    hf_stream_send(launcher->stream, HF_REPLY(READY, .ready = HF_MESSAGE(Ready, ready, .member = hf_daemon.self,
                                                                         .socket = hf_daemon.socket_path)));
}

static bool names_this_daemon(const Hf__Found *request)
{
    for (size_t i = 0; i < request->n_members; i++)
        if (request->members[i]->id == hf_daemon.self->id)
            return true;
    return false;
}

static void serve_launcher(struct hf_client *client, const Hf__Request *request)
{
    if (request->body_case == HF__REQUEST__BODY_SHUTDOWN) {
        shut_down();
    } else if (request->body_case == HF__REQUEST__BODY_SETUP && !hf_daemon.self) {
        set_up(request->setup);
    } else if (request->body_case == HF__REQUEST__BODY_FOUND && hf_daemon.self && !hf_daemon.cluster->view &&
               !forming_timer && names_this_daemon(request->found)) {
        hf_timer_start(&forming_timer, FORMING_LIMIT_MS, give_up_forming, NULL);
        found(request->found->members, request->found->n_members);
    } else if (request->body_case == HF__REQUEST__BODY_ADOPTED_EXIT && own_job) {
        struct hf_rank *rank = hf_rank_find(own_job, request->adopted_exit->proc);
        if (rank && hf_proc_is_adopted(hf_rank_proc(rank)))
            hf_ranks_exited(rank, (int)request->adopted_exit->code, (int)request->adopted_exit->signal);
    } else {
        hf_client_refuse(client, "this daemon does not serve that request now");
    }
}

static void on_launcher_left(void)
{
    launcher = NULL;
    /* Exit if a launcher other than mpiexec started the ranks. They are then not this daemon's children, and the client
     * that has just left (the node agent) was the only process that could report their exits. */
    if (own_job && own_job->spec->adopted && !own_job->record->finished)
        hf_daemon_exit(1);
    if (first_view)
        doubt_launcher_if_its_node_is_down(hf_nodes_find(first_view->members[0]->name));
    /* Exit if no job is running here. It is safe to miss a job that is still on its way from another daemon, since the
     * launcher's exit cancels that job anyway. */
    if (!own_job || own_job->record->finished)
        hf_timer_start(&exit_timer, 0, exit_when_idle, NULL);
}

static void exit_terminated(HF_UNUSED void *data)
{
    hf_daemon_exit(128 + SIGTERM);
}

void hf_private_stop(void)
{
    static struct hf_timer *timer;
    hf_timer_start(&timer, own_job && own_job->record->finished ? LINGER_MS : 0, exit_terminated, NULL);
}

bool hf_private_start(void)
{
    /* Move the launcher's connection off descriptors 0 and 1, so that closing it cannot free them for other files. */
    int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (in < 0 || out < 0 || !(launcher = hf_client_open(in, out, 0))) {
        hf_log("standard input and output must be pipes or a socket, as mpiexec makes them");
        return false;
    }
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
    launcher->is_launcher = true;
    hf_control_upcalls.serve_launcher = serve_launcher;
    hf_control_upcalls.launcher_left = on_launcher_left;
    hf_lifecycle_listen(on_job);
    hf_nodes_listen(on_node_changed);
    hf_timer_start(&exit_timer, JOB_WAIT_MS, exit_when_idle, NULL);
    return true;
}
