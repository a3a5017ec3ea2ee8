#include "libmpi/coll/coll.h"

/* Moves `count` blocks from block `first` on, in two parts if they wrap. */
static void move_blocks(const struct hf_team *team, void (*move)(const struct hf_team *, int, struct hf_data), int rank,
                        struct hf_data blocks, int first, int count)
{
    int before_wrap = HF_MIN(count, team->size - first);
    move(team, rank,
         HF_DATA(hf_offset(blocks.buffer, first * blocks.count * blocks.type->extent), before_wrap * blocks.count,
                 blocks.type));
    if (before_wrap < count)
        move(team, rank, HF_DATA(blocks.buffer, (count - before_wrap) * blocks.count, blocks.type));
}

/* Bruck's algorithm: ceil(log p) rounds, and each byte is received once. */
void hf_plan_allgather(const struct hf_team *team, struct hf_data blocks)
{
    for (int held = 1; held < team->size; held *= 2) {
        int count = HF_MIN(held, team->size - held), from = (team->rank + held) % team->size;
        move_blocks(team, hf_team_send, (team->rank - held + team->size) % team->size, blocks, team->rank, count);
        move_blocks(team, hf_team_receive, from, blocks, from, count);
        hf_schedule_fence(team->schedule);
    }
}
