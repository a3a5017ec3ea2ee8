#include "daemon/checkpoint/room.h"

#include "daemon/checkpoint/store.h"
#include "proto/base/meminfo.h"

enum {
    /* The kernel's figures are read at most this often. */
    FRESH_MS = 100,
    /* One part in this many of the node's memory is left free, for the programs to grow into. */
    KEPT_FREE = 10,
    /* Other daemons in the same cgroup may be judging the same free memory, so each takes only a share at a time. */
    SHARES = 2,
    /* By then the ranks have their memory back, even if they make no checkpoint to show it. */
    RECOVERY_MS = 10 * 60 * 1000,
};

static uint64_t room, unwritten, read_ms;
/* What is left of the room that there was when no job was recovering. */
static uint64_t room_at_rest = HF_UNLIMITED_BYTES;

/* The size of the largest checkpoint's parts for as many ranks as a node has on average. */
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

/* While a job recovers, memory only seems free: its ranks here are about to fill it again, and a lost node's may join
 * them. */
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
