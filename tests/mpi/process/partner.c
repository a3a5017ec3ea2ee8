/* One of several jobs that connect to each other. tests/jobs/test_connecting.py runs it in these roles:
 *
 *   serve N      publishes a port, prints it, and works with N visitors in turn
 *   visit [die]  connects to the port in $PORT, or looks it up; its last rank may then die
 *   leave [R]    sends to the server at $PORT, and ends without disconnecting, or by rank R's killing its daemon
 *   outwait      prints a port, and receives from each of the two ranks of such a visitor
 *   knock PORT   says why it can neither look that port up nor connect to it
 *   join FILE    meets another such job over the socket in that file */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/support/faults.h"

static const char service[] = "partner";

static void use_a_window(MPI_Comm all)
{
    int rank = rank_in(all), size = size_of(all), *own;
    MPI_Win win;
    CHECK_OK(MPI_Win_allocate(sizeof *own, sizeof *own, MPI_INFO_NULL, all, &own, &win));
    *own = 0;
    CHECK_OK(MPI_Win_fence(0, win));
    for (int target = 0; target < size; target++)
        CHECK_OK(MPI_Accumulate(&rank, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_EQUAL(*own, size * (size - 1) / 2);
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    CHECK_EQUAL(MPIX_Win_checkpoint(win, "both", &(MPI_Count){0}), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_OK(MPI_Win_free(&win));
}

/* Each half has processes of both jobs. */
static void regroup(MPI_Comm all)
{
    int rank = rank_in(all), size = size_of(all), sum = 0, expected = 0;
    MPI_Comm half, between, copy;
    MPI_Group group;
    CHECK_OK(MPI_Comm_split(all, rank % 2, rank, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, all, 1 - rank % 2, 7, &between));
    CHECK_OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, between));
    for (int other = 1 - rank % 2; other < size; other += 2)
        expected += other;
    CHECK_EQUAL(sum, expected);
    CHECK_OK(MPI_Comm_free(&between));
    CHECK_OK(MPI_Comm_group(half, &group));
    CHECK_OK(MPI_Comm_create(all, group, &copy));
    CHECK_EQUAL(size_of(copy), size_of(half));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Comm_create_group(all, group, 0, &copy));
    CHECK_OK(MPI_Barrier(copy));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Comm_free(&half));
}

static void pass_round(MPI_Comm all)
{
    static int block[100000];
    int rank = rank_in(all), size = size_of(all), count = sizeof block / sizeof *block;
    block[count - 1] = rank;
    CHECK_OK(
        MPI_Sendrecv_replace(block, count, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, all, MPI_STATUS_IGNORE));
    CHECK_EQUAL(block[count - 1], (rank + size - 1) % size);
}

/* Rank 0 revokes it, and the other job must hear of that. */
static void outlive_the_last(MPI_Comm all)
{
    int rank = rank_in(all), size = size_of(all), flag = 1;
    MPI_Comm shrunk;
    int error = MPI_Recv(&flag, 1, MPI_INT, rank ? 0 : size - 1, 1, all, MPI_STATUS_IGNORE);
    CHECK_EQUAL(error, rank ? MPIX_ERR_REVOKED : MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPIX_Comm_revoke(all));
    CHECK_EQUAL(MPIX_Comm_agree(all, &flag), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPIX_Comm_shrink(all, &shrunk));
    CHECK_OK(MPI_Allreduce(&(int){1}, &flag, 1, MPI_INT, MPI_SUM, shrunk));
    CHECK_EQUAL(flag, size_of(shrunk));
    if (!rank)
        printf("%d of %d are left\n", size_of(shrunk), size);
    CHECK_OK(MPI_Comm_free(&shrunk));
}

static void work_with(MPI_Comm other, int visiting, int dies)
{
    MPI_Comm all, children;
    int flag = visiting ? 5 : 6;
    CHECK_OK(MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN));
    CHECK_OK(MPIX_Comm_agree(other, &flag));
    CHECK_EQUAL(flag, visiting ? 6 : 5);
    CHECK_OK(MPI_Intercomm_merge(other, visiting, &all));
    CHECK_OK(MPI_Bcast(&dies, 1, MPI_INT, size_of(all) - 1, all));
    pass_round(all);
    regroup(all);
    use_a_window(all);
    CHECK_EQUAL(MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, all, &children, MPI_ERRCODES_IGNORE),
                MPI_ERR_UNSUPPORTED_OPERATION);
    meet(all);
    die_if(dies && rank_in(all) == size_of(all) - 1);
    if (dies)
        outlive_the_last(all);
    CHECK_OK(MPI_Comm_free(&all));
    CHECK_OK(MPI_Comm_disconnect(&other));
}

static void serve(int visits)
{
    char port[MPI_MAX_PORT_NAME];
    if (!rank_in(MPI_COMM_WORLD)) {
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
        CHECK_OK(MPI_Publish_name(service, MPI_INFO_NULL, port));
        puts(port);
    }
    for (MPI_Comm visitor; visits--;) {
        CHECK_OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &visitor));
        work_with(visitor, 0, 0);
    }
}

static void visit(int dies)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm server;
    if (getenv("PORT")) {
        snprintf(port, sizeof port, "%s", getenv("PORT"));
    } else {
        CHECK_OK(MPI_Lookup_name(service, MPI_INFO_NULL, port));
        CHECK_EQUAL(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    }
    CHECK_OK(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server));
    work_with(server, 1, dies);
}

static void leave(const char *killer)
{
    MPI_Comm server;
    CHECK_OK(MPI_Comm_connect(getenv("PORT"), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server));
    if (!rank_in(MPI_COMM_WORLD))
        CHECK_OK((killer ? MPI_Ssend : MPI_Send)(&(int){7}, 1, MPI_INT, 0, 0, server));
    if (!killer)
        return;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == strtol(killer, NULL, 10))
        kill(getppid(), SIGKILL);
    pause();
}

static void outwait(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm visitor;
    int got = 0;
    CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    puts(port);
    fflush(stdout);
    CHECK_OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &visitor));
    CHECK_OK(MPI_Recv(&got, 1, MPI_INT, 0, 0, visitor, MPI_STATUS_IGNORE));
    CHECK_EQUAL(got, 7);
    for (int rank = 0; rank < 2; rank++)
        CHECK(MPI_Recv(&got, 1, MPI_INT, rank, 0, visitor, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

static void knock(const char *port)
{
    char text[MPI_MAX_PORT_NAME + MPI_MAX_ERROR_STRING];
    MPI_Comm server;
    CHECK_EQUAL(MPI_Lookup_name(service, MPI_INFO_NULL, text), MPI_ERR_NAME);
    /* The fatal handler prints the cause. */
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL));
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
}

static void join(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0), second = bind(fd, (struct sockaddr *)&address, sizeof address) != 0;
    CHECK(second ? errno == EADDRINUSE : !listen(fd, 1));
    while (second && connect(fd, (struct sockaddr *)&address, sizeof address))
        usleep(1000);
    MPI_Comm other;
    CHECK_OK(MPI_Comm_join(second ? fd : accept(fd, NULL, NULL), &other));
    work_with(other, second, 0);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    if (!strcmp(argv[1], "serve"))
        serve((int)strtol(argv[2], NULL, 10));
    else if (!strcmp(argv[1], "visit"))
        visit(argc > 2);
    else if (!strcmp(argv[1], "leave"))
        leave(argv[2]);
    else if (!strcmp(argv[1], "outwait"))
        outwait();
    else if (!strcmp(argv[1], "knock"))
        knock(argv[2]);
    else
        join(argv[2]);
    return finish();
}
