/* What Open MPI's library has beyond the standard's calls. */
#include "libmpi/bindings/foreign/adapters.h"

#define DEFINE_CALLBACKS(prefix)                  \
    HF_DEFINE_COPIER(prefix##DUP_FN, true)        \
    HF_DEFINE_COPIER(prefix##NULL_COPY_FN, false) \
    HF_ALIAS(prefix##NULL_DELETE_FN, keep_value, keep_value)

static int keep_value(HF_UNUSED void *handle, HF_UNUSED int keyval, HF_UNUSED void *value, HF_UNUSED void *state)
{
    return MPI_SUCCESS;
}

/* Open MPI's mpi.h defines MPI_COMM_DUP_FN and its kin as these functions. */
DEFINE_CALLBACKS(OMPI_C_MPI_);
DEFINE_CALLBACKS(OMPI_C_MPI_COMM_);
DEFINE_CALLBACKS(OMPI_C_MPI_TYPE_);
DEFINE_CALLBACKS(OMPI_C_MPI_WIN_);

/* Programs that were built with versions before 4.1 may name MPI_C_COMPLEX so. */
HF_DEFINE_OBJECT(ompi_mpi_c_complex, 512, 69, MPI_C_COMPLEX);

int hf_foreign_comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    /* OMPI_COMM_TYPE_HWTHREAD to OMPI_COMM_TYPE_CU, and then OMPI_COMM_TYPE_CLUSTER. */
    static const char *const resources[] = {NULL,      "PU",       "Core",    "L1Cache", "L2Cache", "L3Cache",
                                            "Package", "NUMANode", "Machine", "Machine", "Machine"};
    if (type == HF_COUNT_OF(resources))
        return HF_CALL(Comm_split)(comm, 0, key, made);
    if (type < 1 || type > (int)HF_COUNT_OF(resources))
        return HF_CALL(Comm_split_type)(comm, type, key, info, made);
    MPI_Info guide;
    HF_CALL(Info_create)(&guide);
    HF_CALL(Info_set)(guide, "mpi_hw_resource_type", resources[type]);
    int error = HF_CALL(Comm_split_type)(comm, MPI_COMM_TYPE_HW_GUIDED, key, guide, made);
    HF_CALL(Info_free)(&guide);
    return error;
}
