#include "daemon/main/standing.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/admin/accounting.h"
#include "daemon/admin/sick_nodes.h"
#include "daemon/admission/scheduler.h"
#include "daemon/admission/starting.h"
#include "daemon/base/folders.h"
#include "daemon/cluster/forming.h"
#include "daemon/cluster/keys.h"
#include "daemon/cluster/nodes.h"
#include "daemon/cluster/state.h"
#include "daemon/control/control.h"
#include "daemon/database/sync.h"
#include "daemon/job/outage.h"
#include "daemon/main/health.h"
#include "daemon/main/jobs.h"
#include "daemon/main/node.h"
#include "daemon/main/options.h"
#include "daemon/main/serialize.h"
#include "daemon/main/upgrade.h"
#include "daemon/net/identity.h"
#include "daemon/net/link.h"
#include "daemon/net/network.h"
#include "daemon/ranks/cgroups.h"
#include "daemon/ranks/rlimits.h"
#include "daemon/ranks/shutdown.h"

enum { HAND_OVER_POLL_MS = 5 };

static struct hf_daemon_options options;
static char **command;
static sigset_t stop_signals;
static bool has_run;
static uint64_t stop_by_ms;

void hf_standing_prepare(char **argv)
{
    /* Open /dev/null on any closed standard stream. Otherwise the next socket would get that stream's descriptor. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    /* These signals are blocked and read from a signalfd, not caught by a handler, so that a signal that comes while
     * the daemon re-executes itself stays pending. */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    sigset_t blocked = stop_signals;
    sigaddset(&blocked, SIGHUP);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    hf_daemon_options_read(&options, argv);
    hf_log_set_level(options.log_level);
    command = argv;
    hf_settings_note(&options);
    /* The daemon must still be the only process in its cgroup. */
    hf_cgroups_start(options.name);
}

static void exit_if(char *problem)
{
    if (!problem)
        return;
    hf_log("%s", problem);
    free(problem);
    hf_daemon_exit(1);
}

static void leave(Hf__Death__Cause cause)
{
    if (hf_daemon.cluster->standing != HF_OUT)
        hf_jobs_standing_changed(HF_OUT, "this node's daemon was stopped");
    hf_cluster_leave(hf_daemon_cluster(), cause);
    hf_network_flush();
    hf_daemon.before_exit();
    hf_state_flush();
    hf_database_file_flush();
}

static _Noreturn void stop(int status)
{
    leave(HF__DEATH__CAUSE__STOPPED);
    unlink(options.socket_path);
    hf_daemon_exit(status);
}

/* Leaves the cluster and re-executes the daemon, or exits if `for_good`. An exec is the one sure way to start a new
 * incarnation with no state left from the old one. */
static void start_again(const char *reason, bool for_good)
{
    hf_log("%s%s", reason, for_good ? "" : "; looking for the cluster again");
    if (for_good)
        stop(1);
    leave(hf_daemon.cluster->dismissed ? HF__DEATH__CAUSE__EVICTED : HF__DEATH__CAUSE__DIED);
    /* Drop --force once this daemon has been in a running cluster. Otherwise, after a partition, it could form a second
     * cluster without a majority. */
    char **kept = command;
    for (char **word = command; *word; word++)
        if (!has_run || strcmp(*word, "--force"))
            *kept++ = *word;
    *kept = NULL;
    hf_rlimits_restore();
    hf_log_flush();
    execv(hf_upgrade_program(), command);
    exit_if(hf_format("cannot run %s again: %s", command[0], strerror(errno)));
}

/* Exits once the daemons that have just joined have received the jobs' records, or at `stop_by_ms` at the latest. In a
 * rolling restart, this daemon may have the only copy of those records. */
static void stop_once_handed_over(HF_UNUSED void *data)
{
    static struct hf_timer *timer;
    if (hf_daemon.cluster->standing != HF_RUNNING || hf_now_ms() >= stop_by_ms ||
        !hf_cluster_is_replaying(hf_daemon.cluster))
        stop(0);
    hf_timer_start(&timer, HAND_OVER_POLL_MS, stop_once_handed_over, NULL);
}

static void hand_over_and_stop(void)
{
    stop_by_ms = hf_now_ms() + hf_daemon.cluster->settings.node_timeout_ms;
    stop_once_handed_over(NULL);
}

static void on_stop_signal(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    uv_poll_stop(poll);
    hf_log_info("stopping");
    hf_shutdown_begin(hand_over_and_stop);
}

static void on_standing(enum hf_standing standing, const char *reason)
{
    if (standing == HF_OUT)
        start_again(reason, false);
    if (has_run) {
        hf_log("%s", reason);
    } else if (standing == HF_RUNNING) {
        has_run = true;
        hf_state_save(hf_forming_last_view());
        int count = hf_daemon.cluster->view->count;
        hf_log_info("running, in a cluster of %d node%s", count, count == 1 ? "" : "s");
    }
}

static void on_node_changed(const struct hf_node *node)
{
    if (!has_run)
        return;
    hf_state_save(hf_forming_last_view());
    if (node->forgotten) {
        hf_log_info("node %s is forgotten", node->member->name);
        return;
    }
    const char *why = node->state == HF_NODE_DOWN ? node->down_because : node->drained ? node->drain_reason : "";
    hf_log_at(node->state == HF_NODE_DOWN ? HF_LOG_WARNING : HF_LOG_INFO, "node %s is %s%s%s", node->member->name,
              (const char *[]){"up", "drained", "down"}[node->state], *why ? ": " : "", why);
}

/* Resolves `host` to a numeric address to listen on. The result "::" means all addresses. */
static char *address_to_listen_on(const char *host)
{
    union hf_address address;
    bool numeric = hf_address_parse(&address, *host ? host : "::", 0);
    if (!numeric) {
        struct addrinfo *found;
        int problem = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
        if (problem)
            exit_if(hf_format("cannot listen on %s: %s", host, gai_strerror(problem)));
        memcpy(&address, found->ai_addr, HF_MIN(found->ai_addrlen, sizeof address));
        freeaddrinfo(found);
    }
    char text[INET6_ADDRSTRLEN];
    hf_address_format(&address, text);
    /* Debian resolves a host's own name to 127.0.1.1, which no other node can reach, so listen on all addresses. */
    return hf_format("%s", !strcmp(text, "0.0.0.0") || (!numeric && !strcmp(text, "127.0.1.1")) ? "::" : text);
}

static char *open_control_socket(const char *path)
{
    char *copy = hf_format("%s", path);
    bool has_folder = hf_make_folders(dirname(copy));
    free(copy);
    int fd = has_folder ? hf_unix_connect(path) : -1;
    if (fd >= 0)
        return hf_format("another daemon is serving %s", path);
    struct stat file;
    if (errno == ECONNREFUSED && !lstat(path, &file) && S_ISSOCK(file.st_mode))
        unlink(path);
    /* Let every user connect. The daemon checks each client's user itself, so that it can explain a refusal. */
    if (!has_folder || (fd = hf_unix_listen(path)) < 0 || chmod(path, 0666) || !hf_control_listen())
        return hf_format("cannot make the socket %s: %s", path,
                         errno == EADDRINUSE ? "a file is in the way" : strerror(errno));
    hf_control_serve(fd);
    return NULL;
}

static void on_entry_changed(const Hf__Entry *entry, uint64_t from)
{
    if (entry->state == HF_ENTRY(ENDED))
        hf_queue_forget(entry->info->id);
    hf_clients_entry_changed(entry, from);
    hf_scheduler_wake();
}

static void on_entries_settled(void)
{
    /* Clients come first, so that a job that is refused does not start. */
    hf_clients_entries_settled();
    hf_starting_advance();
}

static void start_queue(void)
{
    hf_queue_rules = options.queue_rules;
    hf_entries_listen(on_entry_changed);
    hf_database_file_on_settled(on_entries_settled);
    hf_database_sync_start(hf_accounting_tick);
}

static void make_identity(void)
{
    char *address = address_to_listen_on(options.listen.host);
    bool everywhere = !strcmp(address, "::");
    hf_daemon.listen_address = address;
    hf_daemon.socket_path = hf_format("@holdfastd.%016" PRIx64, hf_random_id());
    hf_daemon.self = hf_identity_new(options.name, everywhere);
    hf_daemon.self->slots = options.slots;
    hf_daemon.self->rack = options.rack ? options.rack : "";
    hf_daemon.self->port = options.listen.port;
    hf_daemon.self->bound_address = everywhere ? "" : address;
    hf_link_describe_program(hf_daemon.self);
}

static void apply_settings(void)
{
    hf_daemon.state_directory = options.state_directory;
    hf_daemon.ports = options.ports;
    hf_daemon.checkpoint_cache = options.checkpoint_cache;
    exit_if(hf_keys_start(options.key_path));
    if (options.checkpoint_cache && !hf_make_folders(options.checkpoint_cache))
        exit_if(hf_format("cannot make the checkpoint cache %s: %s", options.checkpoint_cache, strerror(errno)));
}

/* Returns the last view in the state file. */
static Hf__LastView *start_afresh(void)
{
    Hf__LastView *last;
    make_identity();
    apply_settings();
    const char *address = hf_daemon.listen_address;
    exit_if(hf_state_open(options.state_directory, &last));
    exit_if(hf_entries_open(options.state_directory));
    if (!hf_network_start(address))
        exit_if(hf_format("cannot listen on %s port %u: %s", address, options.listen.port, strerror(errno)));
    exit_if(open_control_socket(options.socket_path));
    hf_node_start(options.cluster, on_standing);
    hf_outage_allow_waiting(!options.node_timeout_given);
    hf_log_info("listening on %s port %u and on %s", address, options.listen.port, options.socket_path);
    return last;
}

static void take_over(struct hf_inheritance inheritance)
{
    struct hf_archive *archive = hf_upgrade_open(inheritance);
    has_run = !hf_archive_has_failed(archive) && hf_identity_serialize(archive, &options);
    apply_settings();
    if (has_run && !hf_archive_has_failed(archive)) {
        exit_if(inheritance.is_trial ? hf_database_file_open(options.state_directory, NULL)
                                     : hf_entries_open(options.state_directory));
        hf_node_start(options.cluster, on_standing);
        hf_daemon_serialize(archive);
    }
    exit_if(hf_archive_close(archive));
    if (inheritance.is_trial)
        hf_upgrade_end_trial();
    hf_node_resume();
    hf_state_save(hf_forming_last_view());
}

static void serialize(struct hf_archive *archive)
{
    if (hf_identity_serialize(archive, &options))
        hf_daemon_serialize(archive);
}

static void read_settings_anew(void)
{
    start_again("reading its settings anew", false);
}

void hf_standing_start(struct hf_inheritance inheritance)
{
    Hf__LastView *last = NULL;
    if (inheritance.archive_fd < 0)
        last = start_afresh();
    else
        take_over(inheritance);
    static uv_poll_t signals;
    if (uv_poll_init(hf_daemon.loop, &signals, signalfd(-1, &stop_signals, SFD_NONBLOCK | SFD_CLOEXEC)))
        exit_if(hf_format("cannot watch for signals: %s", strerror(errno)));
    uv_poll_start(&signals, UV_READABLE, on_stop_signal);
    hf_upgrade_listen(serialize, options.config_path, read_settings_anew);
    if (!last)
        hf_upgrade_finish(hf_settings_kept());
    start_queue();
    hf_nodes_listen(on_node_changed);
    hf_sick_nodes_start(options.quarantine_losses, options.quarantine_ms);
    hf_health_start(options.health_check, options.health_interval_ms);
    static const struct hf_forming_listener listener = {start_again, hf_node_configure, hf_outage_allow_waiting};
    hf_forming_start(options.seeds, options.seed_count, options.force, last, &listener);
}
