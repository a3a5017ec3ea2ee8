/* Messages of every size class go round a ring whole. */
// RUN: -n 1
// RUN: -n 2
// RUN: -n 5
// RUN: -n 4 --virtual-nodes 2
#include "tests/support/check.h"

enum { LARGEST = 9 << 20 };

int main(void)
{
    MPI_Init(NULL, NULL);
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), from = (rank + size - 1) % size;
    unsigned char *out = malloc(LARGEST), *in = malloc(LARGEST);
    for (int bytes = 0; bytes < LARGEST; bytes += bytes / 2 + 1) {
        for (int i = 0; i < bytes; i++)
            out[i] = (unsigned char)(i / 3 + bytes + rank);
        MPI_Status status;
        MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 7, in, LARGEST, MPI_BYTE, MPI_ANY_SOURCE, 7,
                     MPI_COMM_WORLD, &status);
        CHECK_EQUAL(status.MPI_SOURCE, from);
        for (int i = 0; i < bytes; i++)
            CHECK_EQUAL(in[i], (unsigned char)(i / 3 + bytes + from));
    }
    free(out);
    free(in);
    return finish();
}
