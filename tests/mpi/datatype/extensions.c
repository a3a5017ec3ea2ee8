/* Types for an array with gaps, and a block of 19 in a distributed array. */
// RUN: -n 1
#include "tests/support/check.h"

static int cells[76], packed[76];

static void pack_and_free(MPI_Datatype type)
{
    int position = 0;
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Pack(cells, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF));
    CHECK_OK(MPI_Type_free(&type));
}

static void check_sections(void)
{
    MPI_Count extents[] = {2, 3}, strides[] = {4, 40};
    MPI_Datatype type;
    int same;
    CHECK_OK(MPIX_Type_create_section(5, MPI_INT, 4, 2, extents, strides, &same, &type));
    pack_and_free(type);
    CHECK(same && packed[1] == 1 && packed[2] == 10 && packed[4] == 20 && !packed[5]);
    /* The gaps cut each double in two. */
    CHECK_OK(MPIX_Type_create_section(1, MPI_DOUBLE, 4, 1, &extents[1], &strides[1], &same, &type));
    pack_and_free(type);
    CHECK(!same && packed[1] == 10);
    CHECK_EQUAL(MPIX_Type_create_section(7, MPI_INT, 4, 2, extents, strides, &same, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPIX_Type_create_section(1, MPI_INT, 0, 2, extents, strides, &same, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPIX_Type_create_section(-1, MPI_INT, 4, 2, extents, strides, &same, &type), MPI_ERR_COUNT);
}

static void check_block_of_19(void)
{
    int size = 76, cyclic = MPI_DISTRIBUTE_CYCLIC, block = MPIX_DISTRIBUTE_DARG_19, processes = 2;
    MPI_Datatype type;
    CHECK_OK(MPI_Type_create_darray(2, 0, 1, &size, &cyclic, &block, &processes, MPI_ORDER_C, MPI_INT, &type));
    pack_and_free(type);
    CHECK(packed[18] == 18 && packed[19] == 38);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    for (int i = 0; i < 76; i++)
        cells[i] = i;
    check_sections();
    check_block_of_19();
    return finish();
}
