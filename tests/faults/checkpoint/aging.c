/* Restores a counter, and then checkpoints it up to each version that appears in the file argv[1], until that says 0.
 */
#include "tests/support/faults.h"

static long long read_goal(const char *path)
{
    char text[32] = "";
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(text, sizeof text, file) && !fclose(file));
    return strtoll(text, NULL, 10);
}

int main(int argc, char **argv)
{
    MPI_Win win;
    MPI_Count version;
    long long counter = 0, goal, reported = -1;
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPIX_Win_restore(win, "counter", &version));
    CHECK_EQUAL(version, counter);
    if (!rank)
        printf("restored %lld.\n", counter);
    do {
        goal = rank ? 0 : read_goal(argv[1]);
        CHECK_OK(MPI_Bcast(&goal, 1, MPI_LONG_LONG, 0, MPI_COMM_WORLD));
        while (counter < goal) {
            counter++;
            CHECK_OK(MPIX_Win_checkpoint(win, "counter", &version));
            CHECK_EQUAL(version, counter);
        }
        if (!rank && counter != reported)
            printf("reached %lld.\n", reported = counter);
        usleep(10000);
    } while (goal);
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}
