/* A listing describes a snapshot's image while it is being made: the index of mappings and descriptors, and the pieces
 * of memory to copy into the image. Nothing here calls malloc, whose lock a stopped thread may hold. */
#pragma once

#include "libmpi/rma/window.h"
#include "libmpi/snapshot/image.h"

struct hf_listing {
    struct hf_span arena; /* the mapping that the pointers below point into; it is left out of the image */
    struct hf_image_header *header;
    char *text; /* a scratch buffer of HF_LISTING_TEXT_BYTES */
    struct hf_index index;
    struct hf_region *pieces;
    size_t piece_count;
    uint64_t bytes; /* the total size of the pieces */
    bool may_pass;
    char problem[512];
};

enum { HF_LISTING_TEXT_BYTES = 16 * HF_MIB };

bool hf_listing_open(struct hf_listing *listing);

/* Empties the listing, but keeps the image's header. */
void hf_listing_reset(struct hf_listing *listing);
void hf_listing_close(struct hf_listing *listing);

/* Records why no snapshot can be taken, and returns false. The text completes a sentence that starts with "rank N". */
bool hf_listing_refuse(struct hf_listing *listing, const char *format, ...) HF_PRINTF(2, 3);

/* hf_listing_add appends an entry to the index. hf_listing_add_bytes appends a piece of memory to the image, and sets
 * `where` to its place there. If the listing is full, they record that as the problem, and return NULL or false. */
struct hf_entry *hf_listing_add(struct hf_listing *listing, enum hf_entry_kind kind, const void *text,
                                size_t text_bytes);
bool hf_listing_add_bytes(struct hf_listing *listing, const void *bytes, size_t size, struct hf_image_section *where);

static inline uint64_t hf_listing_bytes_needed(const struct hf_listing *listing)
{
    return listing->bytes + (uint64_t)(listing->index.end - listing->index.start);
}

/* Appends zero padding and then the index, so that the image is exactly `bytes` long. */
bool hf_listing_finish(struct hf_listing *listing, uint64_t bytes);
