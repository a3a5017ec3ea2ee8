/* Committing versions, dropping old ones, and keeping up the number of copies. */
#include <stdlib.h>
#include <string.h>

#include "daemon/checkpoint/copies.h"
#include "daemon/checkpoint/disk.h"
#include "daemon/coordinator/job_requests.h"
#include "proto/base/crash_point.h"

enum { CHECKPOINT_LIMIT = 10000 };

/* Whether the group that committed `before` is all there still, and has no member in the group of `job_request`. */
static bool is_another_groups(const struct hf_job *job, const Hf__JobRequest *before, const Hf__JobRequest *job_request)
{
    for (size_t i = 0; i + 1 < before->n_group; i += 2) {
        for (uint32_t id = before->group[i]; id < before->group[i] + before->group[i + 1]; id++) {
            const struct hf_proc *proc = job->procs[id];
            if (proc->lost || proc->finalized || proc->retired || hf_runs_contain(HF_RUNS_OF(job_request), id))
                return false;
        }
    }
    return true;
}

char *hf_checkpoints_decide(const struct hf_job *job, const Hf__JobRequest *job_request, Hf__Answer *answer)
{
    const Hf__Commit *commit = job_request->commit;
    const struct hf_version *before = hf_version_newest(job, commit->name);
    if (before && is_another_groups(job, before->job_request, job_request))
        return hf_format("the checkpoint '%s' belongs to another group", commit->name);
    if (!before && job->checkpoints && job->checkpoints->version_count >= CHECKPOINT_LIMIT)
        return hf_format("a job can have at most %d checkpoints' names", CHECKPOINT_LIMIT);
    size_t copies = commit->n_holders / commit->n_sizes;
    for (size_t rank = 0; rank < commit->n_sizes; rank++) {
        bool held = false;
        for (size_t k = 0; k < copies; k++)
            held |= hf_view_has(hf_daemon.cluster->view, commit->holders[rank * copies + k]);
        if (!held)
            return hf_format("every node that held the part of rank %zu has been lost", rank);
    }
    answer->version = HF_MAX(before ? before->number : 0, commit->floor) + 1;
    return NULL;
}

static void add_holder(struct hf_holders *holders, uint64_t node)
{
    for (size_t i = 0; i < holders->count; i++)
        if (holders->nodes[i] == node)
            return;
    if (node)
        *HF_APPEND(holders->nodes, holders->count) = node;
}

static bool have_same_group(const Hf__JobRequest *one, const Hf__JobRequest *other)
{
    return one->n_group == other->n_group && !memcmp(one->group, other->group, one->n_group * sizeof *one->group);
}

void hf_checkpoints_commit(struct hf_job *job, const Hf__JobRequest *job_request, uint64_t number)
{
    const Hf__Commit *commit = job_request->commit;
    if (job->finished)
        return;
    struct hf_checkpoints *store = hf_store_of(job);
    struct hf_version *before = hf_version_newest(job, commit->name), *version = hf_allocate(sizeof *version);
    if (before) {
        before->superseded = true;
        /* A process that had no part in the new commit may still be in the old call, and make a rival request. */
        before->stays_on_record |= !have_same_group(before->job_request, job_request);
    }
    *version = (struct hf_version){.job_request = job_request, .number = number, .ranks = (uint32_t)commit->n_sizes};
    /* The first commit after a recovery is progress for --max-restarts, which a daemon that joins must count too. */
    version->stays_on_record = !job->has_new_checkpoint;
    version->holders = hf_allocate(version->ranks * sizeof *version->holders);
    for (size_t i = 0; i < commit->n_holders; i++)
        add_holder(&version->holders[i / (commit->n_holders / commit->n_sizes)], commit->holders[i]);
    *HF_APPEND(store->versions, store->version_count) = version;
    HF_CRASH_POINT("version.committed");
}

static bool holds(const struct hf_version *version, uint32_t rank, uint64_t node)
{
    for (size_t i = 0; i < version->holders[rank].count; i++)
        if (version->holders[rank].nodes[i] == node)
            return true;
    return false;
}

static size_t count_copies(const struct hf_version *version, uint32_t rank)
{
    size_t copies = 0;
    while (hf_version_holder(version, rank, copies))
        copies++;
    return copies;
}

int hf_checkpoints_fewest_copies(const struct hf_job *job)
{
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; job->checkpoints && i < job->checkpoints->version_count; i++) {
        const struct hf_version *version = job->checkpoints->versions[i];
        for (uint32_t rank = 0; !version->superseded && rank < version->ranks; rank++)
            fewest = HF_MIN(fewest, count_copies(version, rank));
    }
    return fewest == SIZE_MAX ? -1 : (int)fewest;
}

/* The hosts after a part's first holder make up for the copies that it lacks. Each works out whether it is one. */
static void replenish(struct hf_job *job, const struct hf_version *version, uint32_t rank)
{
    uint64_t first = job->catching_up ? 0 : hf_version_holder(version, rank, 0);
    size_t wanted = hf_store_copies_wanted(job), copies = count_copies(version, rank);
    for (size_t steps = 1; first && copies < wanted && steps < job->checkpoints->host_count; steps++) {
        uint64_t node = hf_store_host_after(job, first, steps);
        if (holds(version, rank, node))
            continue;
        copies++;
        if (node == hf_daemon.self->id)
            hf_copies_fetch(job, version->job_request->id, rank, 0);
    }
}

static void look_after(struct hf_job *job, const struct hf_version *version)
{
    for (uint32_t rank = 0; rank < version->ranks; rank++)
        replenish(job, version, rank);
    if (*job->spec->checkpoint_directory)
        hf_disk_save(job, version);
}

static void drop_version(struct hf_checkpoints *store, size_t index)
{
    struct hf_version *version = store->versions[index];
    for (uint32_t rank = 0; rank < version->ranks; rank++)
        free(version->holders[rank].nodes);
    free(version->holders);
    free(version);
    store->versions[index] = store->versions[--store->version_count];
}

static void drop_unused_parts(struct hf_job *job)
{
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link) {
        const struct hf_version *version = hf_version_by_id(job, part->id);
        if (version ? version->superseded
                    : part->restarts != job->restarts || hf_job_request_was_decided(job, part->id))
            hf_part_drop(job, part);
    }
}

static void drop_superseded(struct hf_job *job, size_t index)
{
    const struct hf_version *version = job->checkpoints->versions[index];
    if (version->stays_on_record)
        hf_job_requests_abridge(job, version->job_request->id);
    else
        hf_job_requests_forget(job, version->job_request->id);
    drop_version(job->checkpoints, index);
    HF_CRASH_POINT("version.older_dropped");
}

void hf_checkpoints_confirmed(struct hf_job *job)
{
    struct hf_checkpoints *store = job->checkpoints;
    if (!store)
        return;
    drop_unused_parts(job);
    for (size_t i = store->version_count; i--;) {
        struct hf_version *version = store->versions[i];
        if (version->superseded) {
            drop_superseded(job, i);
        } else if (!version->confirmed) {
            version->confirmed = true;
            look_after(job, version);
        }
    }
    hf_store_wake(job);
}

void hf_checkpoints_held(struct hf_job *job, uint64_t node, const Hf__PartNote *note)
{
    const struct hf_version *version = hf_version_by_id(job, note->id);
    if (version && note->rank < version->ranks) {
        add_holder(&version->holders[note->rank], node);
        replenish(job, version, note->rank);
    }
}

void hf_checkpoints_view_changed(struct hf_job *job)
{
    const struct hf_checkpoints *store = job->checkpoints;
    if (!store)
        return;
    hf_copies_view_changed(job);
    for (size_t i = 0; i < store->version_count; i++)
        if (store->versions[i]->confirmed)
            look_after(job, store->versions[i]);
    hf_store_wake(job);
}

bool hf_checkpoints_are_saving(const struct hf_job *job)
{
    return job->checkpoints && job->checkpoints->saves_running;
}

void hf_checkpoints_release(struct hf_job *job)
{
    struct hf_checkpoints *store = job->checkpoints;
    if (!store)
        return;
    HF_LIST_EACH (part, &store->parts, struct hf_part, link)
        hf_part_drop(job, part);
    while (store->version_count)
        drop_version(store, 0);
    hf_map_clear(&store->parts_by_key);
    hf_procs_clear(&store->waiting);
    free(store->versions);
    free(store->hosts);
    free(store);
    job->checkpoints = NULL;
}
