#include "daemon/checkpoint/room.h"

#include "proto/base/meminfo.h"

enum {
    /* The kernel's figures are read at most this often. */
    FRESH_MS = 100,
    /* One part in this many of the node's memory is left free, for the programs to grow into. */
    KEPT_FREE = 10,
    /* Other daemons in the same cgroup may be judging the same free memory, so each takes only a share at a time. */
    SHARES = 2,
};

static uint64_t room, unwritten, read_ms;

static void measure(void)
{
    struct hf_meminfo memory = hf_meminfo_read();
    uint64_t free_bytes = HF_MIN(memory.available, memory.cgroup_room);
    uint64_t held_back = HF_MIN(memory.total, memory.cgroup_limit) / KEPT_FREE + unwritten;
    room = (free_bytes - HF_MIN(free_bytes, held_back)) / SHARES;
    read_ms = hf_now_ms();
}

bool hf_room_claim(uint64_t bytes)
{
    if (bytes && (hf_now_ms() - read_ms >= FRESH_MS || bytes > room))
        measure();
    if (bytes > room)
        return false;
    room -= bytes;
    unwritten += bytes;
    return true;
}

void hf_room_settle(uint64_t bytes)
{
    unwritten -= bytes;
}
