/* A checkpoint's part is kept as pages, in memory and on disk. A table has each page's checksum and place. The pages
 * are stored in several *layers*, each a file or a range of one. Consecutive versions of a part share layers, so a new
 * version stores only the pages whose checksums have changed. The last page may be short.
 *
 * Functions that return false set errno. */
#pragma once

#include <sys/types.h>

#include "proto/base/util.h"

enum {
    HF_PAGE_BYTES = 4096,
    HF_LAYER_LIMIT = 8,
    HF_SLOT_BITS = 29,
    /* Tables are read and written for this many pages at a time. */
    HF_BATCH_PAGES = 256,
    HF_BATCH_BYTES = HF_BATCH_PAGES * HF_PAGE_BYTES,
    /* The most versions that may share layers with a new one. */
    HF_SIBLING_LIMIT = 3,
};

#define HF_PART_BYTES_LIMIT ((uint64_t)HF_PAGE_BYTES << HF_SLOT_BITS)

/* One page's entry in a part's page table. */
struct hf_page {
    uint64_t checksum; /* with `checksum_high`, the low 96 bits of the page's XXH3 of 128 bits */
    uint32_t checksum_high;
    uint32_t place; /* the layer in the top bits, and the page's index in that layer in the low HF_SLOT_BITS */
};

struct hf_extent {
    int fd;
    uint64_t offset;
};

struct hf_paged {
    uint64_t bytes;
    struct hf_extent table, layers[HF_LAYER_LIMIT];
    size_t layer_count;
};

static inline uint64_t hf_pages_in(uint64_t bytes)
{
    return (bytes + HF_PAGE_BYTES - 1) / HF_PAGE_BYTES;
}

/* For a part of `bytes`: the number of pages in the batch at page `first`, and the bytes in `count` pages from
 * there. */
static inline size_t hf_batch_pages(uint64_t bytes, uint64_t first)
{
    return HF_MIN(hf_pages_in(bytes) - first, HF_BATCH_PAGES);
}

static inline size_t hf_pages_bytes(uint64_t bytes, uint64_t first, size_t count)
{
    return HF_MIN(bytes - first * HF_PAGE_BYTES, count * HF_PAGE_BYTES);
}

static inline uint32_t hf_place_in(unsigned layer, uint64_t index)
{
    return (uint32_t)layer << HF_SLOT_BITS | (uint32_t)index;
}

static inline unsigned hf_page_layer(struct hf_page page)
{
    return page.place >> HF_SLOT_BITS;
}

static inline uint64_t hf_page_index(struct hf_page page)
{
    return page.place & ((1u << HF_SLOT_BITS) - 1);
}

static inline bool hf_pages_match(struct hf_page one, struct hf_page other)
{
    return one.checksum == other.checksum && one.checksum_high == other.checksum_high;
}

/* An entry with the checksum of these bytes, and no place. */
struct hf_page hf_page_of(const void *bytes, size_t size);
struct hf_page hf_page_of_with_avx2(const void *bytes, size_t size);

bool hf_table_read(struct hf_extent table, uint64_t first, size_t count, struct hf_page *pages);
bool hf_table_write(struct hf_extent table, uint64_t first, size_t count, const struct hf_page *pages);

/* These move `size` bytes of consecutive pages from or to the places that `pages` gives. */
bool hf_pages_read(const struct hf_paged *paged, const struct hf_page *pages, size_t size, void *bytes);
bool hf_pages_write(const struct hf_paged *paged, const struct hf_page *pages, size_t size, const void *bytes);

/* Reads any range of the part, and checks it. A wrong checksum gives EBADMSG. With a NULL `bytes`, only checks. */
bool hf_paged_read(const struct hf_paged *paged, uint64_t offset, uint64_t size, void *bytes);

/* A version that is being written in memory, where page N is always at index N of its layer. Its *siblings* are the
 * other versions in the same layers, whose pages it must not overwrite. It reuses the first sibling's unchanged
 * pages. */
struct hf_draft {
    struct hf_paged paged;
    /* A mask of the layers that may be written. For every page number, at least one of these layers is not in use by a
     * sibling, so a changed page always has somewhere to go. */
    unsigned usable_layers;
    struct hf_sibling {
        struct hf_extent table;
        uint64_t pages;
    } siblings[HF_SIBLING_LIMIT];
    size_t sibling_count;
};

struct hf_batch {
    uint64_t first;
    size_t count, base_count;
    struct hf_page pages[HF_BATCH_PAGES]; /* the previous version's, until hf_batch_place replaces them */
    uint8_t taken[HF_BATCH_PAGES];        /* for each page, a mask of the layers in which a sibling has it */
};

/* Starts a batch of `count` pages from `first` on, by reading their entries in the other versions' page tables. */
bool hf_batch_begin(struct hf_batch *batch, const struct hf_sibling *siblings, size_t sibling_count, uint64_t first,
                    size_t count);

/* The layer to write the page to if it has changed: the first usable one in which no other version has that page. */
static inline unsigned hf_batch_free_layer(const struct hf_batch *batch, const struct hf_draft *draft, size_t index)
{
    return (unsigned)__builtin_ctz(draft->usable_layers & ~batch->taken[index]);
}

/* If the page differs from the first sibling's, gives it a place in a free layer, in `batch->pages[index]`, and returns
 * true: the caller must write it there. */
bool hf_batch_place(struct hf_batch *batch, const struct hf_draft *draft, size_t index, struct hf_page page);

/* Reads or writes all `size` bytes. A file that is too short gives ENODATA. */
bool hf_read_at(int fd, void *bytes, size_t size, off_t offset);
bool hf_write_at(int fd, const void *bytes, size_t size, off_t offset);
