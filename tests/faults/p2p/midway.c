/* A death or a revoke in the middle of transfers. What is delivered is whole and in order, what was sent is delivered,
 * and a buffer is never touched once its call has returned. */
// RUN: -n 7 --on-failure continue => 2
// RUN: -n 7 --on-failure continue --virtual-nodes 7 => 2
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/support/faults.h"

#define WORLD MPI_COMM_WORLD

enum { OBSERVER, PARTNER, FIRST_VICTIM };
enum { STREAM, GO, OTHER };
enum { BYTES = 6 << 20, LAST_WORDS = 40, REVOKES = 6 };

static int rank;

static char *map_buffer(void)
{
    char *buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(buffer != MAP_FAILED);
    return buffer;
}

/* Sends or receives messages of many sizes until one fails. Any later use of the buffer is a crash. */
static int stream(int sending, int peer, MPI_Comm comm)
{
    char *buffer = map_buffer();
    int error = MPI_SUCCESS;
    for (int number = 1; !error; number++) {
        int bytes = number % 3 ? 1 + number * 7919 % 60000 : BYTES;
        memset(buffer, sending ? number : 0, (size_t)bytes);
        error = sending ? MPI_Send(buffer, bytes, MPI_BYTE, peer, STREAM, comm)
                        : MPI_Recv(buffer, BYTES, MPI_BYTE, peer, STREAM, comm, MPI_STATUS_IGNORE);
        CHECK(error || (buffer[0] == (char)number && !memcmp(buffer, buffer + 1, (size_t)bytes - 1)));
    }
    CHECK(!mprotect(buffer, BYTES, PROT_NONE));
    return error;
}

static void *revoke_soon(void *comm)
{
    static int delay_us;
    usleep(delay_us += 1700);
    CHECK_OK(MPIX_Comm_revoke(*(MPI_Comm *)comm));
    return NULL;
}

/* Afterwards the same connection must carry other messages. */
static void revoke_during_streams(MPI_Comm pair)
{
    for (int round = 0; round < REVOKES; round++) {
        MPI_Comm comm;
        pthread_t thread;
        int revoking = rank == round / 2 % 2, value = rank + round;
        CHECK_OK(MPI_Comm_dup(pair, &comm));
        CHECK(!revoking || !pthread_create(&thread, NULL, revoke_soon, &comm));
        CHECK_EQUAL(stream(rank == round % 2, !rank, comm), MPIX_ERR_REVOKED);
        CHECK(!revoking || !pthread_join(thread, NULL));
        CHECK_OK(MPI_Comm_free(&comm));
        CHECK_OK(MPI_Sendrecv_replace(&value, 1, MPI_INT, !rank, 0, !rank, 0, pair, MPI_STATUS_IGNORE));
        CHECK_EQUAL(value, !rank + round);
    }
}

static void speak_last_words(void)
{
    static char lost[BYTES];
    MPI_Request requests[2];
    for (int i = 0; i < LAST_WORDS; i++)
        CHECK_OK(MPI_Send(&i, 1, MPI_INT, OBSERVER, STREAM, WORLD));
    CHECK_OK(MPI_Isend(lost, BYTES, MPI_BYTE, OBSERVER, STREAM, WORLD, &requests[0]));
    CHECK_OK(MPI_Send(&(int){-1}, 1, MPI_INT, OBSERVER, STREAM, WORLD));
    CHECK_OK(MPI_Isend(lost, BYTES, MPI_BYTE, OBSERVER, OTHER, WORLD, &requests[1]));
    die_if(1);
}

static void hear_last_words(void)
{
    int value, found = 0;
    /* This polls, as the victim needs of a peer that it dials, and ends when all that it sent is in. */
    CHECK_EQUAL(MPI_Probe(FIRST_VICTIM, GO, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    for (int i = 0; i < LAST_WORDS; i++) {
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, i % 2 ? MPI_ANY_SOURCE : FIRST_VICTIM, STREAM, WORLD, NULL));
        CHECK_EQUAL(value, i);
    }
    /* The message after the lost one does not take its place. */
    CHECK_EQUAL(MPI_Recv(&value, 1, MPI_INT, FIRST_VICTIM, STREAM, WORLD, NULL), MPIX_ERR_PROC_FAILED);
    CHECK(!MPI_Recv(&value, 1, MPI_INT, FIRST_VICTIM, STREAM, WORLD, NULL) && value == -1);
    CHECK_EQUAL(acknowledge(WORLD, 1), 1);
    CHECK(!MPI_Iprobe(MPI_ANY_SOURCE, OTHER, WORLD, &found, NULL) && !found);
}

int main(void)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    return_errors();
    rank = rank_in(WORLD);
    MPI_Comm pair;
    CHECK_OK(MPI_Comm_split(WORLD, rank <= PARTNER ? 0 : MPI_UNDEFINED, 0, &pair));
    if (rank > PARTNER) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, OBSERVER, GO, WORLD, MPI_STATUS_IGNORE));
        if (rank == FIRST_VICTIM)
            speak_last_words();
        die_after_us(1500L * rank);
        FAIL("the stream ended with error %d", stream(rank % 2, OBSERVER, WORLD));
    }
    revoke_during_streams(pair);
    CHECK_OK(MPI_Comm_free(&pair));
    for (int victim = FIRST_VICTIM; rank == OBSERVER && victim < size_of(WORLD); victim++) {
        CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, victim, GO, WORLD));
        if (victim == FIRST_VICTIM)
            hear_last_words();
        else
            CHECK_EQUAL(stream(!(victim % 2), victim, WORLD), MPIX_ERR_PROC_FAILED);
    }
    return finish();
}
