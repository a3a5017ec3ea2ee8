/* One call writes 3 GiB, and one reads them back. That needs as much memory and disk, so only `make check-huge-file`
 * runs it. */
#include <stdint.h>

#include "tests/mpi/io/scratch.h"

int main(int argc, char **argv)
{
    const MPI_Count words = 3L << 27, bytes = words * sizeof(int64_t);
    CHECK_OK(MPI_Init(&argc, &argv));
    enter_scratch();
    int64_t *data = malloc(bytes);
    CHECK(data);
    for (MPI_Count i = 0; i < words; i++)
        data[i] = i;
    MPI_File file = open_temporary(MPI_COMM_SELF, "data", MPI_INFO_NULL);
    MPI_Status status;
    MPI_Count moved;
    CHECK_OK(MPI_File_write_all_c(file, data, bytes, MPI_BYTE, &status));
    CHECK(!MPI_Get_count_c(&status, MPI_BYTE, &moved) && moved == bytes);
    CHECK_OK(MPI_File_read_at(file, sizeof *data, data, words, MPI_INT64_T, &status));
    CHECK_EQUAL(count_in(&status, MPI_INT64_T), words - 1);
    for (MPI_Count i = 0; i < words - 1; i++)
        CHECK_EQUAL(data[i], i + 1);
    CHECK_OK(MPI_File_close(&file));
    free(data);
    leave_scratch(MPI_COMM_WORLD);
    return finish();
}
