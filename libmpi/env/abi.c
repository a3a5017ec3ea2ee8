#include "libmpi/env/abi.h"

#include <string.h>

#include "libmpi/datatype/datatype.h"

enum { WIDEST_LOGICAL = 16 };

/* Holdfast's Fortran bindings point these at Fortran's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE when loaded. */
__attribute__((visibility("default"))) MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
__attribute__((visibility("default"))) MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

static struct hf_info *fortran_info;

/* Fortran's values of .TRUE. and .FALSE., indexed by the size of the LOGICAL in bytes. */
static struct {
    bool is_set;
    char true_value[WIDEST_LOGICAL], false_value[WIDEST_LOGICAL];
} booleans[WIDEST_LOGICAL + 1];

int hf_abi_get_version(int *major, int *minor)
{
    *major = MPI_ABI_VERSION;
    *minor = MPI_ABI_SUBVERSION;
    return MPI_SUCCESS;
}

int hf_abi_get_info(struct hf_info **info)
{
    *info = hf_info_new(NULL);
    hf_info_put_number(*info, "mpi_aint_size", sizeof(MPI_Aint));
    hf_info_put_number(*info, "mpi_count_size", sizeof(MPI_Count));
    hf_info_put_number(*info, "mpi_offset_size", sizeof(MPI_Offset));
    return MPI_SUCCESS;
}

int hf_abi_set_fortran_info(const struct hf_info *info)
{
    static const struct {
        const char *key;
        MPI_Datatype type;
    } sizes[] = {
        {"mpi_logical_size", MPI_LOGICAL},
        {"mpi_integer_size", MPI_INTEGER},
        {"mpi_real_size", MPI_REAL},
        {"mpi_double_precision_size", MPI_DOUBLE_PRECISION},
    };
    if (fortran_info)
        return hf_fail(MPI_ERR_ABI, "the Fortran info has been set already");
    for (size_t i = 0; i < HF_COUNT_OF(sizes); i++) {
        const char *value = hf_info_value(info, sizes[i].key);
        int own = (int)HF_TYPE(sizes[i].type)->size;
        if (value && hf_info_number(info, sizes[i].key, 10) != own)
            return hf_fail(MPI_ERR_ABI, "%s is \"%s\", but only %d is supported", sizes[i].key, value, own);
    }
    fortran_info = hf_info_new(info);
    return MPI_SUCCESS;
}

int hf_abi_get_fortran_info(struct hf_info **info)
{
    *info = fortran_info ? hf_info_new(fortran_info) : NULL;
    return MPI_SUCCESS;
}

static int check_logicals(int size, const void *true_value, const void *false_value)
{
    if (size < 1 || size > WIDEST_LOGICAL || size & (size - 1))
        return hf_bad_value(MPI_ERR_ARG, "logical_size", size, "1, 2, 4, 8 or 16");
    if (!true_value || !false_value)
        return hf_null_argument(MPI_ERR_ARG, true_value ? "logical_false" : "logical_true");
    return MPI_SUCCESS;
}

int hf_abi_set_fortran_booleans(int size, const void *true_value, const void *false_value)
{
    HF_TRY(check_logicals(size, true_value, false_value));
    if (booleans[size].is_set)
        return hf_fail(MPI_ERR_ABI, "the Fortran booleans of this size have been set already");
    booleans[size].is_set = true;
    memcpy(booleans[size].true_value, true_value, (size_t)size);
    memcpy(booleans[size].false_value, false_value, (size_t)size);
    return MPI_SUCCESS;
}

int hf_abi_get_fortran_booleans(int size, void *true_value, void *false_value, int *is_set)
{
    HF_TRY(check_logicals(size, true_value, false_value));
    *is_set = booleans[size].is_set;
    if (*is_set) {
        memcpy(true_value, booleans[size].true_value, (size_t)size);
        memcpy(false_value, booleans[size].false_value, (size_t)size);
    }
    return MPI_SUCCESS;
}

int hf_status_copy(const void *from, void *to)
{
    if (from == MPI_F_STATUS_IGNORE || from == MPI_F_STATUSES_IGNORE || to == MPI_F_STATUS_IGNORE ||
        to == MPI_F_STATUSES_IGNORE)
        return hf_fail(MPI_ERR_ARG, "an ignored status cannot be converted");
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}
