/* The MPI procedures that exist only in Fortran, and those that the standard has removed but old programs still
 * call. */
#include "libmpi/bindings/fortran/sections.h"

HF_SUBROUTINE(sizeof, const struct hf_section *variable, int *size, int *ierror)
{
    *size = variable->type == HF_TYPE_CHARACTER ? 1 : (int)variable->element_size;
    if (ierror)
        *ierror = MPI_SUCCESS;
}

/* MPI_F_SYNC_REG does nothing. Its only purpose is to make the compiler assume that the buffer has changed. */
HF_SUBROUTINE(f_sync_reg, HF_UNUSED void *buffer)
{
}

HF_ALIAS(mpi_f_sync_reg_f08_, pmpi_f_sync_reg_);
HF_ALIAS(pmpi_f_sync_reg_f08_, pmpi_f_sync_reg_);
HF_ALIAS(mpi_f_sync_reg_f08ts_, pmpi_f_sync_reg_);
HF_ALIAS(pmpi_f_sync_reg_f08ts_, pmpi_f_sync_reg_);

/* MPI_ADDRESS returns a default INTEGER, so it truncates the address to 32 bits. The difference between two nearby
 * addresses is still right. */
HF_SUBROUTINE(address, void *location, int *address, int *ierror)
{
    *address = (int)(uintptr_t)hf_buffer_in(location);
    *ierror = MPI_SUCCESS;
}

static int get_bounds(const int *type, int *lower_bound, int *extent)
{
    MPI_Aint bounds[2] = {0};
    int error = PMPI_Type_get_extent(PMPI_Type_f2c(*type), &bounds[0], &bounds[1]);
    *lower_bound = (int)bounds[0];
    *extent = (int)bounds[1];
    return error;
}

HF_SUBROUTINE(type_extent, const int *type, int *extent, int *ierror)
{
    *ierror = get_bounds(type, &(int){0}, extent);
}

HF_SUBROUTINE(type_lb, const int *type, int *lower_bound, int *ierror)
{
    *ierror = get_bounds(type, lower_bound, &(int){0});
}

HF_SUBROUTINE(type_ub, const int *type, int *upper_bound, int *ierror)
{
    int lower_bound;
    *ierror = get_bounds(type, &lower_bound, upper_bound);
    *upper_bound += lower_bound;
}

HF_SUBROUTINE(type_hvector, const int *count, const int *length, const int *stride, const int *old, int *type,
              int *ierror)
{
    MPI_Datatype made = MPI_DATATYPE_NULL;
    *ierror = PMPI_Type_create_hvector(*count, *length, *stride, PMPI_Type_f2c(*old), &made);
    *type = PMPI_Type_c2f(made);
}

static MPI_Aint *widen(struct hf_scratch *scratch, const int *displacements, int count)
{
    MPI_Aint *wide = hf_scratch_take(scratch, count, sizeof *wide);
    for (int i = 0; i < count; i++)
        wide[i] = displacements[i];
    return wide;
}

HF_SUBROUTINE(type_hindexed, const int *count, const int *lengths, const int *displacements, const int *old, int *type,
              int *ierror)
{
    HF_SCRATCH(scratch);
    MPI_Datatype made = MPI_DATATYPE_NULL;
    *ierror =
        PMPI_Type_create_hindexed(*count, lengths, widen(&scratch, displacements, *count), PMPI_Type_f2c(*old), &made);
    *type = PMPI_Type_c2f(made);
    hf_scratch_free(&scratch);
}

HF_SUBROUTINE(type_struct, const int *count, const int *lengths, const int *displacements, const int *olds, int *type,
              int *ierror)
{
    HF_SCRATCH(scratch);
    MPI_Datatype made = MPI_DATATYPE_NULL;
    *ierror = PMPI_Type_create_struct(*count, lengths, widen(&scratch, displacements, *count),
                                      hf_datatype_handles_in(&scratch, olds, *count), &made);
    *type = PMPI_Type_c2f(made);
    hf_scratch_free(&scratch);
}

HF_SUBROUTINE(errhandler_create, hf_function *function, int *errhandler, int *ierror)
{
    MPI_Errhandler made = MPI_ERRHANDLER_NULL;
    *ierror = hf_fortran_comm_create_errhandler(function, &made);
    *errhandler = PMPI_Errhandler_c2f(made);
}

HF_SUBROUTINE(errhandler_set, const int *comm, const int *errhandler, int *ierror)
{
    *ierror = PMPI_Comm_set_errhandler(PMPI_Comm_f2c(*comm), PMPI_Errhandler_f2c(*errhandler));
}

HF_SUBROUTINE(errhandler_get, const int *comm, int *errhandler, int *ierror)
{
    MPI_Errhandler found = MPI_ERRHANDLER_NULL;
    *ierror = PMPI_Comm_get_errhandler(PMPI_Comm_f2c(*comm), &found);
    *errhandler = PMPI_Errhandler_c2f(found);
}
