#include "daemon/ranks/other_jobs.h"

#include <stdlib.h>

#include "daemon/job/gateway.h"
#include "daemon/protocol/agreement.h"
#include "daemon/protocol/directory.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/welcome.h"

typedef uint32_t renaming(uint32_t number, uint32_t id);

static void tell_fate(struct hf_rank *rank, struct hf_proc proc, enum hf_fate fate)
{
    uint32_t name = hf_connected_id_in(rank->job, proc);
    Hf__Lost *lost = HF_MESSAGE(Lost, lost, .n_procs = 1, .procs = &name, .with_node = proc.state->node_lost);
    if (hf_is_foreign(name) && fate == HF_FATE_LOST)
        hf_notify(rank, HF_NOTICE(LOST, .lost = lost));
    else if (hf_is_foreign(name))
        hf_finalize_tell(rank, proc);
}

static void tell_fates(struct hf_rank *rank, const struct hf_job *other, uint32_t first, uint32_t end)
{
    for (uint32_t id = first; id < HF_MIN(end, HF_CONNECTED_PROCS); id++)
        tell_fate(rank, hf_job_proc(other, id), hf_connected_fate(hf_job_proc(other, id)));
}

static uint32_t private_number(const Hf__Meet *request)
{
    return request->job ? hf_gateway_number_of(request->job) : request->number;
}

static const struct hf_job *find(const Hf__Meet *request)
{
    if (hf_daemon.is_standing)
        return request->job ? hf_job_find(request->job) : hf_job_numbered(request->number);
    const struct hf_job *job = hf_job_numbered(private_number(request));
    return job && (!request->job || job->id == request->job) ? job : NULL;
}

/* Starts fetching the record of the other job that a rank wants to connect to. Returns false if the rank's user has no
 * such job. */
static bool fetch(const struct hf_job *job, const Hf__Meet *request)
{
    if (!hf_daemon.is_standing)
        return job->record->gateway && hf_mirrors_fetch(private_number(request));
    const Hf__Listing *listing = request->job ? hf_job_listing(request->job) : hf_job_listing_numbered(request->number);
    if (!listing || listing->id == job->id || hf_listing_owner(listing) != job->owner->uid)
        return false;
    hf_directory_join(hf_daemon_cluster(), listing->id);
    return true;
}

void hf_other_jobs_meet(struct hf_rank *rank, const Hf__Meet *request)
{
    struct hf_job *job = rank->job;
    const struct hf_job *other = find(request);
    if (!hf_jobs_may_connect(job, other) || (!hf_job_is_mirror(other) && other->replica->catching_up)) {
        Hf__Met *none =
            HF_MESSAGE(Met, met, .is_coming = other ? hf_jobs_may_connect(job, other) : fetch(job, request));
        hf_stream_send(rank->stream, HF_NOTICE(MET, .met = none));
        return;
    }
    const Hf__Record *record = other->record;
    Hf__Met *met =
        HF_MESSAGE(Met, met, .number = record->number, .secret = record->secret,
                   .proc_map = hf_welcome_proc_map(other, 0, HF_MIN(record->proc_count, HF_CONNECTED_PROCS)));
    hf_stream_send(rank->stream, HF_NOTICE(MET, .met = met));
    hf_message_free(met->proc_map);
    if (!hf_job_has_met(job, record->number)) {
        hf_connected_introduce(job, other);
        hf_job_publish(job, HF_JOB_FACT(MET, .met = record->number));
        hf_replica_apply_early(job->replica, HF_JOB_FACT(MET, .met = record->number));
    }
    hf_connected_note_meetings(job);
    if (hf_procs_contain(rank->met, record->number))
        return;
    hf_procs_add(&rank->met, record->number);
    tell_fates(rank, other, 0, record->proc_count);
}

void hf_other_jobs_tell_fates(const struct hf_job *job, uint32_t first, uint32_t count)
{
    uint32_t number = job->record->number;
    if (job->was_met || job->record->n_met)
        hf_agreements_reconsider(hf_daemon.cluster);
    if (!job->was_met)
        return;
    HF_LIST_EACH (other, hf_jobs_unfinished(), struct hf_job, link)
        for (uint32_t mailbox = 0; hf_job_has_met(other, number) && mailbox < other->rank_count; mailbox++)
            if (hf_procs_contain(other->ranks[mailbox]->met, number))
                tell_fates(other->ranks[mailbox], job, first, first + count);
}

/* Copies `runs`, with each process id translated by `rename`: from the ids of job `number` to full names, which include
 * a job's number, or back. The caller frees the result's `values`. */
static struct hf_runs rename_runs(struct hf_runs runs, renaming *rename, uint32_t number)
{
    struct hf_runs renamed = {0};
    for (size_t i = 0; i + 1 < runs.count; i += 2)
        for (uint32_t k = 0; k < runs.values[i + 1]; k++)
            hf_runs_add(&renamed, rename(number, runs.values[i] + k), 1);
    return renamed;
}

static struct hf_procs numbers_in(struct hf_runs runs)
{
    struct hf_procs numbers = {0};
    for (size_t i = 0; i + 1 < runs.count; i += 2)
        for (uint32_t k = 0; hf_is_foreign(runs.values[i]) && k < runs.values[i + 1]; k++)
            hf_procs_add(&numbers, hf_connected_number(runs.values[i] + k));
    return numbers;
}

/* Copies a revoke, with the process ids translated by `rename`. The caller frees its `group`. */
static Hf__Revoke rename_revoke(const Hf__Revoke *original, renaming *rename, uint32_t number)
{
    Hf__Revoke revoke = *original;
    struct hf_runs group = rename_runs(HF_RUNS_OF(original), rename, number);
    revoke.group = group.values;
    revoke.n_group = group.count;
    return revoke;
}

static bool is_gateway_of(const struct hf_job *job)
{
    return job && job->record->gateway == hf_daemon.self->id;
}

void hf_other_jobs_take_revoke(const struct hf_job *job, const Hf__Revoke *named)
{
    Hf__Revoke revoke = rename_revoke(named, hf_connected_import, job->record->number);
    revoke.has_crossed = true;
    hf_job_publish(job, HF_JOB_FACT(REVOKE, .revoke = &revoke));
    free(revoke.group);
}

void hf_other_jobs_revoke(const struct hf_job *job, const Hf__Revoke *revoke)
{
    struct hf_procs numbers = numbers_in(HF_RUNS_OF(revoke));
    for (size_t i = 0; i < numbers.count; i++) {
        struct hf_job *other = hf_job_numbered(numbers.ids[i]);
        if (!hf_jobs_may_connect(job, other) || other->record->ending)
            continue;
        if (!hf_job_is_mirror(other)) {
            struct hf_runs group = rename_runs(HF_RUNS_OF(revoke), hf_connected_import, other->record->number);
            hf_notify_all(other, HF_NOTICE(REVOKED, .revoked = (Hf__Revoke *)revoke), &group);
            free(group.values);
        } else if (is_gateway_of(job) && !revoke->has_crossed) {
            Hf__Revoke named = rename_revoke(revoke, hf_connected_export, job->record->number);
            hf_mirrors_send(numbers.ids[i], HF_CROSSING(REVOKE, .revoke = &named));
            free(named.group);
        }
    }
    hf_procs_clear(&numbers);
}

static void rename_set(uint32_t **ids, size_t *count, renaming *rename, uint32_t number)
{
    struct hf_procs renamed = {0};
    for (size_t i = 0; i < *count; i++)
        hf_procs_add(&renamed, rename(number, (*ids)[i]));
    free(*ids);
    *ids = renamed.ids;
    *count = renamed.count;
}

/* Copies a contribution to an agreement, or its result, with the process ids translated by `rename`. The caller frees
 * the copy. */
static Hf__Vote *rename_vote(const Hf__Vote *original, renaming *rename, uint32_t number)
{
    Hf__Vote *vote = hf_message_copy(original);
    Hf__Tally *tally = vote->tally;
    struct hf_runs group = rename_runs(HF_RUNS_OF(vote), rename, number);
    free(vote->group);
    vote->group = group.values;
    vote->n_group = group.count;
    rename_set(&tally->acknowledged, &tally->n_acknowledged, rename, number);
    rename_set(&tally->failed, &tally->n_failed, rename, number);
    rename_set(&tally->absent, &tally->n_absent, rename, number);
    rename_set(&tally->departed, &tally->n_departed, rename, number);
    return vote;
}

bool hf_other_jobs_contribute(const struct hf_rank *rank, const Hf__Vote *vote)
{
    bool mixed = false;
    for (size_t i = 0; i < vote->n_group; i += 2)
        mixed |= hf_is_foreign(vote->group[i]);
    if (!mixed)
        return false;
    uint32_t number = rank->job->record->number;
    Hf__Vote *named = rename_vote(vote, hf_connected_export, number);
    hf_agreements_contribute(hf_daemon.cluster, HF_CONNECTED_TOPIC, hf_connected_export(number, rank->id), named);
    struct hf_procs numbers = hf_daemon.is_standing ? (struct hf_procs){0} : numbers_in(HF_RUNS_OF(named));
    for (size_t i = 0; i < numbers.count && numbers.ids[i] < number; i++)
        hf_mirrors_send(numbers.ids[i],
                        HF_CROSSING(VOTE, .voter = hf_connected_export(number, rank->id), .vote = named));
    hf_procs_clear(&numbers);
    hf_message_free(named);
    return true;
}

void hf_other_jobs_take_vote(uint32_t voter, const Hf__Vote *vote)
{
    /* Otherwise the agreement may be over. */
    if (vote->tally && hf_connected_find_proc(voter).fate == HF_FATE_ALIVE)
        hf_agreements_contribute(hf_daemon.cluster, HF_CONNECTED_TOPIC, voter, vote);
}

void hf_other_jobs_take_decision(uint32_t number, const Hf__Vote *decision)
{
    Hf__Vote settled = *decision;
    settled.is_settled = true;
    for (struct hf_run run = {0}; hf_runs_next(HF_RUNS_OF(decision), &run);) {
        for (uint32_t name = run.first; name < run.end; name++) {
            if (hf_connected_number(name) == number && hf_connected_find_proc(name).fate == HF_FATE_ALIVE) {
                hf_other_jobs_take_vote(name, &settled);
                return;
            }
        }
    }
}

static void deliver_to(struct hf_job *job, const Hf__Vote *named)
{
    Hf__Vote *decision = rename_vote(named, hf_connected_import, job->record->number);
    /* The agreement's result may list deaths that the ranks have not heard of yet, so report those deaths first. */
    for (size_t i = 0; i < decision->tally->n_failed; i++) {
        struct hf_proc proc = hf_connected_resolve(job, decision->tally->failed[i]);
        for (uint32_t mailbox = 0; proc.count && mailbox < job->rank_count; mailbox++)
            if (hf_runs_contain(HF_RUNS_OF(decision), job->ranks[mailbox]->id))
                tell_fate(job->ranks[mailbox], proc, HF_FATE_LOST);
    }
    hf_ranks_decided(job, decision);
    hf_message_free(decision);
}

void hf_other_jobs_decided(const Hf__Vote *decision)
{
    struct hf_procs numbers = numbers_in(HF_RUNS_OF(decision));
    for (size_t i = 0; i < numbers.count; i++) {
        struct hf_job *job = hf_job_numbered(numbers.ids[i]);
        const struct hf_job *host = hf_mirrors_host();
        if (!job || job->record->finished)
            continue;
        if (!hf_job_is_mirror(job))
            deliver_to(job, decision);
        else if (is_gateway_of(host) && numbers.ids[i] > host->record->number)
            hf_mirrors_send(numbers.ids[i], HF_CROSSING(DECISION, .decision = (Hf__Vote *)decision));
    }
    hf_procs_clear(&numbers);
}
