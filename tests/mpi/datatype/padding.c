/* A type's extent holds each of its parts whole, with their padding, even at odd displacements. */
// RUN: -n 1
#include "tests/support/check.h"

static void check_bounds(MPI_Datatype type, MPI_Aint lower_bound, MPI_Aint extent)
{
    MPI_Aint actual[2];
    CHECK_OK(MPI_Type_get_extent(type, &actual[0], &actual[1]));
    CHECK_EQUAL(actual[0], lower_bound);
    CHECK_EQUAL(actual[1], extent);
    CHECK_OK(MPI_Type_free(&type));
}

int main(void)
{
    MPI_Datatype padded, made;
    const int ones[] = {1, 1};
    CHECK_OK(MPI_Init(NULL, NULL));
    CHECK_OK(MPI_Type_create_struct(2, ones, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &padded));
    CHECK_OK(MPI_Type_create_hvector(2, 1, 5, MPI_INT, &made));
    check_bounds(made, 0, 12);
    CHECK_OK(MPI_Type_create_hvector(2, 1, 17, padded, &made));
    check_bounds(made, 0, 40);
    CHECK_OK(MPI_Type_create_hvector(2, 1, -17, padded, &made));
    check_bounds(made, -17, 40);
    CHECK_OK(MPI_Type_create_hindexed(2, ones, (MPI_Aint[]){17, 0}, padded, &made));
    check_bounds(made, 0, 40);
    CHECK_OK(MPI_Type_create_struct(2, ones, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_CHAR, padded}, &made));
    check_bounds(made, 0, 24);
    CHECK_OK(MPI_Type_create_struct(2, ones, (MPI_Aint[]){0, 9}, (MPI_Datatype[]){padded, MPI_CHAR}, &made));
    check_bounds(made, 0, 16);
    CHECK_OK(MPI_Type_contiguous(0, padded, &made));
    check_bounds(made, 0, 0);
    check_bounds(padded, 0, 16);
    return finish();
}
