/* MPI_Waitany and MPI_Testany give each of many requests once, whether they complete in order or not. */
// RUN: -n 1
#include "tests/support/check.h"

enum { COUNT = 1009, BATCH = 20 };

int main(int argc, char **argv)
{
    static MPI_Request requests[COUNT];
    static int values[COUNT];
    CHECK_OK(MPI_Init(&argc, &argv));
    for (int stride = 1; stride < COUNT; stride *= 6) {
        MPI_Status status;
        int index, found;
        for (int i = 0; i < COUNT; i++)
            CHECK_OK(MPI_Irecv(&values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]));
        for (int done = 0, sent = 0; done < COUNT; done++) {
            for (; done % BATCH == 0 && sent < done + BATCH && sent < COUNT; sent++)
                CHECK_OK(MPI_Send(&stride, 1, MPI_INT, 0, sent * stride % COUNT, MPI_COMM_SELF));
            for (found = done % 2; !found;)
                CHECK_OK(MPI_Testany(COUNT, requests, &index, &found, &status));
            if (done % 2)
                CHECK_OK(MPI_Waitany(COUNT, requests, &index, &status));
            CHECK(status.MPI_TAG == index && requests[index] == MPI_REQUEST_NULL && values[index] == stride);
            values[index] = 0;
        }
        CHECK_OK(MPI_Waitany(COUNT, requests, &index, &status));
        CHECK_EQUAL(index, MPI_UNDEFINED);
    }
    return finish();
}
