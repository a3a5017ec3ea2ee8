/* Restores a counter, and then ages its job. The file argv[1] has three goals: the version to checkpoint the counter up
 * to, and the counts of revokes and of spawns. A version of 0 ends the job. */
#include "tests/support/faults.h"

enum { CHECKPOINTS, REVOKES, SPAWNS, GOALS };

static void read_goals(const char *path, long long goals[GOALS])
{
    char text[96] = "", *next = text;
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(text, sizeof text, file) && !fclose(file));
    for (int i = 0; i < GOALS; i++)
        goals[i] = strtoll(next, &next, 10);
}

static void revoke_one(void)
{
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    CHECK_OK(MPIX_Comm_revoke(comm));
    CHECK_OK(MPI_Comm_free(&comm));
}

/* Half of the children disconnect, and the others are only freed. */
static void part_from(MPI_Comm other, int root, int disconnects)
{
    CHECK_OK(MPI_Bcast(&disconnects, 1, MPI_INT, root, other));
    CHECK_OK((disconnects ? MPI_Comm_disconnect : MPI_Comm_free)(&other));
}

static void spawn_one(const char *program, int disconnects)
{
    MPI_Comm child;
    CHECK_OK(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE));
    part_from(child, MPI_ROOT, disconnects);
}

int main(int argc, char **argv)
{
    MPI_Win win;
    MPI_Comm parent;
    MPI_Count version;
    long long counter = 0, revokes = 0, spawns = 0, goals[GOALS] = {0}, reported = -1;
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_get_parent(&parent));
    if (parent != MPI_COMM_NULL) {
        part_from(parent, 0, 0);
        return MPI_Finalize();
    }
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPIX_Win_restore(win, "counter", &version));
    CHECK_EQUAL(version, counter);
    if (!rank)
        printf("restored %lld.\n", counter);
    do {
        if (!rank)
            read_goals(argv[1], goals);
        CHECK_OK(MPI_Bcast(goals, GOALS, MPI_LONG_LONG, 0, MPI_COMM_WORLD));
        for (; !rank && revokes < goals[REVOKES]; revokes++)
            revoke_one();
        for (; !rank && spawns < goals[SPAWNS]; spawns++)
            spawn_one(argv[0], (int)(spawns % 2));
        while (counter < goals[CHECKPOINTS]) {
            counter++;
            CHECK_OK(MPIX_Win_checkpoint(win, "counter", &version));
            CHECK_EQUAL(version, counter);
        }
        if (!rank && counter != reported)
            printf("reached %lld.\n", reported = counter);
        usleep(10000);
    } while (goals[CHECKPOINTS]);
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}
