/* Handles clients' requests to snapshot, move or suspend a job. The reply is sent only when the operation has finished
 * or failed. */
#include <string.h>

#include "daemon/control/control.h"

#define PURPOSE(NAME) HF__SNAPSHOT_PURPOSE__PURPOSE_##NAME

static const char *check(const struct hf_job *job, const Hf__SnapshotWanted *wanted)
{
    const char *own = job->spec->checkpoint_directory;
    if (job->record->finished || job->record->ending)
        return "the job has already finished";
    if (!wanted || wanted->purpose < PURPOSE(KEEP) || wanted->purpose > PURPOSE(SUSPEND))
        return "this daemon does not know that request";
    if (*wanted->directory && (*wanted->directory != '/' || wanted->purpose != PURPOSE(SUSPEND)))
        return "only a suspend takes a directory, and its path must be absolute";
    if (*own && *wanted->directory && strcmp(own, wanted->directory))
        return "the job can be suspended only to its own --checkpoint-dir";
    if (!*own && wanted->directory_is_used)
        return "that directory has the snapshot of another job";
    if (wanted->purpose == PURPOSE(SUSPEND) && !*own && !*wanted->directory)
        return "the job has no --checkpoint-dir, so say where it is to go with --to";
    return NULL;
}

void hf_client_ask_for_snapshot(struct hf_client *client, const struct hf_job *job, Hf__SnapshotWanted *wanted)
{
    const char *problem = client->snapshot_job ? "this connection already waits for a snapshot" : check(job, wanted);
    if (problem) {
        hf_client_refuse(client, "%s", problem);
        return;
    }
    /* Remember that this client awaits a reply, unless it is the job's own mpiexec. That learns the outcome from the
     * job's events and exit status. */
    if (client->job != job->id)
        client->snapshot_job = job->id;
    client->snapshot_purpose = wanted->purpose;
    client->earlier_attempts = job->record->snapshots->attempts;
    wanted->parks = false;
    hf_job_publish(job, HF_JOB_FACT(SNAPSHOT_WANTED, .snapshot_wanted = wanted));
}

static bool is_served(const struct hf_client *client, const struct hf_job *job)
{
    const Hf__Snapshots *snapshots = job->record->snapshots;
    return client->snapshot_job == job->id && snapshots->attempts > client->earlier_attempts &&
           snapshots->purpose >= client->snapshot_purpose;
}

static void answer(struct hf_client *client, const char *problem)
{
    client->snapshot_job = 0;
    if (*problem)
        hf_client_refuse(client, "%s", problem);
    else
        hf_client_send(client, HF_REPLY(DONE, .done = HF_EMPTY));
}

void hf_clients_snapshot_ended(const struct hf_job *job, const char *problem, bool was_restore)
{
    Hf__SnapshotPurpose purpose = job->record->snapshots->purpose;
    bool is_over = was_restore ? purpose == PURPOSE(MOVE) && !job->record->snapshots->is_due
                               : *problem || purpose != PURPOSE(MOVE);
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link)
        if (is_over && is_served(client, job))
            answer(client, problem);
}

void hf_clients_end_snapshots(const struct hf_job *job)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        /* A pending move counts as a success: its purpose was to free the job's nodes, and the job's end has done
         * that. */
        if (client->snapshot_job == job->id)
            answer(client, client->snapshot_purpose == PURPOSE(MOVE) ? "" : "the job ended first");
    }
}
