#include "libmpi/base/settings.h"
#include "libmpi/coll/coll.h"
#include "libmpi/coll/layout.h"

enum { FEW_RANKS = 16, PEERS_AT_ONCE = 32 };

/* The limits up to which a node's blocks go through its leader. */
enum { LONGEST_BUNDLED_BLOCK = 4 * HF_KIB, LEADER_BYTES = 2 * HF_MIB, MOST_BUNDLING_NODES = 128 };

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

struct transposition {
    const char *from;
    char *to;
    size_t rows, columns, block_bytes;
};

static int transpose(void *argument)
{
    const struct transposition *matrix = argument;
    size_t bytes = matrix->block_bytes;
    for (size_t row = 0; row < matrix->rows; row++)
        for (size_t column = 0; column < matrix->columns; column++)
            memcpy(matrix->to + (column * matrix->rows + row) * bytes,
                   matrix->from + (row * matrix->columns + column) * bytes, bytes);
    return MPI_SUCCESS;
}

/* Adds a step that transposes a matrix of blocks. Both buffers are scratch memory. */
static void add_transposition(struct hf_schedule *schedule, struct hf_data from, struct hf_data to, int rows,
                              int columns)
{
    struct transposition *matrix = hf_schedule_scratch_bytes(schedule, sizeof *matrix).buffer;
    if (matrix)
        *matrix = (struct transposition){from.buffer, to.buffer, (size_t)rows, (size_t)columns,
                                         (size_t)(from.count / rows / columns)};
    hf_schedule_call(schedule, transpose, matrix);
}

/* Swaps the blocks between this node's ranks and each node's in one message. `held` has a row for each sender on
 * this node, and the result has one for each receiver. */
static struct hf_data exchange_as_leader(const struct hf_team *team, const struct hf_tiers *tiers, struct hf_data held)
{
    struct hf_schedule *schedule = team->schedule;
    const struct hf_team *leaders = &tiers->leaders;
    int locals = tiers->node.size;
    MPI_Count per_rank = held.count / team->size;
    struct hf_data leaving = hf_schedule_scratch_like(schedule, held);
    add_transposition(schedule, held, leaving, locals, team->size);
    for (int distance = 0; distance < leaders->size; distance++) {
        int nodes[] = {hf_team_after(leaders, distance), hf_team_before(leaders, distance)};
        const int *to = &tiers->first_ranks[nodes[0]], *from = &tiers->first_ranks[nodes[1]];
        struct hf_data sent = hf_data_part(leaving, to[0] * per_rank, (to[1] - to[0]) * per_rank);
        struct hf_data received = hf_data_part(held, from[0] * per_rank, (from[1] - from[0]) * per_rank);
        if (!distance) {
            hf_schedule_copy(schedule, sent, received);
            continue;
        }
        hf_team_send(leaders, nodes[0], sent);
        hf_team_receive(leaders, nodes[1], received);
    }
    hf_schedule_fence(schedule);
    /* Each node's message has a row for each receiver here. Join each receiver's rows. */
    for (int node = 0; node < leaders->size; node++) {
        const int *from = &tiers->first_ranks[node];
        MPI_Count block = per_rank / locals, row = (from[1] - from[0]) * block;
        for (int local = 0; local < locals; local++)
            hf_schedule_copy(schedule, hf_data_part(held, from[0] * per_rank + local * row, row),
                             hf_data_part(leaving, (local * (MPI_Count)team->size + from[0]) * block, row));
    }
    return leaving;
}

/* Sends one message for each pair of nodes, and not for each pair of ranks. */
static void exchange_in_tiers(const struct hf_team *team, const struct hf_tiers *tiers, struct hf_data sent,
                              struct hf_data received)
{
    MPI_Count row = hf_bytes(received);
    struct hf_data held = hf_schedule_scratch_bytes(team->schedule, tiers->leads ? tiers->node.size * row : 0);
    hf_plan_gather(&tiers->node, sent, hf_data_part(held, 0, row), 0);
    if (tiers->leads)
        held = exchange_as_leader(team, tiers, held);
    hf_plan_scatter(&tiers->node, hf_data_part(held, 0, row), received, 0);
}

static bool suits_tiers(const struct hf_team *team, MPI_Count block_bytes, struct hf_tiers *tiers)
{
    if (!block_bytes || block_bytes > LONGEST_BUNDLED_BLOCK || !hf_tiers_of(team, 0, HF_RANK_ORDER, tiers) ||
        tiers->leaders.size > MOST_BUNDLING_NODES)
        return false;
    MPI_Count most_locals = 0;
    for (int node = 0; node < tiers->leaders.size; node++)
        most_locals = HF_MAX(most_locals, tiers->first_ranks[node + 1] - tiers->first_ranks[node]);
    return most_locals * team->size * block_bytes <= LEADER_BYTES;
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
            hf_team_send_any(&peers, to, hf_block(sent, to));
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
    struct hf_tiers tiers;
    bool are_equal = !comm->inter && received->shape == HF_EQUAL_BLOCKS;
    if (are_equal && team.size > 2 && suits_tiers(&team, hf_bytes(hf_block(received, 0)), &tiers))
        exchange_in_tiers(&team, &tiers, hf_blocks_whole(in_place ? received : sent, team.size),
                          hf_blocks_whole(received, team.size));
    else if (are_equal && team.size > FEW_RANKS && hf_bytes(hf_block(received, 0)) <= hf_settings.alltoall_short)
        exchange_by_hops(&team, in_place ? received : sent, received);
    else if (in_place)
        exchange_in_place(&team, received);
    else
        exchange_directly(&team, sent, received, comm->inter);
    return hf_schedule_finish(team.schedule);
}
