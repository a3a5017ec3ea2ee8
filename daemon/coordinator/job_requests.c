#include "daemon/coordinator/job_requests.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/coordinator/handover.h"
#include "daemon/coordinator/names.h"
#include "daemon/place/slots.h"
#include "daemon/protocol/broadcast.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/finalize.h"
#include "daemon/record/outcome.h"
#include "daemon/record/restart.h"
#include "daemon/record/world.h"
#include "proto/base/crash_point.h"

/* Daemons may see the requests with one id in different orders. A decision names the one that it is on. */
struct hf_job_requests {
    struct hf_list unanswered;
    struct hf_map decided; /* by id */
    struct hf_map made_here;
};

static struct hf_job_requests *job_requests_of(struct hf_job *job)
{
    if (!job->job_requests) {
        job->job_requests = hf_allocate(sizeof *job->job_requests);
        hf_list_init(&job->job_requests->unanswered);
    }
    return job->job_requests;
}

static uint64_t count_ranks(const Hf__Spawn *spawn)
{
    uint64_t ranks = 0;
    for (size_t i = 0; i < spawn->n_apps; i++)
        ranks += spawn->apps[i]->ranks;
    return ranks;
}

static bool is_well_formed(const struct hf_rank *rank, const Hf__JobRequest *job_request)
{
    bool good = job_request->proc == rank->proc->id && hf_runs_valid(HF_RUNS_OF(job_request), rank->job->proc_count) &&
                hf_runs_contain(HF_RUNS_OF(job_request), job_request->proc);
    switch (job_request->body_case) {
    case HF__JOB_REQUEST__BODY_SPAWN:
        for (size_t i = 0; i < job_request->spawn->n_apps; i++)
            good &= job_request->spawn->apps[i]->n_argv > 0;
        return good && count_ranks(job_request->spawn) && count_ranks(job_request->spawn) <= HF_PROC_LIMIT;
    case HF__JOB_REQUEST__BODY_REPAIR:
        for (size_t i = 0; i < job_request->repair->n_gone; i++)
            good &= hf_runs_contain(HF_RUNS_OF(job_request), job_request->repair->gone[i]);
        return good && job_request->repair->n_gone;
    case HF__JOB_REQUEST__BODY_COMMIT:
        return good && job_request->commit->n_sizes &&
               job_request->commit->n_holders % job_request->commit->n_sizes == 0;
    default:
        return good && job_request->body_case != HF__JOB_REQUEST__BODY__NOT_SET;
    }
}

void hf_job_requests_make(struct hf_rank *rank, const Hf__JobRequest *message)
{
    struct hf_job_requests *job_requests = job_requests_of(rank->job);
    if (!is_well_formed(rank, message)) {
        hf_rank_kill(rank, "it sent its daemon a malformed request");
    } else if (!hf_map_get(&job_requests->decided, message->id) && !hf_map_get(&job_requests->made_here, message->id)) {
        hf_map_put(&job_requests->made_here, message->id, job_requests);
        hf_job_publish(rank->job->id, HF_JOB_FACT(JOB_REQUEST, .job_request = (Hf__JobRequest *)message));
        HF_CRASH_POINT("request.published");
    }
}

void hf_job_requests_add(struct hf_job *job, const Hf__JobRequest *message)
{
    struct hf_job_requests *job_requests = job_requests_of(job);
    if (hf_map_get(&job_requests->decided, message->id) || message->proc < job->world->first)
        return;
    struct hf_job_request *job_request = hf_allocate(sizeof *job_request);
    job_request->message = hf_message_copy(message);
    hf_list_append(&job_requests->unanswered, &job_request->link);
}

void hf_job_requests_arrived(struct hf_proc *proc, const char *problem)
{
    struct hf_job_request *job_request = proc->world->job_request;
    HF_CRASH_POINT("request.process_arrived");
    proc->arrived = true;
    if (job_request && *problem && !job_request->problem)
        job_request->problem = hf_format("%s", problem);
}

static bool all_have_arrived(const struct hf_job *job, struct hf_job_request *job_request)
{
    for (; job_request->arrived_count < job_request->proc_count; job_request->arrived_count++) {
        const struct hf_proc *proc = job->procs[job_request->first_proc + job_request->arrived_count];
        if (!proc->arrived && !proc->exited && !proc->lost)
            return false;
    }
    return true;
}

static bool can_be_decided(const struct hf_job *job, struct hf_job_request *job_request)
{
    const Hf__JobRequest *message = job_request->message;
    /* The agreement behind a repair may have overtaken its verdicts. */
    for (size_t i = 0; message->body_case == HF__JOB_REQUEST__BODY_REPAIR && i < message->repair->n_gone; i++) {
        const struct hf_proc *proc = job->procs[message->repair->gone[i]];
        if (!proc->lost && !proc->finalized && !proc->retired)
            return false;
    }
    if (message->body_case == HF__JOB_REQUEST__BODY_PUBLISH)
        return hf_handover_is_complete();
    return job_request->problem || all_have_arrived(job, job_request);
}

static char *decide_on_repair(const struct hf_job *job, const Hf__Repair *repair, Hf__Decision *decision)
{
    for (size_t i = 0; i < repair->n_gone; i++) {
        const struct hf_proc *proc = job->procs[repair->gone[i]];
        if (!proc->lost)
            return hf_format("rank %u has finalized MPI, and only the dead are replaced", hf_proc_known_rank(proc));
        if (proc->successor)
            return hf_format("rank %u was already replaced, by the repair of another communicator",
                             hf_proc_known_rank(proc));
    }
    if (!hf_recovery_is_allowed(job, job->procs[repair->gone[0]]))
        return hf_format("the job has reached --max-restarts %u", job->spec->max_restarts);
    return hf_slots_for_repair(job, repair, decision);
}

static Hf__Decision *decide_on(const struct hf_job *job, const struct hf_job_request *job_request)
{
    const Hf__JobRequest *message = job_request->message;
    Hf__Decision *decision = HF_NEW_MESSAGE(Decision, decision, .job_request = message->id, .requester = message->proc);
    Hf__Answer answer = HF__ANSWER__INIT;
    char *refusal = NULL;
    switch (message->body_case) {
    case HF__JOB_REQUEST__BODY_SPAWN:
        if (!job_request->proc_count && !(refusal = hf_slots_for_spawn(job, message->spawn, decision)))
            return decision;
        answer.refusal = job_request->problem;
        answer.first_proc = job_request->first_proc;
        answer.count = (uint32_t)count_ranks(message->spawn);
        answer.context = message->spawn->context;
        break;
    case HF__JOB_REQUEST__BODY_REPAIR:
        refusal = decide_on_repair(job, message->repair, decision);
        answer.first_proc = job->proc_count;
        break;
    case HF__JOB_REQUEST__BODY_COMMIT:
        refusal = hf_checkpoints_decide(job, message, &answer);
        break;
    case HF__JOB_REQUEST__BODY_GIVE_UP:
        answer = *message->give_up;
        break;
    default:
        refusal = hf_names_refusal(job, message);
    }
    answer.job_request = message->id;
    answer.refusal = refusal ? refusal : answer.refusal;
    decision->answer = hf_message_copy(&answer);
    free(refusal);
    return decision;
}

Hf__Decision *hf_job_requests_decide(struct hf_job *job)
{
    HF_LIST_EACH (job_request, &job_requests_of(job)->unanswered, struct hf_job_request, link)
        if (can_be_decided(job, job_request))
            return decide_on(job, job_request);
    return NULL;
}

void hf_job_requests_note_decided(struct hf_job *job, const Hf__Decision *decision)
{
    HF_LIST_EACH (job_request, &job_requests_of(job)->unanswered, struct hf_job_request, link)
        if (job_request->message->id == decision->job_request && decision->answer && !*decision->answer->refusal)
            job->being_granted = job_request->message;
}

static void discard(struct hf_job_request *job_request)
{
    hf_list_remove(&job_request->link);
    hf_message_free(job_request->message);
    free(job_request->problem);
    free(job_request);
}

/* Finds the request that a decision is on, and discards its rivals. */
static struct hf_job_request *settle_on(struct hf_job_requests *job_requests, const Hf__Decision *decision)
{
    HF_LIST_EACH (job_request, &job_requests->unanswered, struct hf_job_request, link) {
        if (job_request->message->id == decision->job_request && job_request->message->proc == decision->requester)
            hf_map_put(&job_requests->decided, decision->job_request, job_request);
        else if (job_request->message->id == decision->job_request)
            discard(job_request);
    }
    hf_map_remove(&job_requests->made_here, decision->job_request);
    return hf_map_get(&job_requests->decided, decision->job_request);
}

static void launch(struct hf_job *job, struct hf_job_request *job_request, const Hf__Decision *decision)
{
    const Hf__JobRequest *message = job_request->message;
    job_request->first_proc = job->proc_count;
    for (size_t i = 0; i < decision->n_launches; i++) {
        struct hf_proc *dead = hf_job_request_is_spawn(job_request) ? NULL : job->procs[message->repair->gone[i]];
        struct hf_world *world =
            hf_world_add(job, decision->launches[i], dead ? dead->world->apps : message->spawn->apps);
        world->job_request = job_request;
        if (dead) {
            dead->successor = job->procs[world->first];
            dead->successor->predecessor = dead;
            dead->successor->original = dead->original;
            hf_finalize_await_replacement(dead->successor);
            hf_outcome_replaced(job, dead->successor);
        }
    }
    job_request->proc_count = job->proc_count - job_request->first_proc;
    if (!hf_job_request_is_spawn(job_request))
        hf_recovery_count(job, job->procs[message->repair->gone[0]]);
    HF_CRASH_POINT("request.launching");
    hf_worlds_launch(job, job_request->first_proc);
}

/* A daemon that joins or returns may get a commit's request from one neighbour, and the rest of the record from another
 * that has forgotten the decision on it. A process's commits are decided in order, so a later one shows that. */
static void discard_earlier_commits(struct hf_job *job, const struct hf_job_request *later)
{
    HF_LIST_EACH (job_request, &job->job_requests->unanswered, struct hf_job_request, link) {
        const Hf__JobRequest *message = job_request->message;
        if (job_request == later)
            break;
        if (message->body_case == HF__JOB_REQUEST__BODY_COMMIT && message->proc == later->message->proc) {
            hf_broadcast_forget(hf_daemon.cluster, job->id, message->id);
            discard(job_request);
        }
    }
}

void hf_job_requests_apply(struct hf_job *job, const Hf__Decision *decision)
{
    job->being_granted = NULL;
    struct hf_job_request *job_request = settle_on(job_requests_of(job), decision);
    /* It is about a commit that has been forgotten, or about a rival of one that came very late. Neither matters. */
    if (!job_request)
        return;
    Hf__JobRequest__BodyCase kind = job_request->message->body_case;
    if (kind == HF__JOB_REQUEST__BODY_COMMIT && !hf_list_empty(&job_request->link))
        discard_earlier_commits(job, job_request);
    if (decision->n_launches)
        launch(job, job_request, decision);
    if (!decision->answer)
        return;
    hf_list_remove(&job_request->link);
    if (*decision->answer->refusal && job_request->proc_count)
        hf_world_abandon(job, job->procs[job_request->first_proc]->world);
    else if (!*decision->answer->refusal &&
             (kind == HF__JOB_REQUEST__BODY_PUBLISH || kind == HF__JOB_REQUEST__BODY_UNPUBLISH))
        hf_names_apply(job, job_request->message);
    else if (!*decision->answer->refusal && kind == HF__JOB_REQUEST__BODY_COMMIT)
        hf_checkpoints_commit(job, job_request->message, decision->answer->version);
    job->has_new_checkpoint |= !*decision->answer->refusal && kind == HF__JOB_REQUEST__BODY_COMMIT;
}

void hf_job_requests_answer(struct hf_job *job, const Hf__Answer *answer)
{
    const struct hf_job_request *job_request = hf_map_get(&job_requests_of(job)->decided, answer->job_request);
    if (job_request)
        hf_notify_all(job, HF_NOTICE(ANSWER, .answer = (Hf__Answer *)answer), &HF_RUNS_OF(job_request->message));
}

bool hf_job_request_was_decided(struct hf_job *job, uint64_t id)
{
    return hf_map_get(&job_requests_of(job)->decided, id);
}

void hf_job_requests_abridge(struct hf_job *job, uint64_t id)
{
    struct hf_job_request *job_request = hf_map_get(&job->job_requests->decided, id);
    Hf__JobRequest *whole = job_request->message;
    whole->commit->n_sizes = whole->commit->n_holders = whole->commit->metadata.len = 0;
    job_request->message = hf_message_copy(whole);
    hf_message_free(whole);
    hf_broadcast_amend(hf_daemon.cluster, job->id, id, HF_JOB_FACT(JOB_REQUEST, .job_request = job_request->message));
}

void hf_job_requests_forget(struct hf_job *job, uint64_t id)
{
    struct hf_job_request *job_request = hf_map_remove(&job->job_requests->decided, id);
    assert(job_request && job_request->message->body_case == HF__JOB_REQUEST__BODY_COMMIT);
    discard(job_request);
    hf_broadcast_forget(hf_daemon.cluster, job->id, id);
}

void hf_job_requests_drop(struct hf_job *job)
{
    HF_LIST_EACH (job_request, &job_requests_of(job)->unanswered, struct hf_job_request, link) {
        if (job_request->proc_count)
            hf_list_remove(&job_request->link);
        else
            discard(job_request);
    }
    hf_map_clear(&job->job_requests->made_here);
}

void hf_job_requests_free(struct hf_job *job)
{
    hf_job_requests_drop(job);
    HF_MAP_EACH (job_request, &job->job_requests->decided, struct hf_job_request)
        discard(job_request);
    hf_map_clear(&job->job_requests->decided);
    free(job->job_requests);
}
