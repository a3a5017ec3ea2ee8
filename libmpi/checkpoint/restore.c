/* Restoring a checkpoint. Rank 0 proposes versions, newest first, until it finds one in which every rank can open its
 * part. The program's memory is not written until then. Parts are opened by the version's unique id, so a restore never
 * mixes two versions. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "libmpi/checkpoint/checkpoint.h"
#include "libmpi/checkpoint/source.h"
#include "libmpi/coll/coll.h"
#include "libmpi/process/job_request.h"
#include "proto/base/crash_point.h"

struct verdict {
    int error;
    char detail[256];
};

struct proposal {
    struct hf_saved_version version; /* its number is 0 if no version is left to propose */
    struct verdict verdict;          /* the result of opening rank 0's part, or why no version is left */
};

static struct verdict verdict_of(int error)
{
    struct verdict verdict = {.error = error};
    if (error)
        snprintf(verdict.detail, sizeof verdict.detail, "%s", hf_error_detail());
    return verdict;
}

/* Spreads an error to all ranks, collectively: `*verdict` becomes that of the highest rank that has an error, if any
 * does. `*on_disk` becomes the OR of all ranks' values. */
static int share_verdict(struct hf_comm *comm, struct verdict *verdict, bool *on_disk)
{
    int values[] = {verdict->error ? comm->rank : -1, *on_disk};
    HF_TRY(
        hf_allreduce(MPI_IN_PLACE, values, HF_COUNT_OF(values), HF_TYPE(MPI_INT), HF_OP(MPI_MAX), comm, HF_BLOCKING));
    *on_disk = values[1];
    return values[0] < 0 ? MPI_SUCCESS
                         : hf_bcast(verdict, sizeof *verdict, HF_TYPE(MPI_BYTE), values[0], comm, HF_BLOCKING);
}

/* The memory to restore into. A window's regions must match the saved ones in number and size. A list of buffers may
 * have more and larger buffers than were saved, and a buffer with a null address is skipped. */
struct goal {
    struct hf_comm *comm;
    const char *name;
    const struct hf_region *regions;
    size_t count;
    bool is_window;
    struct verdict arguments; /* the error in the call's arguments at this rank, if any */
};

static int check_shape(const struct goal *goal, const struct hf_open_part *part)
{
    const char *where = goal->is_window ? "in the window" : "in its buffers";
    bool is_filled = goal->is_window;
    for (size_t i = 0; i < goal->count; i++)
        is_filled |= goal->regions[i].base != NULL;
    if (goal->is_window ? part->region_count != goal->count : is_filled && part->region_count > goal->count)
        return hf_fail(MPI_ERR_SIZE, "rank %d has %llu regions in the checkpoint '%s', and %zu %s", goal->comm->rank,
                       (unsigned long long)part->region_count, goal->name, goal->count, where);
    for (size_t i = 0; is_filled && i < part->region_count; i++) {
        struct hf_region region = goal->regions[i];
        if (goal->is_window ? part->sizes[i] != region.size : region.base && part->sizes[i] > region.size)
            return hf_fail(MPI_ERR_SIZE, "rank %d has %llu bytes in the checkpoint '%s', and %zu %s", goal->comm->rank,
                           (unsigned long long)part->sizes[i], goal->name, region.size, where);
    }
    return MPI_SUCCESS;
}

static struct verdict open_own_part(const struct goal *goal, struct hf_saved_version version, struct hf_open_part *part)
{
    if (goal->arguments.error)
        return goal->arguments;
    int error = hf_part_open(goal->name, version, (uint32_t)goal->comm->rank, part);
    if (part->ranks && part->ranks != (uint32_t)goal->comm->size)
        error = hf_fail(MPI_ERR_SIZE, "the checkpoint '%s' is of %u ranks, and the %s has %d", goal->name, part->ranks,
                        goal->is_window ? "window" : "communicator", goal->comm->size);
    return verdict_of(error ? error : check_shape(goal, part));
}

/* Rank 0's list of versions to propose, and the error to report if none is left. */
struct search {
    struct hf_versions versions;
    size_t next;
    struct verdict last;
};

static struct proposal propose(const struct goal *goal, struct search *search, struct hf_open_part *part)
{
    while (hf_versions_reach(&search->versions, search->next)) {
        struct hf_saved_version version = search->versions.all[search->next++];
        if (!version.partial)
            return (struct proposal){version, open_own_part(goal, version, part)};
        hf_checkpoint_warn(goal->name, version, NULL);
    }
    return (struct proposal){.verdict = search->last};
}

/* Collectively picks the newest version whose parts all open. `*number` is 0 if no version was ever saved. */
static int choose(const struct goal *goal, struct search *search, struct hf_open_part *part, uint64_t *number)
{
    struct hf_comm *comm = goal->comm;
    const char *name = goal->name;
    for (;; hf_part_release(part)) {
        struct proposal proposal = comm->rank ? (struct proposal){0} : propose(goal, search, part);
        struct verdict *verdict = &proposal.verdict;
        HF_TRY(hf_bcast(&proposal, sizeof proposal, HF_TYPE(MPI_BYTE), 0, comm, HF_BLOCKING));
        HF_CRASH_POINT("restore.proposed");
        *number = proposal.version.version;
        if (*number && !verdict->error) {
            if (comm->rank)
                *verdict = open_own_part(goal, proposal.version, part);
            bool on_disk = part->on_disk;
            HF_TRY(share_verdict(comm, verdict, &on_disk));
            if (on_disk && !verdict->error && !comm->rank)
                hf_daemon_announce_restore(name, proposal.version);
        }
        if (!*number || verdict->error != MPI_ERR_IO)
            return verdict->error ? hf_fail(verdict->error, "%s", verdict->detail) : MPI_SUCCESS;
        if (!comm->rank)
            hf_checkpoint_warn(name, proposal.version, verdict->detail);
        search->last = verdict_of(hf_fail(MPI_ERR_IO, "no complete version of the checkpoint '%s' is left", name));
    }
}

static int fill(const struct goal *goal, struct hf_open_part *part)
{
    HF_CRASH_POINT("restore.filling");
    uint64_t offset = 0;
    for (size_t i = 0; i < HF_MIN(part->region_count, goal->count); offset += part->sizes[i++])
        if (goal->regions[i].base)
            HF_TRY(hf_part_read(part, offset, part->sizes[i], goal->regions[i].base));
    return MPI_SUCCESS;
}

/* Collectively restores the newest usable version into `goal`. The caller must release `part`, even after an error. */
static int restore(const struct goal *goal, struct hf_open_part *part, MPI_Count *version)
{
    struct search search = {0};
    uint64_t number = 0;
    if (!goal->comm->rank)
        search.last = verdict_of(hf_versions_begin(goal->name, &search.versions));
    int error = choose(goal, &search, part, &number);
    if (!error) {
        /* Fill this rank's memory, and share any error. share_verdict also acts as a barrier, which keeps other ranks
         * from accessing a window that is still being filled. */
        struct verdict verdict = number ? verdict_of(fill(goal, part)) : goal->arguments;
        error = share_verdict(goal->comm, &verdict, &(bool){false});
        error = error || !verdict.error ? error : hf_fail(verdict.error, "%s", verdict.detail);
    }
    free(search.versions.all);
    if (!error)
        *version = (MPI_Count)number;
    return hf_comm_explain(goal->comm, error);
}

int hf_win_restore(struct hf_win *win, const char *name, MPI_Count *version)
{
    struct hf_open_part part = {0};
    struct goal goal = {win->comm, name, .is_window = true};
    goal.regions = hf_win_regions(win, &goal.count);
    int error = restore(&goal, &part, version);
    hf_part_release(&part);
    return error;
}

static int check_list(int count, void *const buffers[], const MPI_Aint sizes[])
{
    if (count < 0)
        return hf_bad_value(MPI_ERR_COUNT, "count", count, "at least 0");
    if (count && !sizes)
        return hf_null_argument(MPI_ERR_ARG, "sizes");
    for (int i = 0; buffers && i < count; i++)
        if (buffers[i] && sizes[i] < 0)
            return hf_fail(MPI_ERR_SIZE, "buffer %d has a negative size", i);
    return MPI_SUCCESS;
}

int hf_comm_restore(struct hf_comm *comm, const char *name, int *count, void *const buffers[], MPI_Aint sizes[],
                    MPI_Count *version)
{
    HF_TRY(hf_job_request_check_group(comm->group));
    struct hf_open_part part = {0};
    struct goal goal = {comm, name, .arguments = verdict_of(check_list(*count, buffers, sizes))};
    goal.count = goal.arguments.error ? 0 : (size_t)*count;
    struct hf_region *regions = hf_allocate((goal.count + 1) * sizeof *regions);
    for (size_t i = 0; buffers && i < goal.count; i++)
        if (buffers[i])
            regions[i] = (struct hf_region){buffers[i], (size_t)sizes[i]};
    goal.regions = regions;
    int error = restore(&goal, &part, version);
    if (!error && *version) {
        for (size_t i = 0; i < HF_MIN(part.region_count, goal.count); i++)
            sizes[i] = (MPI_Aint)part.sizes[i];
        *count = (int)HF_MIN(part.region_count, INT_MAX);
    }
    hf_part_release(&part);
    free(regions);
    return error;
}
