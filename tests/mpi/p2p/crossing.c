/* Ranks that dial each other at once keep their messages in order, and end with one connection for each pair. */
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2
// RUN: HOLDFAST_NETWORK=tcp -n 5 --virtual-nodes 5
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "tests/support/descriptors.h"

enum { MOST_RANKS = 5, BURST = 6, MOST_WORDS = 40000, LEAST_ROUNDS = 10 };

static int out[BURST][MOST_WORDS], in[MOST_WORDS];

static int connections(void)
{
    int count = 0;
    for (int fd = -1; (fd = next_descriptor(fd)) >= 0;) {
        struct tcp_info info;
        count +=
            !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) && info.tcpi_state != TCP_LISTEN;
    }
    return count;
}

static int words_in(int number)
{
    return number % 3 ? 1 + number % 50 : MOST_WORDS;
}

static void exchange(int first, int rank, int size)
{
    MPI_Request sends[MOST_RANKS * BURST];
    int count = 0;
    for (int i = 0; i < BURST; i++) {
        for (int word = 0; word < words_in(first + i); word++)
            out[i][word] = first + i + word;
        for (int step = 1; step < size; step++)
            CHECK_OK(MPI_Isend(out[i], words_in(first + i), MPI_INT, (rank + step) % size, 0, MPI_COMM_WORLD,
                               &sends[count++]));
    }
    for (int i = 0; i < BURST * (size - 1); i++) {
        int number = first + i % BURST;
        CHECK_OK(
            MPI_Recv(in, MOST_WORDS, MPI_INT, (rank + 1 + i / BURST) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        for (int word = 0; word < words_in(number); word++)
            CHECK_EQUAL(in[word], number + word);
    }
    CHECK_OK(MPI_Waitall(count, sends, MPI_STATUSES_IGNORE));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), settled = 0;
    /* An agreement needs no connection, so all start together. */
    CHECK_OK(MPIX_Comm_agree(MPI_COMM_WORLD, &settled));
    for (int round = 0; !settled; round++) {
        exchange(round * BURST, rank, size);
        settled = round >= LEAST_ROUNDS && connections() == size - 1;
        CHECK_OK(MPIX_Comm_agree(MPI_COMM_WORLD, &settled));
    }
    return finish();
}
