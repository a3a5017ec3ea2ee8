/* A checkpoint's part (one rank's data) is kept as pages, in memory and on disk; its last page may be short. The pages
 * are stored in several *layers*, each a file or a range of one. The part's page table gives each page's checksum and
 * location. Consecutive versions of a part share layers, so a new version stores only the pages whose checksums have
 * changed.
 *
 * Functions that fail return false and set errno. */
#pragma once

#include <sys/types.h>

#include "proto/base/util.h"

enum {
    HF_PAGE_BYTES = 4096,
    HF_LAYER_LIMIT = 8,
    HF_SLOT_BITS = 29,
    /* Page tables are read and written in batches of this many entries. */
    HF_BATCH_PAGES = 256,
    HF_BATCH_BYTES = HF_BATCH_PAGES * HF_PAGE_BYTES,
    /* The most other versions of a part that may be stored in the same layers as a new version. */
    HF_SIBLING_LIMIT = 3,
};

#define HF_PART_BYTES_LIMIT ((uint64_t)HF_PAGE_BYTES << HF_SLOT_BITS)

/* One page's entry in a part's page table. */
struct hf_page {
    uint64_t checksum; /* this and `checksum_high` hold the low 96 bits of the page's 128-bit XXH3 hash */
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
    void (*on_read)(uint64_t bytes); /* if set, hf_paged_read calls it as it goes along */
};

static inline uint64_t hf_pages_in(uint64_t bytes)
{
    return (bytes + HF_PAGE_BYTES - 1) / HF_PAGE_BYTES;
}

/* For a part that is `bytes` long, hf_batch_pages returns the number of pages in the batch that starts at page `first`.
 * hf_pages_bytes returns the length of `count` pages from page `first` on. Both stop at the part's end. */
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

/* Returns a page table entry with the checksum of these bytes. Its location (`place`) is left 0. */
struct hf_page hf_page_of(const void *bytes, size_t size);
struct hf_page hf_page_of_with_avx2(const void *bytes, size_t size);

bool hf_table_read(struct hf_extent table, uint64_t first, size_t count, struct hf_page *pages);
bool hf_table_write(struct hf_extent table, uint64_t first, size_t count, const struct hf_page *pages);

/* These read or write `size` bytes of consecutive pages of a part. `pages` holds those pages' table entries, which say
 * where each is stored. */
bool hf_pages_read(const struct hf_paged *paged, const struct hf_page *pages, size_t size, void *bytes);
bool hf_pages_write(const struct hf_paged *paged, const struct hf_page *pages, size_t size, const void *bytes);

/* Reads any byte range of the part, and verifies its pages' checksums. A mismatch fails with EBADMSG. If `bytes` is
 * NULL, only verifies. */
bool hf_paged_read(const struct hf_paged *paged, uint64_t offset, uint64_t size, void *bytes);

/* A new version of a part, while it is being written in memory. Its *siblings* are the other versions that are stored
 * in the same layers; it must not overwrite their pages. The first sibling is the previous version, and a page that has
 * not changed since then is shared instead of written. In memory, page N of a part is always at index N of whichever
 * layer holds it. */
struct hf_draft {
    struct hf_paged paged;
    /* A mask of the layers that may be written. It has more layers than there are other versions, so for every N, one
     * of these layers has index N unused and can take a changed page N. */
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
    /* The pages' table entries. They start as those of the previous version (`siblings[0]`), and hf_batch_place
     * replaces the entry of each page that has changed. */
    struct hf_page pages[HF_BATCH_PAGES];
    uint8_t taken[HF_BATCH_PAGES]; /* for each page, a mask of the layers that hold another version's copy */
};

/* Starts a batch of `count` pages from `first` on, by reading their entries in the other versions' page tables. */
bool hf_batch_begin(struct hf_batch *batch, const struct hf_sibling *siblings, size_t sibling_count, uint64_t first,
                    size_t count);

/* Returns the layer that a changed page should go to: the first writable one that holds no other version's copy of that
 * page. `index` is the page's position in the batch. */
static inline unsigned hf_batch_free_layer(const struct hf_batch *batch, const struct hf_draft *draft, size_t index)
{
    return (unsigned)__builtin_ctz(draft->usable_layers & ~batch->taken[index]);
}

/* Decides whether page `index` of the batch must be written, given its new checksum in `page`. Returns false if the
 * page is the same as in the previous version. Otherwise chooses a free location, records it in `batch->pages[index]`,
 * and returns true; the caller must write the page there. */
bool hf_batch_place(struct hf_batch *batch, const struct hf_draft *draft, size_t index, struct hf_page page);

/* These read or write all `size` bytes at `offset`. Reading past the end of the file fails with ENODATA. */
bool hf_read_at(int fd, void *bytes, size_t size, off_t offset);
bool hf_write_at(int fd, const void *bytes, size_t size, off_t offset);
