#include "daemon/coordinator/decisions.h"

#include <stdlib.h>

#include "daemon/coordinator/name_service.h"
#include "daemon/record/requests.h"
#include "daemon/record/restart.h"
#include "daemon/record/snapshots.h"
#include "daemon/record/versions.h"
#include "daemon/record/world.h"
#include "proto/base/crash_point.h"

enum { CHECKPOINT_LIMIT = 10000 };

/* The functions below that return `char *` give NULL on success, or the reason for a refusal, which the caller
 * frees. */

static uint64_t wall_clock_ms(const struct hf_replica *replica)
{
    return replica->set->actions->wall_clock_ms(replica->set->context);
}

/* Chooses nodes for new processes, and sets `decision->launch`. `request` is NULL for a restart. */
static char *launch(struct hf_replica *replica, const Hf__JobRequest *request, Hf__Decision *decision)
{
    const Hf__Record *record = replica->record;
    Hf__HostList *hosts = hf_record_hosts(record);
    struct hf_node_room *rooms = replica->set->actions->rooms(replica);
    char *refusal;
    decision->launch = hf_place(
        &(struct hf_placing){replica->set->cluster->view, record->spec, hosts, record, rooms, request}, &refusal);
    free(rooms);
    hf_message_free(hosts);
    return refusal;
}

static Hf__Decision *decide_on_restart(struct hf_replica *replica)
{
    const Hf__Record *record = replica->record;
    if (record->is_parked)
        return NULL;
    HF_EACH_RUN (proc, record, record->world_first, UINT32_MAX)
        if (!proc.state->exited && !proc.state->node_lost)
            return NULL;
    Hf__Decision *decision = HF_NEW_MESSAGE(Decision, decision, );
    char *refusal =
        hf_restart_prospect(record, wall_clock_ms(replica)) == HF_WILL_RESTART ? launch(replica, NULL, decision) : NULL;
    HF_CRASH_POINT("restart.decided");
    decision->restart = decision->launch != NULL;
    if (!decision->restart && record->retries_start) {
        const Hf__StartFailure *last = record->start_failures[record->n_start_failures - 1];
        free(refusal);
        decision->ending =
            HF_NEW_MESSAGE(JobEnding, job_ending, .status = last->status, .reason = hf_format("%s", last->reason));
    } else if (!decision->restart) {
        uint32_t status = record->has_first_lost ? hf_proc_status(hf_record_first_lost(record)) : 0;
        decision->ending = HF_NEW_MESSAGE(JobEnding, job_ending, .status = HF_MAX(status, 1), .reason = refusal);
    }
    return decision;
}

static char *decide_on_repair(struct hf_replica *replica, const Hf__JobRequest *request, Hf__Decision *decision)
{
    const Hf__Record *record = replica->record;
    const Hf__Repair *repair = request->repair;
    for (size_t i = 0; i < repair->n_gone; i++) {
        struct hf_proc proc = hf_record_proc(record, repair->gone[i]);
        if (!proc.state->lost)
            return hf_format("rank %u has finalized MPI, and only the dead are replaced", hf_proc_known_rank(proc));
        if (proc.state->successor || proc.state->retired)
            return hf_format("rank %u was already replaced, by the repair of another communicator",
                             hf_proc_known_rank(proc));
    }
    if (!hf_recovery_is_allowed(record, hf_record_proc(record, repair->gone[0]), wall_clock_ms(replica)))
        return hf_format("the job has reached --max-restarts %u", record->spec->max_restarts);
    return launch(replica, request, decision);
}

/* Whether a checkpoint belongs to a group other than `request`'s. `before` is the request that committed its newest
 * version. True if all of `before`'s processes are still active, and none of them is in `request`'s group. */
static bool is_another_groups(const Hf__Record *record, const Hf__JobRequest *before, const Hf__JobRequest *request)
{
    HF_RUNS_EACH (run, HF_RUNS_OF(before)) {
        HF_RUNS_EACH (other, HF_RUNS_OF(request))
            if (run.first < other.end && other.first < run.end)
                return false;
        HF_EACH_RUN (proc, record, run.first, run.end)
            if (proc.state->lost || proc.state->finalized || proc.state->retired)
                return false;
    }
    return true;
}

static char *check_owner(const Hf__Record *record, const Hf__JobRequest *request, const char *name)
{
    const Hf__Version *newest = hf_version_newest(record, name);
    return newest && is_another_groups(record, newest->request, request)
               ? hf_format("the checkpoint '%s' belongs to another group", name)
               : NULL;
}

static char *decide_on_commit(const struct hf_replica *replica, const Hf__JobRequest *request, Hf__Answer *answer)
{
    const Hf__Commit *commit = request->commit;
    const Hf__Version *before = hf_version_newest(replica->record, commit->name);
    char *refusal = check_owner(replica->record, request, commit->name);
    if (refusal)
        return refusal;
    if (!before && replica->record->n_versions >= CHECKPOINT_LIMIT)
        return hf_format("a job can have at most %d checkpoints' names", CHECKPOINT_LIMIT);
    size_t copies = commit->n_holders / commit->n_ends;
    for (size_t run = 0; run < commit->n_ends; run++) {
        size_t held = 0;
        for (size_t k = 0; k < copies; k++)
            held += hf_view_has(replica->set->cluster->view, commit->holders[run * copies + k]);
        if (held < commit->needed[run])
            return hf_format("the nodes that held the part of rank %u have been lost", run ? commit->ends[run - 1] : 0);
    }
    answer->version = HF_MAX(before ? before->number : 0, commit->floor) + 1;
    return NULL;
}

static bool can_be_decided(const Hf__Record *record, const Hf__OpenRequest *open)
{
    const Hf__JobRequest *request = open->request;
    /* A repair must wait until the record shows that the processes to be replaced are gone. The request may arrive
     * before the news of their failure. */
    for (size_t i = 0; request->body_case == HF__JOB_REQUEST__BODY_REPAIR && i < request->repair->n_gone; i++) {
        const Hf__Span *state = hf_record_proc(record, request->repair->gone[i]).state;
        if (!state->lost && !state->finalized && !state->retired)
            return false;
    }
    HF_EACH_RUN (proc, record, open->first_proc, *open->problem ? 0 : open->first_proc + open->proc_count)
        if (!proc.state->arrived && !proc.state->exited && !proc.state->lost)
            return false;
    return true;
}

static Hf__Decision *decide_on_request(struct hf_replica *replica, const Hf__OpenRequest *open)
{
    const Hf__JobRequest *request = open->request;
    Hf__Decision *decision = HF_NEW_MESSAGE(Decision, decision, .job_request = request->id, .requester = request->proc);
    Hf__Answer answer = HF__ANSWER__INIT;
    char *refusal = NULL;
    switch (request->body_case) {
    case HF__JOB_REQUEST__BODY_SPAWN:
        if (!open->proc_count && !(refusal = launch(replica, request, decision)))
            return decision;
        answer.refusal = open->problem;
        answer.first_proc = open->first_proc;
        answer.count = (uint32_t)hf_spawn_size(request->spawn);
        answer.context = request->spawn->context;
        break;
    case HF__JOB_REQUEST__BODY_REPAIR:
        refusal = decide_on_repair(replica, request, decision);
        answer.first_proc = replica->record->proc_count;
        break;
    case HF__JOB_REQUEST__BODY_COMMIT:
        refusal = decide_on_commit(replica, request, &answer);
        break;
    case HF__JOB_REQUEST__BODY_DELETE_CHECKPOINT:
        refusal = check_owner(replica->record, request, request->delete_checkpoint);
        break;
    case HF__JOB_REQUEST__BODY_GIVE_UP:
        answer = *request->give_up;
        break;
    default:
        refusal = hf_name_service_refusal(replica, request);
    }
    answer.job_request = request->id;
    answer.refusal = refusal ? refusal : answer.refusal;
    decision->answer = hf_message_copy(&answer);
    decision->n_group = request->n_group;
    decision->group = hf_duplicate(request->group, request->n_group * sizeof *request->group);
    free(refusal);
    return decision;
}

/* Whether the job has connected to another. Its record must then never drop ended processes. Dropping them changes the
 * tree of daemons that runs an agreement, so all daemons must drop them in the same order, and the decisions of two
 * jobs have no common order. */
static bool is_connected(const struct hf_replica *replica)
{
    HF_LIST_EACH (other, &replica->set->unfinished, struct hf_replica, link)
        if (hf_procs_contain(HF_PROCS_OF(other->record, met), replica->record->number))
            return true;
    return replica->record->n_met;
}

static void name_past_worlds(const struct hf_replica *replica, Hf__Decision *decision)
{
    const Hf__Record *record = replica->record;
    /* Search for ended worlds to drop from the record only at a launch or after a restart. Searching at every decision
     * would slow down the commits of checkpoints. */
    if ((!decision->launch && record->worlds[0]->first == record->world_first) || is_connected(replica))
        return;
    struct hf_procs past = hf_worlds_list_past(record);
    decision->past_worlds = past.ids;
    decision->n_past_worlds = past.count;
}

Hf__Decision *hf_decide(struct hf_replica *replica)
{
    const Hf__Record *record = replica->record;
    Hf__Decision *decision = record->restarting ? decide_on_restart(replica) : NULL;
    for (size_t i = 0; !record->restarting && !decision && i < record->n_open_requests; i++)
        if (can_be_decided(record, record->open_requests[i]))
            decision = decide_on_request(replica, record->open_requests[i]);
    Hf__SnapshotOrder *order = decision || record->restarting ? NULL : hf_snapshots_decide(record);
    if (order)
        decision = HF_NEW_MESSAGE(Decision, decision, .snapshot = order);
    if (decision) {
        decision->number = record->decisions + 1;
        name_past_worlds(replica, decision);
    }
    return decision;
}
