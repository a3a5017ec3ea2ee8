#include "launcher/mpiexec/standing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/mpiexec/hosts.h"
#include "proto/base/procs.h"
#include "proto/cli/system.h"
#include "proto/loop/stream.h"

static const char *socket_path;
static int connection = -1;
static struct hf_stream *stream;
static void (*reply_listener)(const Hf__Reply *reply);
static void (*loss_listener)(void);

static bool connect_to_daemon(const struct hf_options *options)
{
    const char *named = getenv("HOLDFAST_SOCKET");
    bool is_named = named && *named;
    /* Inside a Slurm allocation, use a standing cluster only if HOLDFAST_SOCKET names one. The system's cluster would
     * place ranks outside the allocation. */
    if (options->agent || options->virtual_nodes || (!is_named && getenv("SLURM_JOB_ID")))
        return false;
    const char *path = is_named ? named : HF_SYSTEM_SOCKET;
    if ((connection = hf_unix_connect(path)) >= 0) {
        socket_path = path;
    } else if (is_named || (errno != ENOENT && errno != ECONNREFUSED && errno != ENOTDIR)) {
        char *text = hf_format("cannot reach the daemon at %s: %s", path, strerror(errno));
        hf_make_printable(text);
        fprintf(stderr, "mpiexec: %s%s\n", text, is_named ? "; unset HOLDFAST_SOCKET to start private daemons" : "");
        _Exit(1);
    } else if (hf_system_cluster_sign()) {
        /* Do not fall back on private daemons: they would run the whole job here, on what may be a login node. */
        fprintf(stderr,
                "mpiexec: this machine has a standing cluster (%s), but its daemon at %s is not running; start "
                "holdfastd, submit on another node, or give --agent ssh to start private daemons\n",
                hf_system_cluster_sign(), path);
        _Exit(1);
    }
    return socket_path;
}

static void refuse_private_options(const struct hf_options *options)
{
    const char *option = options->node_timeout_ms   ? "--node-timeout"
                         : options->pause_limit_ms  ? "--pause-limit"
                         : options->first_port      ? "--port-range"
                         : options->interface_count ? "--interface"
                                                    : NULL;
    if (option)
        hf_usage_error("%s cannot be used on the standing cluster at %s, where the administrator sets it", option,
                       socket_path);
}

/* Fills in the spec of a job that names no hosts, so that the daemons choose them. Without -n, a job's only program
 * takes every free slot, and each of several programs gets one rank. */
static void plan_without_hosts(struct hf_options *options)
{
    Hf__JobSpec *spec = &options->spec;
    spec->by_node = options->by_node;
    spec->ranks_per_node = options->ranks_per_node;
    for (size_t i = 0; i < spec->n_apps; i++) {
        if (options->programs[i].soft_counts)
            hf_usage_error("on a standing cluster, -soft needs --host");
        if (spec->n_apps > 1 && !spec->apps[i]->ranks)
            spec->apps[i]->ranks = 1;
    }
}

bool hf_standing_find(struct hf_options *options)
{
    if (!connect_to_daemon(options))
        return false;
    refuse_private_options(options);
    if (options->spec.verbosity)
        fprintf(stderr, "mpiexec: using the standing cluster at %s\n", socket_path);
    for (size_t i = 1; i < options->spec.n_apps; i++)
        options->spec.pinned |= options->programs[i].hosts.count > 0;
    if (options->spec.pinned || options->programs[0].hosts.count)
        hf_hosts_plan(options);
    else
        plan_without_hosts(options);
    return true;
}

bool hf_standing_is_used(void)
{
    return socket_path;
}

static void on_message(HF_UNUSED void *owner, const void *message)
{
    reply_listener(message);
}

static void on_ended(HF_UNUSED void *owner, HF_UNUSED const char *problem)
{
    hf_stream_close(stream);
    stream = NULL;
    loss_listener();
}

static void open_stream(void)
{
    static const struct hf_stream_handler handler = {&hf__reply__descriptor, on_message, on_ended};
    stream = hf_stream_open(uv_default_loop(), connection, connection, &handler, NULL);
}

void hf_standing_start(void (*on_reply)(const Hf__Reply *reply), void (*on_lost)(void))
{
    reply_listener = on_reply;
    loss_listener = on_lost;
    open_stream();
}

bool hf_standing_reconnect(void)
{
    if (!stream && (connection = hf_unix_connect(socket_path)) >= 0)
        open_stream();
    return stream;
}

void hf_standing_send(const Hf__Request *request, int fd)
{
    if (stream)
        hf_stream_send_fds(stream, request, &fd, fd >= 0);
}
