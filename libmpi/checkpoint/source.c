#include "libmpi/checkpoint/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/base/state.h"

int hf_checkpoint_check_name(const char *name)
{
    if (*name && strnlen(name, HF_CHECKPOINT_NAME_LIMIT + 1) <= HF_CHECKPOINT_NAME_LIMIT)
        return MPI_SUCCESS;
    return hf_fail(MPI_ERR_ARG, "a checkpoint's name has from 1 to %d bytes", HF_CHECKPOINT_NAME_LIMIT);
}

int hf_checkpoint_versions(const char *name, struct hf_saved_version **versions, size_t *count)
{
    struct hf_saved_version *saved = NULL;
    size_t saved_count = 0;
    *versions = NULL;
    *count = 0;
    char *path = hf_checkpoint_path(hf_state.welcome->checkpoint_directory, name);
    int error = *hf_state.welcome->checkpoint_directory && !hf_saved_versions(path, &saved, &saved_count)
                    ? hf_fail(MPI_ERR_IO, "cannot list %s: %m", path)
                    : MPI_SUCCESS;
    struct hf_newest_version held = hf_daemon_find_checkpoint(name, 0);
    if (held.version)
        *HF_APPEND(*versions, *count) = (struct hf_saved_version){held.version, held.id, false};
    for (size_t i = 0; i < saved_count; i++)
        if (!held.version || saved[i].version < held.version)
            *HF_APPEND(*versions, *count) = saved[i];
    free(saved);
    free(path);
    return *count ? MPI_SUCCESS : error;
}

/* The caller frees it. */
static char *path_of(const char *name, struct hf_saved_version version)
{
    char *checkpoint_path = hf_checkpoint_path(hf_state.welcome->checkpoint_directory, name);
    char *path = hf_saved_version_path(checkpoint_path, version);
    free(checkpoint_path);
    return path;
}

/* The caller frees it. */
static char *path_of_part(const char *name, struct hf_saved_version version, uint32_t rank)
{
    char *folder = path_of(name, version), *path = hf_format("%s/%" PRIu32, folder, rank);
    free(folder);
    return path;
}

/* Returns what is wrong with the file, or NULL. */
static const char *check_part(int fd, const struct hf_part_header *header, struct hf_saved_version version,
                              uint32_t rank)
{
    /* The last part whose checksum passed, so that reading a part in pieces verifies it only once. */
    static struct hf_part_header last_summed;
    if (header->id != version.id || header->version != version.version || header->rank != rank)
        return "it belongs to another version or rank";
    const char *problem = memcmp(header, &last_summed, sizeof *header) ? hf_checkpoint_file_verify(fd, header) : NULL;
    if (!problem)
        last_summed = *header;
    return problem;
}

static int open_on_disk(const char *name, struct hf_saved_version version, uint32_t rank, struct hf_open_part *part)
{
    struct hf_part_header header = {0};
    struct hf_part_metadata *metadata = NULL;
    char *path = path_of_part(name, version, rank);
    part->fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *problem = part->fd < 0 ? strerror(errno) : hf_part_metadata_read(part->fd, &header, &metadata);
    int error = hf_provenance_check(name, metadata);
    if (!problem && !error)
        problem = check_part(part->fd, &header, version, rank);
    /* Show only the path within the directory, so that the cause fits in the error text. */
    if (problem)
        error = hf_fail(MPI_ERR_IO, "%.150s in the checkpoint directory: %s",
                        path + strlen(hf_state.welcome->checkpoint_directory) + 1, problem);
    if (!error)
        *part =
            (struct hf_open_part){part->fd, true, header.ranks, .data_offset = hf_checkpoint_file_part_offset(&header)};
    hf_part_metadata_free(metadata);
    free(path);
    return error;
}

struct hf_part_metadata *hf_checkpoint_newest_metadata(const char *name)
{
    struct hf_saved_version *versions;
    size_t count;
    struct hf_part_metadata *metadata = NULL;
    char *checkpoint_path = hf_checkpoint_path(hf_state.welcome->checkpoint_directory, name);
    hf_saved_versions(checkpoint_path, &versions, &count);
    for (size_t i = 0; i < count && !metadata; i++) {
        char *path = path_of_part(name, versions[i], 0);
        int fd = versions[i].partial ? -1 : open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0) {
            hf_part_metadata_read(fd, &(struct hf_part_header){0}, &metadata);
            close(fd);
        }
        free(path);
    }
    free(versions);
    free(checkpoint_path);
    return metadata;
}

static int read_shape(struct hf_open_part *part)
{
    struct stat file;
    uint64_t count;
    if (fstat(part->fd, &file) || !hf_read_at(part->fd, &count, sizeof count, part->data_offset) ||
        count >= (uint64_t)file.st_size / sizeof count)
        return hf_fail(MPI_ERR_IO, "a part has no list of its regions");
    if (!(part->sizes = reallocarray(NULL, count + 1, sizeof count)))
        return hf_out_of_memory(count * sizeof count);
    if (!hf_read_at(part->fd, part->sizes, count * sizeof count, part->data_offset + (off_t)sizeof count))
        return hf_fail(MPI_ERR_IO, "cannot read a part: %m");
    part->region_count = count;
    part->data_offset += (off_t)((count + 1) * sizeof count);
    part->bytes = (uint64_t)(file.st_size - part->data_offset);
    return MPI_SUCCESS;
}

int hf_part_open(const char *name, struct hf_saved_version version, uint32_t rank, struct hf_open_part *part)
{
    char *problem;
    *part = (struct hf_open_part){0};
    part->fd = hf_daemon_open_part(version.id, rank, &part->ranks, &problem);
    int error = MPI_SUCCESS;
    if (part->fd < 0 && !*problem)
        error = hf_fail(MPI_ERR_OTHER, "too many open files");
    else if (part->fd < 0 && *hf_state.welcome->checkpoint_directory)
        error = open_on_disk(name, version, rank, part);
    else if (part->fd < 0)
        error = hf_fail(MPI_ERR_IO, "the part of rank %" PRIu32 " is gone: %s", rank, problem);
    free(problem);
    return error ? error : read_shape(part);
}

int hf_part_read(const struct hf_open_part *part, uint64_t offset, size_t size, void *buffer)
{
    if (!hf_read_at(part->fd, buffer, size, part->data_offset + (off_t)offset))
        return hf_fail(MPI_ERR_IO, "cannot read the checkpoint: %m");
    return MPI_SUCCESS;
}

void hf_part_release(struct hf_open_part *part)
{
    if (part->fd >= 0)
        close(part->fd);
    free(part->sizes);
    *part = (struct hf_open_part){.fd = -1};
}

void hf_checkpoint_warn(const char *name, struct hf_saved_version version, const char *cause)
{
    char *path = path_of(name, version);
    char *text = hf_format("version %" PRIu64 " of the checkpoint '%s' cannot be used: %s%s", version.version, name,
                           version.partial ? path : cause, version.partial ? " was never completed" : "");
    hf_make_printable(text);
    fprintf(stderr, "holdfast: %s\n", text);
    free(text);
    free(path);
}
