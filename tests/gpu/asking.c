/* Prints what the library says of GPUs, before and after MPI_Init. With an argument, sends beyond a buffer's end. */
#include "tests/gpu/buffers.h"

int main(int argc, char **argv)
{
    char kinds[MPI_MAX_INFO_VAL];
    MPI_Info info;
    int before = MPIX_Query_cuda_support();
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_get_info(MPI_COMM_WORLD, &info));
    CHECK_OK(MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &(int){sizeof kinds}, kinds, &(int){0}));
    CHECK_OK(MPI_Info_free(&info));
    printf("%d %d %s\n", before, MPIX_Query_cuda_support(), kinds);
    if (argc > 1) {
        start_cuda();
        CHECK_OK(MPI_Sendrecv_replace(make(DEVICE, 8, 0), 64 * MIB, MPI_BYTE, 0, 0, 0, 0, MPI_COMM_SELF, NULL));
    }
    return MPI_Finalize();
}
