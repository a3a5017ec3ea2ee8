/* What MPICH's library has beyond the standard's calls. */
#include "libmpi/bindings/foreign/adapters.h"

/* MPICH's mpi.h declares these three constants as extern variables. Defining them with the standard ABI's values means
 * that they need no conversion. */
int *const hf_unweighted HF_EXPORT_AS(MPI_UNWEIGHTED) = MPI_UNWEIGHTED;
int *const hf_weights_empty HF_EXPORT_AS(MPI_WEIGHTS_EMPTY) = MPI_WEIGHTS_EMPTY;
void *const hf_all_handles HF_EXPORT_AS(MPI_T_PVAR_ALL_HANDLES) = MPI_T_PVAR_ALL_HANDLES;

/* MPICH's mpi.h defines MPI_COMM_DUP_FN and the other _DUP_FN names as this function. */
HF_DEFINE_COPIER(MPIR_Dup_fn, true)

int hf_mpich_request_is_complete(MPI_Request request)
{
    int complete = false;
    HF_CALL(Request_get_status)(request, &complete, MPI_STATUS_IGNORE);
    return complete;
}

int hf_mpich_gpu_query_support(int gpu_type, int *supported)
{
    enum { MPIX_GPU_SUPPORT_CUDA };
    if (!supported)
        return MPI_ERR_ARG;
    *supported = gpu_type == MPIX_GPU_SUPPORT_CUDA && PMPIX_Query_cuda_support();
    return MPI_SUCCESS;
}
