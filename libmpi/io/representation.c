#include "libmpi/io/representation.h"

#include <limits.h>

#include "libmpi/base/lock.h"
#include "libmpi/datatype/external32.h"
#include "libmpi/datatype/remake.h"

struct hf_representation {
    char name[MPI_MAX_DATAREP_STRING];
    const struct hf_representation *next;
    /* The arguments of MPI_Register_datarep. They are unset in the predefined representations. */
    void (*read)(void), (*write)(void);
    MPI_Datarep_extent_function *extent;
    void *state;
    bool large;
};

static const struct hf_representation native = {.name = HF_NATIVE}, internal = {.name = "internal", .next = &native},
                                      external32 = {.name = "external32", .next = &internal};
static const struct hf_representation *known = &external32;

static const struct hf_representation *look_up(const char *name)
{
    const struct hf_representation *each = known;
    while (each && strcmp(each->name, name) != 0)
        each = each->next;
    return each;
}

int hf_representation_find(const char *name, const struct hf_representation **found)
{
    *found = look_up(name);
    return *found ? MPI_SUCCESS : hf_fail(MPI_ERR_UNSUPPORTED_DATAREP, "no data representation is called \"%s\"", name);
}

const char *hf_representation_name(const struct hf_representation *representation)
{
    return representation->name;
}

int hf_register_datarep(const char *name, void (*read)(void), void (*write)(void), MPI_Datarep_extent_function *extent,
                        void *state, bool large)
{
    if (!*name || strnlen(name, MPI_MAX_DATAREP_STRING) == MPI_MAX_DATAREP_STRING)
        return hf_fail(MPI_ERR_ARG, "datarep must have from 1 to %d characters", MPI_MAX_DATAREP_STRING - 1);
    if (look_up(name))
        return hf_fail(MPI_ERR_DUP_DATAREP, "a data representation is already called \"%s\"", name);
    struct hf_representation added = {"", known, read, write, extent, state, large};
    strcpy(added.name, name);
    known = hf_duplicate(&added, sizeof added);
    return MPI_SUCCESS;
}

static int stored_size(const struct hf_datatype *basic, const void *context, MPI_Count *size)
{
    const struct hf_representation *representation = context;
    MPI_Aint extent = basic->external_size;
    if (representation->extent) {
        int depth = hf_lock_suspend();
        int error = representation->extent(hf_handle_of(basic, NULL), &extent, representation->state);
        hf_lock_resume(depth);
        if (error)
            return hf_fail(MPI_ERR_CONVERSION, "the extent function of \"%s\" failed", representation->name);
    }
    if (extent < 1)
        return hf_fail(extent == MPI_UNDEFINED ? MPI_ERR_VALUE_TOO_LARGE : MPI_ERR_CONVERSION,
                       "the extent function of \"%s\" gave %lld", representation->name, (long long)extent);
    *size = extent;
    return MPI_SUCCESS;
}

int hf_representation_type(const struct hf_representation *representation, const struct hf_datatype *type,
                           struct hf_datatype **stored)
{
    if (representation != &native && representation != &internal)
        return hf_type_remake(type, stored_size, representation, stored);
    *stored = hf_retain(type);
    return MPI_SUCCESS;
}

bool hf_representation_converts(const struct hf_representation *representation, bool writing)
{
    return representation == &external32 || (writing ? representation->write : representation->read);
}

static int call_user(const struct hf_representation *representation, void (*function)(void), struct hf_data data,
                     MPI_Count elements, void *stored)
{
    if (!representation->large && elements > INT_MAX)
        return hf_fail(MPI_ERR_VALUE_TOO_LARGE, "converting %lld elements needs MPI_Register_datarep_c",
                       (long long)elements);
    MPI_Datatype type = hf_handle_of(data.type, NULL);
    int depth = hf_lock_suspend();
    int error = representation->large ? ((MPI_Datarep_conversion_function_c *)function)(
                                            data.buffer, type, elements, stored, 0, representation->state)
                                      : ((MPI_Datarep_conversion_function *)function)(data.buffer, type, (int)elements,
                                                                                      stored, 0, representation->state);
    hf_lock_resume(depth);
    return error ? hf_fail(MPI_ERR_CONVERSION, "a conversion function of \"%s\" failed", representation->name)
                 : MPI_SUCCESS;
}

int hf_representation_export(const struct hf_representation *representation, struct hf_data data, MPI_Count elements,
                             void *stored)
{
    if (representation != &external32)
        return call_user(representation, representation->write, data, elements, stored);
    hf_external32_pack(data.buffer, data.count, data.type, stored);
    return MPI_SUCCESS;
}

int hf_representation_import(const struct hf_representation *representation, struct hf_data data, MPI_Count elements,
                             MPI_Count bytes, void *stored)
{
    if (representation != &external32)
        return call_user(representation, representation->read, data, elements, stored);
    hf_external32_unpack(data.buffer, data.count, data.type, stored, bytes);
    return MPI_SUCCESS;
}
