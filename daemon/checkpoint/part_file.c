#include "daemon/checkpoint/part_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "proto/base/crash_point.h"
#include "proto/layout/checksum.h"

enum { SMALLEST_DELTA_BYTES = HF_MIB };

struct writer {
    const struct hf_part_writing *task;
    struct hf_part_header header;
    int file;
    uint8_t layer_of[HF_LAYER_LIMIT]; /* for each of the earlier version's layers, its number in this part, or 0 */
    char *batch, *scratch;
};

struct tables {
    struct hf_page own[HF_BATCH_PAGES], base[HF_BATCH_PAGES];
    size_t count, base_count;
};

static bool read_tables(const struct hf_part_writing *task, bool with_base, uint64_t first, struct tables *tables)
{
    uint64_t bytes = task->header.bytes, base_pages = with_base ? hf_pages_in(task->base->paged.bytes) : 0;
    tables->count = hf_batch_pages(bytes, first);
    tables->base_count = HF_MIN(tables->count, base_pages - HF_MIN(first, base_pages));
    if (tables->base_count && !hf_table_read(task->base->paged.table, first, tables->base_count, tables->base))
        tables->base_count = 0;
    for (size_t i = 0; task->small && i < tables->count; i++)
        tables->own[i] = hf_page_of(task->small + (first + i) * HF_PAGE_BYTES, hf_pages_bytes(bytes, first + i, 1));
    return task->small || hf_table_read(task->paged->table, first, tables->count, tables->own);
}

static bool is_unchanged(const struct tables *tables, size_t index)
{
    return index < tables->base_count && hf_pages_match(tables->own[index], tables->base[index]);
}

/* Returns a mask of the earlier version's files (layers) that are worth hard-linking to: those in which at least half
 * of the pages are unchanged in the new version. */
static unsigned choose_layers(const struct hf_part_writing *task)
{
    uint64_t used[HF_LAYER_LIMIT] = {0};
    struct tables tables;
    if (!task->base || task->base->header.format == 1 || task->header.bytes < SMALLEST_DELTA_BYTES)
        return 0;
    for (uint64_t first = 0; first < hf_pages_in(task->header.bytes); first += HF_BATCH_PAGES) {
        if (!read_tables(task, true, first, &tables))
            return 0;
        for (size_t i = 0; i < tables.count; i++)
            if (is_unchanged(&tables, i))
                used[hf_page_layer(tables.base[i])] += HF_PAGE_BYTES;
    }
    unsigned mask = 0;
    /* At most HF_LAYER_LIMIT - 1 files can be linked. Start from the highest-numbered layer, to prefer the oldest
     * files, which are the largest. */
    for (size_t layer = task->base->paged.layer_count; layer-- && __builtin_popcount(mask) < HF_LAYER_LIMIT - 1;) {
        struct stat file;
        struct hf_extent extent = task->base->paged.layers[layer];
        if (used[layer] && !fstat(extent.fd, &file) && 2 * used[layer] >= (uint64_t)file.st_size - extent.offset)
            mask |= 1u << layer;
    }
    return mask;
}

/* Hard-links into `folder` the earlier version's files (layers) that are worth reusing. If a link fails, that layer's
 * pages are written again instead. */
static void link_layers(struct writer *writer, int folder)
{
    const struct hf_part_writing *task = writer->task;
    unsigned mask = choose_layers(task);
    for (unsigned layer = 0; layer < HF_LAYER_LIMIT; layer++) {
        if (!(mask >> layer & 1))
            continue;
        char *from = hf_part_layer_path(task->base_folder, task->header.rank, layer);
        char *to = hf_part_layer_path(".", task->header.rank, writer->header.layer_count);
        unlinkat(folder, to, 0);
        if (!linkat(AT_FDCWD, from, folder, to, 0))
            writer->layer_of[layer] = (uint8_t)writer->header.layer_count++;
        free(from);
        free(to);
    }
}

/* Marks the pages that need not be written, since a linked file of the earlier version has them. Each such page is read
 * back and checked, so that damage does not pass from version to version. */
static void find_reusable(const struct writer *writer, const struct tables *tables, uint64_t first, bool *is_reused)
{
    for (size_t i = 0; i < tables->count; i++)
        is_reused[i] = is_unchanged(tables, i) && writer->layer_of[hf_page_layer(tables->base[i])];
    for (size_t start = 0, end; start < tables->count; start = end) {
        for (end = start + 1; end < tables->count && is_reused[end] == is_reused[start];)
            end++;
        size_t size = hf_pages_bytes(writer->header.bytes, first + start, end - start);
        bool was_read =
            is_reused[start] && hf_pages_read(&writer->task->base->paged, tables->base + start, size, writer->scratch);
        for (size_t i = start; i < end; i++)
            is_reused[i] =
                was_read && hf_pages_match(tables->own[i], hf_page_of(writer->scratch + (i - start) * HF_PAGE_BYTES,
                                                                      hf_pages_bytes(size, i - start, 1)));
    }
}

static bool write_batch(struct writer *writer, uint64_t first)
{
    const struct hf_part_writing *task = writer->task;
    struct hf_part_header *header = &writer->header;
    struct tables tables;
    bool is_reused[HF_BATCH_PAGES];
    size_t filled = 0;
    if (!read_tables(task, header->layer_count > 1, first, &tables))
        return false;
    find_reusable(writer, &tables, first, is_reused);
    for (size_t start = 0, end; start < tables.count; start = end) {
        for (end = start; end < tables.count && is_reused[end] == is_reused[start]; end++)
            tables.own[end].place =
                is_reused[end]
                    ? hf_place_in(writer->layer_of[hf_page_layer(tables.base[end])], hf_page_index(tables.base[end]))
                    : hf_place_in(0, (header->stored_bytes + filled) / HF_PAGE_BYTES + end - start);
        uint64_t offset = (first + start) * HF_PAGE_BYTES;
        size_t size = is_reused[start] ? 0 : hf_pages_bytes(header->bytes, first + start, end - start);
        if (task->small)
            memcpy(writer->batch + filled, task->small + offset, size);
        else if (!hf_paged_read(task->paged, offset, size, writer->batch + filled))
            return false;
        filled += size;
    }
    off_t at = (off_t)(hf_part_pages_offset(header) + header->stored_bytes);
    header->stored_bytes += filled;
    return hf_write_at(writer->file, writer->batch, filled, at) &&
           hf_table_write((struct hf_extent){writer->file, hf_part_table_offset(header)}, first, tables.count,
                          tables.own);
}

static bool write_file(struct writer *writer)
{
    struct hf_part_header *header = &writer->header;
    uint64_t pages = hf_pages_in(header->bytes);
    HF_CRASH_POINT("disk.writing_part");
    for (uint64_t first = 0; first < pages; first += HF_BATCH_PAGES) {
        errno = ECANCELED;
        if (!writer->task->goes_on(writer->task->data) || !write_batch(writer, first))
            return false;
    }
    return hf_checksum_file(writer->file, (off_t)hf_part_table_offset(header), pages * sizeof(struct hf_page),
                            &header->checksum) &&
           hf_checkpoint_file_write_front(writer->file, *header, writer->task->metadata) && !fsync(writer->file);
}

bool hf_part_file_write(int folder, const struct hf_part_writing *task)
{
    char name[16], temporary[48];
    snprintf(name, sizeof name, "%" PRIu32, task->header.rank);
    /* The temporary name has this daemon's id, since a lost node may still be writing the same part. */
    snprintf(temporary, sizeof temporary, ".%s-%" PRIx64, name, hf_daemon.self->id);
    unlinkat(folder, temporary, 0);
    struct writer writer = {task, task->header, openat(folder, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                            .batch = NULL};
    if (writer.file < 0)
        return false;
    size_t room = HF_MIN(task->header.bytes, HF_BATCH_BYTES);
    writer.batch = hf_reallocate(NULL, 2, room);
    writer.scratch = writer.batch + room;
    writer.header.format = HF_CHECKPOINT_FORMAT;
    writer.header.metadata_bytes = (uint32_t)task->metadata.len;
    writer.header.layer_count = 1;
    link_layers(&writer, folder);
    bool written = write_file(&writer) && !renameat(folder, temporary, folder, name);
    int cause = errno;
    close(writer.file);
    if (!written)
        unlinkat(folder, temporary, 0);
    free(writer.batch);
    errno = cause;
    return written;
}

void hf_part_file_remove(const char *folder, uint32_t rank)
{
    for (size_t layer = 0; layer < HF_LAYER_LIMIT; layer++) {
        char *path = hf_part_layer_path(folder, rank, layer);
        unlink(path);
        free(path);
    }
}
