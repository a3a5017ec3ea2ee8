/* The C half of module.f90. */
#include "tests/support/check.h"

void look_from_c(MPI_Fint comm, int keyval, const MPI_Fint *f_status, const MPI_Fint *ignored, MPI_Aint *address);

void look_from_c(MPI_Fint comm, int keyval, const MPI_Fint *f_status, const MPI_Fint *ignored, MPI_Aint *address)
{
    MPI_Aint *value;
    MPI_Status status;
    int found, count;
    CHECK_OK(MPI_Comm_get_attr(MPI_Comm_f2c(comm), keyval, &value, &found));
    CHECK(found && *value == 1LL << 40);
    CHECK_OK(MPI_Comm_set_attr(MPI_Comm_f2c(comm), keyval, address));
    *address = (MPI_Aint)address;
    CHECK_OK(MPI_Status_f2c(f_status, &status));
    CHECK_OK(MPI_Get_count(&status, MPI_INTEGER, &count));
    CHECK(count == 3 && status.MPI_TAG == 4 && ignored == MPI_F_STATUS_IGNORE);
}
