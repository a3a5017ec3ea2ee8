/* For each collective, form and algorithm, a member is killed while the team repeats it, and on another communicator a
 * member revokes. Every survivor must return, every run that succeeds must be right, and the run that the victim
 * finished must succeed everywhere.
 *
 * The argument picks rows of the table. The first ranks of each node are regulars, who survive. Each of the others is
 * one case's victim, and takes a regular's place for it. */
// RUN: -n 146 --on-failure continue -- one-node => 17
// RUN: -n 64 --virtual-nodes 4 --on-failure continue -- rank-per-node => 7
// RUN: -n 39 --virtual-nodes 3 --on-failure continue -- tiers => 6
#include <signal.h>
#include <time.h>

#include "tests/mpi/coll/trial.h"

enum { SHORT = 3, LONG = 17000, LONG_BLOCK = 8500, LATEST_DEATH_US = 1500 };
enum option { ORDERED = 1, IN_PLACE = 2, INTER = 4, UNIFORM = 8 };

/* The rows after the first reach the algorithms that it does not; docs/collectives.md has the thresholds. */
static const struct row {
    const char *job;
    int nodes, ranks_per_node;
    unsigned collectives;
    int count, options;
} table[] = {
    {"one-node", 1, 17, BIT(COLLECTIVE_COUNT) - 1, SHORT, 0},
    {"one-node", 1, 4, (BIT(COLLECTIVE_COUNT) - 1) & ~WITHIN_ONLY, SHORT, INTER},
    {"one-node", 1, 11, BIT(GATHER) | BIT(SCATTER), SHORT, INTER},
    {"one-node", 1, 3, BIT(BCAST) | BIT(ALLREDUCE), SHORT, UNIFORM},
    {"one-node", 1, 3, BIT(ALLTOALL), LONG_BLOCK, IN_PLACE},
    {"one-node", 1, 3, BIT(NEIGHBOR_ALLTOALL), LONG_BLOCK, 0},
    {"rank-per-node", 4, 1, BIT(BARRIER) | BIT(BCAST) | BIT(ALLREDUCE), SHORT, 0},
    {"rank-per-node", 4, 1, BIT(REDUCE) | BIT(REDUCE_SCATTER), SHORT, ORDERED},
    {"rank-per-node", 4, 1, BIT(BCAST) | BIT(REDUCE) | BIT(ALLREDUCE) | BIT(SCAN) | BIT(EXSCAN), LONG, 0},
    {"rank-per-node", 4, 1, BIT(GATHER) | BIT(SCATTER) | BIT(ALLGATHER) | BIT(ALLTOALL) | BIT(REDUCE_SCATTER),
     LONG_BLOCK, 0},
    {"rank-per-node", 4, 1, BIT(REDUCE) | BIT(ALLREDUCE) | BIT(REDUCE_SCATTER), LONG_BLOCK, ORDERED},
    {"rank-per-node", 4, 1, BIT(GATHER), SHORT, UNIFORM},
    {"tiers", 3, 2, BIT(BARRIER) | BIT(BCAST) | BIT(REDUCE) | BIT(ALLREDUCE) | BIT(ALLGATHER) | BIT(ALLGATHERV), SHORT,
     0},
    {"tiers", 3, 2, BIT(BCAST) | BIT(ALLREDUCE), LONG, 0},
    {"tiers", 3, 2, BIT(BCAST) | BIT(REDUCE) | BIT(SCAN), SHORT, UNIFORM},
};

/* Returns MPI_COMM_NULL outside the team. A `victim` below 0 leaves the regulars in their places. */
static MPI_Comm make_team(const struct row *row, int victim, int victim_place, int tag)
{
    int node_size = size_of(MPI_COMM_WORLD) / row->nodes, size = row->nodes * row->ranks_per_node, ranks[MOST_BLOCKS];
    bool member = false;
    for (int place = 0; place < size; place++) {
        int regular = place / row->ranks_per_node * node_size + place % row->ranks_per_node;
        ranks[place] = victim >= 0 && place == victim_place ? victim : regular;
        member |= ranks[place] == rank_in(MPI_COMM_WORLD);
    }
    MPI_Group world, group;
    MPI_Comm team = MPI_COMM_NULL;
    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Group_incl(world, size, ranks, &group));
    if (member)
        CHECK_OK(MPI_Comm_create_group(MPI_COMM_WORLD, group, tag, &team));
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Group_free(&world));
    return team;
}

static void prepare(struct trial *trial, const struct row *row, MPI_Comm team)
{
    int size = size_of(team), low_size = size > 9 ? 1 : 2;
    trial->root = (int)(trial->seed % (uint64_t)(row->options & INTER ? low_size : size));
    if (row->options & ORDERED)
        trial->root = size - 1;
    trial->comm = row->options & INTER ? make_intercomm(team, low_size, &trial->side) : make_grid(team, 7);
    if (row->options & UNIFORM) {
        MPI_Info hints;
        CHECK_OK(MPI_Info_create(&hints));
        CHECK_OK(MPI_Info_set(hints, "mpi_error_uniform", "coll"));
        CHECK_OK(MPI_Comm_set_info(trial->comm, hints));
        CHECK_OK(MPI_Info_free(&hints));
    }
    trial_prepare(trial);
}

static bool knows_of_death(MPI_Comm comm)
{
    int acknowledged;
    CHECK_OK(MPIX_Comm_ack_failed(comm, 1, &acknowledged));
    return acknowledged;
}

static void die_within(long microseconds)
{
    timer_t timer;
    if (!microseconds)
        raise(SIGKILL);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    CHECK_EQUAL(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = microseconds * 1000}, NULL), 0);
}

static void check_error(const struct trial *trial, int error, int expected)
{
    if (error != expected)
        FAIL("%s ended with error %d, not %d", trial_describe(trial), error, expected);
}

static void check_all_have(MPI_Comm team, const struct trial *trial, int value)
{
    int common = value, inverse = ~value;
    MPIX_Comm_agree(team, &common);
    MPIX_Comm_agree(team, &inverse);
    if (common != value || inverse != ~value)
        FAIL("%s: survivors differ in how many runs succeeded", trial_describe(trial));
}

static void kill_during(struct trial trial, const struct row *row, MPI_Comm team, int victim_place)
{
    prepare(&trial, row, team);
    check_error(&trial, trial_run(&trial), MPI_SUCCESS);
    bool is_victim = rank_in(team) == victim_place;
    if (is_victim)
        die_within(trial.seed % 4 ? (long)(trial.seed / 4 % LATEST_DEATH_US) : 0);
    /* Some victims, such as MPI_PROC_NULL in an intercommunicator, are missed by no one. */
    int error = MPI_SUCCESS;
    while (!error && !(row->options & INTER && knows_of_death(trial.comm)))
        error = trial_run(&trial);
    CHECK(!is_victim);
    if (error)
        check_error(&trial, error, MPIX_ERR_PROC_FAILED);
    if (row->options & INTER)
        MPIX_Comm_agree(trial.comm, &(int){0});
    if (row->options & UNIFORM)
        check_all_have(team, &trial, (int)trial.runs);
    trial_free(&trial);
    CHECK_OK(MPI_Comm_free(&trial.comm));
}

/* The others are inside their second run, or a later one, when the revoke reaches them. */
static void revoke_during(struct trial trial, const struct row *row, MPI_Comm team, int revoker)
{
    prepare(&trial, row, team);
    check_error(&trial, trial_run(&trial), MPI_SUCCESS);
    CHECK_OK(MPI_Barrier(team));
    int error = MPI_SUCCESS;
    if (rank_in(team) == revoker) {
        if (trial.form != BLOCKING)
            CHECK_OK(trial_start(&trial));
        CHECK_OK(MPIX_Comm_revoke(trial.comm));
        if (trial.form != BLOCKING)
            error = trial_finish(&trial, MPI_SUCCESS);
    }
    while (!error)
        error = trial_run(&trial);
    check_error(&trial, error, MPIX_ERR_REVOKED);
    check_error(&trial, trial_run(&trial), MPIX_ERR_REVOKED);
    trial_free(&trial);
    CHECK_OK(MPI_Comm_free(&trial.comm));
}

static void try_case(struct trial trial, const struct row *row, int index, int regulars_per_node)
{
    int node = index % row->nodes, node_size = size_of(MPI_COMM_WORLD) / row->nodes;
    int on_node = regulars_per_node + index / row->nodes;
    int place = node * row->ranks_per_node + (int)(mix(trial.seed, 1) % (uint64_t)row->ranks_per_node);
    CHECK(on_node < node_size);
    MPI_Comm team = make_team(row, -1, 0, 2 * index);
    if (team != MPI_COMM_NULL) {
        revoke_during(trial, row, team, place);
        CHECK_OK(MPI_Comm_free(&team));
    }
    team = make_team(row, node * node_size + on_node, place, 2 * index + 1);
    if (team != MPI_COMM_NULL) {
        kill_during(trial, row, team, place);
        CHECK_OK(MPI_Comm_free(&team));
    }
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    return_errors();
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    int index = 0, regulars_per_node = 0;
    for (const struct row *row = table; row < table + sizeof table / sizeof *table; row++) {
        if (strcmp(row->job, argv[1]))
            continue;
        /* A job's first row has its largest team. */
        regulars_per_node = regulars_per_node ? regulars_per_node : row->ranks_per_node;
        struct trial trial = {.count = row->count,
                              .operation = row->options & ORDERED ? USER_ORDERED : SUM,
                              .in_place = row->options & IN_PLACE,
                              .no_empty_blocks = true};
        for (trial.collective = 0; trial.collective < COLLECTIVE_COUNT; trial.collective++) {
            for (trial.form = 0; is(&trial, row->collectives) && trial.form < FORM_COUNT; trial.form++) {
                trial.seed = mix(seed, (uint64_t)index);
                try_case(trial, row, index++, regulars_per_node);
            }
        }
    }
    CHECK(index > 0);
    return finish();
}
