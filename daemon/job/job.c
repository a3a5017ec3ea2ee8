#include "daemon/job/job.h"

#include <stdlib.h>

#include "daemon/job/mirrors.h"

struct hf_job_upcalls hf_job_upcalls;

static struct hf_replicas replicas;
static struct hf_map jobs, jobs_by_number;
static struct hf_list unfinished = HF_LIST_INIT(unfinished);

void hf_job_give_number(struct hf_job *job, uint32_t number)
{
    hf_map_put(&jobs_by_number, number, job);
}

struct hf_job *hf_job_new(struct hf_replica *replica)
{
    const Hf__Record *record = replica->record;
    struct hf_job *job = replica->user = hf_allocate(sizeof *job);
    *job = (struct hf_job){.replica = replica,
                           .record = record,
                           .id = record->id,
                           .spec = record->spec,
                           .owner = record->owner,
                           .held_fd = -1};
    hf_list_init(&job->unstarted);
    hf_list_init(&job->injections);
    hf_list_init(&job->entrusted);
    hf_map_put(&jobs, job->id, job);
    hf_job_give_number(job, record->number);
    hf_list_append(&unfinished, &job->link);
    return job;
}

void hf_job_free(struct hf_job *job)
{
    hf_list_remove(&job->link);
    hf_map_remove(&jobs, job->id);
    if (hf_map_get(&jobs_by_number, job->record->number) == job)
        hf_map_remove(&jobs_by_number, job->record->number);
    free(job);
}

struct hf_job *hf_job_find(uint64_t id)
{
    return hf_map_get(&jobs, id);
}

struct hf_job *hf_job_numbered(uint32_t number)
{
    return number ? hf_map_get(&jobs_by_number, number) : NULL;
}

const Hf__Listing *hf_job_listing(uint64_t id)
{
    return hf_daemon.cluster ? hf_map_get(&hf_daemon.cluster->listings, id) : NULL;
}

const Hf__Listing *hf_job_listing_numbered(uint32_t number)
{
    HF_MAP_EACH (listing, &hf_daemon.cluster->listings, const Hf__Listing)
        if (number && hf_listing_number(listing) == number)
            return listing;
    return NULL;
}

const struct hf_map *hf_jobs_all(void)
{
    return &jobs;
}

struct hf_list *hf_jobs_unfinished(void)
{
    return &unfinished;
}

struct hf_replicas *hf_jobs_replicas(void)
{
    return &replicas;
}

void hf_job_publish(const struct hf_job *job, Hf__JobFact *fact)
{
    hf_cluster_set_time(hf_daemon.cluster, hf_now_ms());
    hf_replica_publish(job->replica, fact);
}

void hf_job_send(const struct hf_job *job, uint64_t node, Hf__JobMessage *message)
{
    message->job = job->id;
    if (!hf_view_has(hf_daemon.cluster->view, node))
        hf_mirrors_send(hf_mirrors_number_at(node), HF_CROSSING(MESSAGE, .to = node, .message = message));
    else if (hf_job_is_mirror(job) || !job->replica->catching_up)
        hf_cluster_send(hf_daemon_cluster(), node, HF_NODE_MESSAGE(JOB, .job = message));
}

void hf_job_route(const struct hf_job *job, uint64_t node, Hf__JobMessage *message)
{
    message->job = job->id;
    hf_cluster_set_time(hf_daemon.cluster, hf_now_ms());
    if (!job->replica->catching_up)
        hf_scope_route(job->replica->scope, node, HF_NODE_MESSAGE(JOB, .job = message));
}

void hf_job_end_as(const struct hf_job *job, Hf__JobInfo__End end, uint32_t status, const char *reason,
                   int signal_number)
{
    Hf__JobEnding *ending = HF_MESSAGE(JobEnding, job_ending, .status = status, .reason = (char *)reason,
                                       .signal = (uint32_t)signal_number, .end = end);
    hf_job_publish(job, HF_JOB_FACT(ENDING, .ending = ending));
}

void hf_job_end(const struct hf_job *job, uint32_t status, const char *reason, int signal_number)
{
    hf_job_end_as(job, HF__JOB_INFO__END__NONE, status, reason, signal_number);
}

void hf_job_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE(archive, job->was_met, job->collected_at_ms, job->preempted_at_ms, job->spread_at_restart,
               job->judged_failures);
    HF_ARCHIVE_FD(archive, job->held_fd);
}
