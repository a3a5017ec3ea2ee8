/* MPIX_Checkpoint_query and MPIX_Checkpoint_read, which are not collective, and can access any rank's part. */
#include <stdlib.h>

#include "libmpi/checkpoint/checkpoint.h"
#include "libmpi/checkpoint/source.h"

struct description {
    uint32_t ranks;
    uint64_t size;
};

static bool describe_from_memory(const char *name, struct hf_saved_version version, uint32_t rank,
                                 struct description *found)
{
    struct hf_newest_version held = hf_daemon_find_checkpoint(name, rank);
    *found = (struct description){held.ranks, held.part_size};
    return held.complete && held.id == version.id;
}

/* Gets a version's number of ranks, and the size of `rank`'s part. The first call for a version opens every rank's
 * part, so that all processes find the same damage and skip the same versions. */
static int describe_by_opening(const char *name, struct hf_saved_version version, uint32_t rank,
                               struct description *found)
{
    static uint64_t checked_id;
    static uint32_t checked_ranks;
    bool checked = checked_ranks && version.id == checked_id;
    *found = (struct description){checked ? checked_ranks : 1, 0};
    for (uint32_t other = 0; other < found->ranks; other++) {
        if (checked && other != rank)
            continue;
        struct hf_open_part part;
        int error = hf_part_open(name, version, other, &part);
        *found = (struct description){part.ranks, other == rank ? part.bytes : found->size};
        hf_part_release(&part);
        HF_TRY(error);
    }
    checked_id = version.id;
    checked_ranks = found->ranks;
    return MPI_SUCCESS;
}

int hf_checkpoint_query(const char *name, int rank, MPI_Count *version, int *ranks, MPI_Aint *size)
{
    struct hf_versions versions;
    struct description found = {0};
    size_t at = 0;
    HF_TRY(hf_versions_begin(name, &versions));
    int error = MPI_SUCCESS;
    for (; hf_versions_reach(&versions, at); at++) {
        if (!versions.all[at].partial) {
            error = describe_from_memory(name, versions.all[at], (uint32_t)rank, &found)
                        ? MPI_SUCCESS
                        : describe_by_opening(name, versions.all[at], (uint32_t)rank, &found);
            if (error != MPI_ERR_IO)
                break;
        }
        if (!rank)
            hf_checkpoint_warn(name, versions.all[at], hf_error_detail());
    }
    uint64_t number = at < versions.count ? versions.all[at].version : 0;
    free(versions.all);
    if (error == MPI_ERR_IO)
        return hf_fail(MPI_ERR_IO, "no complete version of the checkpoint '%s' is left", name);
    HF_TRY(error);
    if (rank < 0 || (number && (uint32_t)rank >= found.ranks))
        return hf_bad_value(MPI_ERR_RANK, "rank", rank, "a rank of the checkpoint");
    *version = (MPI_Count)number;
    *ranks = (int)found.ranks;
    *size = (MPI_Aint)found.size;
    return MPI_SUCCESS;
}

/* Returns how many ranks saved the version, or 0 on failure. It opens rank 0's part, since the daemons know nothing of
 * a version that is only on disk. */
static uint32_t count_ranks(const char *name, struct hf_saved_version version)
{
    struct hf_open_part first;
    uint32_t ranks = hf_part_open(name, version, 0, &first) ? 0 : first.ranks;
    hf_part_release(&first);
    return ranks;
}

static int read_from(const char *name, struct hf_saved_version version, int rank, uint64_t offset, uint64_t size,
                     void *buffer)
{
    static uint64_t announced_id;
    struct hf_open_part part;
    int error = hf_part_open(name, version, (uint32_t)rank, &part);
    if (error && !part.ranks && rank > 0)
        part.ranks = count_ranks(name, version);
    if (rank < 0 || (part.ranks && (uint32_t)rank >= part.ranks))
        error = hf_bad_value(MPI_ERR_RANK, "rank", rank, "a rank of the checkpoint");
    else if (!error && (offset > part.bytes || size > part.bytes - offset))
        error = hf_fail(MPI_ERR_ARG, "offset and size reach beyond the %llu bytes of rank %d",
                        (unsigned long long)part.bytes, rank);
    else if (!error)
        error = hf_part_read(&part, offset, size, buffer);
    if (!error && part.on_disk && announced_id != version.id) {
        announced_id = version.id;
        hf_daemon_announce_restore(name, version);
    }
    hf_part_release(&part);
    return error;
}

/* Whether to skip `versions[0]`, because it is damaged and `versions[1]` has the same number. Numbers repeat when a job
 * resumes from an older version and saves again. MPIX_Checkpoint_query skips a damaged version too, so the two calls
 * agree. */
static bool yields_to_twin(const char *name, const struct hf_saved_version *versions, size_t count, int rank)
{
    struct description found;
    return count > 1 && versions[1].version == versions[0].version && !versions[1].partial &&
           describe_by_opening(name, versions[0], (uint32_t)rank, &found) == MPI_ERR_IO;
}

int hf_checkpoint_read(const char *name, MPI_Count version, int rank, MPI_Aint offset, MPI_Aint size, void *buffer)
{
    struct hf_versions versions;
    size_t at = 0;
    if (size && !buffer)
        return hf_null_argument(MPI_ERR_BUFFER, "buf");
    HF_TRY(hf_versions_begin(name, &versions));
    while (hf_versions_reach(&versions, at) &&
           (versions.all[at].partial || versions.all[at].version != (uint64_t)version ||
            yields_to_twin(name, versions.all + at, versions.count - at, rank)))
        at++;
    int error = at < versions.count
                    ? read_from(name, versions.all[at], rank, (uint64_t)offset, (uint64_t)size, buffer)
                    : hf_fail(MPI_ERR_IO, "the checkpoint '%s' has no version %lld", name, (long long)version);
    free(versions.all);
    return error;
}
