#include "daemon/main/lifecycle.h"

#include "daemon/admin/accounting.h"
#include "daemon/admin/hangs.h"
#include "daemon/admin/sick_nodes.h"
#include "daemon/admission/submission.h"
#include "daemon/checkpoint/checkpoint.h"
#include "daemon/control/control.h"
#include "daemon/job/connected.h"
#include "daemon/protocol/directory.h"
#include "daemon/ranks/farewells.h"
#include "daemon/ranks/inject.h"
#include "daemon/ranks/limits.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/serialize.h"
#include "daemon/ranks/snapshots.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "daemon/stdio/sink.h"
#include "daemon/stdio/transcript.h"
#include "proto/base/crash_point.h"

#include <stdlib.h>

/* Finished jobs are forgotten, oldest first, when their count or their total size exceeds these limits. */
enum { KEPT_JOB_LIMIT = 500, KEPT_BYTE_LIMIT = 32 * HF_MIB };

static struct hf_list kept = HF_LIST_INIT(kept);
static size_t kept_count, kept_bytes;
static void (*job_listener)(struct hf_job *job);

void hf_lifecycle_listen(void (*listener)(struct hf_job *job))
{
    job_listener = listener;
}

void hf_lifecycle_appeared(struct hf_job *job)
{
    hf_connected_note_meetings(job);
    if (!job->replica->catching_up)
        hf_injections_arm(job);
    hf_hangs_start(job);
    hf_snapshots_schedule(job);
    hf_submissions_job_appeared(job);
    hf_accounting_note(job);
    hf_clients_job_appeared(job);
    if (job_listener)
        job_listener(job);
}

static void count_bytes(struct hf_job *job)
{
    kept_bytes -= job->kept_bytes;
    kept_bytes += job->kept_bytes = hf_replica_bytes(job->replica);
}

static void keep(struct hf_job *job)
{
    hf_list_remove(&job->link);
    hf_list_append(&kept, &job->link);
    kept_count++;
    count_bytes(job);
}

static void stop_keeping(struct hf_job *job)
{
    if (job->record->finished && !hf_list_empty(&job->link)) {
        kept_count--;
        kept_bytes -= job->kept_bytes;
    }
    hf_list_remove(&job->link);
}

static void have_forgotten(struct hf_job *job)
{
    stop_keeping(job);
    hf_directory_close(hf_daemon_cluster(), job->id);
}

/* Drops finished jobs' saved output, oldest first, until those jobs fit in KEPT_BYTE_LIMIT. This comes before
 * forgetting whole jobs, so that one job's large output does not cause another job to be forgotten. */
static void shed_output(void)
{
    HF_LIST_EACH (job, &kept, struct hf_job, link) {
        if (kept_bytes <= KEPT_BYTE_LIMIT || job->link.next == &kept)
            break;
        hf_transcript_shed(job);
        count_bytes(job);
    }
}

void hf_lifecycle_forget_surplus(void)
{
    shed_output();
    if (!hf_daemon.is_standing || !hf_is_coordinator())
        return;
    HF_LIST_EACH (job, &kept, struct hf_job, link) {
        if (kept_count == 1 || (kept_count <= KEPT_JOB_LIMIT && kept_bytes <= KEPT_BYTE_LIMIT))
            break;
        have_forgotten(job);
    }
}

void hf_lifecycle_forget_for_memory(void)
{
    HF_LIST_EACH (job, &kept, struct hf_job, link)
        if (hf_limits_must_forget(job))
            have_forgotten(job);
}

void hf_lifecycle_count_output(struct hf_job *job)
{
    if (job->record->finished && !hf_list_empty(&job->link))
        count_bytes(job);
}

void hf_lifecycle_finished(struct hf_job *job)
{
    hf_hangs_stop(job);
    hf_ranks_release(job);
    keep(job);
    HF_CRASH_POINT("job.finished");
    hf_submissions_job_finished(job);
    hf_sick_nodes_judge(job);
    hf_accounting_note(job);
    hf_sink_finished(job);
    hf_clients_job_finished(job);
    hf_clients_end_snapshots(job);
    if (job_listener)
        job_listener(job);
    hf_lifecycle_forget_surplus();
}

void hf_lifecycle_forgotten(struct hf_job *job)
{
    /* Release the ranks' resources if the job never finished here. A daemon that was absent may be told to forget a job
     * before it learns that the job finished. */
    if (!job->record->finished)
        hf_ranks_release(job);
    hf_hangs_stop(job);
    stop_keeping(job);
    hf_timer_stop(&job->sink_timer);
    hf_transcript_free(job);
    hf_farewells_release(job);
    hf_job_free(job);
}

static void serialize_job(struct hf_archive *archive, struct hf_job *job)
{
    uint64_t id = job ? job->id : 0;
    bool is_listed = job && !hf_list_empty(&job->link);
    HF_ARCHIVE(archive, id, is_listed);
    if (!job) {
        job = hf_job_new(hf_map_get(&hf_jobs_replicas()->by_id, id));
        if (!job->record->finished)
            hf_hangs_start(job);
        else if (is_listed)
            keep(job);
        else
            hf_list_remove(&job->link);
    }
    hf_job_serialize(archive, job);
    hf_sink_serialize(archive, job);
    hf_transcript_serialize(archive, job);
    hf_output_serialize(archive, job);
    hf_input_serialize(archive, job);
    hf_ranks_serialize(archive, job);
    hf_checkpoints_serialize_job(archive, job);
}

void hf_lifecycle_serialize(struct hf_archive *archive)
{
    struct hf_job **jobs = NULL;
    size_t count = 0;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        *HF_APPEND(jobs, count) = job;
    HF_LIST_EACH (job, &kept, struct hf_job, link)
        *HF_APPEND(jobs, count) = job;
    HF_MAP_EACH (job, hf_jobs_all(), struct hf_job)
        if (hf_list_empty(&job->link))
            *HF_APPEND(jobs, count) = job;
    HF_ARCHIVE_ARRAY (archive, job, jobs, count)
        serialize_job(archive, *job);
    free(jobs);
}
