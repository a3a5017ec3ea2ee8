/* An image is the pages of one part, or of one shard, on this node (proto/layout/pages.h). Images of consecutive
 * versions form a *series*, and share its layers. An image never changes once it is finished, and lasts as long as it
 * has references, so other threads and ranks may read it. */
#pragma once

#include "daemon/checkpoint/pool.h"
#include "proto/wire/archive.h"

struct hf_image {
    unsigned references;
    struct hf_series *series;
    struct hf_draft draft; /* where the pages are; `draft.siblings` is valid only until the image is finished */
    bool is_finished;
    uint64_t claimed_bytes;
};

struct hf_image_wish {
    uint64_t bytes;
    /* Whether to keep the memory of pages that newer versions have replaced, so that the next version can reuse it.
     * Newly allocated memory takes several times as long to fill. */
    bool keeps_warm;
    uint64_t writers_room; /* free memory in the writing rank's cgroup, or 0 if the daemon fills the image */
};

/* Makes an image to be filled, which shares unchanged pages with the earlier image `base`, if that is not NULL. On
 * failure, returns NULL and sets errno. After EAGAIN, try again when the pool calls its `on_news` callback. */
struct hf_image *hf_image_begin(struct hf_pool *pool, struct hf_image *base, struct hf_image_wish wish);

/* Marks the image as filled. `changed_bytes` is how much was written rather than shared with the earlier image. */
void hf_image_finish(struct hf_image *image, uint64_t changed_bytes);

struct hf_image *hf_image_retain(struct hf_image *image);
void hf_image_release(struct hf_image *image); /* accepts NULL */

/* Returns a mask of the layers that keep the memory of replaced pages for reuse. Sets `*layer_bytes` to a layer's
 * size. */
unsigned hf_image_warm_layers(const struct hf_image *image, uint64_t *layer_bytes);

/* For one reference to an image, or NULL. */
void hf_image_serialize(struct hf_archive *archive, struct hf_pool *pool, struct hf_image **place);
