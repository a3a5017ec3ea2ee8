// RUN: -n 2
// RUN: -n 5 --virtual-nodes 3
/* Even ranks serve, and odd ranks are clients. */
#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/check.h"

static int rank, size;
static MPI_Comm side;

static MPI_Info timeout_of(const char *seconds)
{
    MPI_Info hints;
    CHECK_OK(MPI_Info_create(&hints));
    CHECK_OK(MPI_Info_set(hints, "timeout", seconds));
    return hints;
}

static void open_everywhere(char port[MPI_MAX_PORT_NAME])
{
    memset(port, 0, MPI_MAX_PORT_NAME);
    if (!rank)
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    CHECK_OK(MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD));
}

/* Returns the world rank of the remote group's rank 0. */
static int greet_and_leave(MPI_Comm inter)
{
    int other = -1;
    if (!rank_in(inter))
        CHECK_OK(MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_disconnect(&inter));
    return other;
}

static void test_groups_meet_after_a_timeout(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Info hurried = timeout_of("0"), garbled = timeout_of("soon");
    open_everywhere(port);
    if (rank % 2) {
        CHECK_EQUAL(MPI_Comm_connect(port, garbled, 0, side, &inter), MPI_ERR_INFO_VALUE);
        CHECK_EQUAL(MPI_Comm_connect(port, hurried, 0, side, &inter), MPI_ERR_PORT);
    }
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank % 2)
        CHECK_OK(MPI_Comm_connect(rank_in(side) ? NULL : port, MPI_INFO_NULL, 0, side, &inter));
    else
        CHECK_OK(MPI_Comm_accept(rank ? NULL : port, MPI_INFO_NULL, 0, side, &inter));
    int remote_size;
    CHECK_OK(MPI_Comm_remote_size(inter, &remote_size));
    CHECK_EQUAL(remote_size, size - size_of(side));
    CHECK_EQUAL(greet_and_leave(inter), rank < 2 ? 1 - rank : -1);
    if (rank % 2 == 0)
        CHECK_EQUAL(MPI_Comm_accept(port, hurried, 0, side, &inter), MPI_ERR_PORT);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_EQUAL(MPI_Close_port(port), rank ? MPI_ERR_PORT : MPI_SUCCESS);
    CHECK_EQUAL(MPI_Close_port(port), MPI_ERR_PORT);
    if (rank % 2)
        CHECK_EQUAL(MPI_Comm_connect(port, MPI_INFO_NULL, 0, side, &inter), MPI_ERR_PORT);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Info_free(&hurried));
    CHECK_OK(MPI_Info_free(&garbled));
}

static void test_clients_queue_at_a_published_port(void)
{
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    CHECK_EQUAL(MPI_Lookup_name("a service", MPI_INFO_NULL, found), MPI_ERR_NAME);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    open_everywhere(port);
    /* All try, and one wins. */
    int error = MPI_Publish_name("a service", MPI_INFO_NULL, port), winners;
    CHECK(error == MPI_SUCCESS || error == MPI_ERR_SERVICE);
    CHECK_OK(MPI_Allreduce(&(int){!error}, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQUAL(winners, 1);
    CHECK_OK(MPI_Lookup_name("a service", MPI_INFO_NULL, found));
    CHECK(!strcmp(found, port));
    int clients = 0;
    for (int i = 1; !rank && i < size; i++) {
        CHECK_OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter));
        clients |= 1 << greet_and_leave(inter);
    }
    if (rank) {
        char line[MPI_MAX_PORT_NAME + 2];
        snprintf(line, sizeof line, "%s\r\n", found);
        CHECK_OK(MPI_Comm_connect(line, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter));
        CHECK_EQUAL(greet_and_leave(inter), 0);
    } else {
        CHECK_EQUAL(clients, (1 << size) - 2);
        CHECK_EQUAL(MPI_Unpublish_name("a service", MPI_INFO_NULL, "another port"), MPI_ERR_SERVICE);
        CHECK_OK(MPI_Unpublish_name("a service", MPI_INFO_NULL, port));
        CHECK_EQUAL(MPI_Unpublish_name("a service", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK_OK(MPI_Close_port(port));
    }
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_EQUAL(MPI_Lookup_name("a service", MPI_INFO_NULL, found), MPI_ERR_NAME);
}

static void test_bad_ports(void)
{
    const char *names[] = {"", "host:27", "holdfast:1:0:1", "holdfast:", NULL};
    MPI_Comm inter;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK_EQUAL(MPI_Comm_connect(names[i], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
        CHECK_EQUAL(MPI_Comm_accept(names[i], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
        CHECK(inter == MPI_COMM_NULL);
    }
    CHECK_EQUAL(MPI_Publish_name("", MPI_INFO_NULL, "port"), MPI_ERR_SERVICE);
    CHECK_EQUAL(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
}

static void test_join(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0), last = size - 1;
    CHECK(fd >= 0);
    if (!rank)
        CHECK(!bind(fd, (void *)&address, sizeof address) && !listen(fd, 1) &&
              !getsockname(fd, (void *)&address, &(socklen_t){sizeof address}));
    CHECK_OK(MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD));
    if (rank == last)
        CHECK(!connect(fd, (void *)&address, sizeof address));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    if (!rank || rank == last) {
        int connection = rank ? fd : accept(fd, NULL, NULL);
        char byte = 0;
        MPI_Comm inter;
        CHECK(connection >= 0);
        CHECK_OK(MPI_Comm_join(connection, &inter));
        /* The socket is as it was. */
        CHECK(write(connection, "x", 1) == 1 && read(connection, &byte, 1) == 1 && byte == 'x');
        CHECK_EQUAL(greet_and_leave(inter), last - rank);
    }
}

int main(void)
{
    CHECK_OK(MPI_Init(NULL, NULL));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &side));
    test_groups_meet_after_a_timeout();
    test_clients_queue_at_a_published_port();
    test_bad_ports();
    test_join();
    CHECK_OK(MPI_Comm_free(&side));
    return finish();
}
