#include "daemon/checkpoint/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/job/owner.h"
#include "proto/base/crash_point.h"
#include "proto/layout/checkpoint_file.h"

struct save {
    uint64_t job, version, id;
    uint32_t ranks;
    ProtobufCBinaryData metadata;
    char *checkpoint_path, *partial_path, *final_path;
    struct saved_part {
        uint32_t rank;
        int fd;
    } * parts;
    size_t part_count;
    int cause;
};

/* The functions from here to run_save are called in a thread with the job owner's rights. They set errno on failure. */

/* access() would check the permissions of the real user, root, and not those of the job's owner. */
static bool exists(int folder, const char *path)
{
    struct stat file;
    return !fstatat(folder, path, &file, 0);
}

static bool write_file(const struct save *save, struct saved_part part, int file)
{
    struct hf_part_header header = {.rank = part.rank, .ranks = save->ranks, .version = save->version, .id = save->id};
    HF_CRASH_POINT("disk.writing_part");
    return hf_checkpoint_file_write(file, header, save->metadata, part.fd) && !fsync(file);
}

/* Writes under a temporary name and renames, so a part's file is always whole. The temporary name has this daemon's id,
 * since a lost node may still be writing the same part. */
static bool write_part(const struct save *save, int folder, struct saved_part part)
{
    char name[16], temporary[48];
    snprintf(name, sizeof name, "%" PRIu32, part.rank);
    snprintf(temporary, sizeof temporary, ".%s-%" PRIx64, name, hf_daemon.self->id);
    if (exists(folder, name))
        return true;
    unlinkat(folder, temporary, 0);
    int file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && write_file(save, part, file) && !renameat(folder, temporary, folder, name);
    int cause = errno;
    if (file >= 0)
        close(file);
    if (!written)
        unlinkat(folder, temporary, 0);
    errno = cause;
    return written;
}

static bool has_every_part(const struct save *save, DIR *folder)
{
    uint32_t found = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        found += !entry->d_name[strspn(entry->d_name, "0123456789")];
    return found == save->ranks;
}

static void remove_version(const struct save *save, struct hf_saved_version saved)
{
    char *path = hf_saved_version_path(save->checkpoint_path, saved);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
    free(path);
}

static void remove_old_versions(const struct save *save)
{
    struct hf_saved_version *versions;
    size_t count;
    bool has_fallback = false;
    hf_saved_versions(save->checkpoint_path, &versions, &count);
    for (size_t i = 0; i < count; i++) {
        if (versions[i].version >= save->version)
            continue;
        /* Keep one complete older version. Keep the previous version if partial too: a slower node may complete it. */
        if (has_fallback || (versions[i].partial && versions[i].version + 1 < save->version))
            remove_version(save, versions[i]);
        has_fallback |= !versions[i].partial;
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

static bool commit(const struct save *save)
{
    HF_CRASH_POINT("disk.parts_written");
    /* This fails if another node has just renamed the folder, which run_save counts as success. */
    if (rename(save->partial_path, save->final_path))
        return false;
    HF_CRASH_POINT("disk.renamed");
    if (sync_folder(save->checkpoint_path))
        remove_old_versions(save);
    return true;
}

/* Syncs the parent too: a power cut could otherwise lose the new folder, with every version in it. */
static bool make_checkpoint_folder(const struct save *save)
{
    if (mkdir(save->checkpoint_path, 0700))
        return errno == EEXIST;
    char *parent = hf_format("%s/..", save->checkpoint_path);
    sync_folder(parent);
    free(parent);
    return true;
}

static bool write_version(const struct save *save)
{
    if (!make_checkpoint_folder(save) || (mkdir(save->partial_path, 0700) && errno != EEXIST))
        return false;
    DIR *folder = opendir(save->partial_path);
    bool good = folder;
    for (size_t i = 0; good && i < save->part_count; i++)
        good = write_part(save, dirfd(folder), save->parts[i]);
    good = good && (!fsync(dirfd(folder)) || errno == EINVAL) && (!has_every_part(save, folder) || commit(save));
    int cause = errno;
    if (folder)
        closedir(folder);
    errno = cause;
    return good;
}

static void run_save(void *data, int problem)
{
    struct save *save = data;
    int cause = problem || exists(AT_FDCWD, save->final_path) || write_version(save) ? 0 : errno;
    save->cause = cause && !exists(AT_FDCWD, save->final_path) ? cause : problem;
    for (size_t i = 0; i < save->part_count; i++)
        close(save->parts[i].fd);
}

/* The rest of this file runs on the event loop. */

static void on_saved(void *data)
{
    struct save *save = data;
    struct hf_job *job = hf_job_find(save->job);
    if (job && save->cause) {
        char *text = hf_format("%s cannot write %s: %s; that version is only in memory", hf_daemon.self->name,
                               save->final_path, strerror(save->cause));
        hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
        free(text);
    }
    if (job && job->checkpoints) {
        job->checkpoints->saves_running--;
        hf_store_wake(job);
        hf_job_upcalls.work_done(job);
    }
    free(save->checkpoint_path);
    free(save->partial_path);
    free(save->final_path);
    free(save->metadata.data);
    free(save->parts);
    free(save);
}

void hf_disk_save(struct hf_job *job, const Hf__Version *version)
{
    struct save save = {
        .job = job->id, .version = version->number, .id = version->request->id, .ranks = hf_version_ranks(version)};
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link) {
        if (part->id != save.id || part->saved || hf_version_holder(version, part->rank, 0) != hf_daemon.self->id)
            continue;
        part->saved = true;
        *HF_APPEND(save.parts, save.part_count) = (struct saved_part){part->rank, fcntl(part->fd, F_DUPFD_CLOEXEC, 0)};
    }
    if (!save.part_count)
        return;
    save.metadata = version->request->commit->metadata;
    save.metadata.data = save.metadata.len ? hf_duplicate(save.metadata.data, save.metadata.len) : NULL;
    save.checkpoint_path = hf_checkpoint_path(job->spec->checkpoint_directory, version->request->commit->name);
    save.partial_path =
        hf_saved_version_path(save.checkpoint_path, (struct hf_saved_version){save.version, save.id, true});
    save.final_path =
        hf_saved_version_path(save.checkpoint_path, (struct hf_saved_version){save.version, save.id, false});
    job->checkpoints->saves_running++;
    hf_owner_run(job, run_save, on_saved, hf_duplicate(&save, sizeof save));
}
