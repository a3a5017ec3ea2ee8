// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 -- plain
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 --encrypt -- secret
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 --encrypt --on-failure continue -- changed 0 => 1
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 --encrypt --on-failure continue -- changed 5 => 1
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 --encrypt --on-failure continue -- changed 20 => 1
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 --encrypt --on-failure continue -- changed 500 => 1
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 --encrypt --on-failure continue -- changed -1 => 1
/* What someone on the path sees and can do. This program's `send` stands in for the C library's. */
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/support/faults.h"

enum { SHORT_BYTES = 1000, LONG_BYTES = 3000001, LONGEST_HANDSHAKE = 128 };

static const char text[] = "attack at dawn";
static char out[LONG_BYTES], in[LONG_BYTES];
static _Atomic int has_seen_text, is_changing, recorded_count;
static long changed_at;
static struct sockaddr_in called;
static struct {
    char bytes[LONGEST_HANDSHAKE];
    size_t size;
} recorded[2];

ssize_t send(int fd, const void *bytes, size_t size, int flags)
{
    static char changed[2 * SHORT_BYTES];
    struct sockaddr_in peer = {0};
    if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) || peer.sin_family != AF_INET)
        return syscall(SYS_sendto, fd, bytes, size, flags, NULL, 0);
    has_seen_text |= !!memmem(bytes, size, text, strlen(text));
    if (recorded_count < 2 && size <= LONGEST_HANDSHAKE) {
        called = peer;
        memcpy(recorded[recorded_count].bytes, bytes, recorded[recorded_count].size = size);
        recorded_count++;
    }
    if (is_changing && size > SHORT_BYTES && size <= sizeof changed) {
        bytes = memcpy(changed, bytes, size);
        changed[changed_at < 0 ? size - 1 : (size_t)changed_at] ^= 4;
    }
    return syscall(SYS_sendto, fd, bytes, size, flags, NULL, 0);
}

/* The listener answers the greeting, but the old response does not fit its new challenge. */
static void play_back_handshake(void)
{
    char answer[LONGEST_HANDSHAKE];
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!connect(fd, (struct sockaddr *)&called, sizeof called));
    CHECK(write(fd, recorded[0].bytes, recorded[0].size) > 0 && read(fd, answer, sizeof answer) > 0);
    CHECK(write(fd, recorded[1].bytes, recorded[1].size) > 0 && read(fd, answer, sizeof answer) == 0);
    close(fd);
}

static void send_there_and_back(int rank, int size)
{
    if (!rank)
        CHECK_OK(MPI_Send(out, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD));
    memset(in, 0, (size_t)size);
    CHECK_OK(MPI_Recv(in, size, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK(!memcmp(in, out, (size_t)size));
    if (rank)
        CHECK_OK(MPI_Send(in, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD);
    for (size_t i = 0; i < sizeof out; i++)
        out[i] = text[i % sizeof text];
    for (int size = 1; size <= LONG_BYTES; size = size * 10 / 3 + 1)
        send_there_and_back(rank, size);
    CHECK_EQUAL(has_seen_text, !strcmp(argv[1], "plain"));
    if (!rank)
        play_back_handshake();
    meet(MPI_COMM_WORLD);
    if (argc < 3)
        return finish();
    /* Of a broken connection's two ranks, the higher is failed. */
    changed_at = strtol(argv[2], NULL, 10);
    is_changing = rank;
    if (rank)
        CHECK_OK(MPI_Send(out, SHORT_BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD));
    memset(in, 0, SHORT_BYTES);
    CHECK_EQUAL(MPI_Recv(in, SHORT_BYTES, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK(!in[0] && !memcmp(in, in + 1, SHORT_BYTES - 1));
    return finish();
}
