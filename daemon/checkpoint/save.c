#include "daemon/checkpoint/save.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/checkpoint/part_file.h"
#include "daemon/checkpoint/provenance.h"
#include "proto/base/crash_point.h"

/* A file of this name in a version's folder says that some node has found one of its parts damaged. */
#define DAMAGE_MARK "/.damaged"

/* In this file, a function that returns false for a failure sets errno. */

struct run {
    struct hf_save *save;
    char *partial_path, *final_path;
    struct hf_saved_version *others; /* what was on disk at the start, newest first */
    size_t other_count;
};

/* Whether the path exists. access() would check the permissions of the real user, root, rather than those of the job's
 * owner, so this uses stat(). */
static bool exists(const char *folder, const char *rest)
{
    char *path = hf_format("%s%s", folder, rest);
    bool found = !stat(path, &(struct stat){0});
    free(path);
    return found;
}

static bool goes_on(void *data)
{
    struct hf_save *save = data;
    save->moved_ms = hf_now_ms();
    return !save->is_cancelled;
}

static bool goes_on_writing(void *data)
{
    ((struct hf_save *)data)->written_bytes += HF_BATCH_BYTES;
    return goes_on(data);
}

/* Whether the part's files are unmodified since their version was completed. The modification time of `folder` stands
 * for that moment. If this node wrote the part and it is unmodified, is_good trusts it, which saves reading it all back
 * to verify its checksums. */
static bool is_untouched(const struct hf_part_file *file, const char *folder)
{
    struct stat whole, layer;
    bool untouched = !stat(folder, &whole);
    for (size_t i = 0; untouched && i < file->paged.layer_count; i++)
        untouched = !fstat(file->paged.layers[i].fd, &layer) && hf_modified_ns(&layer) <= hf_modified_ns(&whole);
    return untouched;
}

/* Whether this node finds no damage in an older version. The older version may have more ranks, so the node that saves
 * rank r checks the parts r, r + save->ranks, and so on. */
static bool is_good(struct hf_save *save, struct hf_saved_version older, const char *folder)
{
    struct hf_part_file file;
    bool good = !hf_part_file_open(&file, folder, older, 0);
    uint32_t ranks = file.header.ranks;
    hf_part_file_close(&file);
    for (size_t i = 0; good && i < save->part_count; i++) {
        for (uint64_t rank = save->parts[i].rank; good && rank < ranks && goes_on(save); rank += save->ranks) {
            good = !hf_part_file_open(&file, folder, older, (uint32_t)rank);
            save->unsynced_bytes = good ? file.header.bytes : 0;
            good = good &&
                   ((older.id == save->last_written_id && is_untouched(&file, folder)) || !hf_part_file_verify(&file));
            hf_part_file_close(&file);
        }
    }
    return good;
}

static void mark_damaged(const char *folder)
{
    char *path = hf_format("%s" DAMAGE_MARK, folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    free(path);
}

/* Returns the older version whose files the new version may hard-link to, or NULL. Marks any damaged versions that it
 * finds. The newest undamaged version is the *fallback* for a restore, and must share no file with the new version, or
 * one damaged file could spoil both. The result is therefore the complete version before the fallback. */
static const struct hf_saved_version *review_older(const struct run *run)
{
    bool has_fallback = false, may_share = true;
    for (const struct hf_saved_version *older = run->others; older < run->others + run->other_count; older++) {
        if (older->version >= run->save->version.version || (older->partial && has_fallback))
            continue;
        if (has_fallback)
            return may_share ? older : NULL;
        char *folder = hf_saved_version_path(run->save->checkpoint_path, *older);
        char *own_part = hf_part_layer_path(folder, run->save->parts[0].rank, 0);
        /* If this node has written a part of an older, incomplete version, link to nothing. A slower node may yet
         * complete that version, which would become the one to fall back on. It could then share files with the new
         * version, and one damaged file would spoil both. */
        if (older->partial)
            may_share &= !exists(own_part, "");
        else if (!exists(folder, DAMAGE_MARK) && !(has_fallback = is_good(run->save, *older, folder)))
            mark_damaged(folder);
        free(own_part);
        free(folder);
    }
    return NULL;
}

static bool write_part(struct hf_save *save, int folder, const struct hf_saved_part *part,
                       const struct hf_saved_version *base)
{
    struct hf_part_file base_file = {0};
    char *base_folder = base && part->is_first_writer ? hf_saved_version_path(save->checkpoint_path, *base) : NULL;
    struct hf_part_writing writing = {.header = {.rank = part->rank,
                                                 .ranks = save->ranks,
                                                 .version = save->version.version,
                                                 .id = save->version.id,
                                                 .bytes = part->bytes},
                                      .metadata = save->metadata,
                                      .small = part->small,
                                      .paged = part->image ? &part->image->draft.paged : NULL,
                                      .base = base_folder && part->image &&
                                                      !hf_part_file_open(&base_file, base_folder, *base, part->rank)
                                                  ? &base_file
                                                  : NULL,
                                      .base_folder = base_folder,
                                      .goes_on = goes_on_writing,
                                      .data = save};
    save->unsynced_bytes = part->bytes;
    bool written = hf_part_file_write(folder, &writing);
    int cause = errno;
    hf_part_file_close(&base_file);
    free(base_folder);
    errno = cause;
    return written;
}

/* Writes this node's parts. After a failure, removes the files written, since they may be what fills the disk. */
static bool write_parts(const struct run *run, int folder)
{
    struct hf_save *save = run->save;
    const struct hf_saved_version *base = review_older(run);
    hf_provenance_drop_outputs(&save->metadata);
    for (size_t i = 0; i < save->part_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%u", save->parts[i].rank);
        if (!fstatat(folder, name, &(struct stat){0}, 0) || write_part(save, folder, &save->parts[i], base))
            continue;
        int cause = errno;
        save->failed_part = &save->parts[i];
        for (size_t k = 0; k <= i; k++)
            if (save->parts[k].is_first_writer)
                hf_part_file_remove(run->partial_path, save->parts[k].rank);
        errno = cause;
        return false;
    }
    return true;
}

static bool has_every_part(const struct hf_save *save, DIR *folder)
{
    uint32_t found = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        found += !entry->d_name[strspn(entry->d_name, "0123456789")];
    return found == save->ranks;
}

static void remove_old_versions(const struct hf_save *save)
{
    struct hf_saved_version *versions;
    size_t count;
    bool has_fallback = false;
    hf_saved_versions(save->checkpoint_path, &versions, &count);
    for (size_t i = 0; i < count; i++) {
        if (versions[i].version >= save->version.version)
            continue;
        char *folder = hf_saved_version_path(save->checkpoint_path, versions[i]);
        if (has_fallback || versions[i].partial || exists(folder, DAMAGE_MARK))
            hf_saved_version_remove(save->checkpoint_path, versions[i]);
        else
            has_fallback = true;
        free(folder);
    }
    free(versions);
}

static bool sync_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = folder >= 0 && (!fsync(folder) || errno == EINVAL);
    if (folder >= 0)
        close(folder);
    return synced;
}

static bool commit(const struct run *run)
{
    HF_CRASH_POINT("disk.parts_written");
    /* Sync the folder first, since another node may not have synced its part's directory entry yet. The rename fails if
     * another node has just renamed the folder. hf_save_run counts that case as success. */
    if (!sync_folder(run->partial_path) || rename(run->partial_path, run->final_path))
        return false;
    HF_CRASH_POINT("disk.renamed");
    if (sync_folder(run->save->checkpoint_path))
        remove_old_versions(run->save);
    HF_CRASH_POINT("disk.pruned");
    return true;
}

/* Creates the checkpoint's folder, and syncs its parent, or a power cut could lose the folder and every version in
 * it. */
static bool make_checkpoint_folder(const struct hf_save *save)
{
    if (mkdir(save->checkpoint_path, 0700))
        return errno == EEXIST;
    char *parent = hf_format("%s/..", save->checkpoint_path);
    sync_folder(parent);
    free(parent);
    return true;
}

static bool write_version(struct run *run)
{
    const struct hf_save *save = run->save;
    if (!make_checkpoint_folder(save) || !hf_saved_versions(save->checkpoint_path, &run->others, &run->other_count))
        return false;
    for (const struct hf_saved_version *other = run->others; other < run->others + run->other_count; other++) {
        /* Write nothing if the folder has a complete version that may be another job's, since saving would remove it.
         * At the next checkpoint, rank 0 checks again which job saved that version. */
        if (!other->partial && !save->is_ours)
            return true;
        /* Remove old incomplete versions now. A commit would remove them, but none happens while one node's writes keep
         * failing. Keep the previous version, which a slower node may still complete. */
        if (other->partial && other->version + 1 < save->version.version && save->is_for_disk && !save->is_cancelled)
            hf_saved_version_remove(save->checkpoint_path, *other);
    }
    if (mkdir(run->partial_path, 0700) && errno != EEXIST)
        return false;
    DIR *folder = opendir(run->partial_path);
    bool good = folder && write_parts(run, dirfd(folder)) && (!has_every_part(save, folder) || commit(run));
    int cause = errno;
    if (folder)
        closedir(folder);
    errno = cause;
    return good;
}

/* Whether a failed write no longer matters: this version or a later one is complete, or a faster node has removed the
 * folder to write a later one. */
static bool is_overtaken(const struct hf_save *save, int cause)
{
    struct hf_saved_version *versions;
    size_t count;
    bool found = false;
    hf_saved_versions(save->checkpoint_path, &versions, &count);
    for (size_t i = 0; i < count; i++)
        found |= versions[i].version > save->version.version
                     ? !versions[i].partial || cause == ENOENT
                     : !versions[i].partial && versions[i].id == save->version.id;
    free(versions);
    return found;
}

void hf_save_run(void *data, int problem)
{
    struct hf_save *save = data;
    if ((save->cause = problem))
        return;
    struct hf_saved_version partial = {save->version.version, save->version.id, true};
    struct run run = {save, hf_saved_version_path(save->checkpoint_path, partial),
                      hf_saved_version_path(save->checkpoint_path, save->version), NULL, 0};
    int cause = exists(run.final_path, "") || write_version(&run) ? 0 : errno;
    save->cause = cause && !is_overtaken(save, cause) ? cause : 0;
    if (save->is_deleted) {
        hf_saved_version_remove(save->checkpoint_path, partial);
        hf_saved_version_remove(save->checkpoint_path, save->version);
        rmdir(save->checkpoint_path);
    }
    free(run.others);
    free(run.partial_path);
    free(run.final_path);
}
