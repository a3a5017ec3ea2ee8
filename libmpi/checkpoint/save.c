/* Each rank has its daemon store its part, and tells rank 0 which nodes hold it. Rank 0 requests the commit. A rank
 * that sees a failure requests an abort under the same id. The coordinator accepts only one request, so the call ends
 * the same way at every survivor. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "libmpi/base/statistics.h"
#include "libmpi/checkpoint/checkpoint.h"
#include "libmpi/checkpoint/directory.h"
#include "libmpi/checkpoint/part.h"
#include "libmpi/checkpoint/source.h"
#include "libmpi/coll/coll.h"
#include "libmpi/process/job_request.h"
#include "proto/base/crash_point.h"

/* What each rank reports to rank 0 after storing its part. */
struct receipt {
    struct hf_stored_part part;
    int error;
    bool lacks_mark; /* the rank cannot see the mark that rank 0 wrote in the checkpoint directory */
    char detail[179];
};

static int store(const struct hf_win *win, const char *name, uint64_t id, struct receipt *receipt)
{
    int fd = -1;
    HF_TRY(hf_checkpoint_check_name(name));
    int error = hf_part_make(win, &fd, &receipt->part.size);
    HF_CRASH_POINT("save.part_made");
    if (!error)
        error = hf_daemon_store_part(id, (uint32_t)win->comm->rank, fd, receipt->part.holders);
    if (fd >= 0)
        close(fd);
    return error;
}

/* Refuses to save over a checkpoint that another command or input made, since new versions replace old ones. */
static int check_provenance(struct hf_checkpoint_commit *commit)
{
    struct hf_part_metadata *newest = hf_checkpoint_newest_metadata(commit->name);
    int error = hf_provenance_check(commit->name, newest);
    if (!error)
        commit->metadata = hf_provenance_pass_on(newest);
    hf_part_metadata_free(newest);
    return error;
}

/* The disk is written after the call has returned, so a lack of space must be reported now. */
static int consult_disk(struct hf_checkpoint_commit *commit, uint64_t bytes)
{
    const char *directory = hf_state.welcome->checkpoint_directory;
    struct statvfs disk;
    if (statvfs(directory, &disk))
        return hf_fail(MPI_ERR_IO, "cannot use the checkpoint directory %s: %m", directory);
    if (disk.f_blocks && bytes / disk.f_frsize >= (geteuid() ? disk.f_bavail : disk.f_bfree))
        return hf_fail(MPI_ERR_NO_SPACE, "%s has no room for %llu bytes", directory, (unsigned long long)bytes);
    struct hf_saved_version *versions;
    size_t count;
    int error = hf_checkpoint_versions(commit->name, &versions, &count);
    commit->floor = count ? versions[0].version : 0;
    free(versions);
    return error ? error : check_provenance(commit);
}

static int request_commit(struct hf_comm *comm, const char *name, uint64_t id, const struct receipt *receipts)
{
    struct hf_checkpoint_commit commit = {.name = name, .ranks = (size_t)comm->size};
    uint64_t bytes = 0;
    for (size_t rank = 0; rank < commit.ranks; rank++) {
        if (receipts[rank].error)
            return hf_fail(receipts[rank].error, "at rank %zu: %s", rank, receipts[rank].detail);
        bytes += receipts[rank].part.size;
    }
    if (*hf_state.welcome->checkpoint_directory)
        HF_TRY(consult_disk(&commit, bytes));
    struct hf_stored_part *parts = hf_reallocate(NULL, commit.ranks, sizeof *parts);
    for (size_t rank = 0; rank < commit.ranks; rank++)
        parts[rank] = receipts[rank].part;
    commit.parts = parts;
    HF_CRASH_POINT("save.gathered");
    hf_job_request_commit(id, hf_group_runs(comm->group), &commit);
    free(commit.metadata.iov_base);
    free(parts);
    return MPI_SUCCESS;
}

static int take_part(const struct hf_win *win, const char *name, uint64_t id)
{
    struct hf_comm *comm = win->comm;
    bool has_directory = *hf_state.welcome->checkpoint_directory;
    bool marked = has_directory && !comm->rank && hf_directory_mark();
    HF_TRY(hf_barrier(comm, HF_BLOCKING));
    struct receipt own = {0}, *all = comm->rank ? NULL : hf_reallocate(NULL, (size_t)comm->size, sizeof *all);
    if ((own.error = store(win, name, id, &own)))
        snprintf(own.detail, sizeof own.detail, "%s", hf_error_detail());
    own.lacks_mark = has_directory && !hf_directory_shows_mark();
    HF_CRASH_POINT("save.stored");
    int error =
        hf_gather(HF_EQUAL(&own, sizeof own, MPI_BYTE), HF_EQUAL(all, sizeof own, MPI_BYTE), 0, comm, HF_BLOCKING);
    for (int rank = 0; !error && all && marked && rank < comm->size; rank++)
        if (all[rank].lacks_mark)
            error = hf_fail(MPI_ERR_IO,
                            "the checkpoint directory is not shared by all nodes: rank %d does not see "
                            "rank 0's %s",
                            rank, hf_state.welcome->checkpoint_directory);
    if (!error && all)
        error = request_commit(comm, name, id, all);
    free(all);
    return error;
}

int hf_win_checkpoint(struct hf_win *win, const char *name, MPI_Count *version)
{
    struct hf_comm *comm = win->comm;
    HF_TRY(hf_job_request_check_group(comm->group));
    uint64_t id = hf_job_request_next_id(comm), start_ns = hf_now_ns();
    int error = take_part(win, name, id);
    if (comm->rank)
        hf_job_request_follow(comm, 0, id, error);
    else if (error)
        hf_job_request_give_up(comm, id, error, 0);
    HF_CRASH_POINT("save.awaiting_commit");
    struct hf_answer *answer = hf_job_request_await(id);
    hf_comm_update_failed(comm);
    if (!(error = hf_answer_error(answer, comm->failed_count ? MPIX_ERR_PROC_FAILED : MPI_ERR_ARG)))
        *version = (MPI_Count)answer->version;
    hf_statistics.checkpoints += !error;
    hf_statistics.checkpoint_ns += hf_now_ns() - start_ns;
    free(answer);
    return error;
}
