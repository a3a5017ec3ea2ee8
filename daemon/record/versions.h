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

/* How many of the nodes that hold `rank`'s part are needed to rebuild it. The result is 1 if they hold whole copies. */
uint32_t hf_version_needed(const Hf__Version *version, uint32_t rank);

/* The nodes that were given the checkpoint parts of the ranks from `first` up to `end`. The ranks' own node is
 * first. */
struct hf_holders {
    uint32_t first, end, needed;
    struct hf_holder {
        uint64_t node;
        uint32_t shard; /* 0 for a whole copy */
    } * all;
    size_t count;
};

/* Fills `holders` with the nodes that hold `rank`'s part, and with the range of ranks from `rank` on that have the same
 * holders. The array `holders->all` is reused between calls, and the caller frees it. Returns false if there is no
 * such rank. */
bool hf_version_holders(const Hf__Version *version, uint32_t rank, struct hf_holders *holders);

/* Adds a committed version, which supersedes the previous version with the same name. Takes ownership of `request`. */
void hf_versions_commit(Hf__Record *record, Hf__JobRequest *request, uint64_t number);

/* Deletes a checkpoint: marks its newest version as superseded, so that hf_versions_confirm drops it. */
void hf_versions_delete(Hf__Record *record, const char *name);

/* Drops the superseded versions. Call it whenever a decision is confirmed: every daemon then knows of the versions that
 * replace them. */
void hf_versions_confirm(Hf__Record *record);

void hf_versions_note_fetched(Hf__Record *record, uint64_t node, const Hf__PartNote *note);
void hf_versions_drop(Hf__Record *record);

/* A node is "leaving" if it is about to stop, or is evacuated. It accepts no more copies of checkpoints, and other
 * nodes take over the copies that it holds. */
void hf_versions_note_leaving(Hf__Record *record, uint64_t node);
void hf_versions_note_staying(Hf__Record *record, uint64_t node);
bool hf_node_is_leaving(const Hf__Record *record, uint64_t node);
