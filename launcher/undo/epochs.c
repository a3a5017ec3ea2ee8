#include "launcher/undo/epochs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proto/base/file_systems.h"
#include "proto/base/folder.h"

/* An epoch whose changes cannot be undone is "spoiled". That is marked by the sticky bit on the epoch's folder, since a
 * mode can be changed even when the disk is full. */
enum { FOLDER_MODE = 0700, SPOILED_MODE = FOLDER_MODE | S_ISVTX, NAME_BYTES = 32 };

static char shared_path[PATH_MAX], local_path[HF_UNDO_LOCAL_PATH_BYTES];
static _Atomic uint64_t current, beginnings;
static bool is_told; /* this process is a rank, so hf_epoch_begin is called for each new epoch */

void hf_epochs_set_directory(const char *directory)
{
    snprintf(shared_path, sizeof shared_path, "%s", directory);
    hf_undo_local_path(local_path, shared_path);
}

bool hf_epochs_start(void)
{
    const char *setting = getenv(HF_UNDO_VARIABLE);
    char *rest = "";
    current = setting ? strtoull(setting, &rest, 10) : 0;
    if (rest[0] != ':' || rest[1] != '/')
        return false;
    hf_epochs_set_directory(rest + 1);
    return true;
}

void hf_epoch_begin(uint64_t epoch, const char *directory)
{
    if (directory)
        hf_epochs_set_directory(directory);
    current = epoch;
    beginnings++;
    is_told = true;
}

uint64_t hf_epoch_stamp(void)
{
    return beginnings;
}

uint64_t hf_epoch_now(bool looks)
{
    uint64_t newest = UINT64_MAX;
    if (looks && !is_told && hf_epoch_before(HF_SHARED_ROOT, &newest) && newest > current) {
        current = newest;
        beginnings++;
    }
    return current;
}

const char *hf_root_path(enum hf_root root)
{
    return root == HF_SHARED_ROOT ? shared_path : local_path;
}

enum hf_root hf_root_for(bool is_local_file)
{
    struct statfs system;
    if (!is_local_file)
        return HF_SHARED_ROOT;
    mkdir(shared_path, FOLDER_MODE);
    return !statfs(shared_path, &system) && hf_file_system_is_local(&system) ? HF_SHARED_ROOT : HF_LOCAL_ROOT;
}

bool hf_path_is_in_log(const char *path)
{
    for (enum hf_root root = 0; root < HF_ROOTS; root++) {
        size_t length = strlen(hf_root_path(root));
        if (!strncmp(path, hf_root_path(root), length) && (!path[length] || path[length] == '/'))
            return true;
    }
    return false;
}

int hf_root_open(enum hf_root root, bool makes)
{
    struct stat status;
    if (makes && mkdir(hf_root_path(root), FOLDER_MODE) && errno != EEXIST)
        return -1;
    int folder = open(hf_root_path(root), O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    /* Accept only a folder that this user owns. Another user could have created it in /var/tmp, and a forged log could
     * overwrite any of this user's files. */
    if (folder < 0 || (!fstat(folder, &status) && status.st_uid == geteuid()))
        return folder;
    close(folder);
    errno = EPERM;
    return -1;
}

int hf_epoch_open(enum hf_root root, uint64_t epoch, bool makes)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%" PRIu64, epoch);
    int parent = hf_root_open(root, makes);
    if (parent < 0)
        return -1;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && makes && (!mkdirat(parent, name, FOLDER_MODE) || errno == EEXIST))
        folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    close(parent);
    return folder;
}

struct search {
    uint64_t below, newest;
    bool has_found;
};

static bool consider(int folder, const char *name, void *data)
{
    (void)folder;
    struct search *search = data;
    char *end;
    uint64_t epoch = strtoull(name, &end, 10);
    if (!*end && epoch < search->below && (!search->has_found || epoch > search->newest))
        *search = (struct search){search->below, epoch, true};
    return true;
}

bool hf_epoch_before(enum hf_root root, uint64_t *epoch)
{
    struct search search = {.below = *epoch};
    int folder = hf_root_open(root, false);
    if (folder < 0)
        return false;
    hf_folder_each(folder, consider, &search);
    close(folder);
    *epoch = search.newest;
    return search.has_found;
}

void hf_epoch_spoil(uint64_t epoch)
{
    int folder = hf_epoch_open(HF_SHARED_ROOT, epoch, true);
    if (folder >= 0) {
        fchmod(folder, SPOILED_MODE);
        close(folder);
    }
}

bool hf_epoch_is_spoiled(enum hf_root root, uint64_t epoch)
{
    struct stat status;
    int folder = hf_epoch_open(root, epoch, false);
    if (folder < 0)
        return errno != ENOENT;
    bool is_spoiled = fstat(folder, &status) || status.st_mode & S_ISVTX;
    close(folder);
    return is_spoiled;
}

static bool remove_file(int folder, const char *name, void *data)
{
    (void)data;
    unlinkat(folder, name, 0);
    return true;
}

void hf_epoch_empty(int folder)
{
    hf_folder_each(folder, remove_file, NULL);
}

void hf_epoch_remove(enum hf_root root, uint64_t epoch)
{
    char name[NAME_BYTES], removed[NAME_BYTES];
    snprintf(name, sizeof name, "%" PRIu64, epoch);
    snprintf(removed, sizeof removed, "%" PRIu64 ".removed", epoch);
    int parent = hf_root_open(root, false);
    /* Rename the folder before emptying it, so that a half-removed epoch is never taken for a whole one. Round 0 only
     * deletes a renamed folder that an interrupted removal left behind. */
    for (int round = 0; parent >= 0 && round < 2; round++) {
        int folder = round && renameat(parent, name, parent, removed)
                         ? -1
                         : openat(parent, removed, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0) {
            hf_epoch_empty(folder);
            close(folder);
            unlinkat(parent, removed, AT_REMOVEDIR);
        }
    }
    if (parent >= 0)
        close(parent);
}
