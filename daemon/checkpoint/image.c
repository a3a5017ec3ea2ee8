#include "daemon/checkpoint/image.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/checkpoint/room.h"

enum {
    IMAGE_LIMIT = HF_SIBLING_LIMIT + 1,
    /* How many layers keep the memory of replaced pages for reuse: enough for one version and the next. A further layer
     * is needed only while a reader holds an older version. */
    WARM_LAYERS = 2,
};

struct hf_series {
    struct hf_pool *pool;
    uint64_t capacity; /* of each layer, in pages */
    struct hf_space layers[HF_LAYER_LIMIT];
    size_t layer_count;
    struct hf_image *images[IMAGE_LIMIT];
    struct hf_space tables[IMAGE_LIMIT];
    bool is_warm;
    uint64_t finished_count;
    uint64_t spare_bytes; /* roughly, the memory of replaced pages that is kept for reuse */

    /* A sweep frees the memory or disk space of the pages that no image uses. No image may be begun during one. */
    bool needs_sweep, sweeps_warm_layers, is_sweeping;
    unsigned swept_layers;
    struct hf_sibling survivors[IMAGE_LIMIT];
    size_t survivor_count;
};

static struct hf_sibling sibling_of(const struct hf_image *image)
{
    return (struct hf_sibling){image->draft.paged.table, hf_pages_in(image->draft.paged.bytes)};
}

static size_t count_images(const struct hf_series *series, bool only_finished)
{
    size_t count = 0;
    for (size_t i = 0; i < IMAGE_LIMIT; i++)
        count += series->images[i] && (series->images[i]->is_finished || !only_finished);
    return count;
}

static unsigned layers_on(const struct hf_series *series, bool disk)
{
    unsigned mask = 0;
    for (size_t layer = 0; layer < series->layer_count; layer++)
        mask |= (unsigned)(series->layers[layer].on_disk == disk) << layer;
    return mask;
}

static unsigned warm_layers_of(const struct hf_series *series)
{
    return series->is_warm ? layers_on(series, false) & ((1u << WARM_LAYERS) - 1) : 0;
}

/* Frees the memory or disk space of the layer's pages that no image uses. Runs in a thread. */
static void sweep_layer(const struct hf_series *series, unsigned layer)
{
    struct hf_batch batch;
    uint64_t run = 0; /* the first page of the current range of unused pages */
    for (uint64_t first = 0; first < series->capacity; first += HF_BATCH_PAGES) {
        size_t count = HF_MIN(series->capacity - first, HF_BATCH_PAGES);
        if (!hf_batch_begin(&batch, series->survivors, series->survivor_count, first, count))
            return;
        for (uint64_t page = first; page < first + count; page++) {
            if (!(batch.taken[page - first] >> layer & 1))
                continue;
            if (page > run)
                hf_space_punch(series->layers[layer], run * HF_PAGE_BYTES, (page - run) * HF_PAGE_BYTES);
            run = page + 1;
        }
    }
    if (series->capacity > run)
        hf_space_punch(series->layers[layer], run * HF_PAGE_BYTES, (series->capacity - run) * HF_PAGE_BYTES);
}

static void sweep(void *data)
{
    const struct hf_series *series = data;
    for (unsigned layer = 0; layer < series->layer_count; layer++)
        if (series->swept_layers >> layer & 1)
            sweep_layer(series, layer);
}

static void tidy(struct hf_series *series);

static void on_swept(void *data)
{
    struct hf_series *series = data;
    struct hf_pool *pool = series->pool;
    series->is_sweeping = false;
    tidy(series);
    hf_pool_tell_news(pool);
}

static void free_series(struct hf_series *series)
{
    for (size_t i = 0; i < series->layer_count; i++)
        hf_pool_give_back(series->pool, series->layers[i]);
    for (size_t i = 0; i < IMAGE_LIMIT; i++)
        hf_pool_give_back(series->pool, series->tables[i]);
    hf_pool_release(series->pool);
    free(series);
}

static void tidy(struct hf_series *series)
{
    if (series->is_sweeping || count_images(series, true) < count_images(series, false))
        return;
    if (!count_images(series, false)) {
        free_series(series);
        return;
    }
    series->swept_layers = series->needs_sweep ? ((1u << series->layer_count) - 1) & ~warm_layers_of(series) : 0;
    series->swept_layers |= series->sweeps_warm_layers ? warm_layers_of(series) : 0;
    series->needs_sweep = series->sweeps_warm_layers = false;
    if (!series->swept_layers)
        return;
    series->survivor_count = 0;
    for (size_t i = 0; i < IMAGE_LIMIT; i++)
        if (series->images[i])
            series->survivors[series->survivor_count++] = sibling_of(series->images[i]);
    series->is_sweeping = true;
    hf_pool_chore(series->pool, sweep, on_swept, series);
}

static bool can_extend(const struct hf_series *series, uint64_t bytes)
{
    size_t count = count_images(series, false);
    return count < IMAGE_LIMIT && count == count_images(series, true) && hf_pages_in(bytes) <= series->capacity;
}

/* Starts a series, a set of layers that consecutive versions of a part share. A part that has outgrown its old layers
 * is likely to grow again, so it gets twice the capacity that it needs. Unused capacity is sparse, and costs
 * nothing. */
static struct hf_series *new_series(struct hf_pool *pool, const struct hf_image *base, uint64_t bytes)
{
    uint64_t pages = hf_pages_in(bytes);
    bool grows = base && pages > base->series->capacity && hf_file_may_reach(UINT64_MAX - 1);
    struct hf_series *series = hf_allocate(sizeof *series);
    series->pool = hf_pool_retain(pool);
    series->capacity = grows ? HF_MIN(2 * pages, hf_pages_in(HF_PART_BYTES_LIMIT)) : pages;
    return series;
}

/* Reserves space for one more image in `series`, and returns the index of the page table for it, or -1. Adds layers, on
 * disk or in memory as `on_disk` says, until they outnumber the existing images. An image keeps its page N in just one
 * layer, so some layer then has index N free for the new image. */
static int make_room(struct hf_series *series, bool on_disk)
{
    while ((size_t)__builtin_popcount(layers_on(series, on_disk)) <= count_images(series, false)) {
        if (!hf_pool_take(series->pool, on_disk, series->capacity * HF_PAGE_BYTES,
                          &series->layers[series->layer_count]))
            return -1;
        series->layer_count++;
    }
    int slot = 0;
    while (series->images[slot])
        slot++;
    return series->tables[slot].arena ||
                   hf_pool_take(series->pool, false, series->capacity * sizeof(struct hf_page), &series->tables[slot])
               ? slot
               : -1;
}

static void describe(struct hf_draft *draft, const struct hf_series *series, const struct hf_image *base)
{
    draft->paged.layer_count = series->layer_count;
    for (size_t layer = 0; layer < series->layer_count; layer++)
        draft->paged.layers[layer] = series->layers[layer].extent;
    if (base && base->series == series)
        draft->siblings[draft->sibling_count++] = sibling_of(base);
    for (size_t i = 0; i < IMAGE_LIMIT; i++)
        if (series->images[i] && series->images[i] != base)
            draft->siblings[draft->sibling_count++] = sibling_of(series->images[i]);
}

struct hf_image *hf_image_begin(struct hf_pool *pool, struct hf_image *base, struct hf_image_wish wish)
{
    uint64_t bytes = wish.bytes;
    struct hf_series *series = base && can_extend(base->series, bytes) ? base->series : new_series(pool, base, bytes);
    if (series->is_sweeping) {
        errno = EAGAIN;
        return NULL;
    }
    /* Require enough free memory for every page, since it is not yet known which pages have changed. Memory that was
     * kept from replaced pages will be reused, so that much less is needed. */
    uint64_t needed = bytes - (count_images(series, false) == 1 ? HF_MIN(bytes, series->spare_bytes) : 0);
    bool fits = (!wish.writers_room || needed < wish.writers_room / 2) && hf_room_claim(needed);
    int slot = make_room(series, !fits), cause = errno;
    if (slot < 0) {
        hf_room_settle(fits ? needed : 0);
        hf_room_give_back(fits ? needed : 0);
        tidy(series);
        errno = cause;
        return NULL;
    }
    series->is_warm = wish.keeps_warm && fits;
    struct hf_image *image = hf_allocate(sizeof *image);
    *image = (struct hf_image){.references = 1,
                               .series = series,
                               .draft = {.paged = {.bytes = bytes, .table = series->tables[slot].extent},
                                         .usable_layers = layers_on(series, !fits)},
                               .claimed_bytes = fits ? needed : 0};
    describe(&image->draft, series, base);
    return series->images[slot] = image;
}

void hf_image_finish(struct hf_image *image, uint64_t changed_bytes)
{
    struct hf_series *series = image->series;
    image->is_finished = true;
    hf_room_settle(image->claimed_bytes);
    /* Free the unused pages of the layers that are kept for reuse, if this is the second version and less than half of
     * it changed. The writing rank may have faulted in a whole layer, not knowing how much would change. */
    series->sweeps_warm_layers =
        ++series->finished_count == WARM_LAYERS && changed_bytes < image->draft.paged.bytes / 2;
    series->spare_bytes =
        series->is_warm && image->draft.sibling_count ? HF_MAX(series->spare_bytes, changed_bytes) : 0;
    tidy(series);
}

struct hf_image *hf_image_retain(struct hf_image *image)
{
    image->references++;
    return image;
}

void hf_image_release(struct hf_image *image)
{
    if (!image || --image->references)
        return;
    struct hf_series *series = image->series;
    for (size_t i = 0; i < IMAGE_LIMIT; i++)
        if (series->images[i] == image)
            series->images[i] = NULL;
    hf_room_settle(image->is_finished ? 0 : image->claimed_bytes);
    hf_room_give_back(image->claimed_bytes);
    free(image);
    series->needs_sweep = true;
    tidy(series);
}

unsigned hf_image_warm_layers(const struct hf_image *image, uint64_t *layer_bytes)
{
    *layer_bytes = image->series->capacity * HF_PAGE_BYTES;
    return warm_layers_of(image->series);
}

static void serialize_draft(struct hf_archive *archive, struct hf_draft *draft)
{
    HF_ARCHIVE(archive, draft->paged.bytes, draft->paged.table.fd, draft->paged.table.offset, draft->paged.layer_count,
               draft->usable_layers, draft->sibling_count);
    HF_ARCHIVE_SLOTS (archive, layer, draft->paged.layers, draft->paged.layer_count)
        HF_ARCHIVE(archive, layer->fd, layer->offset);
    HF_ARCHIVE_SLOTS (archive, sibling, draft->siblings, draft->sibling_count)
        HF_ARCHIVE(archive, sibling->table.fd, sibling->table.offset, sibling->pages);
}

static void serialize_series(struct hf_archive *archive, struct hf_pool *pool, struct hf_series *series)
{
    if (hf_archive_loads(archive))
        series->pool = hf_pool_retain(pool);
    HF_ARCHIVE(archive, series->capacity, series->layer_count, series->is_warm, series->finished_count,
               series->spare_bytes, series->needs_sweep, series->sweeps_warm_layers);
    HF_ARCHIVE_SLOTS (archive, layer, series->layers, series->layer_count)
        hf_space_serialize(archive, pool, layer);
    HF_ARCHIVE_SLOTS (archive, table, series->tables, IMAGE_LIMIT)
        hf_space_serialize(archive, pool, table);
}

void hf_image_serialize(struct hf_archive *archive, struct hf_pool *pool, struct hf_image **place)
{
    HF_ARCHIVE_SHARED (archive, "image", *place) {
        struct hf_image *image = *place;
        HF_ARCHIVE_SHARED (archive, "series", image->series)
            serialize_series(archive, pool, image->series);
        size_t slot = 0;
        while (!hf_archive_loads(archive) && image->series->images[slot] != image)
            slot++;
        HF_ARCHIVE(archive, slot, image->is_finished, image->claimed_bytes);
        image->series->images[slot] = image;
        serialize_draft(archive, &image->draft);
    }
    if (hf_archive_loads(archive) && *place)
        hf_image_retain(*place);
}
