#include "daemon/job/kin.h"

#include <stdlib.h>

#include "daemon/job/board.h"
#include "daemon/job/finalize.h"
#include "daemon/job/record.h"
#include "daemon/job/welcome.h"
#include "daemon/protocol/agreement.h"

/* Stands for the nodes of a job that has been forgotten. */
enum { NO_SUCH_NODE = 1 };

typedef uint32_t renaming(uint32_t number, uint32_t id);

static bool are_kin(const struct hf_job *job, const struct hf_job *other)
{
    return other && other != job && job->number && other->number && other->owner->uid == job->owner->uid;
}

struct hf_proc *hf_kin_resolve(const struct hf_job *job, uint32_t id)
{
    if (!hf_is_foreign(id))
        return hf_job_proc(job, id);
    const struct hf_job *other = hf_job_numbered(hf_kin_number(id));
    return are_kin(job, other) ? hf_job_proc(other, hf_kin_proc(id)) : NULL;
}

uint32_t hf_kin_id_in(const struct hf_job *job, const struct hf_proc *proc)
{
    return proc->world->job == job ? proc->id : hf_kin_export(proc->world->job->number, proc->id);
}

/* A job that ends or restarts kills its processes without a verdict on each. */
enum hf_fate hf_kin_fate(const struct hf_proc *proc)
{
    return proc->finalized                                 ? HF_FATE_FINALIZED
           : proc->lost || proc->exited || proc->node_lost ? HF_FATE_LOST
                                                           : HF_FATE_ALIVE;
}

bool hf_kin_runs_valid(const struct hf_job *job, struct hf_runs runs)
{
    uint64_t total = 0;
    for (size_t i = 0; i + 1 < runs.count; i += 2) {
        uint32_t first = runs.values[i], count = runs.values[i + 1];
        uint64_t end = (uint64_t)first + count;
        bool met = hf_is_foreign(first) && end <= HF_KIN_MARK + (uint64_t)HF_JOB_NUMBERS * HF_KIN_PROCS;
        for (uint32_t name = first; met && name < end; name++)
            met = hf_procs_contain(job->met, hf_kin_number(name));
        total += count;
        if ((!met && end > job->proc_count) || total > job->proc_count + (uint64_t)job->met.count * HF_KIN_PROCS)
            return false;
    }
    return runs.count % 2 == 0;
}

void hf_kin_note_met(struct hf_job *job, uint32_t number)
{
    struct hf_job *other = hf_job_numbered(number);
    hf_procs_add(&job->met, number);
    if (other)
        other->was_met = true;
    hf_agreements_reconsider(hf_daemon.cluster);
}

bool hf_kin_is_remembered(uint32_t number)
{
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (hf_procs_contain(job->met, number))
            return true;
    return false;
}

static void tell_fate(struct hf_rank *rank, const struct hf_proc *proc, enum hf_fate fate)
{
    uint32_t name = hf_kin_id_in(rank->job, proc);
    Hf__Lost *lost = HF_MESSAGE(Lost, lost, .n_procs = 1, .procs = &name, .with_node = proc->node_lost);
    if (hf_is_foreign(name) && fate == HF_FATE_LOST)
        hf_board_post(rank, HF_NOTICE(LOST, .lost = lost));
    else if (hf_is_foreign(name))
        hf_finalize_tell(rank, proc);
}

void hf_kin_meet(struct hf_rank *rank, const Hf__Meet *request)
{
    struct hf_job *job = rank->job;
    struct hf_job *other = request->job ? hf_job_find(request->job) : hf_job_numbered(request->number);
    if (!are_kin(job, other)) {
        hf_stream_send(rank->stream, HF_NOTICE(MET, .met = HF_MESSAGE(Met, met, )));
        return;
    }
    Hf__Met *met = HF_MESSAGE(Met, met, .number = other->number, .secret = {sizeof other->secret, other->secret},
                              .seated = hf_welcome_seating(other, 0, HF_MIN(other->proc_count, HF_KIN_PROCS)));
    hf_stream_send(rank->stream, HF_NOTICE(MET, .met = met));
    hf_message_free(met->seated);
    if (!hf_procs_contain(job->met, other->number))
        hf_job_publish(job->id, HF_JOB_FACT(MET, .met = other->number));
    hf_kin_note_met(job, other->number);
    if (hf_procs_contain(rank->met, other->number))
        return;
    hf_procs_add(&rank->met, other->number);
    for (uint32_t id = 0; id < other->proc_count; id++)
        tell_fate(rank, other->procs[id], hf_kin_fate(other->procs[id]));
}

static void tell_those_who_met(const struct hf_proc *proc, enum hf_fate fate)
{
    uint32_t number = proc->world->job->number;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        for (uint32_t seat = 0; hf_procs_contain(job->met, number) && seat < job->rank_count; seat++)
            if (hf_procs_contain(job->ranks[seat]->met, number))
                tell_fate(job->ranks[seat], proc, fate);
}

void hf_kin_proc_changed(const struct hf_proc *proc)
{
    const struct hf_job *job = proc->world->job;
    if (job->was_met)
        tell_those_who_met(proc, hf_kin_fate(proc));
    if (job->was_met || job->met.count)
        hf_agreements_reconsider(hf_daemon.cluster);
}

/* The caller frees the values. */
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
            hf_procs_add(&numbers, hf_kin_number(runs.values[i] + k));
    return numbers;
}

void hf_kin_revoke(const struct hf_job *job, const Hf__Revoke *revoke)
{
    struct hf_procs numbers = numbers_in(HF_RUNS_OF(revoke));
    for (size_t i = 0; i < numbers.count; i++) {
        struct hf_job *other = hf_job_numbered(numbers.ids[i]);
        if (!are_kin(job, other) || other->ending)
            continue;
        struct hf_runs group = rename_runs(HF_RUNS_OF(revoke), hf_kin_import, other->number);
        hf_board_post_to_all(other, HF_NOTICE(REVOKED, .revoked = (Hf__Revoke *)revoke), &group);
        free(group.values);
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

/* The caller frees the message. */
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

bool hf_kin_contribute(const struct hf_rank *rank, const Hf__Vote *vote)
{
    bool mixed = false;
    for (size_t i = 0; i < vote->n_group; i += 2)
        mixed |= hf_is_foreign(vote->group[i]);
    if (!mixed)
        return false;
    uint32_t number = rank->job->number;
    Hf__Vote *named = rename_vote(vote, hf_kin_export, number);
    hf_agreements_contribute(hf_daemon.cluster, HF_KIN_TOPIC, hf_kin_export(number, rank->proc->id), named);
    hf_message_free(named);
    return true;
}

static void deliver_to(struct hf_job *job, const Hf__Vote *named)
{
    Hf__Vote *decision = rename_vote(named, hf_kin_import, job->number);
    /* The decision may overtake the news of the deaths that it reports. */
    for (size_t i = 0; i < decision->tally->n_failed; i++) {
        const struct hf_proc *proc = hf_kin_resolve(job, decision->tally->failed[i]);
        for (uint32_t seat = 0; proc && seat < job->rank_count; seat++)
            if (hf_runs_contain(HF_RUNS_OF(decision), job->ranks[seat]->proc->id))
                tell_fate(job->ranks[seat], proc, HF_FATE_LOST);
    }
    hf_record_decided(job, decision);
    hf_message_free(decision);
}

void hf_kin_decided(const Hf__Vote *decision)
{
    struct hf_procs numbers = numbers_in(HF_RUNS_OF(decision));
    for (size_t i = 0; i < numbers.count; i++) {
        struct hf_job *job = hf_job_numbered(numbers.ids[i]);
        if (job && !job->finished)
            deliver_to(job, decision);
    }
    hf_procs_clear(&numbers);
}

uint64_t hf_kin_find_proc(uint32_t name, enum hf_fate *fate)
{
    const struct hf_job *job = hf_is_foreign(name) ? hf_job_numbered(hf_kin_number(name)) : NULL;
    const struct hf_proc *proc = job ? hf_job_proc(job, hf_kin_proc(name)) : NULL;
    *fate = proc ? hf_kin_fate(proc) : HF_FATE_FINALIZED;
    return proc ? hf_proc_node(proc) : !job && hf_kin_is_remembered(hf_kin_number(name)) ? NO_SUCH_NODE : 0;
}
