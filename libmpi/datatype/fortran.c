/* Predefined types that are chosen by precision, range or size, as Fortran's kinds are. */
#include "libmpi/datatype/calls.h"
#include "libmpi/datatype/recipe.h"
#include "proto/base/map.h"

#include <float.h>

/* The floating-point kinds, smallest first, with their decimal precision and exponent range. */
static const struct {
    int precision, range;
    MPI_Datatype real, complex;
} floats[] = {
    {6, 37, MPI_REAL4, MPI_COMPLEX8},
    {15, 307, MPI_REAL8, MPI_COMPLEX16},
    {LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
    {33, 4931, MPI_REAL16, MPI_COMPLEX32},
};

static const struct {
    int range;
    MPI_Datatype integer;
} integers[] = {{2, MPI_INTEGER1}, {4, MPI_INTEGER2}, {9, MPI_INTEGER4}, {18, MPI_INTEGER8}, {38, MPI_INTEGER16}};

/* Returns the type for an MPI_Type_create_f90_* call. Types are cached and never freed, so that the same arguments give
 * the same handle. */
static int find_or_make(int combiner, int precision, int range, MPI_Datatype storage, struct hf_datatype **type)
{
    static struct hf_map made[3];
    struct hf_map *map = &made[combiner - MPI_COMBINER_F90_REAL];
    uint64_t key = (uint64_t)(uint32_t)precision << 32 | (uint32_t)range;
    if ((*type = hf_map_get(map, key)))
        return MPI_SUCCESS;
    const struct hf_argument arguments[] = {
        {HF_SLOT_INTEGER, combiner != MPI_COMBINER_F90_INTEGER, HF_INTEGERS(&precision)},
        HF_SCALAR_ARGUMENT(HF_SLOT_INTEGER, range),
    };
    struct hf_construction construction = {combiner, arguments, HF_COUNT_OF(arguments), NULL, 0};
    HF_TRY(hf_type_make(hf_shape_of(HF_TYPE(storage)), construction, type));
    (*type)->committed = true;
    (*type)->handles = 0;
    (*type)->scalar = HF_TYPE(storage)->scalar;
    (*type)->category = HF_TYPE(storage)->category;
    hf_map_put(map, key, *type);
    return MPI_SUCCESS;
}

int hf_type_create_f90_float(int combiner, int precision, int range, struct hf_datatype **type)
{
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return hf_fail(MPI_ERR_ARG, "p and r are both MPI_UNDEFINED");
    for (size_t i = 0; i < HF_COUNT_OF(floats); i++)
        if (precision <= floats[i].precision && range <= floats[i].range)
            return find_or_make(combiner, precision, range,
                                combiner == MPI_COMBINER_F90_REAL ? floats[i].real : floats[i].complex, type);
    return hf_fail(MPI_ERR_ARG, "no floating-point type has precision %d and range %d", precision, range);
}

int hf_type_create_f90_integer(int range, struct hf_datatype **type)
{
    for (size_t i = 0; i < HF_COUNT_OF(integers) && range != MPI_UNDEFINED; i++)
        if (range <= integers[i].range)
            return find_or_make(MPI_COMBINER_F90_INTEGER, MPI_UNDEFINED, range, integers[i].integer, type);
    return hf_fail(MPI_ERR_ARG, "no integer type has range %d", range);
}

int hf_type_match_size(int class, int size, struct hf_datatype **type)
{
    static const struct {
        int class;
        MPI_Datatype handles[6];
    } classes[] = {
        {MPI_TYPECLASS_INTEGER, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
        {MPI_TYPECLASS_REAL, {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
        {MPI_TYPECLASS_COMPLEX, {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
    };
    for (size_t i = 0; i < HF_COUNT_OF(classes); i++) {
        if (classes[i].class != class)
            continue;
        for (const MPI_Datatype *handle = classes[i].handles; *handle && !*type; handle++)
            *type = HF_TYPE(*handle)->size == size ? HF_TYPE(*handle) : NULL;
        return *type ? MPI_SUCCESS : hf_bad_value(MPI_ERR_ARG, "size", size, "that of a type in the class");
    }
    return hf_bad_value(MPI_ERR_ARG, "typeclass", class, "MPI_TYPECLASS_INTEGER, _REAL or _COMPLEX");
}
