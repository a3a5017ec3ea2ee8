#include "libmpi/base/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char detail[256];
static _Thread_local struct hf_object *blamed;

int hf_fail(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    return error;
}

int hf_bad_value(int error, const char *name, MPI_Count value, const char *expected)
{
    return hf_fail(error, "%s is %lld, but must be %s", name, (long long)value, expected);
}

int hf_bad_handle(int error, const char *name, const char *null_name)
{
    return hf_fail(error, "%s is %s", name, null_name ? null_name : "not a valid handle of its type");
}

int hf_null_argument(int error, const char *name)
{
    return hf_fail(error, "%s is a null pointer", name);
}

int hf_out_of_memory(size_t bytes)
{
    return hf_fail(MPI_ERR_NO_MEM, "cannot allocate %zu bytes", bytes);
}

void hf_error_blame(struct hf_object *owner)
{
    if (!blamed)
        blamed = hf_retain(owner);
}

const char *hf_error_detail(void)
{
    return detail;
}

struct hf_object *hf_error_blamed(void)
{
    return blamed;
}

void hf_error_forget(void)
{
    struct hf_object *owner = blamed;
    detail[0] = '\0';
    blamed = NULL;
    hf_release(owner);
}
