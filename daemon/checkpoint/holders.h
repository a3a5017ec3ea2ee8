/* A part's *holders* are the nodes that have its copies or shards. These functions say which are still alive, and which
 * copies or shards must be replaced. */
#pragma once

#include "daemon/checkpoint/store.h"

/* Returns another node to fetch the shard from, or 0 if there is none. Shard 0 is the whole part. The first `skipped`
 * candidates are passed over, and absent nodes come last. */
uint64_t hf_holders_source(const struct hf_holders *holders, uint32_t shard, size_t skipped);

/* Returns the first holder that is in the view. If none is, returns the first absent holder (silent, but not yet
 * evicted), or 0 if all are lost. */
uint64_t hf_holders_first_live(const struct hf_holders *holders);

/* Returns the fewest node losses that could destroy some part of the version, or 0 if a part is already lost. Without
 * parity, this is the number of copies of the least replicated part. */
size_t hf_version_fewest_copies(const Hf__Version *version);

/* A missing copy or shard of a part, and the node that is to hold its replacement. */
struct hf_vacancy {
    uint64_t node;
    uint32_t shard;
};

/* Lists the part's missing copies or shards, each with the node that is to replace it, and returns their number. One
 * that no node can take is left out. A copy or shard on a leaving node counts as missing. Every daemon computes the
 * same list. */
size_t hf_holders_vacancies(struct hf_job *job, const struct hf_holders *holders,
                            struct hf_vacancy vacancies[HF_HOLDER_LIMIT]);
