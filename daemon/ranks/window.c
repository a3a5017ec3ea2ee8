#include "daemon/ranks/window.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/resources.h"
#include "daemon/job/connected.h"
#include "daemon/ranks/control_block.h"
#include "proto/base/crash_point.h"

/* Larger windows are unmapped in the thread pool, since freeing their memory would stall the event loop. */
enum { QUICK_UNMAP_BYTES = 8 * HF_MIB };

/* A standing daemon allows each job this many windows. Each window takes one of the daemon's memory mappings, which
 * vm.max_map_count limits to 65,530 by default. */
enum { STANDING_WINDOW_LIMIT = 16384 };

struct unmapping {
    uv_work_t work;
    void *memory;
    size_t bytes;
};

static void unmap(uv_work_t *work)
{
    struct unmapping *unmapping = (struct unmapping *)work;
    munmap(unmapping->memory, unmapping->bytes);
}

static void after_unmap(uv_work_t *work, HF_UNUSED int status)
{
    free(work);
}

static void destroy(struct hf_window *window)
{
    if (window->fd >= 0)
        close(window->fd);
    struct unmapping unmapping = {.memory = window->memory, .bytes = window->mapped_bytes};
    if (window->memory && window->bytes > QUICK_UNMAP_BYTES)
        uv_queue_work(hf_daemon.loop, hf_duplicate(&unmapping, sizeof unmapping), unmap, after_unmap);
    else if (window->memory)
        unmap(&unmapping.work);
    free(window->group);
    free(window->members);
    free(window);
}

static void list_members(struct hf_window *window, const struct hf_job *job, struct hf_runs neighbours)
{
    HF_RUNS_EACH (run, HF_RUNS_OF(window)) {
        for (uint32_t id = run.first; id < run.end; id++, window->size++) {
            const struct hf_rank *process = hf_rank_find(job, id);
            if (process && (!neighbours.count || hf_runs_contain(neighbours, id)))
                *HF_APPEND(window->members, window->member_count) =
                    (struct hf_window_member){id, window->size, process->gone ? HF_WINDOW_CLOSED : HF_WINDOW_EXPECTED};
        }
    }
}

/* Returns 0 or an errno. */
static int map_locks(struct hf_window *window)
{
    size_t lock_bytes = window->member_count * hf_locks_bytes(window->size);
    void *memory = mmap(NULL, lock_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, window->fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    madvise(memory, lock_bytes, MADV_DONTDUMP);
    madvise(memory, lock_bytes, MADV_DONTFORK);
    window->memory = memory;
    window->mapped_bytes = lock_bytes;
    return 0;
}

/* Creates the window's shared memory, and returns 0 or an errno. The daemon allocates and maps only the pages that hold
 * the window's locks. Each rank allocates the pages of its own data, which saves the daemon time and puts those pages
 * on the rank's NUMA node. */
static int make_memory(struct hf_window *window)
{
    size_t lock_bytes = window->member_count * hf_locks_bytes(window->size);
    if (window->bytes < lock_bytes || window->bytes > INT64_MAX)
        return EINVAL;
    if (!hf_file_may_reach(window->bytes))
        return EFBIG;
    window->fd = memfd_create("holdfast-window", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (window->fd >= 0 && !hf_descriptor_fits(window->fd, HF_FOR_JOBS))
        return EMFILE;
    /* Seal the file's size, or a rank could shrink the file and crash the daemon with SIGBUS. */
    if (window->fd < 0 || ftruncate(window->fd, (off_t)window->bytes) ||
        fcntl(window->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return errno;
    while (fallocate(window->fd, 0, 0, (off_t)lock_bytes))
        if (errno != EINTR)
            return errno;
    return map_locks(window);
}

static uint64_t key_of(const Hf__WindowOpen *request)
{
    return request->key ? request->key : request->context;
}

static int create(struct hf_job *job, const Hf__WindowOpen *request)
{
    struct hf_window *window = hf_allocate(sizeof *window);
    *window = (struct hf_window){.key = key_of(request),
                                 .flavor = request->flavor,
                                 .bytes = request->bytes,
                                 .group = hf_duplicate(request->group, request->n_group * sizeof *request->group),
                                 .n_group = request->n_group,
                                 .fd = -1};
    list_members(window, job, (struct hf_runs){request->neighbours, request->n_neighbours});
    bool too_many = hf_daemon.is_standing && job->windows.count >= STANDING_WINDOW_LIMIT;
    int problem = too_many || hf_memory_is_short() ? ENOMEM : make_memory(window);
    if (problem)
        destroy(window);
    else
        hf_map_put(&job->windows, window->key, window);
    return problem;
}

static struct hf_window_member *member_of(const struct hf_window *window, const struct hf_rank *rank)
{
    for (size_t i = 0; window && i < window->member_count; i++)
        if (window->members[i].proc == rank->id)
            return &window->members[i];
    return NULL;
}

/* Destroys the window if no rank has it open, or closes its memfd if no more ranks will open it. A standing daemon
 * keeps the memfd while it has descriptors to spare, since its next program must map the window again. */
static void tidy(struct hf_job *job, struct hf_window *window)
{
    bool open = false, expected = false;
    for (size_t i = 0; i < window->member_count; i++) {
        open |= window->members[i].state == HF_WINDOW_OPEN;
        expected |= window->members[i].state == HF_WINDOW_EXPECTED;
    }
    if (!open) {
        destroy(hf_map_remove(&job->windows, window->key));
        if (!job->windows.count)
            hf_map_clear(&job->windows);
    } else if (!expected && window->fd >= 0 &&
               !(hf_daemon.is_standing && hf_descriptor_fits(window->fd, HF_FOR_CONNECTIONS))) {
        close(window->fd);
        window->fd = -1;
    }
}

void hf_window_open(struct hf_rank *rank, const Hf__WindowOpen *request)
{
    struct hf_job *job = rank->job;
    if (!hf_connected_runs_valid(job, HF_RUNS_OF(request)) || !hf_runs_contain(HF_RUNS_OF(request), rank->id)) {
        hf_rank_kill(rank, "it sent a malformed request for a window");
        return;
    }
    int problem = hf_map_get(&job->windows, key_of(request)) ? 0 : create(job, request);
    struct hf_window *window = hf_map_get(&job->windows, key_of(request));
    struct hf_window_member *member = member_of(window, rank);
    if (!problem && (!member || member->state != HF_WINDOW_EXPECTED || window->bytes != request->bytes))
        problem = EINVAL;
    Hf__WindowOpened *opened = HF_MESSAGE(WindowOpened, window_opened, .problem = problem);
    hf_stream_send_fds(rank->stream, HF_NOTICE(WINDOW_OPENED, .window_opened = opened), problem ? NULL : &window->fd,
                       !problem);
    if (problem)
        return;
    HF_CRASH_POINT("window.registered");
    member->state = HF_WINDOW_OPEN;
    tidy(job, window);
}

void hf_window_close(struct hf_rank *rank, uint64_t key)
{
    struct hf_window *window = hf_map_get(&rank->job->windows, key);
    struct hf_window_member *member = member_of(window, rank);
    if (!member)
        return;
    HF_CRASH_POINT("window.closing");
    member->state = HF_WINDOW_CLOSED;
    tidy(rank->job, window);
}

/* Releases the locks that a dead rank held on a window from MPI_Win_allocate or MPI_Win_allocate_shared, whose memory
 * the rank accessed directly. On any other window, the target must first apply the dead origin's operations, so the
 * target releases the lock itself. */
static void break_locks(const struct hf_job *job, const struct hf_window *window, uint32_t dead)
{
    if (window->flavor != HF__WINDOW_FLAVOR__WINDOW_ALLOCATED && window->flavor != HF__WINDOW_FLAVOR__WINDOW_SHARED)
        return;
    for (size_t i = 0; i < window->member_count; i++) {
        hf_locks_break(hf_locks_at(window->memory, window->size, i), window->size, dead);
        HF_CRASH_POINT("window.lock_broken");
        if (window->members[i].state == HF_WINDOW_OPEN && window->members[i].rank != dead)
            hf_mailbox_flush(hf_rank_find(job, window->members[i].proc));
    }
}

void hf_windows_rank_gone(struct hf_rank *rank)
{
    uint64_t *keys = NULL;
    size_t count = 0;
    HF_MAP_EACH (window, &rank->job->windows, struct hf_window) {
        const struct hf_window_member *member = member_of(window, rank);
        if (member && member->state == HF_WINDOW_OPEN)
            break_locks(rank->job, window, member->rank);
        if (member)
            *HF_APPEND(keys, count) = window->key;
    }
    while (count--)
        hf_window_close(rank, keys[count]);
    free(keys);
}

void hf_windows_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_MAP (archive, window, job->windows, struct hf_window) {
        HF_ARCHIVE(archive, window->key, window->flavor, window->size, window->bytes);
        HF_ARCHIVE_VALUES(archive, window->group, window->n_group);
        HF_ARCHIVE_ARRAY (archive, member, window->members, window->member_count)
            HF_ARCHIVE(archive, member->proc, member->rank, member->state);
        HF_ARCHIVE_FD(archive, window->fd);
        if (window->fd < 0)
            hf_archive_fail(archive, "job %" PRIx64 " has too many windows for the daemon's limit of open files",
                            job->id);
        else if (hf_archive_resumes(archive) && map_locks(window))
            hf_archive_fail(archive, "cannot map a window: %m");
    }
}
