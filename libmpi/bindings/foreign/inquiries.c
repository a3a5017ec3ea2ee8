/* Queries whose results need converting. */
#include "libmpi/bindings/foreign/adapters.h"

/* Converts a predefined attribute to the foreign value. `*value` points to the library's own int, which must not
 * change, so the converted value is stored in `copy`, and `*value` is pointed there. */
static void redirect(void *value, int *copy, long (*convert)(long))
{
    int **place = value;
    *copy = (int)convert(**place);
    *place = copy;
}

/* The standard-ABI value of MPI_LASTUSEDCODE, and its foreign equivalent. The latter is updated on every change, since
 * a program may keep the attribute's pointer. */
static const int *last_used_code;
static int last_used_code_copy;

void hf_last_used_code_out(void)
{
    if (last_used_code)
        last_used_code_copy = (int)hf_error_out(*last_used_code);
}

int hf_foreign_comm_get_attr(MPI_Comm comm, int keyval, void *value, int *found)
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

int hf_foreign_win_get_attr(MPI_Win win, int keyval, void *value, int *found)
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
int hf_foreign_abi_get_version(int *major, int *minor)
{
    int error = HF_CALL(Abi_get_version)(major, minor);
    if (!error)
        *major = *minor = -1;
    return error;
}

int hf_foreign_get_version(int *version, int *subversion)
{
    int error = HF_CALL(Get_version)(version, subversion);
    if (!error) {
        *version = HF_FOREIGN_VERSION;
        *subversion = HF_FOREIGN_SUBVERSION;
    }
    return error;
}

void hf_spawn_errors_out(int *codes, int program_count, const int counts[], int root, MPI_Comm comm)
{
    if (!codes || !counts || !hf_is_root(root, comm))
        return;
    for (int program = 0; program < program_count; program++)
        for (int i = 0; i < counts[program]; i++, codes++)
            *codes = hf_result(*codes);
}
