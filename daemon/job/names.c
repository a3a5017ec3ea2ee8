#include "daemon/job/names.h"

#include <stdlib.h>
#include <string.h>

#include "rank.pb-c.h"

enum { NAME_LIMIT = 10000 };

struct hf_names {
    const Hf__Wish **published;
    size_t count;
};

static const Hf__Wish **find(const struct hf_job *job, const char *name)
{
    for (size_t i = 0; job->names && i < job->names->count; i++)
        if (!strcmp(job->names->published[i]->publish->name, name))
            return &job->names->published[i];
    return NULL;
}

char *hf_names_refusal(const struct hf_job *job, const Hf__Wish *wish)
{
    bool publishing = wish->body_case == HF__WISH__BODY_PUBLISH;
    const Hf__Service *service = publishing ? wish->publish : wish->unpublish;
    const Hf__Wish **entry = find(job, service->name);
    if (!publishing)
        return entry && !strcmp((*entry)->publish->port, service->port)
                   ? NULL
                   : hf_format("'%s' is not published with that port", service->name);
    if (!entry)
        return job->names && job->names->count == NAME_LIMIT
                   ? hf_format("a job can have at most %d names published", NAME_LIMIT)
                   : NULL;
    /* Whoever takes over from a server that is gone may take its name. */
    const struct hf_proc *publisher = job->procs[(*entry)->proc];
    return publisher->lost || publisher->finalized || publisher->retired
               ? NULL
               : hf_format("'%s' is already published", service->name);
}

void hf_names_apply(struct hf_job *job, const Hf__Wish *wish)
{
    if (!job->names)
        job->names = hf_allocate(sizeof *job->names);
    bool publishing = wish->body_case == HF__WISH__BODY_PUBLISH;
    const Hf__Wish **entry = find(job, (publishing ? wish->publish : wish->unpublish)->name);
    if (entry)
        *entry = job->names->published[--job->names->count];
    if (publishing)
        *HF_APPEND(job->names->published, job->names->count) = wish;
}

void hf_names_look_up(struct hf_rank *rank, const char *name)
{
    const Hf__Wish **entry = find(rank->job, name);
    hf_stream_send(rank->stream,
                   HF_NOTICE(SERVICE, .service = entry ? (*entry)->publish : HF_MESSAGE(Service, service, )));
}

void hf_names_drop(struct hf_job *job)
{
    if (job->names)
        free(job->names->published);
    free(job->names);
    job->names = NULL;
}
