/* Parity, by ISA-L's Reed-Solomon code. A part is cut into `needed` data shards, numbered from 1. Shards with higher
 * numbers hold parity, computed from the data shards. Any `needed` different shards give the part back. Shard 0 stands
 * for the whole part.
 *
 * In a large part, which is kept as pages, each `needed` consecutive pages form a *stripe*, and every shard has one
 * page for each stripe. In a shard's page table, a page's checksum is that of its whole stripe. So a change to a stripe
 * is detected without computing its parity, and a rebuilt stripe can be checked.
 *
 * Nothing here uses the event loop, so any thread may call it. Functions that return false set errno. */
#pragma once

#include "proto/layout/checkpoint_format.h"

/* The data to be copied: the pages in `paged` if `shard` is 0, and otherwise that shard, computed from those pages. */
struct hf_source {
    struct hf_paged paged;
    uint32_t shard, needed;
};

/* Returns the length of a shard of a part of `part_bytes`. For shard 0, that is the length of the whole part. */
uint64_t hf_shard_bytes(uint64_t part_bytes, uint32_t shard, uint32_t needed);

static inline uint64_t hf_source_bytes(const struct hf_source *source)
{
    return hf_shard_bytes(source->paged.bytes, source->shard, source->needed);
}

/* These read the page table entries, or the data, of `count` pages from `first` on. `count` is at most
 * HF_BATCH_PAGES. */
bool hf_source_read_table(const struct hf_source *source, uint64_t first, size_t count, struct hf_page *pages);
bool hf_source_read(const struct hf_source *source, uint64_t first, size_t count, void *bytes);

/* Copies a part or shard on this node into `draft`, a new image's pages. Unchanged pages are shared, not written. */
bool hf_source_copy(const struct hf_source *source, const struct hf_draft *draft);

/* Rebuilds a part from `needed` shards into `draft`, a new image's pages. A damaged shard gives EBADMSG. */
bool hf_shards_join(const struct hf_paged *shards, const uint32_t *numbers, uint32_t needed,
                    const struct hf_draft *draft);

/* These two compute a small part's shard, and rebuild a small part from shards. A small part is a plain buffer of at
 * most HF_SMALL_PART_BYTES. The caller frees the results. */
uint8_t *hf_small_shard(const uint8_t *part, size_t part_bytes, uint32_t shard, uint32_t needed);
uint8_t *hf_small_shards_join(uint8_t **shards, const uint32_t *numbers, uint32_t needed, size_t part_bytes);
