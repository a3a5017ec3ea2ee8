/* Questions about the library and the machine. */
#include <stdio.h>

#include "libmpi/env/env.h"
#include "libmpi/runtime/state.h"
#include "proto/version.h"

int hf_get_library_version(char *version, int *length)
{
    *length = sprintf(version, "Holdfast %s, MPI %d.%d", HF_VERSION, MPI_VERSION, MPI_SUBVERSION);
    return MPI_SUCCESS;
}

int hf_get_processor_name(char *name, int *length)
{
    *length = sprintf(name, "%.*s", MPI_MAX_PROCESSOR_NAME - 1, hf_state.welcome->node_name);
    return MPI_SUCCESS;
}

int hf_error_string(int code, char *text, int *length)
{
    if (!hf_error_class_name(code))
        return hf_bad_value(MPI_ERR_ARG, "errorcode", code, "an error code");
    *length = sprintf(text, "%s: %s", hf_error_class_name(code), hf_error_class_text(code));
    return MPI_SUCCESS;
}

double hf_wtime(void)
{
    return (double)hf_now_ns() * 1e-9;
}
