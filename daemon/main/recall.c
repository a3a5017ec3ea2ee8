#include "daemon/main/recall.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/cluster/nodes.h"
#include "daemon/ranks/reaper.h"
#include "proto/base/installed.h"
#include "proto/loop/agent.h"
#include "proto/loop/stream.h"
#include "proto/wire/version.h"

enum {
    SHORTEST_DEFAULT_PAUSE_MS = 1000,
    /* The pause between attempts doubles with each consecutive failure, at most this many times. */
    DOUBLINGS = 3,
    ATTEMPT_LIMIT_MS = 30 * 1000,
    ATTEMPTS_AT_ONCE = 32,
};

struct host {
    const char *name;
    struct hf_timer *timer; /* starts the next attempt to bring the host back, or times out the current one */
    unsigned failures;

    /* The launch agent, such as ssh, that started the host's new daemon. It is left running as long as that daemon
     * runs, since some agents kill their remote command when they end. */
    struct hf_stream *stream;
    struct hf_agent agent;
    int pidfd;
    uv_poll_t *errors;
    bool joined;
};

static const struct hf_job *job;
static Hf__HostList *given;
static const Hf__Setup *setup;
static struct host *hosts;
static size_t host_count, attempt_count;

static bool is_lost(const struct host *host)
{
    const struct hf_node *node = hf_nodes_find(host->name);
    return !node || node->state == HF_NODE_DOWN;
}

static void attempt(void *data);

static void plan_attempt(struct host *host)
{
    uint64_t pause_ms = setup->recall_pause_ms
                            ? setup->recall_pause_ms
                            : HF_MAX(hf_daemon.cluster->settings.node_timeout_ms, SHORTEST_DEFAULT_PAUSE_MS);
    if (!host->timer && !job->record->finished && is_lost(host))
        hf_timer_start(&host->timer, pause_ms << HF_MIN(host->failures, DOUBLINGS), attempt, host);
}

static void free_poll(uv_handle_t *poll)
{
    free(poll);
}

static void stop_reading_errors(struct host *host)
{
    if (!host->errors)
        return;
    uv_close((uv_handle_t *)host->errors, free_poll);
    close(host->agent.errors);
    host->errors = NULL;
}

/* Copies the launch agent's standard error to the log, once the new daemon has joined. Earlier output is discarded,
 * since it would only repeat that the host is down. */
static void on_errors(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    struct host *host = poll->data;
    char text[4096];
    ssize_t got = read(host->agent.errors, text, sizeof text);
    if (got > 0 && host->joined)
        hf_log_write(text, (size_t)got);
    if (!got)
        stop_reading_errors(host);
}

static void end_attempt(struct host *host)
{
    attempt_count--;
    hf_timer_stop(&host->timer);
    hf_reaper_remove_group(host->agent.pid);
}

static void end_agent(void *data)
{
    struct host *host = data;
    /* Kill the launch agent's process group, but not while the daemon that it started is a live member, since the agent
     * may have become that daemon by exec. First check, with signal 0 to the pidfd, that the agent has not been reaped:
     * its pid could then belong to another process. */
    if ((!host->joined || is_lost(host)) && !syscall(SYS_pidfd_send_signal, host->pidfd, 0, NULL, 0))
        kill(-host->agent.pid, SIGKILL);
    if (!host->joined)
        end_attempt(host);
    host->failures = host->joined ? 0 : host->failures + 1;
    close(host->pidfd);
    stop_reading_errors(host);
    hf_stream_close(host->stream);
    host->stream = NULL;
    host->joined = false;
    plan_attempt(host);
}

static void on_ended(void *host, HF_UNUSED const char *problem)
{
    end_agent(host);
}

/* Replies are ignored, since the view shows whether the new daemon joined. */
static void on_reply(HF_UNUSED void *host, HF_UNUSED const void *message)
{
}

static void on_greeting(HF_UNUSED void *host, HF_UNUSED const uint8_t *text, HF_UNUSED size_t size)
{
}

static void attempt(void *data)
{
    static const struct hf_stream_handler handler = {&hf__reply__descriptor, on_reply, on_ended};
    struct host *host = data;
    if (!is_lost(host) || !hf_is_coordinator() || hf_daemon.cluster->standing != HF_RUNNING ||
        hf_record_is_ending(job->record) || job->record->finished || attempt_count == ATTEMPTS_AT_ONCE) {
        plan_attempt(host);
        return;
    }
    char *program = hf_program_beside("holdfastd");
    host->agent.own_session = true;
    int problem = hf_agent_start(&host->agent, setup->agent, host->name, program, "--private");
    free(program);
    if (!problem &&
        !(host->stream = hf_stream_open(hf_daemon.loop, host->agent.channel, host->agent.channel, &handler, host))) {
        close(host->agent.channel);
        close(host->agent.errors);
    }
    if (!host->stream) {
        host->failures++;
        plan_attempt(host);
        return;
    }
    hf_stream_skip_text(host->stream, on_greeting);
    attempt_count++;
    hf_reaper_add_group(host->agent.pid);
    host->pidfd = (int)syscall(SYS_pidfd_open, host->agent.pid, 0);
    host->errors = hf_duplicate(&(uv_poll_t){.data = host}, sizeof *host->errors);
    uv_poll_init(hf_daemon.loop, host->errors, host->agent.errors);
    uv_poll_start(host->errors, UV_READABLE, on_errors);
    hf_timer_start(&host->timer, ATTEMPT_LIMIT_MS, end_agent, host);
    Hf__Setup theirs = *setup;
    theirs.name = (char *)host->name;
    theirs.contact = hf_daemon.self;
    hf_stream_send(host->stream, HF_REQUEST(SETUP, .setup = &theirs));
}

static void on_node_changed(const struct hf_node *node)
{
    for (struct host *host = hosts; host < hosts + host_count; host++) {
        if (strcmp(host->name, node->member->name))
            continue;
        if (!is_lost(host) && host->stream && !host->joined) {
            end_attempt(host);
            host->joined = true;
            char *text = hf_format("node %s is back, as a spare", host->name);
            hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
            free(text);
        } else if (is_lost(host) && host->joined) {
            end_agent(host);
        }
        plan_attempt(host);
    }
}

/* Whether the name is a loopback name, which means a different host on each node. */
static bool is_relative(const char *name)
{
    return !strncasecmp(name, "localhost", strlen("localhost")) || !strncmp(name, "127.", 4) || !strcmp(name, "::1");
}

void hf_recall_start(const struct hf_job *own_job, const Hf__Setup *own_setup)
{
    if (own_job->spec->policy == HF__POLICY__POLICY_ABORT || !*own_setup->agent || own_setup->no_recall)
        return;
    job = own_job;
    setup = own_setup;
    struct hf_map listed = {0};
    given = hf_record_hosts(job->record);
    for (size_t i = 0; i < given->n_hosts; i++) {
        const char *name = given->hosts[i]->name;
        uintptr_t node = (uintptr_t)hf_nodes_find(name);
        bool repeated = node && hf_map_get(&listed, node);
        for (size_t k = 0; !node && k < host_count; k++)
            repeated |= !strcmp(hosts[k].name, name);
        hf_map_put(&listed, node, &listed);
        if (!repeated && !is_relative(name))
            *HF_APPEND(hosts, host_count) = (struct host){.name = name};
    }
    hf_map_clear(&listed);
    hf_nodes_listen(on_node_changed);
    for (size_t i = 0; i < host_count; i++)
        plan_attempt(&hosts[i]);
}
