#include "daemon/record/requests.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/record/names.h"
#include "daemon/record/outcome.h"
#include "daemon/record/restart.h"
#include "daemon/record/versions.h"
#include "daemon/record/world.h"
#include "proto/base/recent.h"
#include "proto/layout/checkpoint.h"
#include "proto/layout/snapshot.h"

uint64_t hf_spawn_size(const Hf__Spawn *spawn)
{
    uint64_t ranks = 0;
    for (size_t i = 0; i < spawn->n_apps; i++)
        ranks += spawn->apps[i]->ranks;
    return ranks;
}

static bool is_whole_commit(const Hf__Commit *commit, uint32_t proc_count)
{
    bool good = commit->n_ends && commit->n_holders % commit->n_ends == 0 &&
                commit->n_holders / commit->n_ends <= HF_HOLDER_LIMIT && commit->n_needed == commit->n_ends;
    for (size_t i = 0; good && i < commit->n_ends; i++)
        good = commit->needed[i] && commit->needed[i] <= HF_HOLDER_LIMIT &&
               commit->ends[i] > (i ? commit->ends[i - 1] : 0) && commit->ends[i] <= proc_count;
    return good && (commit->n_sizes == 1 || commit->n_sizes == hf_commit_ranks(commit));
}

bool hf_request_is_well_formed(const Hf__Record *record, const Hf__JobRequest *request)
{
    struct hf_runs group = HF_RUNS_OF(request);
    bool good = hf_runs_valid(group, record->proc_count) && hf_runs_contain(group, request->proc);
    switch (request->body_case) {
    case HF__JOB_REQUEST__BODY_SPAWN:
        for (size_t i = 0; i < request->spawn->n_apps; i++)
            good &= request->spawn->apps[i]->n_argv > 0;
        return good && hf_spawn_size(request->spawn) && hf_spawn_size(request->spawn) <= HF_PROC_LIMIT;
    case HF__JOB_REQUEST__BODY_REPAIR: {
        struct hf_procs gone = {0};
        for (size_t i = 0; good && i < request->repair->n_gone; i++) {
            good = hf_runs_contain(group, request->repair->gone[i]);
            hf_procs_add(&gone, request->repair->gone[i]);
        }
        good = good && gone.count && gone.count == request->repair->n_gone;
        hf_procs_clear(&gone);
        return good;
    }
    case HF__JOB_REQUEST__BODY_COMMIT:
        return good && strcmp(request->commit->name, HF_SNAPSHOT_NAME) &&
               is_whole_commit(request->commit, record->proc_count);
    default:
        return good && request->body_case != HF__JOB_REQUEST__BODY__NOT_SET;
    }
}

static struct hf_recent decided_of(const Hf__Record *record)
{
    return (struct hf_recent){record->decided, record->n_decided, record->decided_count};
}

bool hf_request_was_decided(const Hf__Record *record, uint64_t id)
{
    return hf_recent_contains(decided_of(record), id);
}

void hf_requests_note_decided(Hf__Record *record, uint64_t id)
{
    struct hf_recent decided = decided_of(record);
    hf_recent_add(&decided, id);
    record->decided = decided.ids;
    record->n_decided = decided.count;
    record->decided_count = decided.added;
}

void hf_requests_forget_decided(Hf__Record *record)
{
    free(record->decided);
    record->decided = NULL;
    record->n_decided = record->decided_count = 0;
}

void hf_requests_add(Hf__Record *record, const Hf__JobRequest *request)
{
    if (!hf_request_was_decided(record, request->id) && request->proc >= record->world_first &&
        hf_request_is_well_formed(record, request))
        *HF_APPEND(record->open_requests, record->n_open_requests) =
            hf_message_copy(HF_MESSAGE(OpenRequest, open_request, .request = (Hf__JobRequest *)request));
}

void hf_requests_arrived(struct hf_step *step, struct hf_proc proc, const char *problem)
{
    hf_change(proc)->arrived = true;
    for (size_t i = 0; *problem && i < step->record->n_open_requests; i++) {
        Hf__OpenRequest *open = step->record->open_requests[i];
        if (open->proc_count && open->first_proc == proc.world->first && !*open->problem)
            open->problem = hf_format("%s", problem);
    }
}

static void close_request(Hf__Record *record, size_t index)
{
    Hf__OpenRequest **at = &record->open_requests[index];
    hf_message_free(*at);
    memmove(at, at + 1, (--record->n_open_requests - index) * sizeof *at);
}

/* Drops the requests that have the same id as the one that the decision chose. Returns the chosen request's index in
 * `open_requests`, or `n_open_requests` if it is not there. */
static size_t drop_rivals(Hf__Record *record, const Hf__Decision *decision)
{
    size_t chosen = SIZE_MAX;
    for (size_t i = 0; i < record->n_open_requests;) {
        const Hf__JobRequest *request = record->open_requests[i]->request;
        if (request->id != decision->job_request)
            i++;
        else if (request->proc == decision->requester && chosen == SIZE_MAX)
            chosen = i++;
        else
            close_request(record, i);
    }
    return HF_MIN(chosen, record->n_open_requests);
}

static void replace(struct hf_step *step, Hf__World *world, const Hf__Repair *repair)
{
    Hf__Record *record = step->record;
    for (size_t i = 0; i < repair->n_gone; i++) {
        struct hf_proc dead = hf_step_proc(step, repair->gone[i]), original = hf_proc_original(dead);
        hf_change(dead)->successor = world->first + (uint32_t)i;
        hf_change_world(original.world)->working++;
        *HF_APPEND(world->originals, world->n_originals) = original.id;
    }
    HF_EACH_RUN (replacement, record, world->first, UINT32_MAX)
        hf_outcome_replaced(step, replacement);
    hf_recovery_count(step, hf_record_proc(record, repair->gone[0]));
}

static void launch(struct hf_step *step, Hf__OpenRequest *open, const Hf__Launch *placements)
{
    const Hf__JobRequest *request = open->request;
    struct hf_proc requester = hf_proc_original(hf_record_proc(step->record, request->proc));
    Hf__World *world = hf_world_add(step, placements, request);
    step->record->snapshots->is_outdated = true;
    open->first_proc = world->first;
    open->proc_count = world->size;
    if (request->body_case == HF__JOB_REQUEST__BODY_REPAIR)
        replace(step, world, request->repair);
    else
        world->parent = requester.state->forgotten ? step->record->world_first : requester.world->first;
    hf_world_launch(step, world);
}

static void grant(Hf__Record *record, Hf__OpenRequest *open, const Hf__Answer *answer)
{
    Hf__JobRequest__BodyCase kind = open->request->body_case;
    if (kind == HF__JOB_REQUEST__BODY_PUBLISH || kind == HF__JOB_REQUEST__BODY_UNPUBLISH) {
        hf_names_apply(record, open->request);
        record->snapshots->is_outdated = true;
    } else if (kind == HF__JOB_REQUEST__BODY_DELETE_CHECKPOINT) {
        hf_versions_delete(record, open->request->delete_checkpoint);
    } else if (kind == HF__JOB_REQUEST__BODY_COMMIT && !record->finished) {
        hf_versions_commit(record, open->request, answer->version);
        open->request = NULL;
    }
}

void hf_requests_decide(struct hf_step *step, const Hf__Decision *decision)
{
    Hf__Record *record = step->record;
    size_t index = drop_rivals(record, decision);
    if (index == record->n_open_requests)
        return;
    Hf__OpenRequest *open = record->open_requests[index];
    if (!open->proc_count)
        hf_requests_note_decided(record, decision->job_request);
    if (decision->launch)
        launch(step, open, decision->launch);
    if (!decision->answer)
        return;
    if (!*decision->answer->refusal)
        grant(record, open, decision->answer);
    else if (open->proc_count)
        hf_world_abandon(step, open->first_proc, open->proc_count);
    close_request(record, index);
}

void hf_requests_drop(Hf__Record *record)
{
    while (record->n_open_requests)
        hf_message_free(record->open_requests[--record->n_open_requests]);
}
