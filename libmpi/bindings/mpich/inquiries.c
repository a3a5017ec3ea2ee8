/* Queries whose results need converting: constants, and strings that may be too long for MPICH's buffer sizes. */
#include <stdio.h>

#include "libmpi/bindings/mpich/adapters.h"

/* Converts a predefined attribute to MPICH's value. `*value` points to the library's own int, which must not change, so
 * the converted value is stored in `copy`, and `*value` is pointed there. */
static void redirect(void *value, int *copy, long (*convert)(long))
{
    int **place = value;
    *copy = (int)convert(**place);
    *place = copy;
}

/* The standard-ABI value of MPI_LASTUSEDCODE, and its MPICH equivalent. The latter is updated on every change, since a
 * program may keep the attribute's pointer. */
static const int *last_used_code;
static int last_used_code_copy;

void hf_last_used_code_out(void)
{
    if (last_used_code)
        last_used_code_copy = (int)hf_error_out(*last_used_code);
}

int hf_mpich_comm_get_attr(MPI_Comm comm, int keyval, void *value, int *found)
{
    static int host, io;
    int error = HF_CALL(Comm_get_attr)(comm, keyval, value, found);
    if (error || !*found)
        return error;
    if (keyval == MPI_HOST || keyval == MPI_IO)
        redirect(value, keyval == MPI_HOST ? &host : &io, hf_rank_out);
    if (keyval == MPI_LASTUSEDCODE) {
        last_used_code = *(int **)value;
        redirect(value, &last_used_code_copy, hf_error_out);
    }
    return MPI_SUCCESS;
}

int hf_mpich_win_get_attr(MPI_Win win, int keyval, void *value, int *found)
{
    static int flavors[MPI_WIN_FLAVOR_SHARED - MPI_WIN_FLAVOR_CREATE + 1], models[2];
    int error = HF_CALL(Win_get_attr)(win, keyval, value, found);
    if (error || !*found)
        return error;
    if (keyval == MPI_WIN_CREATE_FLAVOR)
        redirect(value, &flavors[**(int **)value - MPI_WIN_FLAVOR_CREATE], hf_window_flavor_out);
    if (keyval == MPI_WIN_MODEL)
        redirect(value, &models[**(int **)value == MPI_WIN_UNIFIED], hf_window_model_out);
    return MPI_SUCCESS;
}

/* Reports version -1, which tells a program that the library does not have the standard ABI. */
int hf_mpich_abi_get_version(int *major, int *minor)
{
    int error = HF_CALL(Abi_get_version)(major, minor);
    if (!error)
        *major = *minor = -1;
    return error;
}

int hf_mpich_get_processor_name(char *name, int *length)
{
    char whole[MPI_MAX_PROCESSOR_NAME];
    int error = HF_CALL(Get_processor_name)(name ? whole : NULL, length);
    if (!error && name)
        *length = sprintf(name, "%.*s", HF_MPICH_MAX_PROCESSOR_NAME - 1, whole);
    return error;
}

int hf_mpich_lookup_name(const char *service, MPI_Info info, char *port)
{
    char whole[MPI_MAX_PORT_NAME];
    int error = HF_CALL(Lookup_name)(service, info, port ? whole : NULL);
    if (!error && port)
        sprintf(port, "%.*s", HF_MPICH_MAX_PORT_NAME - 1, whole);
    return error;
}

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

void hf_spawn_errors_out(int *codes, int program_count, const int counts[], int root, MPI_Comm comm)
{
    if (!codes || !counts || !hf_is_root(root, comm))
        return;
    for (int program = 0; program < program_count; program++)
        for (int i = 0; i < counts[program]; i++, codes++)
            *codes = hf_result(*codes);
}
