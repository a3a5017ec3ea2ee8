#include "daemon/base/resources.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "proto/base/memory.h"
#include "proto/loop/stream.h"

enum {
    /* The reserve is memory that is set aside in slices, to be freed when malloc fails. It is never touched, so it
     * takes only address space. A failed malloc frees one slice rather than all: if the kernel does not overcommit,
     * other processes could take any freed memory that the daemon does not use at once. */
    SLICE_BYTES = HF_MIB,
    STANDING_SLICES = 128,
    PRIVATE_SLICES = 16,
    /* Memory that must be free before a job starts. Starting a job calls hwloc and libc, which use malloc directly and
     * cannot draw on the reserve. */
    HEADROOM_BYTES = 4 * HF_MIB,
    PIECE_BYTES = 64 * HF_KIB,
    /* Memory that must be free at start-up, chiefly for the stacks of libuv's threads. libuv aborts without them. */
    STARTING_BYTES = 64 * HF_MIB,
    /* How many copies of an incoming message must fit in memory. The daemon copies it into the job's record and into
     * messages to neighbouring daemons. */
    COPIES = 16,
    SHORT_BOUND_DIVISOR = 64,
};

static pthread_mutex_t reserve_lock = PTHREAD_MUTEX_INITIALIZER;
static void *slices[STANDING_SLICES];
static size_t slice_count;
static _Atomic bool is_short;

static void release_slice(void)
{
    is_short = true;
    pthread_mutex_lock(&reserve_lock);
    void *slice = slice_count ? slices[--slice_count] : NULL;
    pthread_mutex_unlock(&reserve_lock);
    if (!slice) {
        hf_log("out of memory, and its reserve is spent; exiting");
        hf_log_flush();
        _exit(1);
    }
    free(slice);
}

static bool fill_reserve(void)
{
    size_t wanted = hf_daemon.is_standing ? STANDING_SLICES : PRIVATE_SLICES;
    pthread_mutex_lock(&reserve_lock);
    while (slice_count < wanted && (slices[slice_count] = malloc(SLICE_BYTES)))
        slice_count++;
    bool full = slice_count == wanted;
    pthread_mutex_unlock(&reserve_lock);
    return full;
}

static bool heap_has(size_t bytes)
{
    /* Volatile, or the compiler optimizes the malloc and free away. */
    void *volatile trial = malloc(bytes);
    bool has = trial;
    free(trial);
    return has;
}

/* Whether `bytes` can be allocated, in one block or else in small ones: the memory freed by old jobs is fragmented. */
static bool heap_has_in_pieces(size_t bytes)
{
    if (heap_has(bytes))
        return true;
    void **pieces = NULL, **piece;
    size_t taken = 0;
    for (; taken < bytes && (piece = malloc(PIECE_BYTES)); taken += PIECE_BYTES) {
        *piece = pieces;
        pieces = piece;
    }
    while ((piece = pieces)) {
        pieces = *piece;
        free(piece);
    }
    return taken >= bytes;
}

bool hf_memory_is_short(void)
{
    return is_short;
}

bool hf_memory_can_take(size_t bytes)
{
    if (!is_short && !heap_has_in_pieces(HEADROOM_BYTES))
        is_short = true;
    if (!is_short && (!bytes || heap_has(HEADROOM_BYTES + bytes * COPIES)))
        return true;
    errno = ENOMEM;
    return false;
}

size_t hf_memory_bound(size_t when_ample)
{
    return is_short ? when_ample / SHORT_BOUND_DIVISOR : when_ample;
}

void hf_resources_tick(void)
{
    static bool was_short;
    /* End a memory shortage only when the reserve is full and twice HEADROOM_BYTES is free. With less, the next job
     * would bring the shortage back. */
    if (!fill_reserve())
        is_short = true;
    else if (was_short && heap_has_in_pieces((size_t)2 * HEADROOM_BYTES))
        is_short = false;
    if (is_short != was_short)
        hf_log("%s", was_short ? "has enough memory again" : "is short of memory, and refuses new work");
    was_short = is_short;
}

static void do_nothing(HF_UNUSED uv_work_t *work)
{
}

void hf_resources_start_threads(void)
{
    static uv_work_t work;
    if (!work.loop)
        uv_queue_work(hf_daemon.loop, &work, do_nothing, NULL);
}

size_t hf_descriptor_limit(void)
{
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}

bool hf_descriptor_fits(int fd, enum hf_share share)
{
    if (fd >= 0 && (size_t)fd < hf_descriptor_limit() / 16 * share)
        return true;
    errno = EMFILE;
    return false;
}

static bool may_keep_for_job(int fd)
{
    return hf_descriptor_fits(fd, HF_FOR_JOBS);
}

static void *resize(void *memory, size_t size)
{
    return hf_reallocate(memory, size, 1);
}

static void *allocate(size_t size)
{
    return resize(NULL, size);
}

static void *allocate_zeroed(size_t count, size_t size)
{
    return hf_allocate(count * size);
}

static void *resize_for_tls(void *memory, size_t size, HF_UNUSED const char *file, HF_UNUSED int line)
{
    return resize(memory, size);
}

static void *allocate_for_tls(size_t size, HF_UNUSED const char *file, HF_UNUSED int line)
{
    return allocate(size);
}

static void free_for_tls(void *memory, HF_UNUSED const char *file, HF_UNUSED int line)
{
    free(memory);
}

bool hf_resources_start(void)
{
    static const struct hf_stream_guard guard = {hf_memory_can_take, may_keep_for_job};
    hf_memory_set_relief(release_slice);
    hf_streams_set_guard(&guard);
    /* Give libuv and OpenSSL the daemon's allocator, which falls back on the memory reserve. On a failed malloc, libuv
     * would abort and OpenSSL would drop a link. */
    uv_replace_allocator(allocate, resize, allocate_zeroed, free);
    CRYPTO_set_mem_functions(allocate_for_tls, resize_for_tls, free_for_tls);
    /* A private daemon fills its reserve only at its first tick, so that a short job does not spend time on it. */
    return !hf_daemon.is_standing || (fill_reserve() && heap_has(STARTING_BYTES));
}
