/* program SEED shrink|repair: a random program that checks all its results, and goes on through any fault until the
 * file "stop" exists. A member prints "pid P" when it begins, and "ended at turn T with N" in the end. */
#include "tests/faults/chaos/objects.h"

enum { WORKED = 1, WANTS_MORE = 2, LONGEST_LIFE_S = 600 };

static bool (*const kinds[])(struct turn *) = {
    pass_messages,    pass_messages,  pass_messages, run_collective,        run_collective,
    run_collective,   work_in_parts,  work_in_parts, accumulate_everywhere, accumulate_everywhere,
    save_and_restore, write_and_read, spawn_helpers,
};

/* Returns whether a replacement can learn the turn's number. */
static bool catch_up(struct turn *turn)
{
    uint64_t latest;
    turn->rank = rank_in(turn->comm);
    turn->size = size_of(turn->comm);
    CHECK(turn->size <= MOST_RANKS);
    if (!all_agree(turn, WORKS(MPI_Allreduce(&turn->number, &latest, 1, MPI_UINT64_T, MPI_MAX, turn->comm))))
        return false;
    turn->number = latest;
    return true;
}

static void recover(struct turn *turn, bool repairing)
{
    do {
        MPI_Comm broken = turn->comm;
        if (repairing)
            CHECK_OK(MPIX_Comm_repair(broken, &turn->comm));
        else
            CHECK_OK(MPIX_Comm_shrink(broken, &turn->comm));
        if (broken != MPI_COMM_WORLD)
            CHECK_OK(MPI_Comm_free(&broken));
    } while (!catch_up(turn));
}

static int help(void)
{
    MPI_Comm parents;
    CHECK_OK(MPI_Comm_get_parent(&parents));
    if (!meet_across(parents))
        CHECK_OK(MPIX_Comm_revoke(parents));
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    alarm(LONGEST_LIFE_S);
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    program = argv[0];
    if (!strcmp(argv[1], "helper"))
        return help();
    bool repairing = !strcmp(argv[2], "repair");
    struct turn turn = {0};
    printf("pid %d\n", getpid());
    CHECK_OK(MPIX_Comm_rejoin(&turn.comm));
    if (turn.comm == MPI_COMM_NULL)
        turn.comm = MPI_COMM_WORLD;
    if (!catch_up(&turn))
        recover(&turn, repairing);
    for (;;) {
        turn.chance = mix(strtoull(argv[1], NULL, 10), ++turn.number);
        bool worked = kinds[draw(&turn, sizeof kinds / sizeof *kinds)](&turn);
        int flags = (worked ? WORKED : 0) | (access("stop", F_OK) ? WANTS_MORE : 0);
        if (!WORKS(MPIX_Comm_agree(turn.comm, &flags)) || !(flags & WORKED))
            recover(&turn, repairing);
        else if (!(flags & WANTS_MORE))
            break;
    }
    printf("ended at turn %llu with %d\n", (unsigned long long)turn.number, turn.size);
    return MPI_Finalize();
}
