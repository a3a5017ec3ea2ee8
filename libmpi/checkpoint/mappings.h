/* A cache of this process's mappings of the daemon's checkpoint memory, for the layers that the daemon reuses for the
 * next version. The mappings last from one checkpoint to the next, since mapping the pages again would cost more than
 * copying them. */
#pragma once

#include "proto/layout/pages.h"

struct hf_mapping;

/* Returns a mapping of the first `bytes` of `layer`, from the cache if possible, or NULL on failure. The mapping stays
 * valid for at least the next HF_LAYER_LIMIT calls. */
struct hf_mapping *hf_mapping_of(struct hf_extent layer, uint64_t bytes);

/* Pins the mapping in the cache, or unpins it if `holds` is false. A pinned mapping stays valid however many others are
 * made. */
void hf_mapping_hold(struct hf_mapping *mapping, bool holds);

/* Faults in `count` pages from page `first` on. */
void hf_mapping_populate(struct hf_mapping *mapping, uint64_t first, size_t count);

/* Empties the cache in a process that was restored from a snapshot, and unmaps the stale address ranges. It calls
 * neither malloc nor free. */
void hf_mappings_forget(void);

/* Copies a whole page to the aligned buffer `staged`, and also to page `index` of `mapping` unless `mapping` is NULL.
 * The page is read once, so both get the same bytes. `page` may equal `staged`. Call hf_mappings_flush before telling
 * the daemon of the copy. */
void hf_page_copy(const char *page, char *staged, struct hf_mapping *mapping, uint64_t index);
void hf_mappings_flush(void);
