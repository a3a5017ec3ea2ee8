#include "daemon/checkpoint/room.h"

#include "daemon/checkpoint/store.h"
#include "proto/base/meminfo.h"

enum {
    /* How long a reading of the node's free memory is reused. */
    FRESH_MS = 100,
    /* 1/KEPT_FREE of the node's memory is left free, for the programs to grow into. */
    KEPT_FREE = 10,
    /* Only 1/SHARES of the measured free memory is handed out, since other daemons in the cgroup may count on it
     * too. */
    SHARES = 2,
    /* The longest that memory is held back for a job's ranks to allocate their data again, after a change of view or a
     * restore. The job counts as "recovering" until then, or until its next checkpoint. */
    RECOVERY_MS = 10 * 60 * 1000,
};

static uint64_t room, unwritten, read_ms;
/* A cap on the memory for checkpoints: the spare memory as last measured while no job was recovering from a failure,
 * adjusted for what checkpoints have taken or given back since. Memory that failed ranks have freed is thus not handed
 * out. */
static uint64_t room_at_rest = HF_UNLIMITED_BYTES;

/* Estimates how many bytes one node's ranks have in the job's largest checkpoint. */
static uint64_t state_per_node(const Hf__Record *record)
{
    uint64_t most = 0;
    for (size_t i = 0; i < record->n_versions; i++) {
        const Hf__Commit *commit = record->versions[i]->request->commit;
        uint64_t sum = 0;
        for (size_t k = 0; k < commit->n_sizes; k++)
            sum += HF_MIN(commit->sizes[k], HF_PART_BYTES_LIMIT / HF_KIB);
        most = HF_MAX(most, sum / commit->n_sizes * hf_commit_ranks(commit) / commit->n_ends);
    }
    return most;
}

/* Returns the memory to keep free for the ranks of jobs that are recovering from a failure. That is twice one node's
 * checkpoint data: the ranks here will allocate their data again, and a lost node's ranks may restart here too. */
static uint64_t owed_to_ranks(void)
{
    uint64_t owed = 0;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (job->checkpoints && job->checkpoints->recovering_since_ms &&
            hf_now_ms() - job->checkpoints->recovering_since_ms < RECOVERY_MS)
            owed += 2 * state_per_node(job->record);
    return owed;
}

static void measure(void)
{
    struct hf_meminfo memory = hf_meminfo_read();
    uint64_t free_bytes = HF_MIN(memory.available, memory.cgroup_room), owed = owed_to_ranks();
    uint64_t held_back = HF_MIN(memory.total, memory.cgroup_limit) / KEPT_FREE + unwritten + owed;
    uint64_t spare = free_bytes - HF_MIN(free_bytes, held_back);
    room_at_rest = owed ? room_at_rest : spare;
    room = HF_MIN(spare, room_at_rest) / SHARES;
    read_ms = hf_now_ms();
}

bool hf_room_claim(uint64_t bytes)
{
    if (bytes && (hf_now_ms() - read_ms >= FRESH_MS || bytes > room))
        measure();
    if (bytes > room)
        return false;
    room -= bytes;
    room_at_rest -= bytes;
    unwritten += bytes;
    return true;
}

void hf_room_settle(uint64_t bytes)
{
    unwritten -= bytes;
}

void hf_room_give_back(uint64_t bytes)
{
    room_at_rest += bytes;
}

void hf_room_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE(archive, unwritten, room_at_rest);
}
