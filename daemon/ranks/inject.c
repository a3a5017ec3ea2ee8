#include "daemon/ranks/inject.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/ranks/rank.h"

struct injection {
    struct hf_list link;
    struct hf_timer *timer;
    struct hf_job *job;
    uint32_t rank;
};

/* Kills the process that now has the injection's rank number. It may be a replacement for the original. */
static void kill_rank(void *data)
{
    const struct injection *injection = data;
    struct hf_rank *rank = hf_rank_of(hf_record_rank(injection->job->record, injection->rank));
    if (rank && !rank->exited)
        hf_rank_kill(rank, "--inject asked for it");
}

static void kill_node(HF_UNUSED void *data)
{
    raise(SIGKILL);
}

void hf_injections_arm(struct hf_job *job)
{
    const Hf__JobSpec *spec = job->spec;
    Hf__HostList *list = spec->n_injections ? hf_record_hosts(job->record) : NULL;
    for (size_t i = 0; i < spec->n_injections; i++) {
        const Hf__Injection *cue = spec->injections[i];
        bool this_node =
            cue->node && cue->index < list->n_hosts && !strcmp(list->hosts[cue->index]->name, hf_daemon.self->name);
        if (cue->node ? !this_node : cue->index >= job->record->world_size)
            continue;
        struct injection *injection = hf_allocate(sizeof *injection);
        *injection = (struct injection){.job = job, .rank = cue->index};
        hf_list_append(&job->injections, &injection->link);
        hf_timer_start(&injection->timer, cue->after_ms, this_node ? kill_node : kill_rank, injection);
    }
    hf_message_free(list);
}

void hf_injections_disarm(struct hf_job *job)
{
    HF_LIST_EACH (injection, &job->injections, struct injection, link) {
        hf_timer_stop(&injection->timer);
        hf_list_remove(&injection->link);
        free(injection);
    }
}

void hf_injections_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_LIST (archive, injection, job->injections, struct injection, link) {
        injection->job = job;
        HF_ARCHIVE(archive, injection->rank);
        hf_timer_serialize(archive, "kill", &injection->timer, kill_rank, injection);
    }
}
