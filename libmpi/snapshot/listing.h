/* The index of an image while it is being made, and where the image's bytes are to come from. Nothing here calls
 * malloc. */
#pragma once

#include "libmpi/rma/window.h"
#include "libmpi/snapshot/image.h"

struct hf_listing {
    struct hf_span arena; /* holds all that this struct points to, and is not saved */
    struct hf_image_header *header;
    char *text; /* room for HF_LISTING_TEXT_BYTES */
    struct hf_index index;
    struct hf_region *pieces;
    size_t piece_count;
    uint64_t bytes; /* of all the pieces */
    bool may_pass;
    char problem[512];
};

enum { HF_LISTING_TEXT_BYTES = 16 * HF_MIB };

bool hf_listing_open(struct hf_listing *listing);

/* Empties the listing, but for the header. */
void hf_listing_reset(struct hf_listing *listing);
void hf_listing_close(struct hf_listing *listing);

/* Notes why there can be no snapshot, in words that go on from "rank N", and returns false. */
bool hf_listing_refuse(struct hf_listing *listing, const char *format, ...) HF_PRINTF(2, 3);

/* Both return NULL or false, having refused, if the listing is full. `where` gets the bytes' place in the image. */
struct hf_entry *hf_listing_add(struct hf_listing *listing, enum hf_entry_kind kind, const void *text,
                                size_t text_bytes);
bool hf_listing_add_bytes(struct hf_listing *listing, const void *bytes, size_t size, struct hf_image_section *where);

static inline uint64_t hf_listing_bytes_needed(const struct hf_listing *listing)
{
    return listing->bytes + (uint64_t)(listing->index.end - listing->index.start);
}

/* Adds zeroes and the index, so that the image has exactly `bytes`. */
bool hf_listing_finish(struct hf_listing *listing, uint64_t bytes);
