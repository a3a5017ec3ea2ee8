#include "libmpi/snapshot/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/rma/members.h"
#include "libmpi/snapshot/proc_fs.h"
#include "libmpi/snapshot/vdso.h"
#include "proto/layout/checkpoint_format.h"

#define PRESENT ((uint64_t)1 << 63)
#define SWAPPED ((uint64_t)1 << 62)
#define FILES_OWN ((uint64_t)1 << 61)
#define ADDRESS_SPACE_LIMIT ((uint64_t)8 << 40)

enum {
    PAGEMAP_BATCH = 4096,
    /* A read-only mapped file up to this size is copied into the image, unless it is a program or a library. The reason
     * is that data files, such as the C library's locale tables, may differ on the node that restores the image. */
    SMALL_FILE_BYTES = HF_MIB,
};

struct lister {
    struct hf_listing *listing;
    const struct hf_window_memory *windows;
    size_t window_count;
    int pagemap;
    const char *last_file;
    struct hf_file_stamp last_stamp;
};

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool add_pages(struct hf_listing *listing, uintptr_t start, uintptr_t end)
{
    struct hf_entry *entry = start < end ? hf_listing_add(listing, HF_PAGES, NULL, 0) : NULL;
    if (entry)
        entry->mapping.span = (struct hf_span){start, end};
    return start >= end || (entry && hf_listing_add_bytes(listing, (void *)start, end - start, &entry->data));
}

/* Adds the pages of `span` that are resident or swapped out, except for unmodified pages of a mapped file. */
static bool add_touched_pages(struct lister *lister, struct hf_span span)
{
    uint64_t pages[PAGEMAP_BATCH];
    uintptr_t run = span.start;
    for (uintptr_t at = span.start; at < span.end;) {
        size_t count = HF_MIN((span.end - at) / HF_PAGE_BYTES, PAGEMAP_BATCH);
        if (!hf_read_at(lister->pagemap, pages, count * sizeof *pages, (off_t)(at / HF_PAGE_BYTES * sizeof *pages)))
            return hf_listing_refuse(lister->listing, "cannot read /proc/self/pagemap");
        for (size_t i = 0; i < count; i++, at += HF_PAGE_BYTES) {
            if (pages[i] & (PRESENT | SWAPPED) && !(pages[i] & FILES_OWN))
                continue;
            if (run < at && !add_pages(lister->listing, run, at))
                return false;
            run = at + HF_PAGE_BYTES;
        }
    }
    return add_pages(lister->listing, run, span.end);
}

static struct hf_entry *add_mapping(struct hf_listing *listing, enum hf_entry_kind kind, const struct hf_map_line *line,
                                    const void *text, size_t text_bytes)
{
    struct hf_entry *entry = hf_listing_add(listing, kind, text, text_bytes);
    if (entry)
        entry->mapping = (struct hf_mapping_entry){line->span, line->protection, .file_offset = line->offset};
    return entry;
}

static bool add_whole(struct hf_listing *listing, enum hf_entry_kind kind, const struct hf_map_line *line,
                      uint64_t bytes)
{
    bytes = line->protection & PROT_READ ? HF_MIN(bytes, line->span.end - line->span.start) : 0;
    return add_mapping(listing, kind, line, NULL, 0) && add_pages(listing, line->span.start, line->span.start + bytes);
}

bool hf_file_stamp(int fd, struct hf_file_stamp *stamp)
{
    static const char build_id_note[] = {3, 0, 0, 0, 'G', 'N', 'U', 0};
    char page[HF_PAGE_BYTES];
    struct stat status;
    ssize_t got = fstat(fd, &status) || !S_ISREG(status.st_mode) ? -1 : pread(fd, page, sizeof page, 0);
    if (got < 0)
        return false;
    bool has_id =
        got > 4 && !memcmp(page, "\177ELF", 4) && memmem(page, (size_t)got, build_id_note, sizeof build_id_note);
    *stamp = (struct hf_file_stamp){(uint64_t)status.st_size, hf_modified_ns(&status),
                                    has_id ? hf_page_of(page, (size_t)got).checksum | 1 : 0};
    return true;
}

static bool stamp_path(struct lister *lister, const char *path)
{
    struct stat status;
    if (lister->last_file && !strcmp(lister->last_file, path))
        return true;
    /* Open only a regular file, since opening a device could have side effects. */
    int fd = stat(path, &status) || !S_ISREG(status.st_mode) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    lister->last_file = fd >= 0 && hf_file_stamp(fd, &lister->last_stamp) ? path : NULL;
    if (fd >= 0)
        close(fd);
    return lister->last_file;
}

static bool add_file(struct lister *lister, const struct hf_map_line *line)
{
    struct hf_listing *listing = lister->listing;
    if (!stamp_path(lister, line->name))
        return hf_listing_refuse(listing, "has mapped %.300s, which is a device or cannot be read", line->name);
    if (line->is_shared && line->protection & PROT_WRITE)
        return hf_listing_refuse(listing, "has mapped %.300s for writing", line->name);
    const struct hf_file_stamp *stamp = &lister->last_stamp;
    if (!stamp->build_id && stamp->size <= SMALL_FILE_BYTES && line->protection == PROT_READ)
        return add_whole(listing, HF_PRIVATE_MEMORY, line,
                         hf_pages_in(stamp->size - HF_MIN(stamp->size, line->offset)) * HF_PAGE_BYTES);
    struct hf_entry *entry = add_mapping(listing, HF_MAPPED_FILE, line, line->name, strlen(line->name) + 1);
    if (entry)
        entry->mapping.stamp = *stamp;
    return entry && (line->is_shared || add_touched_pages(lister, line->span));
}

static bool add_window(struct lister *lister, const struct hf_map_line *line)
{
    for (size_t i = 0; i < lister->window_count; i++) {
        const struct hf_win *win = lister->windows[i].win;
        struct hf_runs group = lister->windows[i].group;
        uintptr_t start = (uintptr_t)win->memory.base, pages = hf_pages_in(win->memory.bytes);
        if (line->span.start - start >= win->memory.bytes)
            continue;
        /* List the whole window at its first line in /proc/self/maps, and skip its other lines. A window has several
         * lines if the program has split its mapping, for example with madvise. */
        struct hf_map_line whole = {{start, start + pages * HF_PAGE_BYTES}, PROT_READ | PROT_WRITE, true, 0, ""};
        if (line->span.start != start)
            return true;
        struct hf_entry *entry =
            add_mapping(lister->listing, HF_WINDOW, &whole, group.values, group.count * sizeof(uint32_t));
        if (!entry)
            return false;
        entry->mapping.context = win->memory.key;
        entry->mapping.flavor = win->flavor;
        entry->mapping.stamp.size = win->memory.bytes;
        size_t slice = (size_t)(hf_local_member_of(win, win->comm->rank) - win->locals);
        return add_pages(lister->listing, start + pages * slice / win->local_count * HF_PAGE_BYTES,
                         start + pages * (slice + 1) / win->local_count * HF_PAGE_BYTES);
    }
    return !lister->windows || hf_listing_refuse(lister->listing, "has the memory of a window that was never freed");
}

static bool add_nameless(struct lister *lister, const struct hf_map_line *line)
{
    /* No other process shares anonymous shared memory or an unlinked semaphore, since a process that has children is
     * not saved. So these two can be saved. */
    bool is_own = starts_with(line->name, "/dev/zero ") || starts_with(line->name, "/dev/shm/sem.");
    if (line->is_shared && !is_own)
        return hf_listing_refuse(lister->listing, "shares the memory %.300s", line->name);
    return add_whole(lister->listing, line->is_shared ? HF_SHARED_MEMORY : HF_PRIVATE_MEMORY, line, UINT64_MAX);
}

static bool add_line(struct lister *lister, const struct hf_map_line *line)
{
    struct hf_listing *listing = lister->listing;
    const char *name = line->name;
    if (!strcmp(name, "[vdso]") && hf_vdso_is_first())
        return add_whole(listing, HF_PRIVATE_MEMORY, line, UINT64_MAX);
    if (line->span.start == (uintptr_t)hf_state.control_block)
        return add_mapping(listing, HF_CONTROL_BLOCK, line, NULL, 0);
    if (starts_with(name, "/memfd:holdfast-window"))
        return add_window(lister, line);
    /* Skip what the image does not hold: the listing's own memory, the kernel's mappings, Holdfast's shared memory, and
     * the io_uring of the lease timer. If the program has an io_uring of its own, hf_descriptors_list refuses the
     * snapshot. */
    if (line->span.start == listing->arena.start || line->span.start >= hf_address_space_end ||
        hf_is_kernels_mapping(line) || starts_with(name, "/memfd:holdfast-") || !strcmp(name, "anon_inode:[io_uring]"))
        return true;
    if (*name == '/')
        return hf_name_is_deleted(name) ? add_nameless(lister, line) : add_file(lister, line);
    if (line->is_shared || (*name && *name != '['))
        return hf_listing_refuse(listing, "has mapped %.300s", name);
    return add_mapping(listing, strcmp(name, "[stack]") ? HF_PRIVATE_MEMORY : HF_STACK, line, NULL, 0) &&
           add_touched_pages(lister, line->span);
}

bool hf_memory_can_be_listed(struct hf_listing *listing)
{
    hf_read_own(listing->text, HF_LISTING_TEXT_BYTES, "statm");
    return strtoull(listing->text, NULL, 10) <= ADDRESS_SPACE_LIMIT / HF_PAGE_BYTES ||
           hf_listing_refuse(listing, "has mapped more than 8 TiB, as ASan does");
}

bool hf_memory_list(struct hf_listing *listing, const struct hf_window_memory *windows, size_t window_count)
{
    char *text = listing->text;
    size_t size = hf_read_own(text, HF_LISTING_TEXT_BYTES, "maps");
    if (!size || size + 1 == HF_LISTING_TEXT_BYTES)
        return hf_listing_refuse(listing, "cannot read all of /proc/self/maps");
    struct lister lister = {listing, windows, window_count,
                            .pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
    bool good = true;
    for (struct hf_map_line line; good && hf_map_line_read(&text, &line);)
        good = add_line(&lister, &line);
    if (lister.pagemap >= 0)
        close(lister.pagemap);
    return good;
}

void hf_memory_expose(const struct hf_listing *listing, bool exposes)
{
    int protection = 0;
    HF_INDEX_EACH (entry, &listing->index) {
        if (hf_entry_is_mapping(entry))
            protection = entry->mapping.protection;
        else if (entry->kind == HF_PAGES && !(protection & PROT_READ))
            mprotect((void *)entry->mapping.span.start, entry->data.bytes, protection | (exposes ? PROT_READ : 0));
    }
}
