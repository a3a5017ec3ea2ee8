#include "proto/layout/pages.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Pages are read this many at a time, so that they are still in the CPU cache when their checksums are verified. */
enum { CHECKED_PAGES = 64 };

bool hf_read_at(int fd, void *bytes, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, offset + (off_t)done);
        if (!got)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        done += (size_t)HF_MAX(got, 0);
    }
    return true;
}

bool hf_write_at(int fd, const void *bytes, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)HF_MAX(written, 0);
    }
    return true;
}

bool hf_table_read(struct hf_extent table, uint64_t first, size_t count, struct hf_page *pages)
{
    return hf_read_at(table.fd, pages, count * sizeof *pages, (off_t)(table.offset + first * sizeof *pages));
}

bool hf_table_write(struct hf_extent table, uint64_t first, size_t count, const struct hf_page *pages)
{
    return hf_write_at(table.fd, pages, count * sizeof *pages, (off_t)(table.offset + first * sizeof *pages));
}

/* Reads or writes the pages whose table entries are `pages`. Pages that are adjacent in a file share one system
 * call. */
static bool move_pages(const struct hf_paged *paged, const struct hf_page *pages, size_t size, char *bytes, bool writes)
{
    for (size_t first = 0, end, count = hf_pages_in(size); first < count; first = end) {
        for (end = first + 1; end < count && pages[end].place == pages[end - 1].place + 1;)
            end++;
        if (hf_page_layer(pages[first]) >= paged->layer_count) {
            errno = EBADMSG;
            return false;
        }
        struct hf_extent layer = paged->layers[hf_page_layer(pages[first])];
        off_t offset = (off_t)(layer.offset + hf_page_index(pages[first]) * HF_PAGE_BYTES);
        char *run = bytes + first * HF_PAGE_BYTES;
        size_t length = hf_pages_bytes(size, first, end - first);
        if (!(writes ? hf_write_at(layer.fd, run, length, offset) : hf_read_at(layer.fd, run, length, offset)))
            return false;
    }
    return true;
}

bool hf_pages_read(const struct hf_paged *paged, const struct hf_page *pages, size_t size, void *bytes)
{
    return move_pages(paged, pages, size, bytes, false);
}

bool hf_pages_write(const struct hf_paged *paged, const struct hf_page *pages, size_t size, const void *bytes)
{
    return move_pages(paged, pages, size, (char *)bytes, true);
}

static bool read_checked(const struct hf_paged *paged, uint64_t first, size_t count, char *bytes)
{
    struct hf_page pages[CHECKED_PAGES];
    size_t size = hf_pages_bytes(paged->bytes, first, count);
    if (!hf_table_read(paged->table, first, count, pages) || !hf_pages_read(paged, pages, size, bytes))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!hf_pages_match(pages[i], hf_page_of(bytes + i * HF_PAGE_BYTES, hf_pages_bytes(size, i, 1)))) {
            errno = EBADMSG;
            return false;
        }
    }
    return true;
}

bool hf_paged_read(const struct hf_paged *paged, uint64_t offset, uint64_t size, void *bytes)
{
    char *scratch = NULL;
    bool good = true;
    for (uint64_t at = offset, end = offset + size, step; good && at < end; at += step) {
        uint64_t first = at / HF_PAGE_BYTES, skipped = at % HF_PAGE_BYTES;
        size_t count = HF_MIN(hf_pages_in(end) - first, CHECKED_PAGES);
        size_t whole = hf_pages_bytes(paged->bytes, first, count);
        step = HF_MIN(whole - skipped, end - at);
        char *goal = bytes ? (char *)bytes + (at - offset) : NULL;
        if (paged->on_read)
            paged->on_read(step);
        if (goal && step == whole) {
            good = read_checked(paged, first, count, goal);
            continue;
        }
        scratch = scratch ? scratch : hf_reallocate(NULL, CHECKED_PAGES, HF_PAGE_BYTES);
        if ((good = read_checked(paged, first, count, scratch)) && goal)
            memcpy(goal, scratch + skipped, step);
    }
    free(scratch);
    return good;
}

bool hf_batch_begin(struct hf_batch *batch, const struct hf_sibling *siblings, size_t sibling_count, uint64_t first,
                    size_t count)
{
    batch->first = first;
    batch->count = count;
    batch->base_count = 0;
    memset(batch->taken, 0, count);
    /* Read the other versions' page tables last to first, so that `batch->pages` ends up with the entries of
     * `siblings[0]`. That is the version which hf_batch_place compares new pages with. */
    for (size_t k = sibling_count; k--;) {
        batch->base_count = HF_MIN(count, siblings[k].pages - HF_MIN(first, siblings[k].pages));
        if (!hf_table_read(siblings[k].table, first, batch->base_count, batch->pages))
            return false;
        for (size_t i = 0; i < batch->base_count; i++)
            batch->taken[i] |= (uint8_t)(1u << hf_page_layer(batch->pages[i]));
    }
    return true;
}

bool hf_batch_place(struct hf_batch *batch, const struct hf_draft *draft, size_t index, struct hf_page page)
{
    if (index < batch->base_count && hf_pages_match(batch->pages[index], page))
        return false;
    page.place = hf_place_in(hf_batch_free_layer(batch, draft, index), batch->first + index);
    batch->pages[index] = page;
    return true;
}
