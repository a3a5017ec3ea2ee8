#include "daemon/job/inject.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/job/rank.h"

struct injection {
    struct hf_list link;
    struct hf_timer *timer;
};

static void kill_rank(void *data)
{
    struct hf_rank *rank = data;
    if (!rank->exited)
        hf_rank_kill(rank, "--inject asked for it");
}

static void kill_node(HF_UNUSED void *data)
{
    raise(SIGKILL);
}

void hf_injections_arm(struct hf_job *job)
{
    const Hf__JobSpec *spec = job->spec;
    for (size_t i = 0; i < spec->n_injections; i++) {
        const Hf__Injection *cue = spec->injections[i];
        const struct hf_proc *proc = cue->node ? NULL : hf_job_proc(job, cue->index);
        bool this_node =
            cue->node && cue->index < spec->n_hosts && !strcmp(spec->hosts[cue->index]->name, hf_daemon.self->name);
        if (!this_node && !(proc && proc->local))
            continue;
        struct injection *injection = hf_allocate(sizeof *injection);
        hf_list_append(&job->injections, &injection->link);
        hf_timer_start(&injection->timer, cue->after_ms, this_node ? kill_node : kill_rank, proc ? proc->local : NULL);
    }
}

void hf_injections_disarm(struct hf_job *job)
{
    HF_LIST_EACH (injection, &job->injections, struct injection, link) {
        hf_timer_stop(&injection->timer);
        hf_list_remove(&injection->link);
        free(injection);
    }
}
