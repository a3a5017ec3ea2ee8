/* Loads an image's mappings into a staging area: addresses that neither the image nor this process uses. Also builds a
 * script, a list of system calls that later moves the mappings to their old addresses without copying any page. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libmpi/client/windows.h"
#include "libmpi/snapshot/loading.h"
#include "libmpi/snapshot/memory.h"
#include "libmpi/snapshot/proc_fs.h"

#define FIRST_STAGE ((uintptr_t)1 << 44)

enum {
    HUGE_PAGE_BYTES = 2 * HF_MIB,
    SCRIPT_STACK_BYTES = 256 * HF_KIB,
    KERNEL_MAPPING_LIMIT = 4,
    OTHER_STEPS = 16,
    VDSO_ROOM_BYTES = HF_MIB,
    /* Nothing is placed within this distance below the image's stack, where it would keep the stack from growing. */
    STACK_ROOM_BYTES = 1024 * HF_MIB,
};

/* The script's own memory, which stays mapped while the script replaces all other mappings. After `steps` comes a stack
 * for the function that the last step calls. */
struct scaffold {
    char code[HF_SCRIPT_CODE_BYTES];
    struct hf_arrival_note note;
    struct hf_process_layout layout;
    size_t step_count;
    struct hf_script_step steps[];
};

static struct scaffold *scaffold;
static struct hf_span stage;

static void add_step(struct hf_script_step step)
{
    scaffold->steps[scaffold->step_count++] = step;
}

static void add_move(uintptr_t from, struct hf_span to)
{
    long bytes = (long)(to.end - to.start);
    add_step(
        (struct hf_script_step){SYS_mremap, {(long)from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, (long)to.start}});
}

static void add_unmapping(uintptr_t start, uintptr_t end)
{
    if (start < end)
        add_step((struct hf_script_step){SYS_munmap, {(long)start, (long)(end - start)}});
}

/* Returns the end address of one of the image's mappings that overlaps `span`, or 0 if none does. */
static uintptr_t find_collision(const struct hf_index *index, struct hf_span span)
{
    HF_INDEX_EACH (entry, index) {
        struct hf_span taken = entry->mapping.span;
        taken.start -= entry->kind == HF_STACK ? HF_MIN(taken.start, STACK_ROOM_BYTES) : 0;
        if (hf_entry_is_mapping(entry) && hf_spans_overlap(taken, span))
            return taken.end;
    }
    return 0;
}

/* Returns the address, at or after `next`, at which to stage the mapping `span`. A large mapping keeps its offset
 * within a huge page, so that its huge pages survive the move. */
static uintptr_t place_for(uintptr_t next, struct hf_span span)
{
    return next + (span.end - span.start >= HUGE_PAGE_BYTES ? (span.start - next) % HUGE_PAGE_BYTES : 0);
}

static int build_scaffold(const struct hf_loading *loading)
{
    size_t count = OTHER_STEPS, bytes = VDSO_ROOM_BYTES;
    HF_INDEX_EACH (entry, &loading->index) {
        count += hf_entry_is_mapping(entry);
        bytes += hf_entry_is_mapping(entry) ? entry->mapping.span.end - entry->mapping.span.start + HUGE_PAGE_BYTES : 0;
    }
    size_t own_bytes =
        hf_pages_in(sizeof *scaffold + count * sizeof *scaffold->steps) * HF_PAGE_BYTES + SCRIPT_STACK_BYTES;
    for (uintptr_t start = FIRST_STAGE; start; start = find_collision(&loading->index, stage))
        stage = (struct hf_span){start, start + own_bytes + bytes};
    scaffold = mmap((void *)stage.start, own_bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (scaffold == MAP_FAILED)
        return hf_fail(MPI_ERR_NO_MEM, "has no room to load its image: %m");
    scaffold->note.scaffold = (struct hf_span){stage.start, stage.start + own_bytes};
    scaffold->layout = loading->header.layout;
    scaffold->layout.map.auxv = scaffold->layout.auxiliary_vector;
    hf_script_install(scaffold->code);
    if (mprotect(scaffold, sizeof scaffold->code, PROT_READ | PROT_EXEC))
        return hf_fail(MPI_ERR_OTHER, "may not make memory executable: %m");
    return MPI_SUCCESS;
}

/* Adds the script's steps that unmap all of this process's memory except the staging area, the vDSO and the vDSO's
 * data. If the image has a mapping where the vDSO is, the steps first move the vDSO and its data into the staging
 * area. */
static void add_clearing(const struct hf_loading *loading)
{
    struct hf_map_line line, kernels[KERNEL_MAPPING_LIMIT];
    size_t count = 0;
    char *maps = hf_reallocate(NULL, HF_LISTING_TEXT_BYTES, 1);
    hf_read_own(maps, HF_LISTING_TEXT_BYTES, "maps");
    for (char *text = maps; hf_map_line_read(&text, &line) && count < KERNEL_MAPPING_LIMIT;) {
        if (hf_is_kernels_mapping(&line))
            kernels[count++] = line;
        if (!strcmp(line.name, "[vdso]"))
            scaffold->note.vdso = line.span;
    }
    free(maps);
    struct hf_span kept = count ? (struct hf_span){kernels[0].span.start, kernels[count - 1].span.end} : stage;
    if (count && find_collision(&loading->index, kept)) {
        uintptr_t shift = scaffold->note.scaffold.end - kept.start;
        for (size_t i = 0; i < count; i++)
            add_move(kernels[i].span.start,
                     (struct hf_span){kernels[i].span.start + shift, kernels[i].span.end + shift});
        scaffold->note.vdso = (struct hf_span){scaffold->note.vdso.start + shift, scaffold->note.vdso.end + shift};
        kept = stage;
    }
    add_unmapping(0, HF_MIN(kept.start, stage.start));
    add_unmapping(HF_MIN(kept.end, stage.end), HF_MAX(kept.start, stage.start));
    add_unmapping(HF_MAX(kept.end, stage.end), hf_address_space_end);
}

static int open_mapped_file(const struct hf_entry *entry, int *fd)
{
    const struct hf_file_stamp *saved = &entry->mapping.stamp;
    struct hf_file_stamp found;
    if ((*fd = open(entry->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0 || !hf_file_stamp(*fd, &found))
        return hf_fail(MPI_ERR_IO, "cannot open %.160s: %m", entry->text);
    if (found.size != saved->size || found.build_id != saved->build_id ||
        (!saved->build_id && found.modified_ns != saved->modified_ns))
        return hf_fail(MPI_ERR_IO, "finds that %.160s has changed since the snapshot", entry->text);
    return MPI_SUCCESS;
}

static int open_window(const struct hf_entry *entry, int *fd)
{
    struct hf_runs group = {hf_duplicate(entry->text, entry->text_bytes), entry->text_bytes / sizeof(uint32_t)};
    errno = hf_daemon_open_window(entry->mapping.context, entry->mapping.flavor, group, entry->mapping.stamp.size, fd);
    return errno ? hf_fail(MPI_ERR_NO_MEM, "cannot get a window's memory: %m") : MPI_SUCCESS;
}

static int map(const struct hf_entry *entry, char *place, size_t bytes, bool has_pages)
{
    static const int flags_by_kind[] = {[HF_PRIVATE_MEMORY] = MAP_PRIVATE | MAP_ANONYMOUS,
                                        [HF_SHARED_MEMORY] = MAP_SHARED | MAP_ANONYMOUS,
                                        [HF_STACK] = MAP_PRIVATE | MAP_ANONYMOUS | MAP_GROWSDOWN,
                                        [HF_MAPPED_FILE] = MAP_PRIVATE,
                                        [HF_WINDOW] = MAP_SHARED};
    /* Map this process's own control block at `place` too. With an old size of 0, mremap duplicates a shared
     * mapping. */
    if (entry->kind == HF_CONTROL_BLOCK)
        return mremap(hf_state.control_block, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place
                   ? MPI_SUCCESS
                   : hf_fail(MPI_ERR_NO_MEM, "cannot map its control block: %m");
    int fd = -1, error = entry->kind == HF_MAPPED_FILE ? open_mapped_file(entry, &fd)
                         : entry->kind == HF_WINDOW    ? open_window(entry, &fd)
                                                       : MPI_SUCCESS;
    if (!error && mmap(place, bytes, has_pages ? PROT_READ | PROT_WRITE : entry->mapping.protection,
                       flags_by_kind[entry->kind] | MAP_FIXED_NOREPLACE | MAP_NORESERVE, fd,
                       fd < 0 ? 0 : (off_t)entry->mapping.file_offset) != place)
        error = hf_fail(MPI_ERR_NO_MEM, "cannot map %zu bytes: %m", bytes);
    if (fd >= 0)
        close(fd);
    return error;
}

/* Maps `mapping` at `place`, reads its saved pages, and adds the step that moves it to its old address. `pages` is the
 * rest of the index, which starts with this mapping's HF_PAGES entries. */
static int stage_mapping(struct hf_loading *loading, const struct hf_entry *mapping, struct hf_index pages, char *place)
{
    struct hf_span span = mapping->mapping.span;
    size_t bytes = span.end - span.start, saved_bytes = 0;
    HF_INDEX_EACH (entry, &pages) {
        if (entry->kind != HF_PAGES)
            pages.end = (char *)entry;
        else
            saved_bytes += entry->data.bytes;
    }
    HF_TRY(map(mapping, place, bytes, saved_bytes));
    /* Ask for huge pages only if nearly all of the mapping's pages were saved. Huge pages load several times as fast,
     * but would waste memory in a sparse mapping. */
    if (mapping->kind == HF_PRIVATE_MEMORY && bytes >= 2 * HUGE_PAGE_BYTES && saved_bytes >= bytes - bytes / 8)
        madvise(place, bytes, MADV_HUGEPAGE);
    HF_INDEX_EACH (entry, &pages)
        HF_TRY(hf_part_read(&loading->part, entry->data.offset, entry->data.bytes,
                            place + (entry->mapping.span.start - span.start)));
    if (saved_bytes && mprotect(place, bytes, mapping->mapping.protection))
        return hf_fail(MPI_ERR_OTHER, "cannot protect its memory as it was: %m");
    add_move((uintptr_t)place, span);
    return MPI_SUCCESS;
}

int hf_memory_stage(struct hf_loading *loading)
{
    HF_TRY(build_scaffold(loading));
    add_clearing(loading);
    uintptr_t next = scaffold->note.scaffold.end + VDSO_ROOM_BYTES;
    HF_INDEX_EACH (entry, &loading->index) {
        if (!hf_entry_is_mapping(entry))
            continue;
        next = place_for(next, entry->mapping.span);
        struct hf_index rest = {(char *)entry + hf_entry_bytes(entry->text_bytes), loading->index.end};
        HF_TRY(stage_mapping(loading, entry, rest, (char *)next));
        next += entry->mapping.span.end - entry->mapping.span.start;
    }
    add_step((struct hf_script_step){
        SYS_prctl, {PR_SET_MM, PR_SET_MM_MAP, (long)&scaffold->layout.map, sizeof scaffold->layout.map}});
    add_step(hf_step_to_set_thread_pointer(loading->header.thread_pointer));
    add_step(hf_last_step((uintptr_t)loading->header.resume, &scaffold->note, (void *)scaffold->note.scaffold.end));
    return MPI_SUCCESS;
}

struct hf_arrival_note *hf_memory_arrival_note(void)
{
    return &scaffold->note;
}

void hf_memory_replace(void)
{
    ((void (*)(const struct hf_script_step *))(uintptr_t)scaffold->code)(scaffold->steps);
    _exit(HF_SCRIPT_FAILED);
}
