#include "daemon/checkpoint/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/base/resources.h"
#include "daemon/job/owner.h"
#include "proto/base/procs.h"

#define DEFAULT_CACHE "/var/tmp"

/* The largest size of an arena (a file that holds images). The limit exists because an arena's free ranges are recorded
 * as 32-bit page numbers. */
#define ARENA_BYTES_LIMIT ((uint64_t)UINT32_MAX * HF_PAGE_BYTES)

/* A file is opened in DEFAULT_CACHE only if the free space there is this many times the bytes that are needed. */
enum { DEFAULT_CACHE_MARGIN = 4 };

/* Punching a hole in a file blocks its writers, so large ranges are punched in pieces of this size. */
enum { PUNCHED_BYTES = 2 * HF_MIB };

struct hf_arena {
    int fd;
    bool on_disk;
    uint64_t end;
    struct hf_runs gaps; /* the free pages below `end` */
};

struct hf_pool {
    unsigned references;
    uint64_t job, file_limit;
    void (*on_news)(uint64_t job);
    struct hf_arena **arenas;
    size_t arena_count;

    /* The fields below are used to open a file on disk, for images that do not fit in memory. */
    Hf__Owner *owner;
    char *cache, *directory;
    bool has_disk, is_opening;
    int opened, opening_cause;
    uint64_t wanted;
};

struct chore {
    uv_work_t request;
    struct hf_pool *pool;
    void (*work)(void *data);
    void (*done)(void *data);
    void *data;
};

struct hf_pool *hf_pool_new(const struct hf_job *job, void (*on_news)(uint64_t job))
{
    /* If the cache folder was set by the administrator rather than by the job, open it with the daemon's rights, since
     * the job's owner may have no access to it. */
    bool is_daemons = !*job->spec->checkpoint_cache && hf_daemon.checkpoint_cache;
    const Hf__Owner *owner = is_daemons ? NULL : hf_owner_to_become(job);
    struct hf_pool *pool = hf_allocate(sizeof *pool);
    *pool = (struct hf_pool){.references = 1,
                             .job = job->id,
                             .file_limit = ARENA_BYTES_LIMIT,
                             .on_news = on_news,
                             .owner = owner ? hf_message_copy(owner) : NULL,
                             .cache =
                                 hf_format("%s", is_daemons ? hf_daemon.checkpoint_cache : job->spec->checkpoint_cache),
                             .directory = hf_format("%s", job->spec->checkpoint_directory)};
    struct rlimit own;
    if (!getrlimit(RLIMIT_FSIZE, &own))
        pool->file_limit = HF_MIN(pool->file_limit, own.rlim_cur);
    /* Ranks write to the pool's files too, so the job's RLIMIT_FSIZE applies as well as the daemon's. */
    if (job->owner->n_soft_limits > RLIMIT_FSIZE)
        pool->file_limit = HF_MIN(pool->file_limit, job->owner->soft_limits[RLIMIT_FSIZE]);
    return pool;
}

struct hf_pool *hf_pool_retain(struct hf_pool *pool)
{
    pool->references++;
    return pool;
}

void hf_pool_release(struct hf_pool *pool)
{
    if (--pool->references)
        return;
    for (size_t i = 0; i < pool->arena_count; i++) {
        hf_close_later(pool->arenas[i]->fd);
        hf_runs_clear(&pool->arenas[i]->gaps);
        free(pool->arenas[i]);
    }
    hf_message_free(pool->owner);
    free(pool->arenas);
    free(pool->cache);
    free(pool->directory);
    free(pool);
}

void hf_pool_tell_news(const struct hf_pool *pool)
{
    pool->on_news(pool->job);
}

static bool add_arena(struct hf_pool *pool, int fd, bool on_disk)
{
    if (fd >= 0 && !hf_descriptor_fits(fd, HF_FOR_JOBS)) {
        hf_close_later(fd);
        errno = EMFILE;
        return false;
    }
    if (fd >= 0)
        *HF_APPEND(pool->arenas, pool->arena_count) =
            hf_duplicate(&(struct hf_arena){.fd = fd, .on_disk = on_disk}, sizeof(struct hf_arena));
    pool->has_disk |= fd >= 0 && on_disk;
    return fd >= 0;
}

static int open_nameless(const char *folder)
{
    char *path = hf_format("%s/.holdfast-checkpoint-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

static bool default_cache_takes(uint64_t bytes)
{
    struct statfs disk;
    return !statfs(DEFAULT_CACHE, &disk) && disk.f_type != TMPFS_MAGIC && disk.f_type != RAMFS_MAGIC &&
           disk.f_bavail * (uint64_t)disk.f_bsize / DEFAULT_CACHE_MARGIN >= bytes;
}

/* Opens a nameless file in the cache folder or, failing that, in the checkpoint directory. Runs in a thread. */
static void open_on_disk(void *data, int problem)
{
    struct hf_pool *pool = data;
    pool->opened = -1;
    errno = problem ? problem : ENOMEM;
    if (!problem && *pool->cache)
        mkdir(pool->cache, 0700);
    if (!problem && (*pool->cache || default_cache_takes(pool->wanted)))
        pool->opened = open_nameless(*pool->cache ? pool->cache : DEFAULT_CACHE);
    if (!problem && pool->opened < 0 && *pool->directory)
        pool->opened = open_nameless(pool->directory);
    pool->opening_cause = pool->opened < 0 ? errno : 0;
}

static void on_opened(void *data)
{
    struct hf_pool *pool = data;
    pool->is_opening = false;
    if (!pool->opening_cause && !add_arena(pool, pool->opened, true))
        pool->opening_cause = errno;
    hf_pool_tell_news(pool);
    hf_pool_release(pool);
}

/* Starts to open a file for images on disk, and returns false with errno EAGAIN. If the previous attempt failed, sets
 * errno to its cause instead, and leaves the next attempt to the next call. */
static bool open_later(struct hf_pool *pool, uint64_t length)
{
    int cause = pool->is_opening ? 0 : pool->opening_cause;
    if (!pool->is_opening)
        pool->opening_cause = 0;
    if (!cause && !pool->is_opening) {
        pool->is_opening = true;
        pool->wanted = length;
        hf_owner_run_as(pool->owner, open_on_disk, on_opened, hf_pool_retain(pool));
    }
    errno = !cause ? EAGAIN : cause == EAGAIN ? ENOMEM : cause;
    return false;
}

static bool take_gap(struct hf_arena *arena, uint32_t pages, uint64_t *offset)
{
    for (size_t at = 0; at < arena->gaps.count; at += 2) {
        uint32_t *gap = arena->gaps.values + at;
        if (gap[1] < pages)
            continue;
        *offset = (uint64_t)gap[0] * HF_PAGE_BYTES;
        gap[0] += pages;
        if (!(gap[1] -= pages))
            memmove(gap, gap + 2, ((arena->gaps.count -= 2) - at) * sizeof *gap);
        return true;
    }
    return false;
}

static bool take_end(const struct hf_pool *pool, struct hf_arena *arena, uint64_t length, uint64_t *offset)
{
    uint64_t end = arena->end + length;
    if (end > pool->file_limit || !hf_file_may_reach(end))
        return false;
    *offset = arena->end;
    arena->end = end;
    return true;
}

static bool take_from(struct hf_pool *pool, struct hf_arena *arena, struct hf_space *space)
{
    space->arena = arena;
    space->extent.fd = arena->fd;
    if (take_gap(arena, (uint32_t)hf_pages_in(space->length), &space->extent.offset) ||
        take_end(pool, arena, space->length, &space->extent.offset))
        return hf_pool_retain(pool);
    space->arena = NULL;
    return false;
}

bool hf_pool_take(struct hf_pool *pool, bool on_disk, uint64_t length, struct hf_space *space)
{
    *space = (struct hf_space){.length = hf_pages_in(length) * HF_PAGE_BYTES, .on_disk = on_disk};
    if (space->length > pool->file_limit || !hf_file_may_reach(space->length)) {
        errno = EFBIG;
        return false;
    }
    for (size_t i = 0; i < pool->arena_count; i++)
        if (pool->arenas[i]->on_disk == on_disk && take_from(pool, pool->arenas[i], space))
            return true;
    if (on_disk)
        return open_later(pool, length);
    int fd = memfd_create("holdfast-checkpoint", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* The file gets its full length now, since growing it later would wait for any thread that is writing to it. The
     * length is sealed, since ranks map the file and would get SIGBUS if any rank truncated it. */
    if (fd >= 0 && !ftruncate(fd, (off_t)pool->file_limit))
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    return add_arena(pool, fd, false) && take_from(pool, pool->arenas[pool->arena_count - 1], space);
}

void hf_space_punch(struct hf_space space, uint64_t offset, uint64_t length)
{
    off_t at = (off_t)(space.extent.offset + offset), end = at + (off_t)length;
    for (; (at = lseek(space.extent.fd, at, SEEK_DATA)) >= 0 && at < end; at += PUNCHED_BYTES)
        if (fallocate(space.extent.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, HF_MIN(end - at, PUNCHED_BYTES)))
            break;
}

struct returned {
    struct hf_pool *pool;
    struct hf_space space;
};

static void empty_space(void *data)
{
    const struct returned *returned = data;
    hf_space_punch(returned->space, 0, returned->space.length);
}

static void on_emptied(void *data)
{
    struct returned *returned = data;
    struct hf_space space = returned->space;
    hf_runs_insert(&space.arena->gaps, (uint32_t)hf_pages_in(space.extent.offset), (uint32_t)hf_pages_in(space.length));
    hf_pool_release(returned->pool);
    free(returned);
}

void hf_pool_give_back(struct hf_pool *pool, struct hf_space space)
{
    if (space.arena)
        hf_pool_chore(pool, empty_space, on_emptied,
                      hf_duplicate(&(struct returned){pool, space}, sizeof(struct returned)));
}

static void run_chore(void *data, HF_UNUSED int problem)
{
    const struct chore *chore = data;
    chore->work(chore->data);
}

static void end_chore(void *data)
{
    struct chore *chore = data;
    chore->done(chore->data);
    hf_pool_release(chore->pool);
    free(chore);
}

static void run_queued(uv_work_t *request)
{
    run_chore(request, 0);
}

static void end_queued(uv_work_t *request, HF_UNUSED int status)
{
    end_chore(request);
}

void hf_pool_chore(struct hf_pool *pool, void (*work)(void *data), void (*done)(void *data), void *data)
{
    struct chore *chore = hf_allocate(sizeof *chore);
    *chore = (struct chore){.pool = hf_pool_retain(pool), .work = work, .done = done, .data = data};
    /* If the pool has a file on disk, run the work in a thread of its own. A hung disk would otherwise tie up libuv's
     * few worker threads, which other jobs need. */
    if (pool->has_disk)
        hf_owner_run_as(NULL, run_chore, end_chore, chore);
    else
        uv_queue_work(hf_daemon.loop, &chore->request, run_queued, end_queued);
}

static void serialize_arena(struct hf_archive *archive, struct hf_arena **arena)
{
    HF_ARCHIVE_SHARED (archive, "arena", *arena) {
        HF_ARCHIVE_FD(archive, (*arena)->fd);
        HF_ARCHIVE(archive, (*arena)->on_disk, (*arena)->end, (*arena)->gaps);
    }
}

void hf_pool_serialize(struct hf_archive *archive, struct hf_pool *pool)
{
    HF_ARCHIVE(archive, pool->has_disk, pool->opening_cause);
    HF_ARCHIVE_ARRAY (archive, arena, pool->arenas, pool->arena_count)
        serialize_arena(archive, arena);
}

void hf_space_serialize(struct hf_archive *archive, struct hf_pool *pool, struct hf_space *space)
{
    serialize_arena(archive, &space->arena);
    HF_ARCHIVE(archive, space->extent.fd, space->extent.offset, space->length, space->on_disk);
    if (hf_archive_loads(archive) && space->arena)
        hf_pool_retain(pool);
}
