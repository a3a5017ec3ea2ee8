#include "libmpi/base/settings.h"
#include "libmpi/coll/coll.h"

enum { FEW_RANKS = 16, PEERS_AT_ONCE = 32 };

/* Copies the blocks that travel in one round of Bruck's algorithm: those whose index in `held` has `bit` set. Packs
 * them into `moving` if `leaving` is set, and otherwise unpacks them from `moving`. Returns the number of bytes
 * copied. */
static MPI_Count shuffle(const struct hf_team *team, struct hf_data held, struct hf_data moving, int64_t bit,
                         bool leaving)
{
    MPI_Count block_bytes = held.count / team->size, done = 0;
    for (int64_t first = bit; first < team->size; first += 2 * bit) {
        struct hf_data run = hf_data_part(held, first * block_bytes, HF_MIN(bit, team->size - first) * block_bytes);
        struct hf_data packed = hf_data_part(moving, done, run.count);
        hf_schedule_copy(team->schedule, leaving ? run : packed, leaving ? packed : run);
        done += run.count;
    }
    return done;
}

/* Bruck's algorithm: ceil(log p) rounds, each of which sends half the data. A block's index in `held` is the distance
 * in ranks to its destination, and the block makes one hop for each set bit of that index. */
static void exchange_by_hops(const struct hf_team *team, const struct hf_blocks *sent, const struct hf_blocks *received)
{
    struct hf_schedule *schedule = team->schedule;
    MPI_Count bytes = hf_bytes(hf_block(received, 0));
    struct hf_data held = hf_schedule_scratch_bytes(schedule, team->size * bytes);
    struct hf_data leaving = hf_schedule_scratch_bytes(schedule, team->size / 2 * bytes);
    struct hf_data arriving = hf_schedule_scratch_like(schedule, leaving);
    for (int i = 0; i < team->size; i++)
        hf_schedule_copy(schedule, hf_block(sent, hf_team_after(team, i)), hf_data_part(held, i * bytes, bytes));
    for (int64_t bit = 1; bit < team->size; bit *= 2) {
        leaving.count = arriving.count = shuffle(team, held, leaving, bit, true);
        hf_team_send(team, hf_team_after(team, (int)bit), leaving);
        hf_team_receive(team, hf_team_before(team, (int)bit), arriving);
        hf_schedule_fence(schedule);
        shuffle(team, held, arriving, bit, false);
    }
    for (int i = 0; i < team->size; i++)
        hf_schedule_copy(schedule, hf_data_part(held, i * bytes, bytes), hf_block(received, hf_team_before(team, i)));
}

/* Sends each block straight to its destination. Rank r sends to r + 1, r + 2 and so on, so that no rank gets all its
 * messages at once. The ranks wrap around at the group's size, or at the larger group's on an intercommunicator. */
static void exchange_directly(const struct hf_team *team, const struct hf_blocks *sent,
                              const struct hf_blocks *received, bool inter)
{
    struct hf_team peers = hf_schedule_peers(team->schedule), circle = *team;
    circle.size = HF_MAX(team->size, peers.size);
    for (int distance = inter ? 0 : 1; distance < circle.size; distance++) {
        int from = hf_team_before(&circle, distance), to = hf_team_after(&circle, distance);
        if (to < peers.size)
            hf_team_send_in_exchange(&peers, to, hf_block(sent, to));
        if (from < peers.size)
            hf_team_receive_any(&peers, from, hf_block(received, from));
        if (distance % PEERS_AT_ONCE == PEERS_AT_ONCE - 1)
            hf_schedule_fence(team->schedule);
    }
    if (!inter)
        hf_schedule_copy(team->schedule, hf_block(sent, team->rank), hf_block(received, team->rank));
}

/* Does an in-place all-to-all by pairwise swaps: in round r, two ranks swap blocks if the sum of their ranks is r
 * modulo the team's size. It uses scratch memory for only one block, since programs choose MPI_IN_PLACE to save
 * memory. */
static void exchange_in_place(const struct hf_team *team, const struct hf_blocks *blocks)
{
    MPI_Count longest = 0;
    for (int rank = 0; rank < team->size; rank++)
        longest = HF_MAX(longest, rank == team->rank ? 0 : hf_bytes(hf_block(blocks, rank)));
    struct hf_data leaving = hf_schedule_scratch_bytes(team->schedule, longest);
    for (int round = 0; round < team->size; round++) {
        int partner = round - team->rank + (round < team->rank ? team->size : 0);
        struct hf_data block = hf_block(blocks, partner);
        if (partner == team->rank || !(leaving.count = hf_bytes(block)))
            continue;
        hf_schedule_copy(team->schedule, block, leaving);
        hf_team_send(team, partner, leaving);
        hf_team_receive(team, partner, block);
        hf_schedule_fence(team->schedule);
    }
}

int hf_alltoall(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm, struct hf_form form)
{
    bool in_place = hf_is_in_place(sent->buffer, comm);
    if (!in_place)
        HF_TRY(hf_blocks_check(sent, "send", comm->peer_count));
    HF_TRY(hf_blocks_check(received, "recv", comm->peer_count));
    for (int rank = 0; sent->buffer == received->buffer && !in_place && rank < comm->peer_count; rank++)
        HF_TRY(hf_check_apart(hf_block(sent, rank), hf_block(received, rank)));
    struct hf_team team = hf_schedule_begin(comm, form);
    if (hf_blocks_reuse(team.schedule, HF_CALL_ALLTOALL, sent, received))
        return hf_schedule_finish(team.schedule);
    if (!comm->inter && received->shape == HF_EQUAL_BLOCKS && team.size > FEW_RANKS &&
        hf_bytes(hf_block(received, 0)) <= hf_settings.alltoall_short)
        exchange_by_hops(&team, in_place ? received : sent, received);
    else if (in_place)
        exchange_in_place(&team, received);
    else
        exchange_directly(&team, sent, received, comm->inter);
    return hf_schedule_finish(team.schedule);
}
