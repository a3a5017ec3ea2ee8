/* Senders share a receiver's pool while it is not reading, so its buffers run out. Some die in the middle of their
 * streams. Every message that arrives is whole and in order, and the survivors' all arrive. */
// RUN: HOLDFAST_RING_MEMORY=0 HOLDFAST_SINGLE_COPY=no -n 9 --on-failure continue => 5
#include "tests/support/faults.h"

enum { MESSAGES = 120, LONGEST = 40000, FIRST_VICTIM = 5 };

static int words[LONGEST];

static int length_of(int number)
{
    static const int lengths[] = {3000, 1, 14000, 64, 65, 0, 2048, 2049, LONGEST, 7};
    return lengths[number % (int)(sizeof lengths / sizeof *lengths)];
}

static int word_at(int rank, int number, int index)
{
    return rank << 26 ^ number << 16 ^ index;
}

static void send_stream(int rank)
{
    for (int number = 0; number < MESSAGES || rank >= FIRST_VICTIM; number++) {
        if (rank >= FIRST_VICTIM && number == (rank - FIRST_VICTIM) * 3)
            die_after_us(200);
        for (int i = 0; i < length_of(number); i++)
            words[i] = word_at(rank, number, i);
        CHECK_OK(MPI_Send(words, length_of(number), MPI_INT, 0, 0, MPI_COMM_WORLD));
    }
}

/* Returns how many messages came. */
static int receive_stream(int rank)
{
    int number = 0, count;
    for (MPI_Status status; number < MESSAGES || rank >= FIRST_VICTIM; number++) {
        int wrong = 0;
        if (MPI_Recv(words, LONGEST, MPI_INT, rank, 0, MPI_COMM_WORLD, &status))
            break;
        CHECK_OK(MPI_Get_count(&status, MPI_INT, &count));
        CHECK_EQUAL(count, length_of(number));
        for (int i = 0; i < count; i++)
            wrong += words[i] != word_at(rank, number, i);
        CHECK_EQUAL(wrong, 0);
    }
    return number;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    if (rank) {
        send_stream(rank);
        return finish();
    }
    usleep(100 * 1000);
    for (int sender = size - 1; sender >= FIRST_VICTIM; sender--)
        CHECK(receive_stream(sender) >= (sender - FIRST_VICTIM) * 3);
    for (int sender = 1; sender < FIRST_VICTIM; sender++)
        CHECK_EQUAL(receive_stream(sender), MESSAGES);
    return finish();
}
