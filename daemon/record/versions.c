#include "daemon/record/versions.h"

#include <string.h>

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

static void add_holder(struct hf_holders *holders, uint64_t node)
{
    for (size_t i = 0; i < holders->count; i++)
        if (holders->nodes[i] == node)
            return;
    if (node)
        *HF_APPEND(holders->nodes, holders->count) = node;
}

/* `fetched_ranks` is the sorted list of ranks whose parts were copied to further nodes after the commit. Returns the
 * index of its first entry that is `rank` or higher. */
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
    *holders = (struct hf_holders){rank, commit->ends[run], holders->nodes, 0};
    for (size_t k = 0; k < copies; k++)
        add_holder(holders, commit->holders[run * copies + k]);
    for (size_t i = first_fetched(version, rank); i < version->n_fetched_ranks; i++) {
        holders->end = HF_MIN(holders->end, HF_MAX(version->fetched_ranks[i], rank + 1));
        if (version->fetched_ranks[i] != rank)
            break;
        add_holder(holders, version->fetched_by[i]);
    }
    return true;
}

void hf_versions_commit(Hf__Record *record, Hf__JobRequest *request, uint64_t number)
{
    Hf__Version *before = (Hf__Version *)hf_version_newest(record, request->commit->name);
    if (before)
        before->superseded = true;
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
    if (!version || note->rank >= hf_version_ranks(version))
        return;
    size_t at = first_fetched(version, note->rank + 1), later = version->n_fetched_ranks - at;
    (void)HF_APPEND(version->fetched_ranks, version->n_fetched_ranks);
    (void)HF_APPEND(version->fetched_by, version->n_fetched_by);
    memmove(version->fetched_ranks + at + 1, version->fetched_ranks + at, later * sizeof *version->fetched_ranks);
    memmove(version->fetched_by + at + 1, version->fetched_by + at, later * sizeof *version->fetched_by);
    version->fetched_ranks[at] = note->rank;
    version->fetched_by[at] = node;
}

void hf_versions_drop(Hf__Record *record)
{
    while (record->n_versions)
        hf_message_free(record->versions[--record->n_versions]);
}
