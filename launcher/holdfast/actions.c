/* The commands that change something: kill, drain, resume, forget and evict. They print nothing on success. */
#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/holdfast/clusters.h"
#include "launcher/holdfast/snapshots.h"
#include "proto/cli/ranges.h"

enum { RETRY_MS = 10, PAUSED_PATIENCE_MS = 2000 };

/* Parses a decimal integer from 0 to `most`. Returns -1 for any other text. */
static long number_in(const char *text, long most)
{
    char *end;
    long number = strtol(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && number <= most ? number : -1;
}

int hf_command_kill(void)
{
    Hf__Signal *request = HF_MESSAGE(Signal, signal, .number = SIGTERM, .cancel = true);
    if (hf_arguments.rank) {
        long rank = number_in(hf_arguments.rank, INT32_MAX);
        if (rank < 0)
            hf_usage_error("--rank needs a rank's number, not '%s'", hf_arguments.rank);
        *request = *HF_MESSAGE(Signal, signal, .number = SIGKILL, .target_case = HF__SIGNAL__TARGET_RANK,
                               .rank = (uint32_t)rank);
    }
    if (hf_arguments.signal) {
        request->number = (uint32_t)hf_parse_signal(hf_arguments.signal);
        request->cancel = false;
    }
    struct hf_job job = hf_job_named(hf_arguments.operands[0]);
    request->job = job.info->id;
    hf_connection_ask(job.cluster->connection, HF_REQUEST(SIGNAL, .signal = request));
    if (job.cluster->overview->cluster->state == HF__CLUSTER_INFO__STATE__PAUSED)
        hf_warn("%s is cut off and paused, so this takes effect only if it comes back",
                job.cluster->overview->cluster->asked_node);
    return 0;
}

static const Hf__NodeInfo *node_in(const Hf__Report *overview, const char *name)
{
    for (size_t i = 0; i < overview->n_nodes; i++)
        if (!strcasecmp(overview->nodes[i]->name, name))
            return overview->nodes[i];
    return NULL;
}

/* Returns the cluster that has a node called `name`. Several private clusters may have a node of that name, and then
 * the user must choose a cluster with --job. */
static struct hf_cluster *cluster_with(const char *name)
{
    if (hf_arguments.job)
        return hf_job_named(hf_arguments.job).cluster;
    struct hf_clusters clusters = hf_clusters_require(HF_UNFINISHED_JOBS);
    struct hf_cluster *found = NULL;
    for (size_t i = 0; i < clusters.count; i++) {
        if (!node_in(clusters.all[i].overview, name))
            continue;
        if (found)
            hf_usage_error("several of your jobs have a node %s, so say which with --job", name);
        found = &clusters.all[i];
    }
    return found ? found : clusters.all;
}

static struct hf_cluster *act(Hf__NodeAction *action)
{
    for (char **operand = hf_arguments.operands; *operand; operand++)
        hf_unfold_names(*operand, &action->names, &action->n_names);
    struct hf_cluster *cluster = cluster_with(action->names[0]);
    hf_connection_ask(cluster->connection, HF_REQUEST(NODE_ACTION, .node_action = action));
    return cluster;
}

int hf_command_drain(void)
{
    Hf__NodeAction *action =
        HF_MESSAGE(NodeAction, node_action, .kind = HF__NODE_ACTION__KIND__DRAIN, .reason = (char *)hf_arguments.reason,
                   .evacuate = hf_has_option(HF_OPTION_EVACUATE));
    struct hf_cluster *cluster = act(action);
    return hf_has_option(HF_OPTION_EVACUATE) ? hf_evacuate(cluster, action->names, action->n_names) : 0;
}

int hf_command_resume(void)
{
    act(HF_MESSAGE(NodeAction, node_action, .kind = HF__NODE_ACTION__KIND__RESUME));
    return 0;
}

int hf_command_forget(void)
{
    act(HF_MESSAGE(NodeAction, node_action, .kind = HF__NODE_ACTION__KIND__FORGET));
    return 0;
}

/* Returns the first node named in `action` that has not been evicted yet, or NULL. A node has been evicted if the
 * report `now` lacks it, shows it down, or shows a different daemon on it than the report `before` did. */
static const char *first_remaining(const Hf__NodeAction *action, const Hf__Report *before, const Hf__Report *now)
{
    for (size_t i = 0; i < action->n_names; i++) {
        const Hf__NodeInfo *was = node_in(before, action->names[i]), *is = node_in(now, action->names[i]);
        if (was && is && is->id == was->id && is->state != HF__NODE_INFO__STATE__DOWN)
            return action->names[i];
    }
    return NULL;
}

int hf_command_evict(void)
{
    Hf__NodeAction *action = HF_MESSAGE(NodeAction, node_action, .kind = HF__NODE_ACTION__KIND__EVICT,
                                        .force = hf_has_option(HF_OPTION_FORCE));
    struct hf_cluster *cluster = act(action);
    uint64_t start_ms = hf_now_ms();
    for (;; poll(NULL, 0, RETRY_MS)) {
        Hf__Query *query = HF_MESSAGE(Query, query, .without_finished = true);
        hf_connection_send(cluster->connection, HF_REQUEST(QUERY, .query = query));
        Hf__Reply *reply = hf_connection_receive(cluster->connection, HF_ANSWER_LIMIT_MS);
        /* A closed connection counts as success: the daemon may itself have been evicted, or it may be a private daemon
         * whose job the eviction ended. */
        if (!reply && cluster->connection->ended)
            return 0;
        if (!reply || reply->body_case != HF__REPLY__BODY_REPORT || !reply->report->cluster)
            hf_die("the daemon at %s does not answer", cluster->connection->path);
        const char *remaining = first_remaining(action, cluster->overview, reply->report);
        bool paused = reply->report->cluster->state == HF__CLUSTER_INFO__STATE__PAUSED;
        uint64_t waited_ms = hf_now_ms() - start_ms;
        hf_message_free(reply);
        if (!remaining)
            return 0;
        if (paused && waited_ms > PAUSED_PATIENCE_MS) {
            hf_warn("this side stays paused until every node that it cannot reach is evicted with --force");
            return action->force ? 0 : HF_STATUS_FAILED;
        }
        /* Time out only with --force. Without it, the node may stay for as long as its checkpoints take to move to
         * other nodes. */
        if (action->force && waited_ms > HF_ANSWER_LIMIT_MS + 2 * cluster->overview->cluster->node_timeout_ms)
            hf_die("%s was told to go, but is still a member", remaining);
    }
}
