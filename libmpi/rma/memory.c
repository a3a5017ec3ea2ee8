/* The memory that a window's ranks on one node share with each other and with their daemon. */
#include "libmpi/rma/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmpi/client/proc_map.h"
#include "libmpi/client/windows.h"
#include "libmpi/rma/members.h"
#include "libmpi/rma/spares.h"
#include "proto/base/meminfo.h"

/* A window of up to this size is allocated without checking the node's free memory, since reading /proc would cost more
 * than the allocation. */
enum { UNCHECKED_BYTES = 16 * HF_MIB };

enum { STRICT_ACCOUNTING = 2 };

/* The total size of this process's window mappings. It is counted here because the kernel's figures for used memory
 * omit pages that no one has touched yet. */
static uint64_t mapped_bytes;

static bool node_can_hold(uint64_t bytes)
{
    if (bytes <= UNCHECKED_BYTES)
        return true;
    struct hf_meminfo memory = hf_meminfo_read();
    return bytes <= memory.available + memory.free_swap &&
           mapped_bytes + bytes <= HF_MIN(memory.total, memory.cgroup_limit) + memory.free_swap;
}

/* Whether to allocate a window's pages now, rather than on first use. A small window's always are. A large window's are
 * only under strict overcommit accounting, where touching an unallocated page can give SIGBUS. */
static bool must_commit(uint64_t bytes)
{
    return bytes <= UNCHECKED_BYTES ||
           hf_kernel_figure("/proc/sys/vm", "overcommit_memory", "", STRICT_ACCOUNTING) == STRICT_ACCOUNTING;
}

static uint64_t round_to_page(uint64_t bytes)
{
    uint64_t page = (uint64_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

/* Lists the window's ranks on this node. The caller frees the list. */
static struct hf_local_member *list_locals(struct hf_win *win, const struct hf_win_offer offers[])
{
    struct hf_local_member *locals = NULL;
    for (int rank = 0; rank < win->peer_count; rank++) {
        int mailbox = hf_mailbox_of(hf_group_proc(win->comm->group, rank));
        if (mailbox >= 0)
            *HF_APPEND(locals, win->local_count) =
                (struct hf_local_member){rank, (uint32_t)mailbox, 0, offers[rank].readable};
    }
    return locals;
}

static uint64_t table_offset(const struct hf_win *win)
{
    return win->local_count * hf_locks_bytes((uint32_t)win->peer_count);
}

/* Lays out the shared memory: the locks, the table of local ranks, then each rank's window. Returns the total size. */
static uint64_t lay_out(const struct hf_win *win, bool packed, const struct hf_win_offer offers[],
                        struct hf_local_member locals[])
{
    uint64_t bytes = round_to_page(table_offset(win) + win->local_count * sizeof *locals);
    for (size_t i = 0; hf_win_is_allocated(win) && i < win->local_count; i++) {
        uint64_t offset = packed ? bytes : round_to_page(bytes), size = (uint64_t)offers[locals[i].rank].size;
        locals[i].offset = packed || size ? offset : 0;
        bytes = HF_MIN(offset + size, HF_UNLIMITED_BYTES);
    }
    return bytes;
}

/* Allocates the pages with fallocate, so that a lack of memory is an error now instead of a SIGBUS later. It works in
 * small steps, since a signal rolls back a whole fallocate call. */
static int allocate(int fd, uint64_t offset, uint64_t bytes)
{
    while (bytes) {
        uint64_t step = HF_MIN(bytes, HF_MIB);
        if (fallocate(fd, 0, (off_t)offset, (off_t)step))
            step = 0;
        if (!step && errno != EINTR)
            return errno;
        offset += step;
        bytes -= step;
    }
    return 0;
}

/* Writes the table of this node's ranks to shared memory. Every rank writes any entries that are still missing, so that
 * none has to wait for another, which might die. */
static void share_locals(struct hf_win *win, const struct hf_local_member locals[])
{
    struct hf_local_member *table = (void *)(win->memory.base + table_offset(win));
    for (size_t i = 0; i < win->local_count; i++) {
        const struct hf_local_member *own = &locals[i], *shared = &table[i];
        if (shared->rank != own->rank || shared->mailbox != own->mailbox || shared->offset != own->offset ||
            shared->readable.data != own->readable.data || shared->readable.token != own->readable.token ||
            shared->readable.pid != own->readable.pid)
            table[i] = *own;
    }
    atomic_thread_fence(memory_order_acquire);
    win->locals = table;
}

static int map(struct hf_win *win, uint64_t bytes, uint64_t own_offset, uint64_t own_bytes)
{
    int fd,
        problem = hf_daemon_open_window(win->comm->context, win->flavor, hf_group_runs(win->comm->group), bytes, &fd);
    /* Allocate the pages for the table of this node's ranks. The table follows the locks, whose pages the daemon has
     * already allocated, so skip the part that lies in those. */
    uint64_t allocated = round_to_page(table_offset(win));
    uint64_t table_end = table_offset(win) + win->local_count * sizeof *win->locals;
    if (!problem && table_end > allocated)
        problem = allocate(fd, allocated, table_end - allocated);
    if (!problem && must_commit(own_bytes))
        problem = allocate(fd, own_offset, own_bytes);
    void *memory = problem ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (!problem && memory == MAP_FAILED)
        problem = errno;
    if (fd >= 0)
        close(fd);
    if (problem) {
        hf_daemon_close_window(win->comm->context);
        return problem;
    }
    win->memory = (struct hf_shared_memory){memory, bytes, win->comm->context};
    return 0;
}

/* Tells the daemon's listings which window has the memory, if any. */
static void label(const struct hf_win *win, uint64_t context)
{
    size_t index = (size_t)(hf_local_member_of(win, win->comm->rank) - win->locals);
    hf_locks_at(win->memory.base, (uint32_t)win->peer_count, index)->context = context;
}

int hf_memory_open(struct hf_win *win, bool packed, const struct hf_win_offer offers[], struct hf_shared_memory *spare)
{
    struct hf_local_member *locals = list_locals(win, offers);
    uint64_t bytes = lay_out(win, packed, offers, locals), own_offset = 0;
    bool reuses = spare->bytes == bytes;
    for (size_t i = 0; i < win->local_count; i++) {
        reuses &= offers[locals[i].rank].spare == spare->key;
        if (locals[i].rank == win->comm->rank)
            own_offset = locals[i].offset;
    }
    uint64_t own_bytes = hf_win_is_allocated(win) ? (uint64_t)win->self->size : 0;
    if (reuses) {
        win->memory = *spare;
        *spare = (struct hf_shared_memory){0};
        /* Programs have come to expect zeros, as in fresh memory. */
        memset(win->memory.base + own_offset, 0, own_bytes);
    }
    int problem = reuses ? 0 : node_can_hold(bytes) ? map(win, bytes, own_offset, own_bytes) : ENOMEM;
    if (!problem) {
        mapped_bytes += bytes;
        share_locals(win, locals);
        label(win, win->comm->context + hf_context_shift());
        hf_member_locate(win, win->self);
        win->all_direct =
            win->peer_count == 1 || (hf_win_is_allocated(win) && win->local_count == (size_t)win->peer_count);
    }
    free(locals);
    if (problem)
        return hf_fail(MPI_ERR_NO_MEM, "cannot get %" PRIu64 " bytes of shared memory on this node: %s", bytes,
                       strerror(problem));
    return MPI_SUCCESS;
}

void hf_memory_close(struct hf_win *win, bool is_at_rest)
{
    if (!win->memory.base)
        return;
    mapped_bytes -= win->memory.bytes;
    label(win, 0);
    if (is_at_rest && hf_spare_keep(win, hf_win_is_allocated(win) ? win->self->size : 0))
        win->memory = (struct hf_shared_memory){0};
    hf_shared_memory_close(&win->memory);
}

void hf_memory_restored(struct hf_win *win)
{
    struct hf_local_member *locals = hf_duplicate(win->locals, win->local_count * sizeof *locals);
    for (struct hf_local_member *local = locals; local < locals + win->local_count; local++) {
        local->mailbox = (uint32_t)hf_mailbox_of(hf_group_proc(win->comm->group, local->rank));
        local->readable.pid = local->readable.pid ? hf_state.control_block->mailboxes[local->mailbox].pid : 0;
    }
    share_locals(win, locals);
    label(win, win->comm->context + hf_context_shift());
    free(locals);
    for (struct hf_member *member = win->self; member; member = member->next)
        hf_member_locate(win, member);
}
