/* Rank 0 proposes versions, newest first, until every rank has opened its part of one. The window is not touched before
 * that, and parts are opened by their version's id, so a restore never mixes two versions. */
#include <stdio.h>
#include <stdlib.h>

#include "libmpi/checkpoint/checkpoint.h"
#include "libmpi/checkpoint/source.h"
#include "libmpi/coll/coll.h"
#include "proto/base/crash_point.h"

struct verdict {
    int error;
    char detail[256];
};

struct proposal {
    struct hf_saved_version version; /* numbered 0 when there is none left */
    struct verdict verdict;          /* the result of opening rank 0's part, or why no version is left */
};

static struct verdict verdict_of(int error)
{
    struct verdict verdict = {.error = error};
    if (error)
        snprintf(verdict.detail, sizeof verdict.detail, "%s", hf_error_detail());
    return verdict;
}

/* Collective. If any rank's `verdict` is an error, all get the highest such rank's. `*on_disk` becomes the OR of all
 * ranks' values. */
static int share_verdict(struct hf_comm *comm, struct verdict *verdict, bool *on_disk)
{
    int values[] = {verdict->error ? comm->rank : -1, *on_disk};
    HF_TRY(
        hf_allreduce(MPI_IN_PLACE, values, HF_COUNT_OF(values), HF_TYPE(MPI_INT), HF_OP(MPI_MAX), comm, HF_BLOCKING));
    *on_disk = values[1];
    return values[0] < 0 ? MPI_SUCCESS
                         : hf_bcast(verdict, sizeof *verdict, HF_TYPE(MPI_BYTE), values[0], comm, HF_BLOCKING);
}

static int open_own_part(const struct hf_win *win, const char *name, struct hf_saved_version version,
                         struct hf_open_part *part)
{
    size_t count;
    const struct hf_region *regions = hf_win_regions(win, &count);
    int rank = win->comm->rank;
    int error = hf_part_open(name, version, (uint32_t)rank, part);
    if (part->ranks && part->ranks != (uint32_t)win->comm->size)
        return hf_fail(MPI_ERR_SIZE, "the checkpoint '%s' is of %u ranks, and the window has %d", name, part->ranks,
                       win->comm->size);
    HF_TRY(error);
    if (part->region_count != count)
        return hf_fail(MPI_ERR_SIZE, "rank %d has %llu regions in the checkpoint '%s', and %zu in the window", rank,
                       (unsigned long long)part->region_count, name, count);
    for (size_t i = 0; i < count; i++)
        if (part->sizes[i] != regions[i].size)
            return hf_fail(MPI_ERR_SIZE, "rank %d has %llu bytes in the checkpoint '%s', and %zu in the window", rank,
                           (unsigned long long)part->sizes[i], name, regions[i].size);
    return MPI_SUCCESS;
}

/* Rank 0's list of versions to propose, and the error to report if none is left. */
struct search {
    struct hf_saved_version *versions;
    size_t count, next;
    struct verdict last;
};

static struct proposal propose(const struct hf_win *win, const char *name, struct search *search,
                               struct hf_open_part *part)
{
    for (; search->next < search->count && search->versions[search->next].partial; search->next++)
        hf_checkpoint_warn(name, search->versions[search->next], NULL);
    if (search->next == search->count)
        return (struct proposal){.verdict = search->last};
    struct hf_saved_version version = search->versions[search->next++];
    return (struct proposal){version, verdict_of(open_own_part(win, name, version, part))};
}

/* Collectively picks the newest version whose parts all open. `*number` is 0 if no version was ever saved. */
static int choose(const struct hf_win *win, const char *name, struct search *search, struct hf_open_part *part,
                  uint64_t *number)
{
    struct hf_comm *comm = win->comm;
    for (;; hf_part_release(part)) {
        struct proposal proposal = comm->rank ? (struct proposal){0} : propose(win, name, search, part);
        struct verdict *verdict = &proposal.verdict;
        HF_TRY(hf_bcast(&proposal, sizeof proposal, HF_TYPE(MPI_BYTE), 0, comm, HF_BLOCKING));
        HF_CRASH_POINT("restore.proposed");
        *number = proposal.version.version;
        if (*number && !verdict->error) {
            if (comm->rank)
                *verdict = verdict_of(open_own_part(win, name, proposal.version, part));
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

static int fill(const struct hf_win *win, const struct hf_open_part *part)
{
    size_t count;
    const struct hf_region *regions = hf_win_regions(win, &count);
    HF_CRASH_POINT("restore.filling");
    uint64_t offset = 0;
    for (size_t i = 0; i < count; offset += regions[i++].size)
        HF_TRY(hf_part_read(part, offset, regions[i].size, regions[i].base));
    return MPI_SUCCESS;
}

int hf_win_restore(struct hf_win *win, const char *name, MPI_Count *version)
{
    struct search search = {0};
    struct hf_open_part part = {.fd = -1};
    uint64_t number = 0;
    if (!win->comm->rank && !(search.last = verdict_of(hf_checkpoint_check_name(name))).error)
        search.last = verdict_of(hf_checkpoint_versions(name, &search.versions, &search.count));
    int error = choose(win, name, &search, &part, &number);
    if (!error) {
        /* This collective also keeps other ranks from accessing a window that is still being filled. */
        struct verdict verdict = verdict_of(number ? fill(win, &part) : MPI_SUCCESS);
        error = share_verdict(win->comm, &verdict, &(bool){false});
        error = error || !verdict.error ? error : hf_fail(verdict.error, "%s", verdict.detail);
    }
    hf_part_release(&part);
    free(search.versions);
    if (!error)
        *version = (MPI_Count)number;
    return hf_comm_explain(win->comm, error);
}
