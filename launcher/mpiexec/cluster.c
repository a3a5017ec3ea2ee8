#include "launcher/mpiexec/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/bootstrap/tree.h"
#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/hosts.h"
#include "proto/base/map.h"
#include "proto/layout/key.h"
#include "proto/loop/agent.h"
#include "proto/wire/message.h"
#include "proto/wire/version.h"

enum {
    DEFAULT_FAN_OUT = 32,
    VIRTUAL_FORMING_LIMIT_MS = 60 * 1000,
    SHORTEST_FORMING_LIMIT_MS = 5000,
    DEFAULT_FORMING_LIMIT_MS = 6000,
    PROGRESS_INTERVAL_MS = 2000,
    NAMES_SHOWN = 8,
    HELD_TEXT_LIMIT = 4096,
    /* Once no new host has answered for --start-timeout / STRAGGLER_DIVISOR, the job starts without the silent hosts,
     * provided that the others have room for its ranks. */
    STRAGGLER_DIVISOR = 4,
};

struct hf_node {
    Hf__Target target;
    enum { AWAITED, READY, FOUNDED, GONE } state;
    Hf__Member *member;
    struct hf_buffer held_text; /* text printed while a relay starts this daemon; dropped if mpiexec retries */
};

static struct hf_options *options;
static struct hf_node *nodes;
static size_t node_count, awaited_count, unfounded_count;
static struct hf_map number_by_name; /* 1 + a host's index in `nodes`, keyed by the address of its shared name */
static const struct hf_cluster_listener *listener;
static enum { STARTING, FORMING, FORMED, ENDING } stage;
static int exit_status;
static Hf__TreeStart start = HF__TREE_START__INIT;
static uv_timer_t deadline, progress;

void hf_node_send(struct hf_node *node, const Hf__Request *request)
{
    hf_tree_obey(HF_TREE_ORDER(REQUEST, .node = node->target.node, .request = (Hf__Request *)request));
}

void hf_node_send_fd(struct hf_node *node, const Hf__Request *request, int fd)
{
    hf_tree_send_here(node->target.node, request, fd);
}

struct hf_node *hf_node_next(const struct hf_node *node)
{
    for (size_t i = (size_t)(node - nodes) + 1; i < node_count; i++)
        if (nodes[i].state != GONE)
            return &nodes[i];
    return NULL;
}

static void on_all_gone(void)
{
    hf_console_exit(exit_status);
}

static void enter(unsigned next_stage)
{
    stage = next_stage;
    uv_timer_stop(&deadline);
    uv_timer_stop(&progress);
}

void hf_cluster_exit(int status)
{
    if (stage == ENDING)
        return;
    enter(ENDING);
    exit_status = status;
    hf_tree_obey(HF_TREE_ORDER(END, .end = HF_EMPTY));
}

/* Lists the hosts that have not answered. The string is valid until the next call. */
static const char *awaited_names(void)
{
    static char text[1024];
    size_t length = 0, shown = 0;
    for (size_t i = 0; i < node_count && shown < NAMES_SHOWN; i++)
        if (nodes[i].state == AWAITED)
            length += (size_t)snprintf(text + length, sizeof text - length, "%s%.100s", shown++ ? ", " : "",
                                       nodes[i].target.name);
    if (shown < awaited_count)
        snprintf(text + length, sizeof text - length, " and %zu more", awaited_count - shown);
    return text;
}

/* Prints which hosts have not answered yet. Each report goes on a new line, since redrawing one line could overwrite a
 * password prompt from ssh. */
static void show_progress(HF_UNUSED uv_timer_t *timer)
{
    static size_t shown_count;
    if (awaited_count != shown_count)
        hf_console_say("%zu of %zu hosts have answered; waiting for %s", node_count - awaited_count, node_count,
                       awaited_names());
    shown_count = awaited_count;
}

static const struct hf_node *node_named(const char *name)
{
    return &nodes[(uintptr_t)hf_map_get(&number_by_name, (uintptr_t)name) - 1];
}

static bool is_gone(const char *name)
{
    return node_named(name)->state == GONE;
}

static bool is_not_ready(const char *name)
{
    return node_named(name)->state != READY;
}

static void release_text(struct hf_node *node)
{
    /* srun may print this harmless warning when told not to bind, so it is dropped. */
    static const char noise[] = "srun: cluster configuration lacks support for cpu binding\n";
    if (node->held_text.size >= strlen(noise) && !memcmp(hf_buffer_data(&node->held_text), noise, strlen(noise)))
        hf_buffer_consume(&node->held_text, strlen(noise));
    if (node->held_text.size)
        hf_console_write(STDERR_FILENO, hf_buffer_data(&node->held_text), node->held_text.size, NULL, NULL);
    hf_buffer_clear(&node->held_text);
}

static void on_forming_overdue(HF_UNUSED uv_timer_t *timer)
{
    for (size_t i = 0, shown = 0; i < node_count && shown < NAMES_SHOWN; i++) {
        if (nodes[i].state != READY)
            continue;
        hf_console_say("the daemon on %s, at port %u, is not in touch with the others%s", nodes[i].target.name,
                       nodes[i].member->port,
                       shown++ ? "" : "; if a firewall is in the way, see --port-range and --interface");
    }
    hf_cluster_exit(1);
}

/* Starts or restarts the timeout for forming the cluster. It restarts whenever a daemon reports that it has joined.
 * Waiting longer would not help, since a daemon that stays out of touch for a node timeout is evicted by the others. */
static void await_forming(void)
{
    uint64_t limit_ms = options->node_timeout_ms ? HF_MAX(2 * options->node_timeout_ms, SHORTEST_FORMING_LIMIT_MS)
                                                 : DEFAULT_FORMING_LIMIT_MS;
    uv_timer_start(&deadline, on_forming_overdue, options->virtual_nodes ? VIRTUAL_FORMING_LIMIT_MS : limit_ms, 0);
}

static void announce_formed(void)
{
    enter(FORMED);
    listener->formed(nodes);
}

static void found(void)
{
    enter(FORMING);
    hf_hosts_drop(options, is_gone);
    if (node_count == 1) {
        announce_formed();
        return;
    }
    Hf__Found *found = HF_MESSAGE(Found, found, );
    for (size_t i = 0; i < node_count; i++)
        if (nodes[i].state == READY)
            *HF_APPEND(found->members, found->n_members) = nodes[i].member;
    unfounded_count = found->n_members;
    await_forming();
    hf_tree_obey(HF_TREE_ORDER(REQUEST, .request = HF_REQUEST(FOUND, .found = found)));
    free(found->members);
}

static void set_state(struct hf_node *node, unsigned state)
{
    awaited_count += (state == AWAITED) - (node->state == AWAITED);
    node->state = state;
}

/* Gives up on a host. Returns true if the job can start without it. Otherwise starts mpiexec's exit, and returns
 * false. */
static bool do_without(struct hf_node *node, const char *via, const char *why)
{
    set_state(node, GONE);
    release_text(node);
    bool spared = stage == STARTING && !node->target.local && hf_hosts_can_spare(options, is_gone);
    hf_console_say("cannot start the daemon on %s%s%s: %s%s", node->target.name, *via ? " from " : "", via, why,
                   spared ? "; the other hosts have room for its ranks" : "");
    if (spared)
        hf_tree_obey(HF_TREE_ORDER(ABANDON, .node = node->target.node, .abandon = HF_EMPTY));
    else
        hf_cluster_exit(1);
    return spared;
}

static void on_stragglers_overdue(HF_UNUSED uv_timer_t *timer)
{
    if (nodes[0].state != READY || !hf_hosts_can_spare(options, is_not_ready))
        return;
    for (size_t i = 0; i < node_count; i++)
        if (nodes[i].state == AWAITED && !do_without(&nodes[i], "", "it has not answered"))
            return;
    found();
}

static void advance(void)
{
    if (stage == STARTING && !awaited_count)
        found();
    else if (stage == STARTING && !options->virtual_nodes)
        uv_timer_start(&deadline, on_stragglers_overdue, options->start_limit_ms / STRAGGLER_DIVISOR, 0);
}

static void on_early_reply(struct hf_node *node, const Hf__Reply *reply)
{
    if (reply->body_case == HF__REPLY__BODY_REFUSAL) {
        do_without(node, "", reply->refusal->reason);
    } else if (reply->body_case == HF__REPLY__BODY_READY && reply->ready->member && node->state == AWAITED) {
        node->member = hf_message_copy(reply->ready->member);
        set_state(node, READY);
        release_text(node);
    } else if (reply->body_case == HF__REPLY__BODY_FOUNDED && node->state == READY) {
        set_state(node, FOUNDED);
        if (--unfounded_count)
            await_forming();
        else
            announce_formed();
    }
    advance();
}

/* Starts the node's daemon from this machine, after a relay on another host failed to start it. On many clusters only
 * the login node can reach the other hosts. */
static void try_directly(struct hf_node *node)
{
    hf_buffer_clear(&node->held_text);
    hf_message_free(node->member);
    node->member = NULL;
    set_state(node, AWAITED);
    Hf__TreeStart again = start;
    again.targets = (Hf__Target *[]){&node->target};
    again.n_targets = 1;
    hf_tree_obey(HF_TREE_ORDER(START, .start = &again));
}

static void on_silence(struct hf_node *node, const char *via, const Hf__Silence *silence)
{
    if (stage == FORMED) {
        set_state(node, GONE);
        listener->silent(node);
    } else if (stage == STARTING && *via && !silence->overdue) {
        try_directly(node);
    } else if (do_without(node, via, silence->why)) {
        advance();
    } else if (silence->overdue && awaited_count) {
        hf_console_say("there is no answer from %s either", awaited_names());
    }
}

static void on_news(const Hf__TreeNews *news)
{
    if (!news->node || news->node > node_count)
        return;
    struct hf_node *node = &nodes[news->node - 1];
    if (news->body_case == HF__TREE_NEWS__BODY_SAID) {
        hf_buffer_append(&node->held_text, news->said.data, news->said.len);
        if (node->state != AWAITED || !*news->via || node->held_text.size > HELD_TEXT_LIMIT)
            release_text(node);
    } else if (stage == ENDING || node->state == GONE) {
        return;
    } else if (news->body_case == HF__TREE_NEWS__BODY_SILENCE) {
        on_silence(node, news->via, news->silence);
    } else if (news->body_case == HF__TREE_NEWS__BODY_REPLY && stage == FORMED) {
        listener->reply(node, news->reply);
    } else if (news->body_case == HF__TREE_NEWS__BODY_REPLY) {
        on_early_reply(node, news->reply);
    }
}

static void add_node(const char *name, bool local)
{
    if (hf_map_get(&number_by_name, (uintptr_t)name))
        return;
    Hf__Target *target =
        HF_MESSAGE(Target, target, .node = (uint32_t)node_count + 1, .name = (char *)name, .local = local);
    *HF_APPEND(nodes, node_count) = (struct hf_node){.target = *target};
    hf_map_put(&number_by_name, (uintptr_t)name, (void *)node_count);
}

/* Fills in `nodes`, with one entry for each host. This machine comes first, so that its daemon is the coordinator. */
static void list_nodes(void)
{
    Hf__Host **hosts = options->spec.hosts;
    char *home = options->virtual_nodes ? hosts[0]->name : NULL;
    for (size_t i = 0; !options->virtual_nodes && i < options->spec.n_hosts; i++)
        if (hf_host_is_local(hosts[i]->name))
            hosts[i]->name = home = home ? home : hosts[i]->name;
    add_node(home ? home : hf_host_own_name(), true);
    for (size_t i = 0; i < options->spec.n_hosts; i++)
        add_node(hosts[i]->name, options->virtual_nodes);
    awaited_count = node_count;
}

static void describe_cluster(void)
{
    static uint8_t key[HF_KEY_BYTES];
    static Hf__Setup setup;
    hf_random_bytes(key, sizeof key);
    setup = hf_options_setup(options);
    setup.key = (ProtobufCBinaryData){sizeof key, key};
    setup.agent = options->virtual_nodes ? NULL : (char *)(options->agent ? options->agent : "ssh");
    setup.reach = node_count == 1          ? HF__SETUP__REACH__ALONE
                  : options->virtual_nodes ? HF__SETUP__REACH__LOOPBACK
                                           : HF__SETUP__REACH__NETWORK;
    start.setup = &setup;
    start.answer_limit_ms = options->start_limit_ms;
    /* Under Slurm, start every daemon directly instead of through relays. A job step ends when its srun does, so the
     * loss of a relay's node would kill all the daemons that the relay had started. */
    bool slurm = setup.agent && !strcmp(setup.agent, HF_SLURM_AGENT);
    start.fan_out = slurm ? UINT32_MAX : options->fan_out ? options->fan_out : DEFAULT_FAN_OUT;
    for (size_t i = 0; i < node_count; i++)
        *HF_APPEND(start.targets, start.n_targets) = &nodes[i].target;
}

void hf_cluster_start(struct hf_options *given, const struct hf_cluster_listener *cluster_listener)
{
    static const struct hf_tree_listener tree_listener = {on_news, on_all_gone};
    options = given;
    listener = cluster_listener;
    list_nodes();
    describe_cluster();
    if (options->spec.verbosity)
        hf_console_say("starting a private daemon on %s%s", node_count > 1 ? "each of " : "", awaited_names());
    uv_timer_init(uv_default_loop(), &deadline);
    uv_timer_init(uv_default_loop(), &progress);
    if (isatty(STDERR_FILENO))
        uv_timer_start(&progress, show_progress, PROGRESS_INTERVAL_MS / 2, PROGRESS_INTERVAL_MS);
    hf_tree_listen(&tree_listener);
    hf_tree_obey(HF_TREE_ORDER(START, .start = &start));
}
