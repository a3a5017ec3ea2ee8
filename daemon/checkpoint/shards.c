#include "daemon/checkpoint/shards.h"

#include <errno.h>
#include <isa-l/erasure_code.h>
#include <stdlib.h>
#include <string.h>

enum { TABLE_BYTES_PER_FACTOR = 32, FACTOR_LIMIT = HF_HOLDER_LIMIT * HF_HOLDER_LIMIT };

/* A Reed-Solomon encoder or decoder, which computes `outputs` blocks from `inputs` blocks. */
struct coder {
    int inputs, outputs;
    uint8_t tables[FACTOR_LIMIT * TABLE_BYTES_PER_FACTOR];
};

static void factors_of(uint32_t shard, uint32_t needed, uint8_t *factors)
{
    uint8_t matrix[FACTOR_LIMIT];
    gf_gen_cauchy1_matrix(matrix, HF_HOLDER_LIMIT, (int)needed);
    memcpy(factors, matrix + (size_t)(shard - 1) * needed, needed);
}

static void make_encoder(struct coder *coder, uint32_t shard, uint32_t needed)
{
    uint8_t factors[HF_HOLDER_LIMIT];
    factors_of(shard, needed, factors);
    ec_init_tables(coder->inputs = (int)needed, coder->outputs = 1, factors, coder->tables);
}

/* Prepares to rebuild a part from the shards listed in `numbers`. The matrix inversion cannot fail: any `needed` rows
 * of an identity matrix stacked on a Cauchy matrix are independent. */
static void make_decoder(struct coder *coder, const uint32_t *numbers, uint32_t needed)
{
    uint8_t rows[FACTOR_LIMIT], inverse[FACTOR_LIMIT];
    for (size_t i = 0; i < needed; i++)
        factors_of(numbers[i], needed, rows + i * needed);
    gf_invert_matrix(rows, inverse, (int)needed);
    ec_init_tables(coder->inputs = (int)needed, coder->outputs = (int)needed, inverse, coder->tables);
}

/* Points `blocks` at `count` blocks that are `step` bytes apart. */
static uint8_t **spaced(uint8_t **blocks, uint8_t *first, size_t step, int count)
{
    for (int i = 0; i < count; i++)
        blocks[i] = first + (size_t)i * step;
    return blocks;
}

static void code(struct coder *coder, size_t length, uint8_t **inputs, uint8_t *outputs)
{
    uint8_t *blocks[HF_HOLDER_LIMIT];
    ec_encode_data((int)length, coder->inputs, coder->outputs, coder->tables, inputs,
                   spaced(blocks, outputs, length, coder->outputs));
}

uint64_t hf_shard_bytes(uint64_t part_bytes, uint32_t shard, uint32_t needed)
{
    if (!shard)
        return part_bytes;
    return part_bytes <= HF_SMALL_PART_BYTES ? (part_bytes + needed - 1) / needed
                                             : (hf_pages_in(part_bytes) + needed - 1) / needed * HF_PAGE_BYTES;
}

/* Combines the checksums of a stripe's `count` pages into the checksum of the shard's page for that stripe. A stripe is
 * `needed` consecutive pages of the part, or fewer at the part's end. */
static struct hf_page checksum_stripe(const struct hf_page *pages, size_t count, uint32_t shard, uint32_t needed)
{
    struct hf_page all[HF_HOLDER_LIMIT + 1] = {{shard, needed, 0}};
    for (size_t i = 0; i < count; i++)
        all[i + 1] = (struct hf_page){pages[i].checksum, pages[i].checksum_high, 0};
    return hf_page_of(all, (count + 1) * sizeof *all);
}

/* Reads the page table's entries for `count` stripes, each of `needed` consecutive pages. Returns how many pages they
 * have, or 0 on failure. */
static size_t read_stripes_table(const struct hf_source *source, uint64_t first, size_t count, struct hf_page *pages)
{
    size_t total = HF_MIN(count * source->needed, hf_pages_in(source->paged.bytes) - first * source->needed);
    return hf_table_read(source->paged.table, first * source->needed, total, pages) ? total : 0;
}

bool hf_source_read_table(const struct hf_source *source, uint64_t first, size_t count, struct hf_page *pages)
{
    if (!source->shard)
        return hf_table_read(source->paged.table, first, count, pages);
    struct hf_page *members = hf_reallocate(NULL, count * source->needed, sizeof *members);
    size_t total = read_stripes_table(source, first, count, members);
    for (size_t i = 0, at = 0; at < total; i++, at += source->needed)
        pages[i] = checksum_stripe(members + at, HF_MIN(source->needed, total - at), source->shard, source->needed);
    free(members);
    return total;
}

/* Computes into `page` the shard's page for one stripe, which is the part's `count` pages from `first` on. `pages` has
 * their page table entries, and `stripe` is scratch space for `needed` pages. */
static bool read_shard_page(const struct hf_source *source, struct coder *encoder, const struct hf_page *pages,
                            uint64_t first, size_t count, uint8_t *stripe, uint8_t *page)
{
    bool is_data = source->shard <= source->needed;
    size_t own = is_data ? source->shard - 1 : 0, wanted = is_data ? 1 : source->needed;
    size_t size = own < count ? hf_pages_bytes(source->paged.bytes, first + own, wanted) : 0;
    uint8_t *goal = is_data ? page : stripe, *blocks[HF_HOLDER_LIMIT];
    memset(goal + size, 0, wanted * HF_PAGE_BYTES - size);
    if (size && !hf_pages_read(&source->paged, pages + own, size, goal))
        return false;
    if (!is_data)
        code(encoder, HF_PAGE_BYTES, spaced(blocks, stripe, HF_PAGE_BYTES, encoder->inputs), page);
    return true;
}

bool hf_source_read(const struct hf_source *source, uint64_t first, size_t count, void *bytes)
{
    if (!source->shard) {
        struct hf_page pages[HF_BATCH_PAGES];
        return hf_table_read(source->paged.table, first, count, pages) &&
               hf_pages_read(&source->paged, pages, hf_pages_bytes(source->paged.bytes, first, count), bytes);
    }
    struct coder encoder;
    make_encoder(&encoder, source->shard, source->needed);
    struct hf_page *members = hf_reallocate(NULL, count * source->needed, sizeof *members);
    uint8_t *stripe = hf_reallocate(NULL, source->needed, HF_PAGE_BYTES);
    size_t total = read_stripes_table(source, first, count, members);
    bool good = total;
    for (size_t i = 0, at = 0; good && at < total; i++, at += source->needed)
        good = read_shard_page(source, &encoder, members + at, first * source->needed + at,
                               HF_MIN(source->needed, total - at), stripe, (uint8_t *)bytes + i * HF_PAGE_BYTES);
    free(stripe);
    free(members);
    return good;
}

static bool copy_batch(const struct hf_source *source, const struct hf_draft *draft, uint64_t first, uint8_t *bytes)
{
    struct hf_batch batch;
    struct hf_page pages[HF_BATCH_PAGES];
    size_t count = hf_batch_pages(draft->paged.bytes, first);
    if (!hf_batch_begin(&batch, draft->siblings, draft->sibling_count, first, count) ||
        !hf_source_read_table(source, first, count, pages))
        return false;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && hf_batch_place(&batch, draft, end, pages[end]);)
            end++;
        if (end > start && !(hf_source_read(source, first + start, end - start, bytes) &&
                             hf_pages_write(&draft->paged, batch.pages + start,
                                            hf_pages_bytes(draft->paged.bytes, first + start, end - start), bytes)))
            return false;
    }
    return hf_table_write(draft->paged.table, first, count, batch.pages);
}

bool hf_source_copy(const struct hf_source *source, const struct hf_draft *draft)
{
    uint8_t *bytes = hf_reallocate(NULL, HF_BATCH_BYTES, 1);
    bool good = true;
    for (uint64_t first = 0; good && first < hf_pages_in(draft->paged.bytes); first += HF_BATCH_PAGES)
        good = copy_batch(source, draft, first, bytes);
    free(bytes);
    return good;
}

struct joining {
    const struct hf_paged *shards;
    const uint32_t *numbers;
    uint32_t needed;
    const struct hf_draft *draft;
    struct coder decoder;
    uint8_t inputs[HF_BATCH_BYTES], outputs[HF_BATCH_BYTES];
};

/* Rebuilds `stripes` stripes (groups of `needed` pages) from stripe `first` on, at most HF_BATCH_PAGES pages in all. */
static bool join_stripes(struct joining *joining, uint64_t first, size_t stripes)
{
    const struct hf_paged *paged = &joining->draft->paged;
    uint32_t needed = joining->needed;
    uint64_t first_page = first * needed;
    size_t count = HF_MIN(stripes * needed, hf_pages_in(paged->bytes) - first_page), step = stripes * HF_PAGE_BYTES;
    struct hf_page expected[HF_BATCH_PAGES];
    struct hf_batch batch;
    for (size_t i = needed; i--;)
        if (!hf_table_read(joining->shards[i].table, first, stripes, expected) ||
            !hf_pages_read(&joining->shards[i], expected, step, joining->inputs + i * step))
            return false;
    if (!hf_batch_begin(&batch, NULL, 0, first_page, count))
        return false;
    for (size_t i = 0, at = 0; i < stripes; i++, at += needed) {
        uint8_t *blocks[HF_HOLDER_LIMIT], *stripe = joining->outputs + at * HF_PAGE_BYTES;
        size_t members = HF_MIN(needed, count - at);
        code(&joining->decoder, HF_PAGE_BYTES, spaced(blocks, joining->inputs + i * HF_PAGE_BYTES, step, (int)needed),
             stripe);
        for (size_t k = 0; k < members; k++)
            hf_batch_place(
                &batch, joining->draft, at + k,
                hf_page_of(stripe + k * HF_PAGE_BYTES, hf_pages_bytes(paged->bytes, first_page + at + k, 1)));
        if (!hf_pages_match(expected[i], checksum_stripe(batch.pages + at, members, joining->numbers[0], needed))) {
            errno = EBADMSG;
            return false;
        }
    }
    return hf_pages_write(paged, batch.pages, hf_pages_bytes(paged->bytes, first_page, count), joining->outputs) &&
           hf_table_write(paged->table, first_page, count, batch.pages);
}

bool hf_shards_join(const struct hf_paged *shards, const uint32_t *numbers, uint32_t needed,
                    const struct hf_draft *draft)
{
    struct joining *joining = hf_reallocate(NULL, 1, sizeof *joining);
    joining->shards = shards;
    joining->numbers = numbers;
    joining->needed = needed;
    joining->draft = draft;
    make_decoder(&joining->decoder, numbers, needed);
    bool good = true;
    for (uint64_t first = 0, all = hf_pages_in(shards->bytes), step = HF_BATCH_PAGES / needed; good && first < all;
         first += step)
        good = join_stripes(joining, first, HF_MIN(step, all - first));
    free(joining);
    return good;
}

uint8_t *hf_small_shard(const uint8_t *part, size_t part_bytes, uint32_t shard, uint32_t needed)
{
    if (!shard)
        return hf_duplicate(part, part_bytes);
    struct coder encoder;
    size_t length = hf_shard_bytes(part_bytes, shard, needed);
    uint8_t *padded = hf_allocate(length * needed), *result = hf_allocate(length), *blocks[HF_HOLDER_LIMIT];
    memcpy(padded, part, part_bytes);
    make_encoder(&encoder, shard, needed);
    code(&encoder, length, spaced(blocks, padded, length, (int)needed), result);
    free(padded);
    return result;
}

uint8_t *hf_small_shards_join(uint8_t **shards, const uint32_t *numbers, uint32_t needed, size_t part_bytes)
{
    struct coder decoder;
    size_t length = hf_shard_bytes(part_bytes, 1, needed);
    uint8_t *part = hf_allocate(length * needed);
    make_decoder(&decoder, numbers, needed);
    code(&decoder, length, shards, part);
    return part;
}
