#include "daemon/job/warn_once.h"

#include <stdlib.h>
#include <string.h>

void hf_warn_once(struct hf_job *job, const char *topic, const char *text)
{
    /* Remember the last warning here, since a warning reaches the record's events only some time after it is sent. */
    static char *last_topic;
    static uint64_t last_job;
    if (last_job == job->id && !strcmp(last_topic, topic))
        return;
    for (size_t i = 0; i < job->record->n_events; i++)
        if (!strncmp(job->record->events[i]->text, topic, strlen(topic)))
            return;
    free(last_topic);
    last_topic = hf_format("%s", topic);
    last_job = job->id;
    hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = (char *)text));
}
