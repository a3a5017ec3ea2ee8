/* This process's mappings of the warm layers: those whose memory the daemon keeps for the next version. The mappings
 * last from one checkpoint to the next, since mapping the pages again would cost more than copying them. */
#pragma once

#include "proto/layout/pages.h"

struct hf_mapping;

/* Returns NULL if the layer cannot be mapped. The result is valid for the next HF_LAYER_LIMIT calls at least. */
struct hf_mapping *hf_mapping_of(struct hf_extent layer, uint64_t bytes);

/* Copies a whole page to `staged`, which is aligned, and to page `index` of `mapping` unless that is NULL. The page is
 * read once, so both get the same bytes. `page` may equal `staged`. Call hf_mappings_flush before the daemon is told of
 * the copy. */
void hf_page_copy(const char *page, char *staged, struct hf_mapping *mapping, uint64_t index);
void hf_mappings_flush(void);
