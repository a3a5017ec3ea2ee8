/* Local calls on the communicator of an MPI_Comm_idup or ishrink that is not complete, as bindings make them. */
// RUN: -n 2
// RUN: -n 3 --virtual-nodes 2
#include <stdbool.h>
#include <string.h>

#include "tests/support/check.h"

#define WORLD MPI_COMM_WORLD

static int handled;

static void count_error(MPI_Comm *comm, int *error, ...)
{
    (void)comm;
    handled = *error;
}

static void check_handler(MPI_Comm comm, MPI_Errhandler expected)
{
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_get_errhandler(comm, &handler));
    CHECK(handler == expected);
    CHECK_OK(MPI_Errhandler_free(&handler));
}

static void use_early(bool shrinking)
{
    MPI_Comm made;
    MPI_Request request;
    MPI_Errhandler handler;
    char name[MPI_MAX_OBJECT_NAME];
    int key, found, length, rank = rank_in(WORLD), *value;
    CHECK_OK(MPI_Comm_create_errhandler(count_error, &handler));
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL));

    /* The others start only once rank 0 is done with its early calls. */
    if (rank)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(shrinking ? MPIX_Comm_ishrink(WORLD, &made, &request) : MPI_Comm_idup(WORLD, &made, &request));
    check_handler(made, MPI_ERRORS_RETURN);
    CHECK_OK(MPI_Comm_set_errhandler(made, handler));
    CHECK_OK(MPI_Comm_set_name(made, "early"));
    CHECK_OK(MPI_Comm_set_attr(made, key, &key));
    if (!shrinking)
        CHECK(rank_in(made) == rank && size_of(made) == size_of(WORLD));
    if (!rank && shrinking)
        CHECK_EQUAL(MPI_Comm_size(made, &length), MPI_ERR_COMM);
    if (!rank)
        CHECK_EQUAL(MPI_Barrier(made), MPI_ERR_COMM);
    for (int other = 1; !rank && other < size_of(WORLD); other++)
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));

    CHECK_OK(MPI_Barrier(made));
    handled = MPI_SUCCESS;
    CHECK(MPI_Send(NULL, 0, MPI_INT, size_of(made), 0, made) == MPI_ERR_RANK && handled == MPI_ERR_RANK);
    CHECK(!MPI_Comm_get_name(made, name, &length) && !strcmp(name, "early"));
    CHECK(!MPI_Comm_get_attr(made, key, &value, &found) && found && value == &key);
    CHECK(!MPI_Comm_free(&made) && !MPI_Errhandler_free(&handler) && !MPI_Comm_free_keyval(&key));
}

int main(void)
{
    CHECK_OK(MPI_Init(NULL, NULL));
    return_errors();
    use_early(false);
    use_early(true);
    return finish();
}
