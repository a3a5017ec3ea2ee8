/* A collective write and read of an array whose pieces belong to the ranks in turn. The row's size is a piece's. */
#include "tests/bench/measure.h"

enum { ARRAY_BYTES = 256 << 20, RANKS = 2 };

static MPI_Datatype strided;

static void make_type(void)
{
    MPI_Datatype piece;
    CHECK(size == RANKS);
    MPI_Type_contiguous((int)(sweep_bytes / sizeof *out), MPI_DOUBLE, &piece);
    MPI_Type_create_resized(piece, 0, (MPI_Aint)sweep_bytes * size, &strided);
    MPI_Type_commit(&strided);
    MPI_Type_free(&piece);
}

static void free_type(void)
{
    MPI_Type_free(&strided);
}

static void write_and_read(long count)
{
    while (count--) {
        MPI_File file;
        CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "array", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
        CHECK_OK(MPI_File_set_view(file, (MPI_Offset)sweep_bytes * rank, MPI_DOUBLE, strided, "native", MPI_INFO_NULL));
        CHECK_OK(MPI_File_write_at_all(file, 0, out, length, MPI_DOUBLE, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_File_close(&file));
        /* Each rank reads what the other wrote. */
        CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "array", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
        CHECK_OK(
            MPI_File_set_view(file, (MPI_Offset)sweep_bytes * !rank, MPI_DOUBLE, strided, "native", MPI_INFO_NULL));
        CHECK_OK(MPI_File_read_at_all(file, 0, in, length, MPI_DOUBLE, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_File_close(&file));
    }
}

static void check_and_delete(void)
{
    check_pattern(in, !rank);
    CHECK(rank || !MPI_File_delete("array", MPI_INFO_NULL));
}

const struct row file_rows[] = {
    {"file", ARRAY_BYTES / RANKS / sizeof(double), write_and_read, check_and_delete, .open = make_type,
     .close = free_type},
    {0},
};
