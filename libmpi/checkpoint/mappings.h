/* This process's mappings of the layers that its daemon keeps warm. They last from one checkpoint to the next, since
 * mapping the pages again would cost more than copying them. */
#pragma once

#include "proto/layout/pages.h"

struct hf_mapping;

/* Returns NULL if the layer cannot be mapped. The result is valid for the next HF_LAYER_LIMIT calls at least. */
struct hf_mapping *hf_mapping_of(struct hf_extent layer, uint64_t bytes);

/* Copies a whole page to its index in the layer. Call hf_mappings_flush before anyone is told of it. */
void hf_mapping_write(struct hf_mapping *mapping, uint64_t index, const void *page);
void hf_mappings_flush(void);
