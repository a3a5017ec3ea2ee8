#include "daemon/record/names.h"

#include <string.h>

static Hf__PublishedName **find(const Hf__Record *record, const char *name)
{
    for (size_t i = 0; i < record->n_names; i++)
        if (!strcmp(record->names[i]->service->name, name))
            return &record->names[i];
    return NULL;
}

const Hf__PublishedName *hf_names_find(const Hf__Record *record, const char *name)
{
    Hf__PublishedName **entry = find(record, name);
    return entry ? *entry : NULL;
}

bool hf_name_is_abandoned(const Hf__Record *record, const Hf__PublishedName *entry)
{
    return !hf_proc_holds_slot(hf_record_proc(record, entry->publisher));
}

void hf_names_apply(Hf__Record *record, const Hf__JobRequest *request)
{
    bool publishing = request->body_case == HF__JOB_REQUEST__BODY_PUBLISH;
    Hf__PublishedName **entry = find(record, (publishing ? request->publish : request->unpublish)->name);
    if (entry) {
        hf_message_free(*entry);
        *entry = record->names[--record->n_names];
    }
    if (publishing)
        *HF_APPEND(record->names, record->n_names) = HF_NEW_MESSAGE(
            PublishedName, published_name, .service = hf_message_copy(request->publish), .publisher = request->proc);
}

void hf_names_drop(Hf__Record *record)
{
    while (record->n_names)
        hf_message_free(record->names[--record->n_names]);
}
