/* The committed versions of a job's checkpoints, and the nodes that hold their parts. A version is dropped when the
 * commit of the next one is confirmed. */
#pragma once

#include "daemon/record/procs.h"

/* Both look-ups return NULL if there is no such version. */
const Hf__Version *hf_version_by_id(const Hf__Record *record, uint64_t id);
const Hf__Version *hf_version_newest(const Hf__Record *record, const char *name);

static inline uint32_t hf_commit_ranks(const Hf__Commit *commit)
{
    return commit->ends[commit->n_ends - 1];
}

static inline uint32_t hf_version_ranks(const Hf__Version *version)
{
    return hf_commit_ranks(version->request->commit);
}

static inline uint64_t hf_version_part_size(const Hf__Version *version, uint32_t rank)
{
    const Hf__Commit *commit = version->request->commit;
    return commit->sizes[commit->n_sizes > 1 ? rank : 0];
}

/* The nodes that have held the parts of the ranks from `first` up to `end`, the rank's own node first. */
struct hf_holders {
    uint32_t first, end;
    uint64_t *nodes;
    size_t count;
};

/* Finds the nodes that hold `rank`'s part, and the following ranks that have the same holders. It reuses `holders`,
 * whose `nodes` the caller frees. Returns false if there is no such rank. */
bool hf_version_holders(const Hf__Version *version, uint32_t rank, struct hf_holders *holders);

/* Adds a committed version, which supersedes the last of that name. Takes ownership of `request`. */
void hf_versions_commit(Hf__Record *record, Hf__JobRequest *request, uint64_t number);

/* Drops the superseded versions. Call when any decision has been confirmed. */
void hf_versions_confirm(Hf__Record *record);

void hf_versions_note_fetched(Hf__Record *record, uint64_t node, const Hf__PartNote *note);
void hf_versions_drop(Hf__Record *record);
