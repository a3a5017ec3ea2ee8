/* Work that checks itself while ranks and nodes die. The fault tests run it as
 *     workload rounds=N|until=FILE [results=FOLDER] [pause=US] [spin=US] [kill=RANK:PHASE:ROUND:US]...
 * In each round the ranks pass checked data round a ring, add up shares of a known sum, and agree on whether that
 * worked. If not, they shrink and repeat the round. They also compare a digest of every decision so far. Between
 * rounds they sleep for `pause` and compute for `spin` microseconds. A kill comes so long after its rank enters the
 * phase; with "daemon" for the delay, the rank kills its daemon instead.
 *
 * A rank prints "rank R pid P runs among N" after the first round with each number of members, and in the end
 * "rank R answer A rounds N members M". That line also goes to a file, since a cut-off rank's output reaches no one. */
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "tests/support/faults.h"

enum { ITEMS = 257, LONGEST_WORDS = 40000, REGROUP_EVERY = 4, LONGEST_LIFE_S = 3600 };
enum { WORKED = 1, WANTS_MORE = 2 };

static struct {
    long rounds, pause_us, spin_us;
    const char *until, *results;
    char kill_phase[16];
    long kill_round;
    char kill_delay[16];
} plan = {.rounds = LONG_MAX};

static int world_rank;
static pid_t daemon_pid;
static long round_number;
static uint64_t answer, history;
static MPI_Comm comm;

static void read_plan(char **word)
{
    for (; *word; word++) {
        const char *value = strchr(*word, '=');
        CHECK(value);
        value++;
        if (!strncmp(*word, "until=", 6))
            plan.until = value;
        else if (!strncmp(*word, "results=", 8))
            plan.results = value;
        else if (!strncmp(*word, "rounds=", 7))
            plan.rounds = atol(value);
        else if (!strncmp(*word, "pause=", 6))
            plan.pause_us = atol(value);
        else if (!strncmp(*word, "spin=", 5))
            plan.spin_us = atol(value);
        else if (strncmp(*word, "kill=", 5))
            FAIL("unknown argument %s", *word);
        else if (atoi(value) == world_rank)
            CHECK_EQUAL(sscanf(value, "%*d:%15[a-z]:%ld:%15s", plan.kill_phase, &plan.kill_round, plan.kill_delay), 3);
    }
}

static void enter(const char *phase)
{
    if (strcmp(phase, plan.kill_phase) || round_number < plan.kill_round)
        return;
    die_if(!strcmp(plan.kill_delay, "0"));
    if (strcmp(plan.kill_delay, "daemon"))
        die_after_us(atol(plan.kill_delay));
    else
        kill(daemon_pid, SIGKILL);
    *plan.kill_phase = '\0';
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t product = (a * 1000003 + b + 1) * 0x9e3779b97f4a7c15u;
    return product ^ product >> 29;
}

static bool succeeded(int error)
{
    if (error != MPI_SUCCESS && error != MPIX_ERR_PROC_FAILED && error != MPIX_ERR_REVOKED)
        FAIL("rank %d got error %d in round %ld", world_rank, error, round_number);
    return error == MPI_SUCCESS;
}

static bool pass_round_ring(void)
{
    static const int lengths[] = {1, 100, 3000, 0, LONGEST_WORDS};
    static uint64_t out[LONGEST_WORDS], in[LONGEST_WORDS];
    int rank = rank_in(comm), size = size_of(comm), from = (rank + size - 1) % size, length = lengths[round_number % 5];
    for (int i = 0; i < length; i++)
        out[i] = mix(history + rank, i);
    if (!succeeded(MPI_Sendrecv(out, length, MPI_UINT64_T, (rank + 1) % size, 0, in, length, MPI_UINT64_T, from, 0,
                                comm, MPI_STATUS_IGNORE)))
        return false;
    for (int i = 0; i < length; i++)
        CHECK_EQUAL(in[i], mix(history + from, i));
    return true;
}

static uint64_t share_of_sum(int first, int step)
{
    uint64_t sum = 0;
    for (int item = first; item < ITEMS; item += step)
        sum += (uint64_t)(round_number + 1) * item;
    return sum;
}

static bool add_up(uint64_t *sum)
{
    uint64_t mine[] = {share_of_sum(rank_in(comm), size_of(comm)), history}, total[2];
    if (!succeeded(MPI_Allreduce(mine, total, 2, MPI_UINT64_T, MPI_SUM, comm)))
        return false;
    CHECK_EQUAL(total[0], share_of_sum(0, 1));
    CHECK_EQUAL(total[1], history * size_of(comm));
    *sum = total[0];
    return true;
}

static bool use_a_split(void)
{
    MPI_Comm half;
    if (!succeeded(MPI_Comm_split(comm, rank_in(comm) % 2, 0, &half)))
        return false;
    CHECK_EQUAL(size_of(half), (size_of(comm) + 1 - rank_in(comm) % 2) / 2);
    CHECK_OK(MPI_Comm_free(&half));
    return true;
}

/* Returns the agreed flags, without WORKED if the agreement reported a death. */
static int agree(int flags)
{
    enter("agree");
    int mine = flags, error = MPIX_Comm_agree(comm, &flags);
    CHECK(error == MPI_SUCCESS || (error == MPIX_ERR_PROC_FAILED && failed_in(comm)));
    CHECK_EQUAL(flags & ~mine, 0);
    history = mix(mix(history, flags), error);
    return error ? flags & ~WORKED : flags;
}

static void shrink(void)
{
    MPI_Comm shrunk;
    unsigned long long before = members_of(comm), known_dead = failed_in(comm);
    enter("shrink");
    CHECK_OK(MPIX_Comm_shrink(comm, &shrunk));
    unsigned long long after = members_of(shrunk);
    CHECK(after & RANK(world_rank));
    CHECK_EQUAL(after & (~before | known_dead), 0);
    CHECK_EQUAL(before & ~after & ~failed_in(comm), 0);
    history = mix(history, after);
    if (comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&comm));
    comm = shrunk;
}

/* Returns whether another is wanted. */
static bool run_round(void)
{
    static int size_told;
    uint64_t sum = 0;
    enter("work");
    bool worked = pass_round_ring() && add_up(&sum) && (round_number % 3 || use_a_split());
    if (!worked)
        CHECK_OK(MPIX_Comm_revoke(comm));
    bool wants_more = round_number + 1 < plan.rounds && (!plan.until || access(plan.until, F_OK));
    int flags = agree((worked ? WORKED : 0) | (wants_more ? WANTS_MORE : 0));
    if (!(flags & WORKED)) {
        shrink();
        return true;
    }
    answer += sum;
    if (size_told != size_of(comm))
        printf("rank %d pid %d runs among %d\n", world_rank, getpid(), size_told = size_of(comm));
    if (++round_number % REGROUP_EVERY == 0)
        shrink();
    return flags & WANTS_MORE;
}

static void pass_time(void)
{
    if (plan.pause_us)
        usleep(plan.pause_us);
    for (clock_t start = clock(); (clock() - start) * 1000000 / CLOCKS_PER_SEC < plan.spin_us;)
        continue;
}

static void report(unsigned long long members)
{
    char line[128], path[PATH_MAX];
    snprintf(line, sizeof line, "rank %d answer %" PRIu64 " rounds %ld members %llx\n", world_rank, answer,
             round_number, members);
    fputs(line, stdout);
    if (!plan.results)
        return;
    snprintf(path, sizeof path, "%s/result.%d", plan.results, world_rank);
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(line, file) >= 0 && !fclose(file));
}

int main(int argc, char **argv)
{
    alarm(LONGEST_LIFE_S);
    world_rank = getenv("HOLDFAST_RANK") ? atoi(getenv("HOLDFAST_RANK")) : 0;
    daemon_pid = getppid();
    read_plan(argv + 1);
    enter("init");
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_EQUAL(rank_in(MPI_COMM_WORLD), world_rank);
    return_errors();
    comm = MPI_COMM_WORLD;
    while (run_round())
        pass_time();
    unsigned long long members = members_of(comm);
    if (comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&comm));
    enter("finalize");
    CHECK_OK(MPI_Finalize());
    report(members);
    return 0;
}
