/* reader write: makes two versions, with a part of its own size at each rank.
 * reader resume: restores the newest of them, and makes another.
 * reader: says what a later job finds of them, by the local calls and by restoring into windows of other shapes. */
#include <string.h>

#include "tests/support/check.h"

static const char name[] = "parts";
static char bytes[64];

static MPI_Aint size_at(int rank)
{
    return 11 + rank;
}

static void write_versions(int rank)
{
    MPI_Win win;
    CHECK_OK(MPI_Win_create(bytes, size_at(rank), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    for (MPI_Count version = 0; version < 2;) {
        memset(bytes, 10 * (int)(version + 1) + rank, sizeof bytes);
        CHECK_OK(MPIX_Win_checkpoint(win, name, &version));
    }
    CHECK_OK(MPI_Win_free(&win));
}

static void resume(int rank)
{
    MPI_Win win;
    MPI_Count version;
    CHECK_OK(MPI_Win_create(bytes, size_at(rank), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPIX_Win_restore(win, name, &version));
    for (MPI_Aint i = 0; i < size_at(rank); i++)
        CHECK_EQUAL(bytes[i], 10 * version + rank);
    printf("restored version %lld\n", (long long)version);
    CHECK_OK(MPIX_Win_checkpoint(win, name, &version));
    CHECK_OK(MPI_Win_free(&win));
}

static void check_other_shape(int regions, int expected)
{
    MPI_Win win;
    CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    for (int i = 0; i < regions; i++)
        CHECK_OK(MPI_Win_attach(win, bytes + 32 * i, size_at(rank_in(MPI_COMM_WORLD))));
    memset(bytes, 0, sizeof bytes);
    CHECK_EQUAL(MPIX_Win_restore(win, name, &(MPI_Count){0}), expected);
    CHECK(!bytes[0]);
    CHECK_OK(MPI_Win_free(&win));
}

static void read_parts(void)
{
    MPI_Count version;
    MPI_Aint size;
    int ranks, error = MPIX_Checkpoint_query(name, 0, &version, &ranks, &size);
    if (error) {
        CHECK_EQUAL(error, MPI_ERR_IO);
        check_other_shape(1, MPI_ERR_IO);
        puts("none is left");
        return;
    }
    printf("version %lld of %d ranks\n", (long long)version, ranks);
    for (int rank = ranks; rank--;) {
        MPI_Count again;
        CHECK_OK(MPIX_Checkpoint_query(name, rank, &again, &ranks, &size));
        CHECK(again == version && size == size_at(rank));
        CHECK_OK(MPIX_Checkpoint_read(name, version, rank, 1, size - 1, bytes));
        CHECK(bytes[0] == 10 * version + rank && bytes[size - 2] == bytes[0]);
    }
    CHECK_EQUAL(MPIX_Checkpoint_query(name, ranks, &version, &ranks, &size), MPI_ERR_RANK);
    CHECK_EQUAL(MPIX_Checkpoint_read(name, version, 3, 0, 1, bytes), MPI_ERR_RANK);
    CHECK_EQUAL(MPIX_Checkpoint_read(name, version, 0, 0, 1, NULL), MPI_ERR_BUFFER);
    check_other_shape(size_of(MPI_COMM_WORLD) == ranks ? 2 : 1, MPI_ERR_SIZE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return_errors();
    if (argc > 1 && !strcmp(argv[1], "resume"))
        resume(rank_in(MPI_COMM_WORLD));
    else if (argc > 1)
        write_versions(rank_in(MPI_COMM_WORLD));
    else
        read_parts();
    return finish();
}
