#include "libmpi/checkpoint/part.h"

#include <stdlib.h>

#include "libmpi/checkpoint/mappings.h"
#include "libmpi/gpu/pinned.h"

/* Pages bound for a layer that is not mapped are buffered, and written with pwrite up to this many at a time. */
enum { STAGED_PAGES = 64 };

/* After this many changed pages in a row, write_page assumes that the next has changed too, and copies it to the daemon
 * before comparing checksums. */
enum { LIKELY_RUN = 4 };

/* Presents a part as one stream of bytes: the memory regions being saved, then a trailer with their sizes and
 * number. */
struct reader {
    const struct hf_region *next, *end;
    struct hf_region rest, trailer;
    /* A region on a GPU is read a piece at a time into `stage`. `unstaged` is what follows the current piece. */
    struct hf_region unstaged;
    char *stage;
    bool is_on_host;
};

static void refill(struct reader *reader)
{
    if (!reader->unstaged.size) {
        reader->rest = reader->next < reader->end ? *reader->next++ : reader->trailer;
        if (!reader->rest.size || reader->is_on_host || !hf_gpu_holds(reader->rest.base))
            return;
        reader->unstaged = reader->rest;
    }
    if (!reader->stage)
        reader->stage = hf_pinned_take(HF_PINNED_BYTES);
    reader->rest = (struct hf_region){reader->stage, HF_MIN(reader->unstaged.size, HF_PINNED_BYTES)};
    hf_gpu_copy(reader->stage, reader->unstaged.base, reader->rest.size);
    reader->unstaged.base += reader->rest.size;
    reader->unstaged.size -= reader->rest.size;
}

static void take(struct reader *reader, char *goal, size_t size)
{
    while (size) {
        if (!reader->rest.size)
            refill(reader);
        size_t step = HF_MIN(size, reader->rest.size);
        hf_copy(goal, reader->rest.base, step);
        reader->rest = (struct hf_region){hf_offset(reader->rest.base, (MPI_Aint)step), reader->rest.size - step};
        goal += step;
        size -= step;
    }
}

struct writer {
    const struct hf_draft *draft;
    struct hf_mapping *const *mappings;
    struct hf_batch batch;
    char *staged;
    size_t staged_first, staged_bytes;
    uint64_t changed_bytes, changed_run;
};

static bool flush(struct writer *writer)
{
    size_t size = writer->staged_bytes;
    writer->staged_bytes = 0;
    return hf_pages_write(&writer->draft->paged, writer->batch.pages + writer->staged_first, size, writer->staged);
}

/* Takes the next page from `reader`, and stores it if it has changed since the previous version. The checksum is taken
 * of a private copy, so that it matches the stored bytes even if another thread is changing the page. After several
 * changed pages in a row, the page goes to the daemon's memory before it is compared, to save a second pass. If the
 * page then proves unchanged, the early copy is harmless, since it went to a location that no version uses. */
static bool write_page(struct writer *writer, struct reader *reader, size_t index)
{
    uint64_t number = writer->batch.first + index;
    size_t size = hf_pages_bytes(writer->draft->paged.bytes, number, 1);
    char *page = writer->staged + writer->staged_bytes;
    struct hf_mapping *mapping = writer->mappings[hf_batch_free_layer(&writer->batch, writer->draft, index)];
    bool is_whole = reader->rest.size >= HF_PAGE_BYTES, is_written = is_whole && writer->changed_run >= LIKELY_RUN;
    if (is_whole) {
        hf_page_copy(reader->rest.base, page, is_written ? mapping : NULL, number);
        reader->rest = (struct hf_region){reader->rest.base + HF_PAGE_BYTES, reader->rest.size - HF_PAGE_BYTES};
    } else {
        take(reader, page, size);
    }
    bool has_changed = hf_batch_place(&writer->batch, writer->draft, index, hf_page_of(page, size));
    writer->changed_run = has_changed ? writer->changed_run + 1 : 0;
    writer->changed_bytes += has_changed ? size : 0;
    if (has_changed && mapping && !is_written)
        hf_page_copy(page, page, mapping, number);
    if (!has_changed || mapping)
        return !writer->staged_bytes || flush(writer);
    writer->staged_first = writer->staged_bytes ? writer->staged_first : index;
    writer->staged_bytes += size;
    return writer->staged_bytes < STAGED_PAGES * HF_PAGE_BYTES || flush(writer);
}

static bool write_pages(struct writer *writer, struct reader *reader)
{
    const struct hf_draft *draft = writer->draft;
    for (uint64_t first = 0; first < hf_pages_in(draft->paged.bytes); first += HF_BATCH_PAGES) {
        size_t count = hf_batch_pages(draft->paged.bytes, first);
        bool good = hf_batch_begin(&writer->batch, draft->siblings, draft->sibling_count, first, count);
        for (size_t i = 0; good && i < count; i++)
            good = write_page(writer, reader, i);
        if (!good || !flush(writer) || !hf_table_write(draft->paged.table, first, count, writer->batch.pages))
            return false;
    }
    return true;
}

int hf_part_begin(const struct hf_part_label *label, uint64_t bytes, struct hf_part_room *room)
{
    HF_TRY(hf_daemon_begin_part(label, bytes, &room->loan));
    const struct hf_loan *loan = &room->loan;
    for (size_t layer = 0; layer < loan->draft.paged.layer_count; layer++)
        room->mappings[layer] =
            loan->warm_layers >> layer & 1 ? hf_mapping_of(loan->draft.paged.layers[layer], loan->layer_bytes) : NULL;
    return MPI_SUCCESS;
}

void hf_part_hold(const struct hf_part_room *room, bool holds)
{
    for (size_t layer = 0; layer < room->loan.draft.paged.layer_count; layer++)
        if (room->mappings[layer])
            hf_mapping_hold(room->mappings[layer], holds);
}

bool hf_part_populate(const struct hf_part_room *room, uint64_t *page, uint64_t until_ms)
{
    const struct hf_draft *draft = &room->loan.draft;
    struct hf_batch batch;
    for (; *page < hf_pages_in(draft->paged.bytes); *page += HF_BATCH_PAGES) {
        size_t count = hf_batch_pages(draft->paged.bytes, *page);
        if (hf_now_ms() > until_ms)
            return false;
        struct hf_mapping *mapping = hf_batch_begin(&batch, draft->siblings, draft->sibling_count, *page, count)
                                         ? room->mappings[hf_batch_free_layer(&batch, draft, 0)]
                                         : NULL;
        if (mapping)
            hf_mapping_populate(mapping, *page, count);
    }
    return true;
}

/* Writes the part to the files that the daemon has lent. Checks RLIMIT_FSIZE first, since writing beyond it would raise
 * SIGXFSZ. */
static bool fill(const struct hf_part_room *room, struct reader *reader, uint64_t *changed_bytes)
{
    const struct hf_paged *paged = &room->loan.draft.paged;
    struct writer writer = {.draft = &room->loan.draft, .mappings = room->mappings};
    uint64_t end = paged->table.offset + hf_pages_in(paged->bytes) * sizeof(struct hf_page);
    for (size_t layer = 0; layer < paged->layer_count; layer++)
        end = HF_MAX(end, paged->layers[layer].offset + paged->bytes);
    static _Alignas(HF_PAGE_BYTES) char staged[STAGED_PAGES * HF_PAGE_BYTES];
    writer.staged = staged;
    bool good = hf_file_may_reach(end) && write_pages(&writer, reader);
    hf_mappings_flush();
    *changed_bytes = writer.changed_bytes;
    return good;
}

bool hf_part_fill(const struct hf_part_room *room, const struct hf_region *pieces, size_t count,
                  uint64_t *changed_bytes)
{
    uint64_t shape[] = {room->loan.draft.paged.bytes - HF_ONE_REGION_TRAILER_BYTES, 1};
    return fill(room,
                &(struct reader){pieces, pieces + count, .trailer = {(char *)shape, sizeof shape}, .is_on_host = true},
                changed_bytes);
}

static int store_paged(const struct hf_part_label *label, struct reader *reader, uint64_t size)
{
    struct hf_part_room room;
    uint64_t changed_bytes;
    if (size > HF_PART_BYTES_LIMIT)
        return hf_fail(MPI_ERR_SIZE, "a rank's part of a checkpoint has at most 2 TiB");
    HF_TRY(hf_part_begin(label, size, &room));
    int error = fill(&room, reader, &changed_bytes)
                    ? MPI_SUCCESS
                    : hf_fail(MPI_ERR_NO_MEM, "cannot copy %llu bytes: %m", (unsigned long long)size);
    hf_daemon_end_loan(label, &room.loan, error ? HF_LOAN_UNCHANGED : HF_LOAN_FILLED, changed_bytes);
    return error;
}

int hf_part_store(const struct hf_part_label *label, const struct hf_region *regions, size_t count, uint64_t *bytes)
{
    uint64_t *shape = hf_reallocate(NULL, count + 1, sizeof *shape);
    *bytes = 0;
    for (size_t i = 0; i < count; i++)
        *bytes = HF_MIN(*bytes + (shape[i] = regions[i].size), HF_PART_BYTES_LIMIT);
    shape[count] = count;
    struct reader reader = {regions, count ? regions + count : regions,
                            .trailer = {(char *)shape, (count + 1) * sizeof *shape}};
    uint64_t size = *bytes + reader.trailer.size;
    int error = MPI_SUCCESS;
    if (size > HF_SMALL_PART_BYTES) {
        error = store_paged(label, &reader, size);
    } else {
        char *contents = hf_reallocate(NULL, size, 1);
        take(&reader, contents, size);
        hf_daemon_store_small_part(label, (struct iovec){contents, size});
        free(contents);
    }
    hf_pinned_free(reader.stage);
    free(shape);
    return error;
}
