#include "daemon/record/versions.h"

#include <stdlib.h>
#include <string.h>

#include "proto/layout/checkpoint_format.h"

/* How many nodes the record remembers as being about to stop ("leaving"). Beyond that the oldest entry is dropped,
 * since its node stopped long ago. */
enum { LEAVING_LIMIT = 1024 };

const Hf__Version *hf_version_by_id(const Hf__Record *record, uint64_t id)
{
    for (size_t i = 0; i < record->n_versions; i++)
        if (record->versions[i]->request->id == id)
            return record->versions[i];
    return NULL;
}

const Hf__Version *hf_version_newest(const Hf__Record *record, const char *name)
{
    for (size_t i = 0; i < record->n_versions; i++)
        if (!record->versions[i]->superseded && !strcmp(record->versions[i]->request->commit->name, name))
            return record->versions[i];
    return NULL;
}

uint32_t hf_version_needed(const Hf__Version *version, uint32_t rank)
{
    const Hf__Commit *commit = version->request->commit;
    return commit->needed[hf_run_containing(commit->ends, commit->n_ends, rank)];
}

static void add_holder(struct hf_holders *holders, uint64_t node, uint32_t shard)
{
    for (size_t i = 0; i < holders->count; i++)
        if (holders->all[i].node == node && holders->all[i].shard == shard)
            return;
    if (node)
        *HF_APPEND(holders->all, holders->count) = (struct hf_holder){node, shard};
}

/* Returns the index of the first entry of `fetched_ranks` that is `rank` or higher. That sorted list has the ranks
 * whose parts were copied to further nodes after the commit. */
static size_t first_fetched(const Hf__Version *version, uint32_t rank)
{
    return rank ? hf_run_containing(version->fetched_ranks, version->n_fetched_ranks, rank - 1) : 0;
}

bool hf_version_holders(const Hf__Version *version, uint32_t rank, struct hf_holders *holders)
{
    const Hf__Commit *commit = version->request->commit;
    size_t run = hf_run_containing(commit->ends, commit->n_ends, rank), copies = commit->n_holders / commit->n_ends;
    if (run == commit->n_ends)
        return false;
    *holders = (struct hf_holders){rank, commit->ends[run], commit->needed[run], holders->all, 0};
    for (size_t k = 0; k < copies; k++)
        add_holder(holders, commit->holders[run * copies + k], holders->needed > 1 ? (uint32_t)k + 1 : 0);
    for (size_t i = first_fetched(version, rank); i < version->n_fetched_ranks; i++) {
        holders->end = HF_MIN(holders->end, HF_MAX(version->fetched_ranks[i], rank + 1));
        if (version->fetched_ranks[i] != rank)
            break;
        add_holder(holders, version->fetched_by[i], version->fetched_shards[i]);
    }
    return true;
}

void hf_versions_delete(Hf__Record *record, const char *name)
{
    Hf__Version *newest = (Hf__Version *)hf_version_newest(record, name);
    if (newest)
        newest->superseded = true;
}

/* Copies `is_ours` and the metadata from the previous version's commit. `is_ours` says that the checkpoint directory
 * has no other job's checkpoint of this name. Once that is known, ranks no longer read the directory, so their later
 * commits lack both fields. */
static void inherit_ownership(Hf__Commit *commit, const Hf__Commit *before)
{
    if (commit->is_ours || !before->is_ours)
        return;
    commit->is_ours = true;
    free(commit->metadata.data);
    commit->metadata = (ProtobufCBinaryData){
        before->metadata.len, before->metadata.len ? hf_duplicate(before->metadata.data, before->metadata.len) : NULL};
}

void hf_versions_commit(Hf__Record *record, Hf__JobRequest *request, uint64_t number)
{
    const Hf__Version *before = hf_version_newest(record, request->commit->name);
    if (before)
        inherit_ownership(request->commit, before->request->commit);
    hf_versions_delete(record, request->commit->name);
    *HF_APPEND(record->versions, record->n_versions) =
        HF_NEW_MESSAGE(Version, version, .request = request, .number = number, .decision = record->decisions);
    record->recoveries->has_new_checkpoint = true;
}

void hf_versions_confirm(Hf__Record *record)
{
    for (size_t i = record->n_versions; i--;) {
        if (record->versions[i]->superseded) {
            hf_message_free(record->versions[i]);
            record->versions[i] = record->versions[--record->n_versions];
        }
    }
}

void hf_versions_note_fetched(Hf__Record *record, uint64_t node, const Hf__PartNote *note)
{
    Hf__Version *version = (Hf__Version *)hf_version_by_id(record, note->id);
    if (!version || note->rank >= hf_version_ranks(version) || note->shard > HF_HOLDER_LIMIT)
        return;
    size_t at = first_fetched(version, note->rank + 1), later = version->n_fetched_ranks - at;
    (void)HF_APPEND(version->fetched_ranks, version->n_fetched_ranks);
    (void)HF_APPEND(version->fetched_by, version->n_fetched_by);
    (void)HF_APPEND(version->fetched_shards, version->n_fetched_shards);
    memmove(version->fetched_shards + at + 1, version->fetched_shards + at, later * sizeof *version->fetched_shards);
    memmove(version->fetched_ranks + at + 1, version->fetched_ranks + at, later * sizeof *version->fetched_ranks);
    memmove(version->fetched_by + at + 1, version->fetched_by + at, later * sizeof *version->fetched_by);
    version->fetched_ranks[at] = note->rank;
    version->fetched_by[at] = node;
    version->fetched_shards[at] = note->shard;
}

void hf_versions_drop(Hf__Record *record)
{
    while (record->n_versions)
        hf_message_free(record->versions[--record->n_versions]);
}

bool hf_node_is_leaving(const Hf__Record *record, uint64_t node)
{
    for (size_t i = 0; i < record->n_leaving_nodes; i++)
        if (record->leaving_nodes[i] == node)
            return true;
    return false;
}

void hf_versions_note_staying(Hf__Record *record, uint64_t node)
{
    size_t kept = 0;
    for (size_t i = 0; i < record->n_leaving_nodes; i++)
        if (record->leaving_nodes[i] != node)
            record->leaving_nodes[kept++] = record->leaving_nodes[i];
    record->n_leaving_nodes = kept;
}

void hf_versions_note_leaving(Hf__Record *record, uint64_t node)
{
    if (hf_node_is_leaving(record, node))
        return;
    if (record->n_leaving_nodes == LEAVING_LIMIT)
        memmove(record->leaving_nodes, record->leaving_nodes + 1, --record->n_leaving_nodes * sizeof node);
    *HF_APPEND(record->leaving_nodes, record->n_leaving_nodes) = node;
}
