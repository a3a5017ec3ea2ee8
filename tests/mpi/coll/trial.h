/* One call of any collective, with seeded data and the result that a naive implementation would give. Every rank can
 * work out every other's input from the seed, so the expected result needs no communication. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "tests/support/check.h"

// clang-format off
#define COLLECTIVES(X) \
    X(BARRIER) X(BCAST) X(GATHER) X(GATHERV) X(SCATTER) \
    X(SCATTERV) X(ALLGATHER) X(ALLGATHERV) X(ALLTOALL) X(ALLTOALLV) \
    X(ALLTOALLW) X(REDUCE) X(ALLREDUCE) X(REDUCE_SCATTER) X(REDUCE_SCATTER_BLOCK) \
    X(SCAN) X(EXSCAN) X(NEIGHBOR_ALLGATHER) X(NEIGHBOR_ALLGATHERV) X(NEIGHBOR_ALLTOALL) \
    X(NEIGHBOR_ALLTOALLV) X(NEIGHBOR_ALLTOALLW)
// clang-format on
#define AS_ENUMERATOR(name) name,
#define AS_STRING(name) #name,

enum collective { COLLECTIVES(AS_ENUMERATOR) COLLECTIVE_COUNT };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORM_COUNT };
enum operation { SUM, USER_COMMUTATIVE, USER_ORDERED, OPERATION_COUNT };
enum { MOST_BLOCKS = 32 };

#define BIT(collective) (1U << (collective))
enum {
    ROOTED = BIT(BCAST) | BIT(GATHER) | BIT(GATHERV) | BIT(SCATTER) | BIT(SCATTERV) | BIT(REDUCE),
    REDUCING = BIT(EXSCAN + 1) - BIT(REDUCE),
    NEIGHBORLY = BIT(COLLECTIVE_COUNT) - BIT(NEIGHBOR_ALLGATHER),
    WITHIN_ONLY = BIT(SCAN) | BIT(EXSCAN) | NEIGHBORLY,
    MIXED = BIT(ALLTOALLW) | BIT(NEIGHBOR_ALLTOALLW),
    SENDS_VARIED = BIT(SCATTERV) | BIT(ALLTOALLV) | BIT(NEIGHBOR_ALLTOALLV) | MIXED,
    RECEIVES_VARIED =
        BIT(GATHERV) | BIT(ALLGATHERV) | BIT(ALLTOALLV) | BIT(NEIGHBOR_ALLGATHERV) | BIT(NEIGHBOR_ALLTOALLV) | MIXED,
    ALL_TO_ALL = BIT(ALLTOALL) | BIT(ALLTOALLV) | BIT(ALLTOALLW),
    TO_EACH_NEIGHBOR = BIT(COLLECTIVE_COUNT) - BIT(NEIGHBOR_ALLTOALL),
};

/* One side's buffer. An element is a uint64_t; in a gapped buffer it follows a word that belongs to no type. */
struct blocks {
    bool gapped;
    int unit; /* elements in one `type` */
    MPI_Datatype type, types[MOST_BLOCKS];
    int counts[MOST_BLOCKS], places[MOST_BLOCKS], byte_places[MOST_BLOCKS];
    MPI_Count counts_c[MOST_BLOCKS];
    MPI_Aint places_c[MOST_BLOCKS], byte_places_c[MOST_BLOCKS];
    size_t word_count;
    uint64_t *words, *expected;
};

struct trial {
    /* The caller sets these, alike at every rank but for `comm` and `side`. */
    MPI_Comm comm; /* a grid, for the neighbourhood collectives */
    int side;      /* 0 or 1 in an intercommunicator, whose root is on side 0 */
    enum collective collective;
    enum form form;
    enum operation operation;
    int count, root;
    bool in_place, large, no_empty_blocks;
    uint64_t seed;

    int rank, size, peer_count, inter, neighbors[MOST_BLOCKS];
    uint64_t runs;
    struct blocks sent, received;
    MPI_Op op;
    MPI_Request request;
};

static inline uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a ^ b * 0x9e3779b97f4a7c15U) * 0xbf58476d1ce4e5b9U + b;
    return (x ^ x >> 31) * 0x94d049bb133111ebU >> 7;
}

static inline bool is(const struct trial *trial, unsigned set)
{
    return BIT(trial->collective) & set;
}

/* The ordered operation composes maps x -> ax + b, each held as its two halves. */
static inline uint64_t combine(enum operation operation, uint64_t left, uint64_t right)
{
    uint32_t a = (uint32_t)(left >> 32) | 1, b = (uint32_t)left, c = (uint32_t)(right >> 32) | 1, d = (uint32_t)right;
    return operation == USER_ORDERED ? (uint64_t)(a * c) << 32 | (b * c + d) : left + right + operation;
}

static inline void combine_all(enum operation operation, const uint64_t *in, uint64_t *inout, MPI_Count count,
                               MPI_Datatype type)
{
    int gap = type != MPI_UINT64_T;
    for (MPI_Count i = gap; i < count << gap; i += 1 + gap)
        inout[i] = combine(operation, in[i], inout[i]);
}

static inline void commutative_function(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combine_all(USER_COMMUTATIVE, in, inout, *count, *type);
}

static inline void ordered_function(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    combine_all(USER_ORDERED, in, inout, *count, *type);
}

static inline MPI_Datatype make_type(bool gapped, int unit)
{
    MPI_Datatype type = MPI_UINT64_T, shifted;
    if (gapped) {
        CHECK_OK(MPI_Type_create_indexed_block(1, 1, &(int){1}, MPI_UINT64_T, &shifted));
        CHECK_OK(MPI_Type_create_resized(shifted, 0, 2 * sizeof(uint64_t), &type));
        CHECK_OK(MPI_Type_free(&shifted));
    } else if (unit > 1) {
        CHECK_OK(MPI_Type_contiguous(unit, MPI_UINT64_T, &type));
    }
    if (type != MPI_UINT64_T)
        CHECK_OK(MPI_Type_commit(&type));
    return type;
}

static inline bool is_root(const struct trial *trial)
{
    return trial->rank == trial->root && !trial->side;
}

static inline bool uses_in_place(const struct trial *trial)
{
    return trial->in_place && !trial->inter && !is(trial, BIT(BCAST) | NEIGHBORLY) &&
           (!is(trial, ROOTED) || is_root(trial));
}

/* Names a process of this side, or of the side that sends to it. */
static inline int own_id(const struct trial *trial)
{
    return trial->side * MOST_BLOCKS + trial->rank;
}

static inline int peer_id(const struct trial *trial, int rank)
{
    return (trial->inter && !trial->side) * MOST_BLOCKS + rank;
}

/* The length of a sender's block. It is symmetric, as an all-to-all in place needs. */
static inline int length_of(const struct trial *trial, int sender, int block)
{
    if (!is(trial, SENDS_VARIED | RECEIVES_VARIED))
        return trial->count;
    uint64_t choice = mix(trial->seed, (uint64_t)(sender + 1) * (uint64_t)(block + 1));
    return choice % 4 || trial->no_empty_blocks ? trial->count - (int)(choice / 4 % (trial->count / 2 + 1U)) : 0;
}

/* A rank's share of a reduce-scatter. The two sides of an intercommunicator must come to the same total. */
static inline int share_of(const struct trial *trial, int rank)
{
    int even = trial->count * (trial->inter ? trial->peer_count : 1);
    if (trial->collective != REDUCE_SCATTER || (rank | 1) >= trial->size)
        return even;
    int moved = (int)(mix(trial->seed, (uint64_t)rank / 2) % 3) * (even - trial->no_empty_blocks) / 2;
    return rank % 2 ? even + moved : even - moved;
}

static inline int shares_before(const struct trial *trial, int end)
{
    int total = 0;
    for (int rank = 0; rank < end; rank++)
        total += share_of(trial, rank);
    return total;
}

static inline int sent_block_count(const struct trial *trial)
{
    if (trial->collective == BARRIER || trial->collective == BCAST)
        return 0;
    if (is(trial, BIT(SCATTER) | BIT(SCATTERV)))
        return is_root(trial) ? trial->peer_count : 0;
    if (is(trial, ROOTED) && trial->inter && !trial->side)
        return 0;
    return is(trial, ALL_TO_ALL | TO_EACH_NEIGHBOR) ? trial->peer_count : 1;
}

static inline int received_block_count(const struct trial *trial)
{
    if (is(trial, BIT(GATHER) | BIT(GATHERV) | BIT(REDUCE)) && !is_root(trial))
        return 0;
    if (is(trial, BIT(SCATTER) | BIT(SCATTERV)))
        return !trial->inter || trial->side;
    return trial->collective == BARRIER ? 0 : is(trial, BIT(BCAST) | REDUCING) ? 1 : trial->peer_count;
}

/* Who sends a received block, or MPI_PROC_NULL, and which of its blocks that is. */
static inline int source_of(const struct trial *trial, int block, int *their_block)
{
    *their_block = is(trial, BIT(SCATTER) | BIT(SCATTERV) | ALL_TO_ALL) ? trial->rank
                   : is(trial, TO_EACH_NEIGHBOR)                        ? block ^ 1
                                                                        : 0;
    if (trial->collective == BCAST)
        return trial->inter && !trial->side && !is_root(trial) ? MPI_PROC_NULL : trial->root;
    if (is(trial, BIT(SCATTER) | BIT(SCATTERV)))
        return trial->root;
    return is(trial, NEIGHBORLY) ? trial->neighbors[block] : peer_id(trial, block);
}

/* Ranks choose their types, and the order and spacing of varied blocks, each for itself. */
static inline void lay_out(const struct trial *trial, struct blocks *blocks, int count, const int lengths[],
                           bool varied)
{
    uint64_t choice = mix(trial->seed, is(trial, REDUCING) ? 0 : 2U * own_id(trial) + (blocks == &trial->sent));
    blocks->gapped = choice % 3 == 0;
    blocks->unit = choice % 3 == 1 && !is(trial, REDUCING) ? 2 : 1;
    for (int i = 0; i < count; i++)
        blocks->unit = lengths[i] % 2 ? 1 : blocks->unit;
    blocks->type = make_type(blocks->gapped, blocks->unit);
    bool reversed = varied && choice / 3 % 2;
    int end = varied ? (int)(choice / 6 % 3) : 0, extent = (int)sizeof(uint64_t) * blocks->unit << blocks->gapped;
    for (int turn = 0; turn < count; turn++) {
        int i = reversed ? count - 1 - turn : turn;
        blocks->counts_c[i] = blocks->counts[i] = lengths[i] / blocks->unit;
        blocks->places_c[i] = blocks->places[i] = end;
        blocks->byte_places_c[i] = blocks->byte_places[i] = end * extent;
        blocks->types[i] = blocks->type;
        end += blocks->counts[i] + reversed;
    }
    blocks->word_count = (size_t)(end + 1) * (size_t)extent / sizeof(uint64_t);
    blocks->words = malloc(blocks->word_count * sizeof(uint64_t));
    blocks->expected = malloc(blocks->word_count * sizeof(uint64_t));
}

static inline void trial_prepare(struct trial *trial)
{
    trial->rank = rank_in(trial->comm);
    trial->peer_count = trial->size = size_of(trial->comm);
    trial->request = MPI_REQUEST_NULL;
    CHECK_OK(MPI_Comm_test_inter(trial->comm, &trial->inter));
    if (trial->inter)
        CHECK_OK(MPI_Comm_remote_size(trial->comm, &trial->peer_count));
    if (is(trial, NEIGHBORLY)) {
        CHECK_OK(MPI_Cartdim_get(trial->comm, &trial->peer_count));
        for (int i = 0; i < trial->peer_count; i++)
            CHECK_OK(MPI_Cart_shift(trial->comm, i, 1, &trial->neighbors[2 * i], &trial->neighbors[2 * i + 1]));
        trial->peer_count *= 2;
    }
    int sent[MOST_BLOCKS] = {0}, received[MOST_BLOCKS] = {0}, theirs;
    for (int i = 0; i < sent_block_count(trial); i++)
        sent[i] = length_of(trial, own_id(trial), i);
    for (int i = 0; i < received_block_count(trial); i++) {
        int source = source_of(trial, i, &theirs);
        received[i] = source == MPI_PROC_NULL ? trial->count : length_of(trial, source, theirs);
    }
    if (is(trial, BIT(REDUCE_SCATTER) | BIT(REDUCE_SCATTER_BLOCK))) {
        sent[0] = shares_before(trial, trial->size);
        received[0] = uses_in_place(trial) ? sent[0] : share_of(trial, trial->rank);
    }
    lay_out(trial, &trial->sent, sent_block_count(trial), sent, is(trial, SENDS_VARIED));
    lay_out(trial, &trial->received, received_block_count(trial), received, is(trial, RECEIVES_VARIED));
    trial->op = MPI_SUM;
    if (trial->operation == USER_COMMUTATIVE)
        CHECK_OK(MPI_Op_create(commutative_function, true, &trial->op));
    if (trial->operation == USER_ORDERED)
        CHECK_OK(MPI_Op_create_c(ordered_function, false, &trial->op));
}

/* Element k of a block is this, plus k steps. */
static inline uint64_t first_value(const struct trial *trial, int sender, int block)
{
    return mix(mix(trial->seed + trial->runs, (uint64_t)sender), (uint64_t)block);
}

#define VALUE_STEP 0x9e3779b97f4a7c15U

static inline size_t word_of(const struct blocks *blocks, int block, int element)
{
    return ((size_t)(blocks->places[block] * blocks->unit + element) << blocks->gapped) + blocks->gapped;
}

static inline void fill(const struct blocks *blocks, uint64_t *words, int block, uint64_t value)
{
    uint64_t *word = &words[word_of(blocks, block, 0)];
    for (int k = blocks->counts[block] * blocks->unit; k--; word += 1 + blocks->gapped, value += VALUE_STEP)
        *word = value;
}

static inline void expect_reduction(struct trial *trial)
{
    bool scattered = is(trial, BIT(REDUCE_SCATTER) | BIT(REDUCE_SCATTER_BLOCK));
    int senders = is(trial, BIT(SCAN) | BIT(EXSCAN)) ? trial->rank + (trial->collective == SCAN) : trial->peer_count;
    int length = scattered ? share_of(trial, trial->rank) : trial->count;
    for (int sender = 0; sender < senders; sender++) {
        uint64_t value = first_value(trial, peer_id(trial, sender), 0) +
                         (uint64_t)(scattered ? shares_before(trial, trial->rank) : 0) * VALUE_STEP;
        uint64_t *word = &trial->received.expected[word_of(&trial->received, 0, 0)];
        for (int k = 0; k < length; k++, word += 1 + trial->received.gapped, value += VALUE_STEP)
            *word = sender ? combine(trial->operation, *word, value) : value;
    }
    /* What follows the result of a reduce-scatter in place is undefined. */
    if (scattered && uses_in_place(trial))
        trial->received.word_count = (size_t)length << trial->received.gapped;
}

/* Gives the buffers fresh contents for another run. */
static inline void trial_fill(struct trial *trial)
{
    struct blocks *sent = &trial->sent, *received = &trial->received;
    bool in_place = uses_in_place(trial), scatters = is(trial, BIT(SCATTER) | BIT(SCATTERV));
    trial->runs++;
    memset(sent->words, 0x55, sent->word_count * sizeof(uint64_t));
    memset(received->words, 0xaa, received->word_count * sizeof(uint64_t));
    for (int i = 0; i < sent_block_count(trial); i++) {
        uint64_t value = first_value(trial, own_id(trial), i);
        if (!in_place || scatters)
            fill(sent, sent->words, i, value);
        else
            fill(received, received->words, is(trial, REDUCING | ALL_TO_ALL) ? i : trial->rank, value);
    }
    if (trial->collective == BCAST && is_root(trial))
        fill(received, received->words, 0, first_value(trial, trial->root, 0));
    memcpy(sent->expected, sent->words, sent->word_count * sizeof(uint64_t));
    memcpy(received->expected, received->words, received->word_count * sizeof(uint64_t));
    for (int i = 0, theirs; i < received_block_count(trial) && !(in_place && scatters); i++) {
        int source = source_of(trial, i, &theirs);
        if (is(trial, REDUCING))
            expect_reduction(trial);
        else if (source != MPI_PROC_NULL)
            fill(received, received->expected, i, first_value(trial, source, theirs));
    }
}

#define IN_FORM(c, name, nonblocking_name, ...)                                                  \
    (trial->form == BLOCKING      ? MPI_##name##c(__VA_ARGS__, trial->comm)                      \
     : trial->form == NONBLOCKING ? MPI_##nonblocking_name##c(__VA_ARGS__, trial->comm, request) \
                                  : MPI_##name##_init##c(__VA_ARGS__, trial->comm, MPI_INFO_NULL, request))
#define AS_EQUAL(buffer, blocks) buffer, (blocks)->counts[0], (blocks)->type
#define AS_VARIED(c, buffer, blocks) buffer, (blocks)->counts##c, (blocks)->places##c, (blocks)->type
#define AS_MIXED(c, buffer, blocks, places) buffer, (blocks)->counts##c, (blocks)->places, (blocks)->types

/* The same calls with and without the suffix _c. */
// clang-format off
#define DEFINE_CALL(c, count_type)                                                                                     \
static inline int call##c(const struct trial *trial, void *in, void *out, int root, MPI_Request *request)              \
{                                                                                                                      \
    const struct blocks *s = &trial->sent, *r = &trial->received;                                                      \
    count_type shares[MOST_BLOCKS];                                                                                    \
    for (int rank = 0; rank < trial->size; rank++)                                                                     \
        shares[rank] = share_of(trial, rank);                                                                          \
    switch (trial->collective) {                                                                                       \
    case BCAST: return IN_FORM(c, Bcast, Ibcast, AS_EQUAL(out, r), root);                                              \
    case GATHER: return IN_FORM(c, Gather, Igather, AS_EQUAL(in, s), AS_EQUAL(out, r), root);                          \
    case GATHERV: return IN_FORM(c, Gatherv, Igatherv, AS_EQUAL(in, s), AS_VARIED(c, out, r), root);                   \
    case SCATTER: return IN_FORM(c, Scatter, Iscatter, AS_EQUAL(in, s), AS_EQUAL(out, r), root);                       \
    case SCATTERV: return IN_FORM(c, Scatterv, Iscatterv, AS_VARIED(c, in, s), AS_EQUAL(out, r), root);                \
    case ALLGATHER: return IN_FORM(c, Allgather, Iallgather, AS_EQUAL(in, s), AS_EQUAL(out, r));                       \
    case ALLGATHERV: return IN_FORM(c, Allgatherv, Iallgatherv, AS_EQUAL(in, s), AS_VARIED(c, out, r));                \
    case ALLTOALL: return IN_FORM(c, Alltoall, Ialltoall, AS_EQUAL(in, s), AS_EQUAL(out, r));                          \
    case ALLTOALLV: return IN_FORM(c, Alltoallv, Ialltoallv, AS_VARIED(c, in, s), AS_VARIED(c, out, r));               \
    case ALLTOALLW:                                                                                                    \
        return IN_FORM(c, Alltoallw, Ialltoallw, AS_MIXED(c, in, s, byte_places##c),                                   \
                       AS_MIXED(c, out, r, byte_places##c));                                                           \
    case REDUCE: return IN_FORM(c, Reduce, Ireduce, in, out, trial->count, r->type, trial->op, root);                  \
    case ALLREDUCE: return IN_FORM(c, Allreduce, Iallreduce, in, out, trial->count, r->type, trial->op);               \
    case REDUCE_SCATTER: return IN_FORM(c, Reduce_scatter, Ireduce_scatter, in, out, shares, r->type, trial->op);      \
    case REDUCE_SCATTER_BLOCK:                                                                                         \
        return IN_FORM(c, Reduce_scatter_block, Ireduce_scatter_block, in, out, share_of(trial, 0), r->type,           \
                       trial->op);                                                                                     \
    case SCAN: return IN_FORM(c, Scan, Iscan, in, out, trial->count, r->type, trial->op);                              \
    case EXSCAN: return IN_FORM(c, Exscan, Iexscan, in, out, trial->count, r->type, trial->op);                        \
    case NEIGHBOR_ALLGATHER:                                                                                           \
        return IN_FORM(c, Neighbor_allgather, Ineighbor_allgather, AS_EQUAL(in, s), AS_EQUAL(out, r));                 \
    case NEIGHBOR_ALLGATHERV:                                                                                          \
        return IN_FORM(c, Neighbor_allgatherv, Ineighbor_allgatherv, AS_EQUAL(in, s), AS_VARIED(c, out, r));           \
    case NEIGHBOR_ALLTOALL:                                                                                            \
        return IN_FORM(c, Neighbor_alltoall, Ineighbor_alltoall, AS_EQUAL(in, s), AS_EQUAL(out, r));                   \
    case NEIGHBOR_ALLTOALLV:                                                                                           \
        return IN_FORM(c, Neighbor_alltoallv, Ineighbor_alltoallv, AS_VARIED(c, in, s), AS_VARIED(c, out, r));         \
    case NEIGHBOR_ALLTOALLW:                                                                                           \
        return IN_FORM(c, Neighbor_alltoallw, Ineighbor_alltoallw, AS_MIXED(c, in, s, byte_places_c),                  \
                       AS_MIXED(c, out, r, byte_places_c));                                                            \
    default:                                                                                                           \
        return trial->form == BLOCKING ? MPI_Barrier(trial->comm)                                                      \
             : trial->form == NONBLOCKING ? MPI_Ibarrier(trial->comm, request)                                         \
             : MPI_Barrier_init(trial->comm, MPI_INFO_NULL, request);                                                  \
    }                                                                                                                  \
}
DEFINE_CALL(, int)
DEFINE_CALL(_c, MPI_Count)
// clang-format on

/* Makes the call, which for the persistent form only makes the request. Buffers that do not count are null. */
static inline int trial_call(struct trial *trial)
{
    void *in = sent_block_count(trial) ? trial->sent.words : NULL;
    void *out = received_block_count(trial) ? trial->received.words : NULL;
    if (uses_in_place(trial))
        *(is(trial, BIT(SCATTER) | BIT(SCATTERV)) ? &out : &in) = MPI_IN_PLACE;
    int root = !trial->inter || trial->side ? trial->root : is_root(trial) ? MPI_ROOT : MPI_PROC_NULL;
    return (trial->large ? call_c : call)(trial, in, out, root, &trial->request);
}

/* Begins a run in any form. Only the blocking one may return an error. */
static inline int trial_start(struct trial *trial)
{
    trial_fill(trial);
    if (trial->form == BLOCKING)
        return trial_call(trial);
    if (trial->request == MPI_REQUEST_NULL)
        CHECK_OK(trial_call(trial));
    if (trial->form == PERSISTENT)
        CHECK_OK(MPI_Start(&trial->request));
    return MPI_SUCCESS;
}

static inline const char *trial_describe(const struct trial *trial)
{
    static const char *const names[] = {COLLECTIVES(AS_STRING)};
    static char text[256];
    snprintf(text, sizeof text,
             "%s at rank %d of %d (inter %d, form %d, count %d, root %d, operation %d, in place %d, run %d, seed %llu)",
             names[trial->collective], trial->rank, trial->size, trial->inter, trial->form, trial->count, trial->root,
             trial->operation, trial->in_place, (int)trial->runs, (unsigned long long)trial->seed);
    return text;
}

static inline void check_words(const struct trial *trial, const struct blocks *blocks, const char *name)
{
    if (!memcmp(blocks->words, blocks->expected, blocks->word_count * sizeof(uint64_t)))
        return;
    size_t at = 0;
    while (blocks->words[at] == blocks->expected[at])
        at++;
    FAIL("%s: word %zu of the %s buffer is wrong", trial_describe(trial), at, name);
}

/* Ends a run, and checks the buffers if it succeeded. `error` is what trial_start returned. */
static inline int trial_finish(struct trial *trial, int error)
{
    if (trial->form != BLOCKING)
        error = MPI_Wait(&trial->request, MPI_STATUS_IGNORE);
    check_words(trial, &trial->sent, "send");
    if (!error)
        check_words(trial, &trial->received, "receive");
    return error;
}

static inline int trial_run(struct trial *trial)
{
    return trial_finish(trial, trial_start(trial));
}

/* A request that has been made keeps working after this. */
static inline void trial_free_handles(struct trial *trial)
{
    if (trial->sent.type != MPI_UINT64_T && trial->sent.type != MPI_DATATYPE_NULL)
        CHECK_OK(MPI_Type_free(&trial->sent.type));
    if (trial->received.type != MPI_UINT64_T && trial->received.type != MPI_DATATYPE_NULL)
        CHECK_OK(MPI_Type_free(&trial->received.type));
    if (trial->op != MPI_SUM && trial->op != MPI_OP_NULL)
        CHECK_OK(MPI_Op_free(&trial->op));
}

static inline void trial_free(struct trial *trial)
{
    trial_free_handles(trial);
    if (trial->request != MPI_REQUEST_NULL)
        CHECK_OK(MPI_Request_free(&trial->request));
    free(trial->sent.words);
    free(trial->sent.expected);
    free(trial->received.words);
    free(trial->received.expected);
}

/* The first `low_size` ranks of `comm` become side 0. */
static inline MPI_Comm make_intercomm(MPI_Comm comm, int low_size, int *side)
{
    MPI_Comm half, inter;
    *side = rank_in(comm) >= low_size;
    CHECK_OK(MPI_Comm_split(comm, *side, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, comm, *side ? 0 : low_size, 0, &inter));
    CHECK_OK(MPI_Comm_free(&half));
    return inter;
}

/* Three dimensions, so that small grids have the same neighbour on both sides, or none. */
static inline MPI_Comm make_grid(MPI_Comm comm, uint64_t periodic_bits)
{
    int extents[3] = {0}, periodic[3] = {periodic_bits & 1, periodic_bits >> 1 & 1, periodic_bits >> 2 & 1};
    MPI_Comm grid;
    CHECK_OK(MPI_Dims_create(size_of(comm), 3, extents));
    CHECK_OK(MPI_Cart_create(comm, 3, extents, periodic, false, &grid));
    return grid;
}
