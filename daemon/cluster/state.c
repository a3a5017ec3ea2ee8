#include "daemon/cluster/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/background.h"
#include "daemon/base/daemon.h"
#include "daemon/base/folders.h"
#include "daemon/cluster/nodes.h"
#include "proto/layout/checkpoint.h"

/* The state file's first line has LABEL, the format's version and a checksum. The rest of the file, which the checksum
 * covers, is an encoded SavedState. */
#define LABEL "holdfast-state "
#define FILE_NAME "cluster"
#define DRAFT_NAME "cluster.new"

enum { FORMAT_VERSION = 1, RETRY_MS = 5000 };

struct draft {
    ProtobufCBinaryData bytes;
    uint64_t number;
    int cause;
};

static const char *folder_path;
static int folder = -1, lock = -1;
static Hf__LastView *last_view;
static uint64_t changes; /* the number of calls to hf_state_save */
static struct hf_timer *timer;
static struct draft in_work;
static bool working, failing;

static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t changes_on_disk;

/* Computes an FNV-1a hash. The file's format depends on it, so this does not use hf_hash_text, which may change. */
static uint64_t checksum(ProtobufCBinaryData bytes)
{
    uint64_t sum = 0xcbf29ce484222325u;
    for (size_t i = 0; i < bytes.len; i++)
        sum = (sum ^ bytes.data[i]) * 0x100000001b3u;
    return sum;
}

static char *parse(char *text, size_t size, Hf__LastView **last)
{
    char version[8] = "1", digits[17] = "", *end = memchr(text, '\n', size);
    int fields = sscanf(text, LABEL "%7[0-9] %16[0-9a-f]", version, digits);
    if (strtol(version, NULL, 10) != FORMAT_VERSION)
        return hf_format("%s/" FILE_NAME " has format %s, and this release reads format %d", folder_path, version,
                         FORMAT_VERSION);
    Hf__SavedState *state = NULL;
    if (fields == 2 && end) {
        ProtobufCBinaryData bytes = {size - (size_t)(end + 1 - text), (uint8_t *)end + 1};
        if (strtoull(digits, NULL, 16) == checksum(bytes))
            state = hf_message_decode(&hf__saved_state__descriptor, bytes);
    }
    bool whole = state && state->last && state->table;
    if (whole) {
        *last = hf_message_copy(state->last);
        hf_nodes_merge(0, state->table);
    }
    hf_message_free(state);
    return whole ? NULL
                 : hf_format("%s/" FILE_NAME " is damaged; remove it, and start with --join to get the cluster's state",
                             folder_path);
}

char *hf_state_open(const char *directory, Hf__LastView **last)
{
    folder_path = directory;
    if (!hf_make_folders(directory) || (folder = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        faccessat(folder, ".", W_OK, AT_EACCESS))
        return hf_format("cannot use the state folder %s: %s", directory, strerror(errno));
    /* Use lockf rather than flock: children do not inherit the lock, so it is released as soon as the daemon ends. */
    lock = openat(folder, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0 || lockf(lock, F_TLOCK, 0))
        return lock >= 0 && (errno == EAGAIN || errno == EACCES)
                   ? hf_format("another daemon is using the state folder %s", directory)
                   : hf_format("cannot lock the state folder %s: %s", directory, strerror(errno));
    int fd = openat(folder, FILE_NAME, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        *last = hf_message_copy(HF_MESSAGE(LastView, last_view, ));
        return NULL;
    }
    struct stat file = {0};
    bool readable = fd >= 0 && !fstat(fd, &file);
    size_t size = (size_t)HF_MIN(file.st_size, 4 * HF_MESSAGE_LIMIT);
    char *text = hf_allocate(size + 1);
    char *problem = readable && hf_read_at(fd, text, size, 0)
                        ? parse(text, size, last)
                        : hf_format("cannot read %s/" FILE_NAME ": %s", directory, strerror(errno));
    free(text);
    if (fd >= 0)
        close(fd);
    return problem;
}

static struct draft make_draft(void)
{
    Hf__SavedState *state = HF_MESSAGE(SavedState, saved_state, .last = last_view, .table = hf_nodes_export());
    struct draft draft = {.bytes = hf_message_encode(state), .number = changes};
    hf_message_free(state->table);
    return draft;
}

static bool replace_file(ProtobufCBinaryData bytes)
{
    int fd = openat(folder, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool written = dprintf(fd, LABEL "%d %016" PRIx64 "\n", FORMAT_VERSION, checksum(bytes)) > 0 &&
                   hf_write_all(fd, bytes.data, bytes.len) && !fsync(fd);
    int cause = errno;
    close(fd);
    errno = cause;
    return written && !renameat(folder, DRAFT_NAME, folder, FILE_NAME) && !fsync(folder);
}

/* Writes `draft`, an encoded copy of the state, unless a newer copy is on disk. Frees its bytes. May run on any
 * thread. */
static void write_draft(struct draft *draft)
{
    pthread_mutex_lock(&file_lock);
    if (draft->number > changes_on_disk) {
        if (replace_file(draft->bytes))
            changes_on_disk = draft->number;
        else
            draft->cause = errno;
    }
    pthread_mutex_unlock(&file_lock);
    free(draft->bytes.data);
}

static void report(int cause)
{
    if (cause && !failing)
        hf_log("cannot save the state in %s: %s", folder_path, strerror(cause));
    failing = cause;
}

static void write_in_background(HF_UNUSED uv_work_t *work)
{
    write_draft(&in_work);
}

static void start_writing(void *data);

static void on_written(HF_UNUSED uv_work_t *work, HF_UNUSED int status)
{
    working = false;
    report(in_work.cause);
    if (in_work.cause || in_work.number < changes)
        hf_timer_start(&timer, in_work.cause ? RETRY_MS : 0, start_writing, NULL);
}

static void start_writing(HF_UNUSED void *data)
{
    static uv_work_t work;
    working = true;
    in_work = make_draft();
    uv_queue_work(hf_daemon.loop, &work, write_in_background, on_written);
}

void hf_state_save(const Hf__LastView *last)
{
    hf_message_free(last_view);
    last_view = hf_message_copy(last);
    changes++;
    if (!working && !timer)
        hf_timer_start(&timer, hf_background_pause_ms(), start_writing, NULL);
}

void hf_state_flush(void)
{
    if (!changes)
        return;
    struct draft draft = make_draft();
    write_draft(&draft);
    report(draft.cause);
}

void hf_state_serialize(struct hf_archive *archive)
{
    folder_path = hf_daemon.state_directory;
    HF_ARCHIVE_FD(archive, folder);
    HF_ARCHIVE_FD(archive, lock);
}
