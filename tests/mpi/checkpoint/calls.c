// RUN: -n 1
// RUN: -n 5 --virtual-nodes 3
// RUN: -n 3 --virtual-nodes 3 --checkpoint-copies 1
#include <string.h>

#include "tests/support/check.h"

static int rank, size;

static int count_of(int owner)
{
    return owner == 1 ? 0 : 70001 + owner;
}

static void fill(int *numbers, int count, int seed)
{
    for (int i = 0; i < count; i++)
        numbers[i] = seed * 1000003 + i;
}

static void check_filled(const int *numbers, int count, int seed)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(numbers[i], seed * 1000003 + i);
}

static void read_every_part(const char *name, MPI_Count newest, int *numbers)
{
    for (int owner = 0; owner < size; owner++) {
        MPI_Count version;
        MPI_Aint bytes;
        int ranks;
        CHECK_OK(MPIX_Checkpoint_query(name, owner, &version, &ranks, &bytes));
        CHECK(version == newest && ranks == size && bytes == count_of(owner) * (MPI_Aint)sizeof(int));
        CHECK_OK(MPIX_Checkpoint_read(name, version, owner, 0, bytes, numbers));
        check_filled(numbers, count_of(owner), owner + (int)newest);
        CHECK_EQUAL(MPIX_Checkpoint_read(name, version, owner, 1, bytes, numbers), MPI_ERR_ARG);
        CHECK_EQUAL(MPIX_Checkpoint_read(name, version - 1, owner, 0, 0, numbers), MPI_ERR_IO);
        CHECK_EQUAL(MPIX_Checkpoint_read(name, version, size, 0, 0, numbers), MPI_ERR_RANK);
        CHECK_EQUAL(MPIX_Checkpoint_query(name, size, &version, &ranks, &bytes), MPI_ERR_RANK);
    }
}

static void exercise(MPI_Win win, const char *name, int *numbers)
{
    MPI_Count version = -1;
    int count = count_of(rank), *others = malloc((size_t)count_of(size + 1) * sizeof *others);
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    fill(numbers, count, -1);
    CHECK_OK(MPIX_Win_restore(win, name, &version));
    CHECK_EQUAL(version, 0);
    check_filled(numbers, count, -1);
    for (int expected = 1; expected <= 2; expected++) {
        fill(numbers, count, rank + expected);
        CHECK_OK(MPIX_Win_checkpoint(win, name, &version));
        CHECK_EQUAL(version, expected);
    }
    fill(numbers, count, -1);
    CHECK_EQUAL(MPIX_Win_checkpoint(win, rank == size - 1 ? "" : name, &version), MPI_ERR_ARG);
    CHECK_EQUAL(MPIX_Win_restore(win, "", &version), MPI_ERR_ARG);
    CHECK_OK(MPIX_Win_restore(win, name, &version));
    CHECK_EQUAL(version, 2);
    check_filled(numbers, count, rank + 2);
    read_every_part(name, 2, others);
    CHECK_OK(MPI_Win_free(&win));
    free(others);
}

static void test_every_kind_of_window(void)
{
    int count = count_of(rank), *own = malloc((size_t)(count + 1) * sizeof *own), *given;
    MPI_Aint bytes = count * (MPI_Aint)sizeof *own, half = count / 2 * (MPI_Aint)sizeof *own;
    MPI_Win win;
    CHECK_OK(MPI_Win_create(own, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    exercise(win, "created", own);
    CHECK_OK(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &given, &win));
    exercise(win, "allocated", given);
    CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    if (count) {
        CHECK_OK(MPI_Win_attach(win, own, half));
        CHECK_OK(MPI_Win_attach(win, (char *)own + half, bytes - half));
    }
    exercise(win, "dynamic", own);
    free(own);
}

static void test_refusals(void)
{
    MPI_Count version;
    MPI_Win win;
    int *numbers, count = count_of(rank) + (rank == size - 1);
    CHECK_OK(MPI_Win_allocate(count * (MPI_Aint)sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &numbers, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    fill(numbers, count, 7);
    CHECK_EQUAL(MPIX_Win_restore(win, "created", &version), MPI_ERR_SIZE);
    check_filled(numbers, count, 7);
    CHECK_OK(MPI_Win_free(&win));

    /* Each rank is a group of its own, and one gets the name. */
    CHECK_OK(MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_SELF, &numbers, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    *numbers = rank;
    int error = MPIX_Win_checkpoint(win, "contested", &version), winners;
    CHECK(error == MPI_SUCCESS || error == MPI_ERR_ARG);
    CHECK_OK(MPI_Allreduce(&(int){!error}, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQUAL(winners, 1);
    CHECK_OK(MPIX_Win_revoke(win));
    CHECK_EQUAL(MPIX_Win_checkpoint(win, "revoked", &version), MPIX_ERR_REVOKED);
    CHECK_EQUAL(MPIX_Win_restore(win, "revoked", &version), MPIX_ERR_REVOKED);
    MPI_Win_free(&win);
}

int main(void)
{
    CHECK_OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    test_every_kind_of_window();
    test_refusals();
    return finish();
}
