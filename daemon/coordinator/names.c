#include "daemon/coordinator/names.h"

#include <stdlib.h>
#include <string.h>

#include "rank.pb-c.h"

enum { NAME_LIMIT = 10000 };

struct hf_names {
    const Hf__JobRequest **published;
    size_t count;
};

static const Hf__JobRequest **find(const struct hf_job *job, const char *name)
{
    for (size_t i = 0; job->names && i < job->names->count; i++)
        if (!strcmp(job->names->published[i]->publish->name, name))
            return &job->names->published[i];
    return NULL;
}

static bool is_abandoned(const struct hf_job *job, const Hf__JobRequest *entry)
{
    return !hf_proc_holds_slot(job->procs[entry->proc]);
}

/* In the user's other jobs, and only while its publisher runs. */
static const Hf__JobRequest *find_elsewhere(const struct hf_job *job, const char *name)
{
    HF_LIST_EACH (other, hf_jobs_unfinished(), struct hf_job, link) {
        const Hf__JobRequest **entry = other != job && other->owner->uid == job->owner->uid ? find(other, name) : NULL;
        if (entry && !is_abandoned(other, *entry))
            return *entry;
    }
    return NULL;
}

static bool is_being_published(const struct hf_job *job, const char *name)
{
    HF_LIST_EACH (other, hf_jobs_unfinished(), struct hf_job, link) {
        const Hf__JobRequest *job_request = other->owner->uid == job->owner->uid ? other->being_granted : NULL;
        if (job_request && job_request->body_case == HF__JOB_REQUEST__BODY_PUBLISH &&
            !strcmp(job_request->publish->name, name))
            return true;
    }
    return false;
}

char *hf_names_refusal(const struct hf_job *job, const Hf__JobRequest *job_request)
{
    bool publishing = job_request->body_case == HF__JOB_REQUEST__BODY_PUBLISH;
    const Hf__Service *service = publishing ? job_request->publish : job_request->unpublish;
    const Hf__JobRequest **entry = find(job, service->name);
    if (!publishing)
        return entry && !strcmp((*entry)->publish->port, service->port)
                   ? NULL
                   : hf_format("'%s' is not published with that port", service->name);
    if (find_elsewhere(job, service->name) || is_being_published(job, service->name))
        return hf_format("'%s' is already published by another job", service->name);
    if (!entry)
        return job->names && job->names->count == NAME_LIMIT
                   ? hf_format("a job can have at most %d names published", NAME_LIMIT)
                   : NULL;
    /* Whoever takes over from a server that is gone may take its name. */
    return is_abandoned(job, *entry) ? NULL : hf_format("'%s' is already published", service->name);
}

void hf_names_apply(struct hf_job *job, const Hf__JobRequest *job_request)
{
    if (!job->names)
        job->names = hf_allocate(sizeof *job->names);
    bool publishing = job_request->body_case == HF__JOB_REQUEST__BODY_PUBLISH;
    const Hf__JobRequest **entry = find(job, (publishing ? job_request->publish : job_request->unpublish)->name);
    if (entry)
        *entry = job->names->published[--job->names->count];
    if (publishing)
        *HF_APPEND(job->names->published, job->names->count) = job_request;
}

void hf_names_look_up(struct hf_rank *rank, const char *name)
{
    const Hf__JobRequest **entry = find(rank->job, name);
    const Hf__JobRequest *found = entry && !is_abandoned(rank->job, *entry) ? NULL : find_elsewhere(rank->job, name);
    if (!found && entry)
        found = *entry;
    hf_stream_send(rank->stream,
                   HF_NOTICE(SERVICE, .service = found ? found->publish : HF_MESSAGE(Service, service, )));
}

void hf_names_drop(struct hf_job *job)
{
    if (job->names)
        free(job->names->published);
    free(job->names);
    job->names = NULL;
}
