/* Checkpoints and files take GPU buffers. */
// RUN: -n 2 --virtual-nodes 2
#include <unistd.h>

#include "tests/gpu/buffers.h"

static int rank;

static void test_checkpoint(size_t size)
{
    enum { BUFFERS = 4 };
    static const enum memory kinds[BUFFERS] = {DEVICE, HOST, POOLED, DEVICE};
    MPI_Aint sizes[BUFFERS] = {(MPI_Aint)size, 1000, (MPI_Aint)size / 3, 0};
    void *buffers[BUFFERS];
    MPI_Count version;
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = make(kinds[i], (size_t)sizes[i], (unsigned)(rank + 2 * i));
    CHECK_OK(MPIX_Comm_checkpoint(MPI_COMM_WORLD, "list", BUFFERS, buffers, sizes, &version));
    for (int i = 0; i < BUFFERS; i++)
        fill(buffers[i], (size_t)sizes[i], 99);
    CHECK_OK(MPIX_Checkpoint_read("list", version, !rank, 0, sizes[0], buffers[0]));
    CHECK(holds_pattern(buffers[0], size, !rank));
    CHECK_OK(MPIX_Comm_restore(MPI_COMM_WORLD, "list", &(int){BUFFERS}, buffers, sizes, &version));
    for (int i = 0; i < BUFFERS; i++)
        CHECK(holds_pattern(buffers[i], (size_t)sizes[i], (unsigned)(rank + 2 * i)));

    MPI_Win win;
    MPI_Request request;
    CHECK_OK(MPI_Win_create(buffers[0], sizes[0], 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPIX_Win_icheckpoint(win, "window", &version, &request));
    fill(buffers[0], size, 99);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPIX_Win_restore(win, "window", &version));
    CHECK(holds_pattern(buffers[0], size, (unsigned)rank));
    CHECK_OK(MPI_Win_free(&win));
    for (int i = 0; i < BUFFERS; i++)
        discard(kinds[i], buffers[i]);
}

/* The two ranks' ints alternate in the file. */
static void test_file(int ints, int number)
{
    char path[] = "/tmp/holdfast-gpu-XXXXXX";
    MPI_File file;
    MPI_Datatype type = shape(number % SHAPES, ints), tile;
    if (!rank)
        close(mkstemp(path));
    CHECK_OK(MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD));
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    CHECK_OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &tile));
    CHECK_OK(MPI_Type_commit(&tile));
    CHECK_OK(MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, tile,
                               number % 3 ? "native" : "external32", MPI_INFO_NULL));
    size_t span = span_of(ints);
    char *out = make(DEVICE, span, (unsigned)rank), *in = make(DEVICE, span, 7);
    char *on_host = pattern(span, (unsigned)rank), *expected = pattern(span, 7);
    CHECK_OK(MPI_Sendrecv(on_host, 1, type, 0, 0, expected, 1, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    CHECK_OK((ints < 100 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, out, 1, type, MPI_STATUS_IGNORE));
    CHECK_OK((number % 2 ? MPI_File_read_at : MPI_File_read_at_all)(file, 0, in, 1, type, MPI_STATUS_IGNORE));
    CHECK(holds(in, expected, span));
    CHECK_OK(MPI_File_close(&file));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_Type_free(&tile));
    discard(DEVICE, out);
    discard(DEVICE, in);
    free(on_host);
    free(expected);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    start_cuda();
    rank = rank_in(MPI_COMM_WORLD);
    test_checkpoint(30);
    test_checkpoint(5 * MIB + 3);
    for (int number = 0; number < 2 * SHAPES; number++)
        test_file(number < SHAPES ? 24 : 120000, number);
    return finish();
}
