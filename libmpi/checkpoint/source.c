#include "libmpi/checkpoint/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/base/state.h"
#include "libmpi/gpu/gpu.h"
#include "libmpi/gpu/pinned.h"

int hf_checkpoint_check_name(const char *name)
{
    if (*name && strnlen(name, HF_CHECKPOINT_NAME_LIMIT + 1) <= HF_CHECKPOINT_NAME_LIMIT)
        return MPI_SUCCESS;
    return hf_fail(MPI_ERR_ARG, "a checkpoint's name has from 1 to %d bytes", HF_CHECKPOINT_NAME_LIMIT);
}

static int list_disk(struct hf_versions *versions)
{
    struct hf_saved_version *saved = NULL;
    size_t saved_count = 0;
    uint64_t held = versions->count ? versions->all[0].version : UINT64_MAX;
    char *path = hf_checkpoint_path(hf_state.welcome->checkpoint_directory, versions->name);
    int error =
        *hf_state.welcome->checkpoint_directory && !hf_saved_versions(path, &saved, &saved_count) && !versions->count
            ? hf_fail(MPI_ERR_IO, "cannot list %s: %m", path)
            : MPI_SUCCESS;
    for (size_t i = 0; i < saved_count; i++)
        if (saved[i].version < held)
            *HF_APPEND(versions->all, versions->count) = saved[i];
    versions->is_whole = true;
    free(saved);
    free(path);
    return error;
}

int hf_versions_begin(const char *name, struct hf_versions *versions)
{
    *versions = (struct hf_versions){.name = name, .is_whole = true};
    HF_TRY(hf_checkpoint_check_name(name));
    struct hf_newest_version held = hf_daemon_find_checkpoint(name, 0);
    if (!held.version)
        return list_disk(versions);
    *HF_APPEND(versions->all, versions->count) = (struct hf_saved_version){held.version, held.id, false};
    versions->is_whole = false;
    return MPI_SUCCESS;
}

bool hf_versions_reach(struct hf_versions *versions, size_t index)
{
    if (index >= versions->count && !versions->is_whole)
        list_disk(versions);
    return index < versions->count;
}

/* Returns the path of a version's directory on disk, which the caller frees. */
static char *path_of(const char *name, struct hf_saved_version version)
{
    char *checkpoint_path = hf_checkpoint_path(hf_state.welcome->checkpoint_directory, name);
    char *path = hf_saved_version_path(checkpoint_path, version);
    free(checkpoint_path);
    return path;
}

/* How far the part that was last opened on disk has been read. It is read twice: to verify it, and to use it. */
static struct {
    uint64_t bytes, read_bytes, shown_ms;
} progress;

static void show_progress(uint64_t bytes)
{
    enum { PAUSE_MS = 1000 };
    progress.read_bytes += bytes;
    if (hf_now_ms() - progress.shown_ms < PAUSE_MS)
        return;
    progress.shown_ms = hf_now_ms();
    hf_daemon_tell_of_restore(HF_MIN(progress.read_bytes / 2, progress.bytes), progress.bytes);
}

/* Verifies the checksums of a part's file. Returns a description of the problem, or NULL if the file is intact. */
static const char *verify(const struct hf_part_file *file)
{
    /* The header of the last file that passed, kept so that a part that is read in pieces is verified only once. */
    static struct hf_part_header last_summed;
    const char *problem = memcmp(&file->header, &last_summed, sizeof last_summed) ? hf_part_file_verify(file) : NULL;
    if (!problem)
        last_summed = file->header;
    return problem;
}

static int open_on_disk(struct hf_open_part *part)
{
    struct hf_part_metadata *metadata = NULL;
    char *folder = path_of(part->label.name, part->version);
    const char *problem = hf_part_file_open(&part->file, folder, part->version, part->label.rank);
    if (!problem)
        problem = hf_part_metadata_read(part->file.paged.layers[0].fd, &(struct hf_part_header){0}, &metadata);
    int error = hf_provenance_check(part->label.name, metadata);
    progress = (__typeof__(progress)){part->file.header.bytes, .shown_ms = hf_now_ms()};
    part->file.paged.on_read = show_progress;
    if (!problem && !error)
        problem = verify(&part->file);
    /* Give the path relative to the checkpoint directory, to leave room for `problem` in the error string. */
    if (problem)
        error = hf_fail(MPI_ERR_IO, "%.140s/%" PRIu32 " in the checkpoint directory: %s",
                        folder + strlen(hf_state.welcome->checkpoint_directory) + 1, part->label.rank, problem);
    if ((part->on_disk = !error))
        part->ranks = part->file.header.ranks;
    hf_part_metadata_free(metadata);
    free(folder);
    return error;
}

static int find(struct hf_open_part *part)
{
    int error = hf_daemon_open_part(&part->label, &part->ranks, &part->small, &part->loan);
    return error == MPI_ERR_IO && *hf_state.welcome->checkpoint_directory ? open_on_disk(part) : error;
}

static const struct hf_paged *pages_of(const struct hf_open_part *part)
{
    return part->on_disk ? &part->file.paged : &part->loan.draft.paged;
}

static bool is_format_1(const struct hf_open_part *part)
{
    return part->on_disk && part->file.header.format == 1;
}

static bool try_to_read(const struct hf_open_part *part, uint64_t offset, size_t size, void *buffer)
{
    const struct hf_paged *paged = pages_of(part);
    if (part->small.iov_len)
        hf_copy(buffer, (char *)part->small.iov_base + offset, size);
    else if (is_format_1(part))
        return hf_read_at(paged->layers[0].fd, buffer, size, (off_t)(paged->layers[0].offset + offset));
    return part->small.iov_len || hf_paged_read(paged, offset, size, buffer);
}

/* Reads bytes from the part. If the daemon's copy has a wrong checksum, tries another node's copy or the one on disk.
 * The daemon's copy can be damaged by a stray pointer in the program, since a rank keeps its own parts mapped. */
static int read_bytes(struct hf_open_part *part, uint64_t offset, size_t size, void *buffer)
{
    bool was_read = try_to_read(part, offset, size, buffer);
    if (!was_read && errno == EBADMSG && part->loan.files.count) {
        hf_daemon_end_loan(&part->label, &part->loan, HF_LOAN_DAMAGED, 0);
        HF_TRY(find(part));
        was_read = try_to_read(part, offset, size, buffer);
    }
    return was_read ? MPI_SUCCESS
                    : hf_fail(MPI_ERR_IO, "cannot read the part of rank %" PRIu32 ": %s", part->label.rank,
                              errno == EBADMSG ? "its checksum is wrong" : strerror(errno));
}

static int read_shape(struct hf_open_part *part)
{
    uint64_t length = part->small.iov_len ? part->small.iov_len : pages_of(part)->bytes, count = UINT64_MAX, total = 0;
    if (length >= sizeof count)
        HF_TRY(read_bytes(part, is_format_1(part) ? 0 : length - sizeof count, sizeof count, &count));
    if (count >= length / sizeof count)
        return hf_fail(MPI_ERR_IO, "a part has no list of its regions");
    if (!(part->sizes = reallocarray(NULL, count + 1, sizeof count)))
        return hf_out_of_memory(count * sizeof count);
    part->region_count = count;
    part->bytes = length - (count + 1) * sizeof count;
    part->data_offset = is_format_1(part) ? length - part->bytes : 0;
    HF_TRY(read_bytes(part, is_format_1(part) ? sizeof count : part->bytes, count * sizeof count, part->sizes));
    for (size_t i = 0; i < count && total <= part->bytes; i++)
        total += HF_MIN(part->sizes[i], length);
    return total == part->bytes ? MPI_SUCCESS : hf_fail(MPI_ERR_IO, "a part's regions do not add up to its length");
}

int hf_part_open(const char *name, struct hf_saved_version version, uint32_t rank, struct hf_open_part *part)
{
    *part = (struct hf_open_part){.label = {name, version.id, rank}, .version = version};
    HF_TRY(find(part));
    return read_shape(part);
}

int hf_part_read(struct hf_open_part *part, uint64_t offset, size_t size, void *buffer)
{
    if (!size || !hf_gpu_holds(buffer))
        return read_bytes(part, part->data_offset + offset, size, buffer);
    char *stage = hf_pinned_take(HF_MIN(size, HF_PINNED_BYTES));
    int error = MPI_SUCCESS;
    for (size_t done = 0, step; done < size && !error; done += step) {
        step = HF_MIN(size - done, HF_PINNED_BYTES);
        if (!(error = read_bytes(part, part->data_offset + offset + done, step, stage)))
            hf_gpu_copy((char *)buffer + done, stage, step);
    }
    hf_pinned_free(stage);
    return error;
}

void hf_part_release(struct hf_open_part *part)
{
    if (part->loan.files.count)
        hf_daemon_end_loan(&part->label, &part->loan, HF_LOAN_UNCHANGED, 0);
    hf_part_file_close(&part->file);
    free(part->small.iov_base);
    free(part->sizes);
    *part = (struct hf_open_part){0};
}

void hf_checkpoint_say(char *text)
{
    hf_make_printable(text);
    fprintf(stderr, "holdfast: %s\n", text);
    free(text);
}

void hf_checkpoint_warn(const char *name, struct hf_saved_version version, const char *cause)
{
    char *path = path_of(name, version);
    hf_checkpoint_say(hf_format("version %" PRIu64 " of the checkpoint '%s' cannot be used: %s%s", version.version,
                                name, version.partial ? path : cause, version.partial ? " was never completed" : ""));
    free(path);
}
