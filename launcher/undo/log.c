#include "launcher/undo/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "launcher/undo/epochs.h"
#include "launcher/undo/record.h"
#include "proto/base/file_systems.h"
#include "proto/base/folder.h"
#include "proto/base/util.h"

enum { NAME_BYTES = 64, REMEMBERED_FILES = 6, DEEPEST_TREE = 64, COPY_STEP_BYTES = 1 << 30 };

/* The state for logging one path in the current epoch. `key` is the path's hash, which names its files in the log. */
struct entry {
    const char *path;
    char key[HF_UNDO_KEY_LENGTH + 1];
    int epoch_folder;
    bool syncs; /* the log is on a network file system, so unsynced data would be lost with this node */
    struct hf_undo_record record;
};

/* A per-thread cache of which bytes of each recently written file are already saved in the undo log. With it, most
 * writes need not read the log. A larger one would have every program executed twice (launcher/audit/static_tls.h). */
static _Thread_local struct remembered {
    uint64_t device, inode, epoch_stamp;
    uint64_t old_size, saved_from, saved_to;
} remembered[REMEMBERED_FILES] __attribute__((tls_model("initial-exec")));

/* glibc's list of open streams. */
extern FILE *_IO_list_all; // NOLINT(bugprone-reserved-identifier)

static void give_up(const char *path)
{
    static uint64_t warned_in = UINT64_MAX;
    const char *cause = strerrordesc_np(errno);
    hf_epoch_spoil(hf_epoch_now(false));
    if (warned_in == hf_epoch_now(false))
        return;
    warned_in = hf_epoch_now(false);
    char line[512];
    int length = snprintf(line, sizeof line,
                          "holdfast: cannot log a change to %.200s (%s), so the job cannot go back until its next "
                          "snapshot\n",
                          path, cause);
    for (int i = 0; i + 1 < length; i++)
        line[i] = line[i] >= ' ' && line[i] <= '~' ? line[i] : '?';
    (void)!write(STDERR_FILENO, line, (size_t)length);
}

bool hf_undo_copy(int from, off_t offset, uint64_t size, int to)
{
    while (size) {
        /* Try copy_file_range first, since it can share blocks. It fails between file systems, where sendfile works. */
        ssize_t copied = copy_file_range(from, &offset, to, NULL, HF_MIN(size, COPY_STEP_BYTES), 0);
        if (copied < 0)
            copied = sendfile(to, from, &offset, HF_MIN(size, COPY_STEP_BYTES));
        if (!copied || (copied < 0 && errno != EINTR))
            return !copied;
        size -= (uint64_t)HF_MAX(copied, 0);
    }
    return true;
}

static bool exists(const struct entry *entry, const char *suffix)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s%s", entry->key, suffix);
    return !faccessat(entry->epoch_folder, name, F_OK, 0);
}

struct draft {
    char name[NAME_BYTES];
    int fd;
};

static bool begin_draft(const struct entry *entry, struct draft *draft)
{
    uint64_t random = 0;
    (void)!getrandom(&random, sizeof random, 0);
    snprintf(draft->name, sizeof draft->name, ".%" PRIx64, random);
    return (draft->fd = openat(entry->epoch_folder, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0;
}

/* Closes the temporary file `draft`, and links it into the log under the name `entry->key` plus `suffix`. The draft is
 * discarded if `is_whole` is false, `suffix` is NULL, or another process has already logged that name. */
static bool end_draft(const struct entry *entry, struct draft *draft, bool is_whole, const char *suffix)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s%s", entry->key, suffix ? suffix : "");
    bool good =
        is_whole &&
        (!suffix || ((!entry->syncs || !fdatasync(draft->fd)) &&
                     (!linkat(entry->epoch_folder, draft->name, entry->epoch_folder, name, 0) || errno == EEXIST)));
    int cause = errno;
    close(draft->fd);
    unlinkat(entry->epoch_folder, draft->name, 0);
    errno = cause;
    return good;
}

static bool write_record(const struct entry *entry, bool was_absent)
{
    char target[PATH_MAX] = "";
    struct stat status = {0};
    if (!was_absent && lstat(entry->path, &status) && errno != ENOENT)
        return false;
    if (S_ISLNK(status.st_mode) && readlink(entry->path, target, sizeof target - 1) < 0)
        return false;
    struct hf_undo_record record = {HF_UNDO_FORMAT, status.st_mode,        (uint64_t)status.st_size,
                                    status.st_ino,  status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    struct iovec parts[] = {
        {&record, sizeof record}, {(char *)entry->path, strlen(entry->path) + 1}, {target, strlen(target) + 1}};
    struct draft draft;
    ssize_t size = (ssize_t)(parts[0].iov_len + parts[1].iov_len + parts[2].iov_len);
    return begin_draft(entry, &draft) &&
           end_draft(entry, &draft, (errno = ENOSPC, writev(draft.fd, parts, 3) == size), "");
}

static bool read_record(struct entry *entry)
{
    int fd = openat(entry->epoch_folder, entry->key, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool good = read(fd, &entry->record, sizeof entry->record) == sizeof entry->record;
    close(fd);
    return good;
}

static bool save_bytes(const struct entry *entry, int fd, uint64_t offset, uint64_t size, const char *suffix)
{
    struct draft draft;
    if (exists(entry, suffix))
        return true;
    if (!begin_draft(entry, &draft))
        return false;
    bool is_whole = hf_undo_copy(fd, (off_t)offset, size, draft.fd);
    /* Discard this copy if another process has saved the whole file meanwhile. That process may have gone on to
     * overwrite the bytes while they were being copied here. */
    return end_draft(entry, &draft, is_whole, exists(entry, HF_UNDO_WHOLE) ? NULL : suffix);
}

/* Saves the file's old bytes in [from, to). `open_fd` is the program's descriptor of the file, or -1. The bytes are
 * read through it if possible, since closing a second descriptor would release the program's POSIX locks on the
 * file. */
static bool save_range(const struct entry *entry, int open_fd, uint64_t from, uint64_t to)
{
    uint64_t size = S_ISREG(entry->record.mode) ? entry->record.size : 0;
    if (from >= HF_MIN(to, size) || exists(entry, HF_UNDO_WHOLE))
        return true;
    bool is_usable = open_fd >= 0 && (fcntl(open_fd, F_GETFL) & (O_ACCMODE | O_DIRECT)) == O_RDWR;
    int fd = is_usable ? open_fd : open(entry->path, O_RDONLY | O_CLOEXEC);
    bool good = fd >= 0;
    if (good && from < HF_UNDO_BLOCK_BYTES && to >= size) {
        good = save_bytes(entry, fd, 0, size, HF_UNDO_WHOLE);
    } else {
        for (uint64_t block = from / HF_UNDO_BLOCK_BYTES; good && block * HF_UNDO_BLOCK_BYTES < HF_MIN(to, size);
             block++) {
            char suffix[24];
            snprintf(suffix, sizeof suffix, ".%" PRIu64, block);
            good = save_bytes(entry, fd, block * HF_UNDO_BLOCK_BYTES, HF_UNDO_BLOCK_BYTES, suffix);
        }
    }
    if (fd >= 0 && !is_usable)
        close(fd);
    return good || exists(entry, HF_UNDO_WHOLE);
}

/* Records the state of the absolute `path`, and saves its old bytes in [from, to). Returns the size that the file had
 * at the start of the epoch. */
static uint64_t save(const char *path, bool is_local, bool was_absent, int fd, uint64_t from, uint64_t to)
{
    if (hf_path_is_in_log(path))
        return 0;
    struct entry entry = {.path = path, .epoch_folder = hf_epoch_open(hf_root_for(is_local), hf_epoch_now(true), true)};
    XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
    snprintf(entry.key, sizeof entry.key, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    struct statfs system;
    entry.syncs = !fstatfs(entry.epoch_folder, &system) && !hf_file_system_is_local(&system);
    if (entry.epoch_folder < 0 || !(read_record(&entry) || (write_record(&entry, was_absent) && read_record(&entry))) ||
        !save_range(&entry, fd, from, to))
        give_up(path);
    if (entry.epoch_folder >= 0)
        close(entry.epoch_folder);
    return S_ISREG(entry.record.mode) ? entry.record.size : 0;
}

/* Finds the path of an open file or folder. Returns false if it has none, or is under /proc or /sys. */
static bool locate(int fd, char path[PATH_MAX], bool *is_local)
{
    char link[NAME_BYTES];
    struct statfs system;
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[HF_MAX(length, 0)] = '\0';
    if (*path != '/' || !strncmp(path, "/proc/", strlen("/proc/")) || !strncmp(path, "/sys/", strlen("/sys/")) ||
        fstatfs(fd, &system))
        return false;
    *is_local = hf_file_system_is_local(&system);
    return true;
}

/* Makes `path` absolute, and resolves symbolic links in all but its last component, which need not exist. */
static bool resolve(int folder, const char *path, char whole[PATH_MAX], bool *is_local)
{
    size_t end = strlen(path), start;
    while (end && path[end - 1] == '/')
        end--;
    for (start = end; start && path[start - 1] != '/';)
        start--;
    if (start == end || end - start > NAME_MAX || start >= PATH_MAX - 1)
        return false;
    snprintf(whole, PATH_MAX, "%.*s.", (int)start, path);
    int parent = openat(folder, whole, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return false;
    bool is_found = locate(parent, whole, is_local);
    close(parent);
    size_t length = strcmp(whole, "/") ? strlen(whole) : 0;
    return is_found && (size_t)snprintf(whole + length, PATH_MAX - length, "/%.*s", (int)(end - start), path + start) <
                           PATH_MAX - length;
}

bool hf_log_path(int folder, const char *path, bool follows, enum hf_change change)
{
    char whole[PATH_MAX];
    struct stat status = {0};
    bool is_local, is_found;
    int fd = follows ? openat(folder, path, O_PATH | O_CLOEXEC) : -1;
    if (fd >= 0) {
        is_found = !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_nlink && locate(fd, whole, &is_local);
        close(fd);
    } else {
        is_found = resolve(folder, path, whole, &is_local);
    }
    if (is_found)
        save(whole, is_local, change == HF_WAS_CREATED, -1, 0, change == HF_DESTROYS ? HF_TO_THE_END : 0);
    return is_found;
}

struct move {
    char from[PATH_MAX], to[PATH_MAX];
    bool is_local;
    int depth;
};

static void save_tree(struct move *move);

static bool save_child(HF_UNUSED int folder, const char *name, void *data)
{
    struct move *move = data;
    size_t from = strlen(move->from), to = strlen(move->to);
    if (HF_MAX(from, to) + strlen(name) + 2 > PATH_MAX || move->depth > DEEPEST_TREE) {
        errno = ENAMETOOLONG;
        return false;
    }
    sprintf(move->from + from, "/%s", name);
    sprintf(move->to + to, "/%s", name);
    move->depth++;
    save_tree(move);
    move->depth--;
    move->from[from] = move->to[to] = '\0';
    return true;
}

/* Saves both paths of a rename, and for a folder all the paths below them. The log is keyed by path, so renaming a
 * folder counts as a change to everything in it. */
static void save_tree(struct move *move)
{
    save(move->from, move->is_local, false, -1, 0, HF_TO_THE_END);
    save(move->to, move->is_local, false, -1, 0, HF_TO_THE_END);
    int folder = open(move->from, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    if (!hf_folder_each(folder, save_child, move))
        give_up(move->from);
    close(folder);
}

void hf_log_rename(int from_folder, const char *from, int to_folder, const char *to)
{
    struct move move;
    move.depth = 0;
    if (resolve(from_folder, from, move.from, &move.is_local) && resolve(to_folder, to, move.to, &move.is_local))
        save_tree(&move);
}

__attribute__((noinline)) static bool remember(struct remembered *known, int fd, uint64_t from, uint64_t to)
{
    char path[PATH_MAX];
    bool is_local;
    if (!locate(fd, path, &is_local))
        return false;
    known->old_size = save(path, is_local, false, fd, from, to);
    if (from >= HF_MIN(to, known->old_size))
        return true;
    from -= from % HF_UNDO_BLOCK_BYTES;
    to = HF_MIN(to, known->old_size) + HF_UNDO_BLOCK_BYTES - 1;
    to -= to % HF_UNDO_BLOCK_BYTES;
    bool adjoins = from <= known->saved_to && to >= known->saved_from;
    known->saved_from = adjoins ? HF_MIN(from, known->saved_from) : from;
    known->saved_to = adjoins ? HF_MAX(to, known->saved_to) : to;
    return true;
}

bool hf_log_write(int fd, int64_t offset, uint64_t size)
{
    /* Use statx with AT_STATX_DONT_SYNC, because fstat would make NFS flush the file. */
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_NLINK, &status) ||
        !S_ISREG(status.stx_mode) || !status.stx_nlink)
        return false;
    uint64_t device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
    struct remembered *known = &remembered[fd % REMEMBERED_FILES];
    if (known->device != device || known->inode != status.stx_ino || known->epoch_stamp != hf_epoch_stamp()) {
        *known = (struct remembered){0};
        if (!remember(known, fd, 0, 0))
            return false;
        *known = (struct remembered){device, status.stx_ino, hf_epoch_stamp(), known->old_size, 0, 0};
    }
    if (!known->old_size || (offset == HF_AT_POSITION && fcntl(fd, F_GETFL) & O_APPEND))
        return true;
    uint64_t from = (uint64_t)(offset == HF_AT_POSITION ? lseek(fd, 0, SEEK_CUR) : offset);
    uint64_t to = from >= known->old_size ? from : from + HF_MIN(size, known->old_size - from);
    if (from < to && (from < known->saved_from || to > known->saved_to))
        remember(known, fd, from, to);
    return true;
}

void hf_log_stream(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return;
    /* Log a read-write stream from offset 0. stdio reads ahead, so such a stream may write at a lower offset than the
     * descriptor's position. */
    bool reads = (flags & (O_ACCMODE | O_APPEND)) == O_RDWR;
    hf_log_write(fd, reads ? 0 : HF_AT_POSITION, HF_TO_THE_END);
}

static bool log_descriptor(HF_UNUSED int folder, const char *name, HF_UNUSED void *data)
{
    int fd = (int)strtol(name, NULL, 10), flags = fcntl(fd, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY)
        hf_log_write(fd, 0, 0);
    return true;
}

void hf_log_open_files(void)
{
    int folder = open("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || !hf_folder_each(folder, log_descriptor, NULL))
        give_up("the open files");
    if (folder >= 0)
        close(folder);
    for (const FILE *stream = _IO_list_all; stream; stream = stream->_chain)
        hf_log_stream(stream->_fileno);
}
