#include "daemon/ranks/held_ends.h"

#include <stdlib.h>

#include "daemon/ranks/shutdown.h"

struct hf_held_ends {
    Hf__JobFact **facts;
    size_t count;
    struct hf_timer *timer;
};

void hf_held_ends_drop(struct hf_job *job)
{
    struct hf_held_ends *held = job->held_ends;
    if (!held)
        return;
    hf_timer_stop(&held->timer);
    for (size_t i = 0; i < held->count; i++)
        hf_message_free(held->facts[i]);
    free(held->facts);
    free(held);
    job->held_ends = NULL;
}

void hf_held_ends_release(struct hf_job *job)
{
    for (size_t i = 0; job->held_ends && i < job->held_ends->count; i++)
        hf_job_publish(job, job->held_ends->facts[i]);
    hf_held_ends_drop(job);
}

static void release_unless_shutting_down(void *job)
{
    if (!hf_shutdown_is_under_way())
        hf_held_ends_release(job);
}

void hf_held_ends_publish(struct hf_job *job, Hf__JobFact *fact, bool is_chosen)
{
    bool hesitates = is_chosen && job->spec->policy != HF__POLICY__POLICY_ABORT && hf_daemon.cluster->view->count > 1;
    if (hf_record_is_ending(job->record) || !(job->held_ends || hesitates || hf_shutdown_is_under_way())) {
        hf_job_publish(job, fact);
        return;
    }
    if (!job->held_ends) {
        job->held_ends = hf_allocate(sizeof *job->held_ends);
        hf_timer_start(&job->held_ends->timer, HF_SIGNAL_SKEW_MS, release_unless_shutting_down, job);
    }
    *HF_APPEND(job->held_ends->facts, job->held_ends->count) = hf_message_copy(fact);
}

void hf_held_ends_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->held_ends) {
        struct hf_held_ends *held = job->held_ends;
        HF_ARCHIVE_MESSAGES(archive, held->facts, held->count, job_fact);
        hf_timer_serialize(archive, "release", &held->timer, release_unless_shutting_down, job);
    }
}
