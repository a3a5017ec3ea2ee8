/* What the holders of a committed part amount to in the present view. */
#pragma once

#include "daemon/checkpoint/store.h"

/* A node other than this one that has the shard, after skipping `skipped` such nodes, or 0. Present nodes come before
 * absent ones. */
uint64_t hf_holders_source(const struct hf_holders *holders, uint32_t shard, size_t skipped);

/* The first holder that is present, or else absent, or 0. */
uint64_t hf_holders_first_live(const struct hf_holders *holders);

/* One more than the number of nodes that the version can lose at the least, which for whole copies is the number of
 * copies. 0 if some part is lost. */
size_t hf_version_fewest_copies(const Hf__Version *version);

/* A copy or shard that a part lacks, and the node that is to make up for it. */
struct hf_vacancy {
    uint64_t node;
    uint32_t shard;
};

/* Lists the vacancies that can be filled, and returns their number. What a leaving node holds counts as vacant. Every
 * daemon comes to the same list. */
size_t hf_holders_vacancies(struct hf_job *job, const struct hf_holders *holders,
                            struct hf_vacancy vacancies[HF_HOLDER_LIMIT]);
