#include "launcher/mpiexec/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/hosts.h"
#include "proto/stream.h"
#include "proto/version.h"

enum { KEY_BYTES = 32, START_LIMIT_MS = 60 * 1000, SHUTDOWN_LIMIT_MS = 1000, COMPLAINT_LIMIT = 4096 };

struct hf_node {
    const char *name;
    bool remote, running, founded;
    uv_process_t process;
    struct hf_stream *stream;
    Hf__Member *member;
    /* Its standard error: the agent's complaints, and then the daemon's log. */
    uv_poll_t errors;
    int errors_fd;
    struct hf_buffer complaints;
};

static struct hf_node *nodes;
static size_t node_count;
static const struct hf_cluster_listener *listener;
static enum { STARTING, FORMED, ENDING } stage;
static int exit_status;
static uv_timer_t deadline;

void hf_node_send(struct hf_node *node, const Hf__Request *request)
{
    if (node->stream)
        hf_stream_send(node->stream, request);
}

struct hf_node *hf_node_next(const struct hf_node *node)
{
    for (size_t i = (size_t)(node - nodes) + 1; i < node_count; i++)
        if (nodes[i].stream)
            return &nodes[i];
    return NULL;
}

static void read_errors(struct hf_node *node)
{
    ssize_t got = -1;
    while (node->errors_fd >= 0 && node->complaints.size < COMPLAINT_LIMIT &&
           (got = hf_unix_receive(node->errors_fd, &node->complaints, NULL)) > 0)
        continue;
    if (!got) {
        uv_poll_stop(&node->errors);
        close(node->errors_fd);
        node->errors_fd = -1;
    }
    hf_console_write(STDERR_FILENO, hf_buffer_data(&node->complaints), node->complaints.size, NULL, NULL);
    hf_buffer_clear(&node->complaints);
}

static void on_errors(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    read_errors(poll->data);
}

static void exit_if_all_gone(void)
{
    for (size_t i = 0; i < node_count; i++)
        if (nodes[i].running)
            return;
    hf_console_exit(exit_status);
}

/* A daemon that is frozen or cut off does not hear the request. One that lives on finds the others gone, and ends. */
static void on_shutdown_overdue(HF_UNUSED uv_timer_t *timer)
{
    for (size_t i = 0; i < node_count; i++)
        if (nodes[i].running)
            uv_process_kill(&nodes[i].process, SIGKILL);
    hf_console_exit(exit_status);
}

void hf_cluster_exit(int status)
{
    if (stage == ENDING)
        return;
    stage = ENDING;
    exit_status = status;
    for (size_t i = 0; i < node_count; i++) {
        hf_node_send(&nodes[i], HF_REQUEST(SHUTDOWN, .shutdown = HF_EMPTY));
        if (nodes[i].running && !nodes[i].member)
            uv_process_kill(&nodes[i].process, SIGTERM);
    }
    uv_timer_start(&deadline, on_shutdown_overdue, SHUTDOWN_LIMIT_MS, 0);
    exit_if_all_gone();
}

static void fail_to_start(struct hf_node *node, const char *why)
{
    if (stage != STARTING)
        return;
    read_errors(node);
    hf_console_say("cannot start the daemon on %s: %s", node->name, why);
    hf_cluster_exit(1);
}

static void on_start_overdue(HF_UNUSED uv_timer_t *timer)
{
    for (size_t i = 0; i < node_count; i++)
        if (!nodes[i].member)
            fail_to_start(&nodes[i], "it did not answer within a minute");
    fail_to_start(nodes, "the daemons did not find each other within a minute");
}

static void advance_start(bool after_ready)
{
    bool all_ready = true, all_founded = true;
    for (size_t i = 0; i < node_count; i++) {
        all_ready &= nodes[i].member != NULL;
        all_founded &= nodes[i].founded;
    }
    if (all_ready && (all_founded || node_count == 1)) {
        stage = FORMED;
        uv_timer_stop(&deadline);
        listener->formed(nodes);
    } else if (all_ready && after_ready) {
        Hf__Found *found = HF_MESSAGE(Found, found, );
        for (size_t i = 0; i < node_count; i++)
            *HF_APPEND(found->members, found->n_members) = nodes[i].member;
        for (size_t i = 0; i < node_count; i++)
            hf_node_send(&nodes[i], HF_REQUEST(FOUND, .found = found));
        free(found->members);
    }
}

static void on_reply(void *owner, const void *message)
{
    struct hf_node *node = owner;
    const Hf__Reply *reply = message;
    if (stage == FORMED)
        listener->reply(node, reply);
    if (stage != STARTING)
        return;
    bool ready = reply->body_case == HF__REPLY__BODY_READY && reply->ready->member && !node->member;
    if (ready)
        node->member = hf_message_copy(reply->ready->member);
    node->founded |= reply->body_case == HF__REPLY__BODY_FOUNDED;
    if (reply->body_case == HF__REPLY__BODY_REFUSAL)
        fail_to_start(node, reply->refusal->reason);
    else
        advance_start(ready);
}

static void on_stream_ended(void *owner, const char *problem)
{
    struct hf_node *node = owner;
    hf_stream_close(node->stream);
    node->stream = NULL;
    if (stage == FORMED)
        listener->silent(node);
    else
        fail_to_start(node, problem ? "its shell printed something; start-up files must keep quiet on standard output"
                            : node->remote ? "the agent ended"
                                           : "it ended");
}

static void on_process_exit(uv_process_t *process, HF_UNUSED int64_t status, HF_UNUSED int signal_number)
{
    struct hf_node *node = process->data;
    node->running = false;
    read_errors(node);
    if (stage == ENDING)
        exit_if_all_gone();
}

/* Quotes a word for the shell on the far side, if it needs that. */
static char *quoted(const char *word)
{
    if (!word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+./-")])
        return hf_format("%s", word);
    struct hf_buffer text = {0};
    hf_buffer_append(&text, "'", 1);
    for (; *word; word++)
        hf_buffer_append(&text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    hf_buffer_append(&text, "'", 2);
    return (char *)text.memory;
}

/* Returns an errno. */
static int spawn(struct hf_node *node, const char *agent, char *daemon_path)
{
    static const struct hf_stream_handler handler = {&hf__reply__descriptor, on_reply, on_stream_ended};
    int channel[2], errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) || pipe2(errors, O_CLOEXEC))
        return errno;
    /* The agent is a command line. The host and the command reach it as arguments, which no shell here reads. */
    char *script = hf_format("exec %s \"$@\"", agent), *remote_path = quoted(daemon_path);
    char *local[] = {daemon_path, "--private", NULL};
    char *remote[] = {"/bin/sh", "-c", script, "mpiexec", (char *)node->name, remote_path, "--private", NULL};
    uv_stdio_container_t streams[] = {
        {UV_INHERIT_FD, {.fd = channel[1]}}, {UV_INHERIT_FD, {.fd = channel[1]}}, {UV_INHERIT_FD, {.fd = errors[1]}}};
    char **argv = node->remote ? remote : local;
    uv_process_options_t options = {
        .exit_cb = on_process_exit, .file = argv[0], .args = argv, .stdio_count = 3, .stdio = streams};
    node->process.data = node->errors.data = node;
    int problem = -uv_spawn(uv_default_loop(), &node->process, &options);
    free(script);
    free(remote_path);
    close(channel[1]);
    close(errors[1]);
    node->running = !problem;
    node->stream = hf_stream_open(uv_default_loop(), channel[0], channel[0], &handler, node);
    node->errors_fd = errors[0];
    uv_poll_init(uv_default_loop(), &node->errors, errors[0]);
    uv_poll_start(&node->errors, UV_READABLE, on_errors);
    return problem;
}

static void add_node(const char *name, bool remote)
{
    for (size_t i = 0; i < node_count; i++)
        if (!strcmp(nodes[i].name, name))
            return;
    *HF_APPEND(nodes, node_count) = (struct hf_node){.name = name, .remote = remote, .errors_fd = -1};
}

/* The launcher's daemon comes first, which makes it the oldest member. */
static void list_nodes(const struct hf_options *options)
{
    Hf__Host **hosts = options->spec.hosts;
    char *home = NULL;
    for (size_t i = 0; i < options->spec.n_hosts; i++) {
        if (options->virtual_nodes ? !i : hf_host_is_local(hosts[i]->name))
            hosts[i]->name = home = home ? home : hosts[i]->name;
    }
    add_node(home ? home : hf_host_own_name(), false);
    for (size_t i = 0; i < options->spec.n_hosts; i++)
        add_node(hosts[i]->name, !options->virtual_nodes);
}

void hf_cluster_start(const struct hf_options *options, const struct hf_cluster_listener *cluster_listener)
{
    listener = cluster_listener;
    list_nodes(options);
    uv_timer_init(uv_default_loop(), &deadline);
    uv_timer_start(&deadline, on_start_overdue, START_LIMIT_MS, 0);
    char own_path[PATH_MAX] = "";
    uv_exepath(own_path, &(size_t){sizeof own_path});
    char *daemon_path = hf_format("%s/holdfastd", dirname(own_path));
    uint8_t key[KEY_BYTES];
    hf_random_bytes(key, sizeof key);
    Hf__Setup *setup = HF_MESSAGE(
        Setup, setup, .key = {sizeof key, key}, .node_timeout_ms = options->node_timeout_ms,
        .pause_limit_ms = options->pause_limit_ms, .n_interfaces = options->interface_count,
        .interfaces = options->interfaces, .first_port = options->first_port, .last_port = options->last_port,
        .agent = options->virtual_nodes ? NULL : (char *)(options->agent ? options->agent : "ssh"));
    setup->reach = node_count == 1          ? HF__SETUP__REACH__ALONE
                   : options->virtual_nodes ? HF__SETUP__REACH__LOOPBACK
                                            : HF__SETUP__REACH__NETWORK;
    for (size_t i = 0; i < node_count && stage == STARTING; i++) {
        int problem = spawn(&nodes[i], options->agent ? options->agent : "ssh", daemon_path);
        setup->name = (char *)nodes[i].name;
        if (problem)
            fail_to_start(&nodes[i], strerror(problem));
        else
            hf_node_send(&nodes[i], HF_REQUEST(SETUP, .setup = setup));
    }
    free(daemon_path);
}
