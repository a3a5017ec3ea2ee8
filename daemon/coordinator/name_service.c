#include "daemon/coordinator/name_service.h"

#include <string.h>

#include "daemon/coordinator/order.h"
#include "daemon/record/names.h"

enum { NAME_LIMIT = 10000 };

static bool is_users_other_job(const struct hf_replica *replica, const struct hf_replica *other)
{
    return other != replica && other->record->owner->uid == replica->record->owner->uid;
}

/* Looks the name up in the user's other jobs. Ignores a name whose publishing process has finalized or failed. */
static const Hf__Service *find_elsewhere(const struct hf_replica *replica, const char *name)
{
    HF_LIST_EACH (other, &replica->set->unfinished, struct hf_replica, link) {
        const Hf__PublishedName *entry = is_users_other_job(replica, other) ? hf_names_find(other->record, name) : NULL;
        if (entry && !hf_name_is_abandoned(other->record, entry))
            return entry->service;
    }
    return NULL;
}

static bool is_being_granted(const struct hf_replica *replica, const char *name)
{
    const Hf__Decision *decision = hf_order_in_flight(replica);
    if (!decision || !decision->answer || *decision->answer->refusal)
        return false;
    for (size_t i = 0; i < replica->record->n_open_requests; i++) {
        const Hf__JobRequest *request = replica->record->open_requests[i]->request;
        if (request->id == decision->job_request && request->body_case == HF__JOB_REQUEST__BODY_PUBLISH &&
            !strcmp(request->publish->name, name))
            return true;
    }
    return false;
}

static bool is_taken_elsewhere(const struct hf_replica *replica, const char *name)
{
    HF_LIST_EACH (other, &replica->set->unfinished, struct hf_replica, link)
        if (is_users_other_job(replica, other) && is_being_granted(other, name))
            return true;
    return find_elsewhere(replica, name);
}

char *hf_name_service_refusal(const struct hf_replica *replica, const Hf__JobRequest *request)
{
    const Hf__Record *record = replica->record;
    bool publishing = request->body_case == HF__JOB_REQUEST__BODY_PUBLISH;
    const Hf__Service *service = publishing ? request->publish : request->unpublish;
    const Hf__PublishedName *entry = hf_names_find(record, service->name);
    if (!publishing)
        return entry && !strcmp(entry->service->port, service->port)
                   ? NULL
                   : hf_format("'%s' is not published with that port", service->name);
    if (is_taken_elsewhere(replica, service->name))
        return hf_format("'%s' is already published by another job", service->name);
    if (!entry)
        return record->n_names == NAME_LIMIT ? hf_format("a job can have at most %d names published", NAME_LIMIT)
                                             : NULL;
    /* A name whose publisher is gone may be published again, so that another server can take over. */
    return hf_name_is_abandoned(record, entry) ? NULL : hf_format("'%s' is already published", service->name);
}

const Hf__Service *hf_name_service_look_up(const struct hf_replica *replica, const char *name)
{
    const Hf__PublishedName *entry = hf_names_find(replica->record, name);
    const Hf__Service *elsewhere =
        entry && !hf_name_is_abandoned(replica->record, entry) ? NULL : find_elsewhere(replica, name);
    return elsewhere ? elsewhere : entry ? entry->service : NULL;
}
