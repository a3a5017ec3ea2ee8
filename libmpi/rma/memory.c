/* The memory that a window's members on one node share with their daemon. */
#include "libmpi/rma/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmpi/client/daemon.h"
#include "libmpi/client/proc_map.h"
#include "proto/base/meminfo.h"

/* Below this, reading the kernel's figures would cost more than the allocation. */
enum { UNCHECKED_BYTES = 16 * HF_MIB };

enum { STRICT_ACCOUNTING = 2 };

/* Of all this process's windows. Pages that no one has touched yet show in none of the kernel's figures. */
static uint64_t mapped_bytes;

static bool node_can_hold(uint64_t bytes)
{
    if (bytes <= UNCHECKED_BYTES)
        return true;
    struct hf_meminfo memory = hf_meminfo_read();
    return bytes <= memory.available + memory.free_swap &&
           mapped_bytes + bytes <= HF_MIN(memory.total, memory.cgroup_limit) + memory.free_swap;
}

/* Only under strict accounting can touching a page give SIGBUS. Otherwise a large part is left to be filled in as it is
 * used, as malloc's would be. */
static bool must_commit(uint64_t bytes)
{
    return bytes <= UNCHECKED_BYTES ||
           hf_kernel_figure("/proc/sys/vm", "overcommit_memory", "", STRICT_ACCOUNTING) == STRICT_ACCOUNTING;
}

static bool is_allocated(const struct hf_win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_ALLOCATE || win->flavor == MPI_WIN_FLAVOR_SHARED;
}

static const Hf__ProcRange *proc_range_here(const struct hf_member *member)
{
    const Hf__ProcRange *proc_range = hf_proc_range_of(member->peer->proc);
    return proc_range && proc_range->node == hf_state.node ? proc_range : NULL;
}

static uint64_t round_to_page(uint64_t bytes)
{
    uint64_t page = (uint64_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

/* Sets `offsets` for this node's members, and returns the size of the whole. */
static uint64_t lay_out(const struct hf_win *win, bool packed, uint64_t offsets[])
{
    uint64_t bytes = 0;
    for (int rank = 0; rank < win->peer_count; rank++)
        bytes += proc_range_here(&win->members[rank]) ? hf_locks_bytes((uint32_t)win->peer_count) : 0;
    bytes = round_to_page(bytes);
    for (int rank = 0; is_allocated(win) && rank < win->peer_count; rank++) {
        if (!proc_range_here(&win->members[rank]))
            continue;
        offsets[rank] = packed ? bytes : round_to_page(bytes);
        bytes = HF_MIN(offsets[rank] + (uint64_t)win->members[rank].size, HF_UNLIMITED_BYTES);
    }
    return bytes;
}

static int register_window(const struct hf_win *win, uint64_t bytes, int *fd)
{
    struct hf_runs group = {0};
    for (int rank = 0; rank < win->peer_count; rank++)
        hf_runs_add(&group, win->members[rank].peer->proc, 1);
    Hf__WindowOpen *request = HF_MESSAGE(WindowOpen, window_open, .context = win->comm->context,
                                         .flavor = (Hf__WindowFlavor)(win->flavor - MPI_WIN_FLAVOR_CREATE),
                                         .n_group = group.count, .group = group.values, .bytes = bytes);
    hf_daemon_send(HF_RANK_REQUEST(WINDOW_OPEN, .window_open = request));
    free(group.values);
    struct hf_passed_fds passed = {0};
    Hf__Notice *notice = hf_daemon_receive(&passed);
    int problem = notice->body_case == HF__NOTICE__BODY_WINDOW_OPENED ? notice->window_opened->problem : EPROTO;
    hf_message_free(notice);
    *fd = hf_passed_fds_take(&passed);
    return problem ? problem : *fd < 0 ? EMFILE : 0;
}

static void unregister_window(const struct hf_win *win)
{
    hf_daemon_send(HF_RANK_REQUEST(WINDOW_CLOSE, .window_close = win->comm->context));
}

/* Allocating now turns a lack of memory into an error instead of a SIGBUS. It goes in steps, since a signal undoes all
 * of one call. */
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

static void place_members(struct hf_win *win, bool packed, const uint64_t offsets[])
{
    size_t index = 0;
    win->all_direct = true;
    for (int rank = 0; rank < win->peer_count; rank++) {
        struct hf_member *member = &win->members[rank];
        const Hf__ProcRange *proc_range = proc_range_here(member);
        if (proc_range) {
            member->mailbox = proc_range->first_mailbox + member->peer->proc - proc_range->first_proc;
            member->locks = hf_locks_at(win->memory, (uint32_t)win->peer_count, index++);
        }
        if (proc_range && is_allocated(win) && (packed || member->size))
            member->base = (char *)win->memory + offsets[rank];
        member->direct = member == win->self || (proc_range && is_allocated(win));
        member->direct_bytes = member->direct ? (size_t)member->size : 0;
        win->all_direct &= member->direct;
    }
}

static int map(struct hf_win *win, uint64_t bytes, uint64_t own_offset, uint64_t own_bytes)
{
    int fd, problem = register_window(win, bytes, &fd);
    if (!problem && must_commit(own_bytes))
        problem = allocate(fd, own_offset, own_bytes);
    void *memory = problem ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (!problem && memory == MAP_FAILED)
        problem = errno;
    if (fd >= 0)
        close(fd);
    if (problem) {
        unregister_window(win);
        return problem;
    }
    win->memory = memory;
    win->memory_bytes = bytes;
    mapped_bytes += bytes;
    return 0;
}

int hf_memory_open(struct hf_win *win, bool packed)
{
    uint64_t *offsets = hf_allocate((size_t)win->peer_count * sizeof *offsets);
    uint64_t bytes = lay_out(win, packed, offsets), own_bytes = is_allocated(win) ? (uint64_t)win->self->size : 0;
    int problem = node_can_hold(bytes) ? map(win, bytes, offsets[win->self->rank], own_bytes) : ENOMEM;
    if (!problem)
        place_members(win, packed, offsets);
    free(offsets);
    if (problem)
        return hf_fail(MPI_ERR_NO_MEM, "cannot get %" PRIu64 " bytes of shared memory on this node: %s", bytes,
                       strerror(problem));
    return MPI_SUCCESS;
}

void hf_memory_close(struct hf_win *win)
{
    if (!win->memory)
        return;
    munmap(win->memory, win->memory_bytes);
    mapped_bytes -= win->memory_bytes;
    win->memory = NULL;
    unregister_window(win);
}
