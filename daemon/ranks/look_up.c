#include "daemon/ranks/look_up.h"

#include <stdlib.h>

#include "daemon/coordinator/name_service.h"

static void answer(struct hf_rank *rank, const Hf__Service *service)
{
    if (rank->stream)
        hf_stream_send(rank->stream, HF_NOTICE(SERVICE, .service = (Hf__Service *)service));
    free(rank->sought_name);
    rank->sought_name = NULL;
}

static const Hf__Service *find(const struct hf_job *job, const char *name)
{
    static const Hf__Service none = HF__SERVICE__INIT;
    const Hf__Service *service = hf_name_service_look_up(job->replica, name);
    return service ? service : &none;
}

static void ask(struct hf_rank *rank)
{
    if (hf_replicas_are_complete(hf_jobs_replicas())) {
        answer(rank, find(rank->job, rank->sought_name));
        return;
    }
    Hf__NameQuestion *question = HF_MESSAGE(NameQuestion, name_question, .proc = rank->id, .number = rank->look_ups,
                                            .service = HF_MESSAGE(Service, service, .name = rank->sought_name));
    hf_job_send(rank->job, hf_coordinator()->id, HF_JOB_MESSAGE(LOOK_UP, .look_up = question));
}

void hf_look_up_start(struct hf_rank *rank, const char *name)
{
    free(rank->sought_name);
    rank->sought_name = hf_format("%s", name);
    rank->look_ups++;
    ask(rank);
}

void hf_look_up_receive(struct hf_job *job, uint64_t from, const Hf__JobMessage *message)
{
    bool is_question = message->body_case == HF__JOB_MESSAGE__BODY_LOOK_UP;
    Hf__NameQuestion given = is_question ? *message->look_up : *message->looked_up;
    struct hf_rank *rank = hf_rank_find(job, given.proc);
    if (given.service && is_question && hf_replicas_are_complete(hf_jobs_replicas())) {
        given.service = (Hf__Service *)find(job, given.service->name);
        hf_job_send(job, from, HF_JOB_MESSAGE(LOOKED_UP, .looked_up = &given));
    } else if (given.service && !is_question && rank && rank->sought_name && rank->look_ups == given.number) {
        answer(rank, given.service);
    }
}

void hf_look_up_tick(struct hf_job *job)
{
    for (uint32_t mailbox = 0; hf_daemon.cluster->standing == HF_RUNNING && mailbox < job->rank_count; mailbox++)
        if (job->ranks[mailbox]->sought_name)
            ask(job->ranks[mailbox]);
}
