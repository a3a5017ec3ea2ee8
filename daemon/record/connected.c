#include "daemon/record/connected.h"

#include <stdlib.h>

#include "daemon/protocol/agreement.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/welcome.h"
#include "daemon/record/record.h"

/* Stands for the nodes of a job that has been forgotten. */
enum { NO_SUCH_NODE = 1 };

typedef uint32_t renaming(uint32_t number, uint32_t id);

static bool are_connected(const struct hf_job *job, const struct hf_job *other)
{
    return other && other != job && job->number && other->number && other->owner->uid == job->owner->uid;
}

struct hf_proc *hf_connected_resolve(const struct hf_job *job, uint32_t id)
{
    if (!hf_is_foreign(id))
        return hf_job_proc(job, id);
    const struct hf_job *other = hf_job_numbered(hf_connected_number(id));
    return are_connected(job, other) ? hf_job_proc(other, hf_connected_proc(id)) : NULL;
}

uint32_t hf_connected_id_in(const struct hf_job *job, const struct hf_proc *proc)
{
    return proc->world->job == job ? proc->id : hf_connected_export(proc->world->job->number, proc->id);
}

/* A job that ends or restarts kills its processes without a verdict on each. */
enum hf_fate hf_connected_fate(const struct hf_proc *proc)
{
    return proc->finalized                                 ? HF_FATE_FINALIZED
           : proc->lost || proc->exited || proc->node_lost ? HF_FATE_LOST
                                                           : HF_FATE_ALIVE;
}

bool hf_connected_runs_valid(const struct hf_job *job, struct hf_runs runs)
{
    uint64_t total = 0;
    for (size_t i = 0; i + 1 < runs.count; i += 2) {
        uint32_t first = runs.values[i], count = runs.values[i + 1];
        uint64_t end = (uint64_t)first + count;
        bool met = hf_is_foreign(first) && end <= HF_CONNECTED_MARK + (uint64_t)HF_JOB_NUMBERS * HF_CONNECTED_PROCS;
        for (uint32_t name = first; met && name < end; name++)
            met = hf_procs_contain(job->met, hf_connected_number(name));
        total += count;
        if ((!met && end > job->proc_count) || total > job->proc_count + (uint64_t)job->met.count * HF_CONNECTED_PROCS)
            return false;
    }
    return runs.count % 2 == 0;
}

void hf_connected_note_met(struct hf_job *job, uint32_t number)
{
    struct hf_job *other = hf_job_numbered(number);
    hf_procs_add(&job->met, number);
    if (other)
        other->was_met = true;
    hf_agreements_reconsider(hf_daemon.cluster);
}

bool hf_connected_is_remembered(uint32_t number)
{
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (hf_procs_contain(job->met, number))
            return true;
    return false;
}

static void tell_fate(struct hf_rank *rank, const struct hf_proc *proc, enum hf_fate fate)
{
    uint32_t name = hf_connected_id_in(rank->job, proc);
    Hf__Lost *lost = HF_MESSAGE(Lost, lost, .n_procs = 1, .procs = &name, .with_node = proc->node_lost);
    if (hf_is_foreign(name) && fate == HF_FATE_LOST)
        hf_notify(rank, HF_NOTICE(LOST, .lost = lost));
    else if (hf_is_foreign(name))
        hf_finalize_tell(rank, proc);
}

void hf_connected_meet(struct hf_rank *rank, const Hf__Meet *request)
{
    struct hf_job *job = rank->job;
    struct hf_job *other = request->job ? hf_job_find(request->job) : hf_job_numbered(request->number);
    if (!are_connected(job, other)) {
        hf_stream_send(rank->stream, HF_NOTICE(MET, .met = HF_MESSAGE(Met, met, )));
        return;
    }
    Hf__Met *met = HF_MESSAGE(Met, met, .number = other->number, .secret = {sizeof other->secret, other->secret},
                              .proc_map = hf_welcome_proc_map(other, 0, HF_MIN(other->proc_count, HF_CONNECTED_PROCS)));
    hf_stream_send(rank->stream, HF_NOTICE(MET, .met = met));
    hf_message_free(met->proc_map);
    if (!hf_procs_contain(job->met, other->number))
        hf_job_publish(job->id, HF_JOB_FACT(MET, .met = other->number));
    hf_connected_note_met(job, other->number);
    if (hf_procs_contain(rank->met, other->number))
        return;
    hf_procs_add(&rank->met, other->number);
    for (uint32_t id = 0; id < other->proc_count; id++)
        tell_fate(rank, other->procs[id], hf_connected_fate(other->procs[id]));
}

static void tell_those_who_met(const struct hf_proc *proc, enum hf_fate fate)
{
    uint32_t number = proc->world->job->number;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        for (uint32_t mailbox = 0; hf_procs_contain(job->met, number) && mailbox < job->rank_count; mailbox++)
            if (hf_procs_contain(job->ranks[mailbox]->met, number))
                tell_fate(job->ranks[mailbox], proc, fate);
}

void hf_connected_proc_changed(const struct hf_proc *proc)
{
    const struct hf_job *job = proc->world->job;
    if (job->was_met)
        tell_those_who_met(proc, hf_connected_fate(proc));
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
            hf_procs_add(&numbers, hf_connected_number(runs.values[i] + k));
    return numbers;
}

void hf_connected_revoke(const struct hf_job *job, const Hf__Revoke *revoke)
{
    struct hf_procs numbers = numbers_in(HF_RUNS_OF(revoke));
    for (size_t i = 0; i < numbers.count; i++) {
        struct hf_job *other = hf_job_numbered(numbers.ids[i]);
        if (!are_connected(job, other) || other->ending)
            continue;
        struct hf_runs group = rename_runs(HF_RUNS_OF(revoke), hf_connected_import, other->number);
        hf_notify_all(other, HF_NOTICE(REVOKED, .revoked = (Hf__Revoke *)revoke), &group);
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

bool hf_connected_contribute(const struct hf_rank *rank, const Hf__Vote *vote)
{
    bool mixed = false;
    for (size_t i = 0; i < vote->n_group; i += 2)
        mixed |= hf_is_foreign(vote->group[i]);
    if (!mixed)
        return false;
    uint32_t number = rank->job->number;
    Hf__Vote *named = rename_vote(vote, hf_connected_export, number);
    hf_agreements_contribute(hf_daemon.cluster, HF_CONNECTED_TOPIC, hf_connected_export(number, rank->proc->id), named);
    hf_message_free(named);
    return true;
}

static void deliver_to(struct hf_job *job, const Hf__Vote *named)
{
    Hf__Vote *decision = rename_vote(named, hf_connected_import, job->number);
    /* The decision may overtake the news of the deaths that it reports. */
    for (size_t i = 0; i < decision->tally->n_failed; i++) {
        const struct hf_proc *proc = hf_connected_resolve(job, decision->tally->failed[i]);
        for (uint32_t mailbox = 0; proc && mailbox < job->rank_count; mailbox++)
            if (hf_runs_contain(HF_RUNS_OF(decision), job->ranks[mailbox]->proc->id))
                tell_fate(job->ranks[mailbox], proc, HF_FATE_LOST);
    }
    hf_record_decided(job, decision);
    hf_message_free(decision);
}

void hf_connected_decided(const Hf__Vote *decision)
{
    struct hf_procs numbers = numbers_in(HF_RUNS_OF(decision));
    for (size_t i = 0; i < numbers.count; i++) {
        struct hf_job *job = hf_job_numbered(numbers.ids[i]);
        if (job && !job->finished)
            deliver_to(job, decision);
    }
    hf_procs_clear(&numbers);
}

uint64_t hf_connected_find_proc(uint32_t name, enum hf_fate *fate)
{
    const struct hf_job *job = hf_is_foreign(name) ? hf_job_numbered(hf_connected_number(name)) : NULL;
    const struct hf_proc *proc = job ? hf_job_proc(job, hf_connected_proc(name)) : NULL;
    *fate = proc ? hf_connected_fate(proc) : HF_FATE_FINALIZED;
    return proc ? hf_proc_node(proc) : !job && hf_connected_is_remembered(hf_connected_number(name)) ? NO_SUCH_NODE : 0;
}
