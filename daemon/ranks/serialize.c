#include "daemon/ranks/serialize.h"

#include "daemon/ranks/control_block.h"
#include "daemon/ranks/cores.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/farewells.h"
#include "daemon/ranks/held_ends.h"
#include "daemon/ranks/inject.h"
#include "daemon/ranks/leftovers.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/snapshots.h"
#include "daemon/ranks/window.h"

#include <stdlib.h>

static int by_id(const void *one, const void *other)
{
    uint32_t a = (*(struct hf_rank *const *)one)->id, b = (*(struct hf_rank *const *)other)->id;
    return (a > b) - (a < b);
}

/* Lists the ranks that the record still has, or that still have their mailboxes, in the order of their start. */
static struct hf_rank **list_ranks(const struct hf_job *job, size_t *count)
{
    struct hf_rank **all = NULL;
    HF_MAP_EACH (rank, &job->ranks_by_id, struct hf_rank)
        *HF_APPEND(all, *count) = rank;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        if (!hf_rank_find(job, job->ranks[mailbox]->id))
            *HF_APPEND(all, *count) = job->ranks[mailbox];
    if (*count)
        qsort(all, *count, sizeof *all, by_id);
    return all;
}

static void serialize_rank(struct hf_archive *archive, struct hf_job *job, struct hf_rank *rank)
{
    bool is_listed = rank && hf_rank_find(job, rank->id), has_mailbox = rank && job->ranks[rank->mailbox] == rank;
    bool is_unstarted = rank && !hf_list_empty(&rank->unstarted);
    HF_ARCHIVE(archive, is_listed, has_mailbox, is_unstarted);
    if (rank) {
        hf_rank_serialize(archive, rank);
        return;
    }
    rank = hf_duplicate(&(struct hf_rank){.job = job}, sizeof *rank);
    hf_list_init(&rank->unwoken);
    hf_list_init(&rank->unstarted);
    hf_rank_serialize(archive, rank);
    if (is_listed)
        hf_map_put(&job->ranks_by_id, rank->id, rank);
    if (has_mailbox)
        job->ranks[rank->mailbox] = rank;
    if (is_unstarted)
        hf_list_append(&job->unstarted, &rank->unstarted);
}

void hf_ranks_serialize(struct hf_archive *archive, struct hf_job *job)
{
    size_t count = 0;
    struct hf_rank **ranks = list_ranks(job, &count);
    HF_ARCHIVE(archive, job->rank_count, job->running_count, job->drain_announced, job->spent, job->throttled,
               job->bytes_before_shortage, job->has_cgroup, job->explained_oom_kills, job->cpu_us, job->peak_bytes,
               job->fewest_programs);
    if (hf_archive_loads(archive) && job->rank_count)
        job->ranks = hf_allocate(job->rank_count * sizeof *job->ranks);
    hf_control_block_serialize(archive, job);
    HF_ARCHIVE_ARRAY (archive, rank, ranks, count)
        serialize_rank(archive, job, *rank);
    free(ranks);
    hf_ranks_serialize_timers(archive, job);
    hf_cores_serialize(archive, job);
    hf_pmix_serialize(archive, job);
    hf_snapshots_serialize(archive, job);
    hf_leftovers_serialize(archive, job);
    hf_held_ends_serialize(archive, job);
    hf_farewells_serialize(archive, job);
    hf_windows_serialize(archive, job);
    hf_injections_serialize(archive, job);
    hf_data_links_serialize(archive, job);
}
