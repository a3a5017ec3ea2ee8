/* The commands that take a snapshot: snapshot, suspend, rebalance and drain --evacuate. Each waits for the outcome
 * before it returns. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/holdfast/snapshots.h"
#include "proto/layout/checkpoint_format.h"
#include "proto/layout/snapshot.h"

#define PURPOSE(NAME) HF__SNAPSHOT_PURPOSE__PURPOSE_##NAME

enum { LOOK_MS = 20, HANDOVER_LIMIT_MS = 5 * 60 * 1000 };

/* Asks the daemon to snapshot, move or suspend the job, and waits. Returns NULL on success, or else the reason for
 * failure. */
static const char *ask(struct hf_job job, Hf__SnapshotPurpose purpose, char *directory)
{
    struct hf_connection *connection = job.cluster->connection;
    char *earlier = directory ? hf_checkpoint_path(directory, HF_SNAPSHOT_NAME) : NULL;
    Hf__SnapshotWanted *wanted = HF_MESSAGE(SnapshotWanted, snapshot_wanted, .purpose = purpose, .directory = directory,
                                            .directory_is_used = earlier && !access(earlier, F_OK));
    free(earlier);
    hf_connection_send(connection, HF_REQUEST(SNAPSHOT, .snapshot = HF_MESSAGE(SnapshotRequest, snapshot_request,
                                                                               .job = job.info->id, .wanted = wanted)));
    Hf__Reply *reply = hf_connection_receive(connection, HF_NO_LIMIT);
    if (!reply)
        hf_die("the daemon at %s %s", connection->path, connection->problem);
    return reply->body_case == HF__REPLY__BODY_REFUSAL ? reply->refusal->reason : NULL;
}

static int act(struct hf_job job, const char *failure, Hf__SnapshotPurpose purpose, char *directory)
{
    const char *problem = ask(job, purpose, directory);
    if (problem)
        hf_die("%s: %s", failure, problem);
    return 0;
}

int hf_command_snapshot(void)
{
    return act(hf_job_named(hf_arguments.operands[0]), "no snapshot was taken", PURPOSE(KEEP), NULL);
}

int hf_command_suspend(void)
{
    const char *to = hf_arguments.to;
    char *directory = !to || (mkdir(to, 0777) && errno != EEXIST) ? NULL : realpath(to, NULL);
    if (to && !directory)
        hf_die("cannot make %s: %m", to);
    struct hf_job job = hf_job_named(hf_arguments.operands[0]);
    act(job, "the job was not suspended", PURPOSE(SUSPEND), directory);
    /* Wait for the job to end too, so that it can be resumed as soon as this command returns. A private daemon exits
     * with its job, so in that case wait until the connection closes. */
    hf_connection_send(job.cluster->connection,
                       HF_REQUEST(WAIT, .wait = HF_MESSAGE(JobId, job_id, .job = job.info->id)));
    while (hf_connection_receive(job.cluster->connection, HF_NO_LIMIT) && !job.cluster->overview->cluster->standing)
        continue;
    return 0;
}

int hf_command_rebalance(void)
{
    return act(hf_job_named(hf_arguments.operands[0]), "the job was not moved", PURPOSE(MOVE), NULL);
}

/* Returns the first found of the nodes `names` on which the job has a live process, or NULL if there is none. */
static const char *first_in_use(struct hf_job job, char *const *names, size_t count)
{
    const Hf__Report *report = hf_job_query(job, HF__QUERY__KIND__RANKS);
    for (size_t i = 0; i < report->n_ranks; i++) {
        Hf__RankInfo__State state = report->ranks[i]->state;
        for (size_t k = 0; k < count && state != HF__RANK_INFO__STATE__EXITED && state != HF__RANK_INFO__STATE__LOST;
             k++)
            if (!strcasecmp(report->ranks[i]->node, names[k]))
                return names[k];
    }
    return NULL;
}

/* Returns the first found of the nodes `names` that still holds checkpoint data for the job, or NULL if there is
 * none. */
static const char *first_holder(const Hf__JobInfo *job, char *const *names, size_t count)
{
    for (size_t i = 0; i < job->n_checkpoint_nodes; i++)
        for (size_t k = 0; k < count; k++)
            if (!strcasecmp(job->checkpoint_nodes[i], names[k]))
                return names[k];
    return NULL;
}

static bool await_handover(struct hf_cluster *cluster, char *const *names, size_t count)
{
    Hf__Request *request = HF_REQUEST(QUERY, .query = HF_MESSAGE(Query, query, .without_finished = true));
    uint64_t until_ms = hf_now_ms() + HANDOVER_LIMIT_MS;
    for (;; usleep(LOOK_MS * 1000)) {
        hf_connection_send(cluster->connection, request);
        Hf__Reply *reply = hf_connection_receive(cluster->connection, HF_NO_LIMIT);
        /* Losing a private daemon is no error: it exits with its job, which then has nothing left to move. */
        if (!reply || reply->body_case != HF__REPLY__BODY_REPORT)
            return !cluster->overview->cluster->standing || (hf_warn("the daemon no longer answers"), false);
        bool is_over = hf_now_ms() > until_ms, is_done = true;
        for (size_t i = 0; i < reply->report->n_jobs; i++) {
            const char *node = first_holder(reply->report->jobs[i], names, count);
            is_done &= !node;
            if (node && is_over)
                hf_warn("job %" PRIx64 " still has checkpoints on %s, which goes on handing them over",
                        reply->report->jobs[i]->id, node);
        }
        hf_message_free(reply);
        if (is_done || is_over)
            return is_done;
    }
}

int hf_evacuate(struct hf_cluster *cluster, char *const *names, size_t count)
{
    int status = 0;
    for (size_t i = 0; i < cluster->overview->n_jobs; i++) {
        struct hf_job job = {cluster, cluster->overview->jobs[i]};
        if (job.info->state == HF__JOB_INFO__STATE__FINISHED || !first_in_use(job, names, count))
            continue;
        const char *problem = ask(job, PURPOSE(MOVE), NULL), *node = first_in_use(job, names, count);
        if (node) {
            hf_warn("job %" PRIx64 " stays on %s: %s", job.info->id, node,
                    problem ? problem : "no other node can take its ranks");
            status = HF_STATUS_FAILED;
        }
    }
    return status || await_handover(cluster, names, count) ? status : HF_STATUS_FAILED;
}
