#include "launcher/undo/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "launcher/undo/epochs.h"
#include "launcher/undo/record.h"
#include "proto/base/folder.h"
#include "proto/base/util.h"

/* A path that has changed in the epoch. */
struct change {
    char key[HF_UNDO_KEY_LENGTH + 1];
    struct hf_undo_record record;
    char *path; /* for a symbolic link, the old target follows the path's zero byte */
};

struct changes {
    struct change *all;
    size_t count;
};

static char problem[PATH_MAX + 256];

static bool fail(const char *path)
{
    snprintf(problem, sizeof problem, "cannot put %s back as it was: %m", path);
    return false;
}

static bool add_change(int folder, const char *name, void *data)
{
    struct changes *changes = data;
    if (strchr(name, '.') || strlen(name) != HF_UNDO_KEY_LENGTH)
        return true;
    char texts[2 * PATH_MAX + 2] = "";
    struct change change;
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_record = read(fd, &change.record, sizeof change.record) == sizeof change.record;
    ssize_t size = read(fd, texts, sizeof texts - 2);
    close(fd);
    errno = EBADMSG;
    if (!has_record || change.record.format != HF_UNDO_FORMAT || size <= 0 || *texts != '/')
        return false;
    struct change *all = reallocarray(changes->all, changes->count + 1, sizeof change);
    changes->all = all ? all : changes->all;
    if (!all || !(change.path = malloc((size_t)size + 2)))
        return false;
    memcpy(change.path, texts, (size_t)size + 2);
    memcpy(change.key, name, sizeof change.key);
    all[changes->count++] = change;
    return true;
}

static int compare_paths(const void *one, const void *other)
{
    return strcmp(((const struct change *)one)->path, ((const struct change *)other)->path);
}

static int compare_keys(const void *one, const void *other)
{
    return strncmp(one, other, HF_UNDO_KEY_LENGTH);
}

/* Removes what is now at the path, unless it has the same type as before and so can be restored in place. Restoring a
 * regular file in place matters because a wrapper script may have it open. A symbolic link, or a hard link to another
 * file, is always removed. */
static bool clear(const struct change *change)
{
    struct stat status;
    if (lstat(change->path, &status))
        return errno == ENOENT || errno == ENOTDIR || fail(change->path);
    bool is_other_file = S_ISREG(status.st_mode) && status.st_nlink > 1 && status.st_ino != change->record.inode;
    if ((status.st_mode & S_IFMT) == (change->record.mode & S_IFMT) && !S_ISLNK(status.st_mode) && !is_other_file)
        return true;
    /* A folder that the job created is left in place, without an error, if someone else has put a file in it. */
    return !remove(change->path) || errno == ENOENT || (errno == ENOTEMPTY && !change->record.mode) ||
           fail(change->path);
}

static bool copy_back(int folder, const char *name, const char *path, uint64_t offset)
{
    int from = openat(folder, name, O_RDONLY | O_CLOEXEC), to = from < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC);
    bool good = (to >= 0 && lseek(to, (off_t)offset, SEEK_SET) >= 0 && hf_undo_copy(from, 0, UINT64_MAX, to)) ||
                (from < 0 && errno == ENOENT) || fail(path);
    if (from >= 0)
        close(from);
    return to >= 0 && close(to) ? fail(path) : good;
}

static bool remake(int folder, const struct change *change)
{
    const char *path = change->path;
    mode_t mode = change->record.mode;
    if (S_ISDIR(mode))
        return !mkdir(path, mode & ALLPERMS) || errno == EEXIST || fail(path);
    if (S_ISLNK(mode))
        return !symlink(path + strlen(path) + 1, path) || fail(path);
    if (!S_ISREG(mode))
        return true;
    char whole[HF_UNDO_KEY_LENGTH + sizeof HF_UNDO_WHOLE];
    snprintf(whole, sizeof whole, "%s" HF_UNDO_WHOLE, change->key);
    if (mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) && errno != EEXIST)
        return fail(path);
    if (access(path, W_OK))
        chmod(path, (mode & ALLPERMS) | S_IWUSR);
    return copy_back(folder, whole, path, 0);
}

static bool copy_block_back(int folder, const char *name, void *data)
{
    const struct changes *changes = data;
    const struct change *change = bsearch(name, changes->all, changes->count, sizeof *change, compare_keys);
    if (!change || !name[HF_UNDO_KEY_LENGTH] || !strcmp(name + HF_UNDO_KEY_LENGTH, HF_UNDO_WHOLE))
        return true;
    return copy_back(folder, name, change->path,
                     strtoull(name + HF_UNDO_KEY_LENGTH + 1, NULL, 10) * HF_UNDO_BLOCK_BYTES);
}

static bool finish(const struct change *change)
{
    const struct hf_undo_record *record = &change->record;
    if (!S_ISREG(record->mode))
        return true;
    if (truncate(change->path, (off_t)record->size))
        return fail(change->path);
    /* Ignore errors from chmod and utimensat. They fail on another user's file, whose contents are restored anyway. */
    chmod(change->path, record->mode & ALLPERMS);
    utimensat(AT_FDCWD, change->path,
              (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {record->modified_s, record->modified_ns}}, 0);
    return true;
}

static bool undo_changes(int folder, struct changes *changes)
{
    bool good = true;
    /* Sorting by path puts each folder before its contents. So remove in reverse order, and recreate in order. */
    qsort(changes->all, changes->count, sizeof *changes->all, compare_paths);
    for (size_t i = changes->count; good && i--;)
        good = clear(&changes->all[i]);
    for (size_t i = 0; good && i < changes->count; i++)
        good = remake(folder, &changes->all[i]);
    qsort(changes->all, changes->count, sizeof *changes->all, compare_keys);
    good = good && hf_folder_each(folder, copy_block_back, changes);
    for (size_t i = 0; good && i < changes->count; i++)
        good = finish(&changes->all[i]);
    return good;
}

static bool undo_epoch(enum hf_root root, uint64_t epoch, bool stays)
{
    struct changes changes = {0};
    int folder = hf_epoch_open(root, epoch, false);
    bool good = (folder >= 0 && hf_folder_each(folder, add_change, &changes)) || fail(hf_root_path(root));
    good = good && (!changes.count || undo_changes(folder, &changes));
    /* Delete each path's record first, and its saved blocks afterwards. Otherwise an undo that is repeated after a
     * crash could find a record without its blocks, and restore the file wrongly. */
    if (good && changes.count && stays) {
        for (size_t i = 0; i < changes.count; i++)
            unlinkat(folder, changes.all[i].key, 0);
        hf_epoch_empty(folder);
    } else if (good && !stays) {
        hf_epoch_remove(root, epoch);
    }
    while (changes.count)
        free(changes.all[--changes.count].path);
    free(changes.all);
    if (folder >= 0)
        close(folder);
    return good;
}

const char *hf_undo_check(uint64_t first, bool was_kept)
{
    uint64_t epoch = UINT64_MAX;
    bool has_first = false, has_any = false;
    while (hf_epoch_before(HF_SHARED_ROOT, &epoch) && epoch >= first) {
        has_first |= epoch == first;
        has_any = true;
        if (hf_epoch_is_spoiled(HF_SHARED_ROOT, epoch))
            return was_kept ? "cannot take the job's files back, since a change to one could not be logged"
                            : "cannot take the job's files back, since it has run on without logging its changes";
    }
    if (!first && has_any && !has_first)
        return "cannot go back to its start, and its snapshots were lost with its nodes; --checkpoint-dir keeps them";
    if (has_first || !was_kept || !first)
        return NULL;
    snprintf(problem, sizeof problem, "cannot find the log of the job's files in %s, which all nodes must share",
             hf_root_path(HF_SHARED_ROOT));
    return problem;
}

static bool undo_root(enum hf_root root, int folder, uint64_t first, const char *once)
{
    if (once && !faccessat(folder, once, F_OK, 0))
        return true;
    const char *obstacle = once && root == HF_SHARED_ROOT ? hf_undo_check(first, true) : NULL;
    if (obstacle) {
        snprintf(problem, sizeof problem, "%s", obstacle);
        return false;
    }
    for (uint64_t epoch = UINT64_MAX; hf_epoch_before(root, &epoch) && epoch >= first;)
        if (!undo_epoch(root, epoch, epoch == first))
            return false;
    return !once || !mknodat(folder, once, S_IFREG | 0600, 0) || errno == EEXIST || fail(hf_root_path(root));
}

const char *hf_undo(uint64_t first, const char *once)
{
    for (enum hf_root root = 0; root < HF_ROOTS; root++) {
        /* With `once`, create the root directory if it is missing, since the file that marks this undo as done goes
         * there. Without that file, a process that starts later would undo what the earlier ones have written since. */
        int folder = hf_root_open(root, once && (root == HF_SHARED_ROOT || hf_root_for(true) == root));
        if (folder < 0 && errno == ENOENT)
            continue;
        int lock = folder < 0 ? -1 : openat(folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        while (lock >= 0 && flock(lock, LOCK_EX) && errno == EINTR)
            continue;
        bool good = lock < 0 ? fail(hf_root_path(root)) : undo_root(root, folder, first, once);
        if (lock >= 0)
            close(lock);
        if (folder >= 0)
            close(folder);
        if (!good)
            return problem;
    }
    return NULL;
}
