/* The predefined datatypes that have names. */
#include "libmpi/datatype/calls.h"
#include "libmpi/datatype/shape.h"

_Static_assert(sizeof(long) == 8 && sizeof(MPI_Aint) == 8, "the table below is for 64-bit platforms");

/* clang-format off */
#define PLAIN(handle, type, scalar, category) {handle, #handle, scalar, category, sizeof(type), _Alignof(type)}
#define PAIR(handle, value, index, scalar) {handle, #handle, scalar, value, index}
/* clang-format on */

static const struct plain {
    MPI_Datatype handle;
    const char *name;
    enum hf_scalar scalar;
    enum hf_category category;
    int size, alignment;
} plains[] = {
    PLAIN(MPI_AINT, MPI_Aint, HF_I64, HF_MULTI_LANGUAGE),
    PLAIN(MPI_COUNT, MPI_Count, HF_I64, HF_MULTI_LANGUAGE),
    PLAIN(MPI_OFFSET, MPI_Offset, HF_I64, HF_MULTI_LANGUAGE),
    PLAIN(MPI_PACKED, char, HF_U8, 0),
    PLAIN(MPI_BYTE, char, HF_U8, HF_BYTE),
    PLAIN(MPI_CHAR, char, HF_I8, HF_C_INTEGER),
    PLAIN(MPI_WCHAR, wchar_t, HF_I32, 0),
    PLAIN(MPI_SIGNED_CHAR, char, HF_I8, HF_C_INTEGER),
    PLAIN(MPI_UNSIGNED_CHAR, char, HF_U8, HF_C_INTEGER),
    PLAIN(MPI_SHORT, short, HF_I16, HF_C_INTEGER),
    PLAIN(MPI_UNSIGNED_SHORT, short, HF_U16, HF_C_INTEGER),
    PLAIN(MPI_INT, int, HF_I32, HF_C_INTEGER),
    PLAIN(MPI_UNSIGNED, int, HF_U32, HF_C_INTEGER),
    PLAIN(MPI_LONG, long, HF_I64, HF_C_INTEGER),
    PLAIN(MPI_UNSIGNED_LONG, long, HF_U64, HF_C_INTEGER),
    PLAIN(MPI_LONG_LONG_INT, long long, HF_I64, HF_C_INTEGER),
    PLAIN(MPI_UNSIGNED_LONG_LONG, long long, HF_U64, HF_C_INTEGER),
    PLAIN(MPI_INT8_T, int8_t, HF_I8, HF_C_INTEGER),
    PLAIN(MPI_UINT8_T, uint8_t, HF_U8, HF_C_INTEGER),
    PLAIN(MPI_INT16_T, int16_t, HF_I16, HF_C_INTEGER),
    PLAIN(MPI_UINT16_T, uint16_t, HF_U16, HF_C_INTEGER),
    PLAIN(MPI_INT32_T, int32_t, HF_I32, HF_C_INTEGER),
    PLAIN(MPI_UINT32_T, uint32_t, HF_U32, HF_C_INTEGER),
    PLAIN(MPI_INT64_T, int64_t, HF_I64, HF_C_INTEGER),
    PLAIN(MPI_UINT64_T, uint64_t, HF_U64, HF_C_INTEGER),
    PLAIN(MPIX_C_FLOAT16, int16_t, HF_F16, HF_FLOATING),
    PLAIN(MPI_FLOAT, float, HF_F32, HF_FLOATING),
    PLAIN(MPI_DOUBLE, double, HF_F64, HF_FLOATING),
    PLAIN(MPI_LONG_DOUBLE, long double, HF_LONG_DOUBLE, HF_FLOATING),
    PLAIN(MPI_C_BOOL, bool, HF_U8, HF_LOGICAL),
    PLAIN(MPI_CXX_BOOL, bool, HF_U8, HF_LOGICAL),
    PLAIN(MPI_C_FLOAT_COMPLEX, float[2], HF_COMPLEX_F32, HF_COMPLEX),
    PLAIN(MPI_C_DOUBLE_COMPLEX, double[2], HF_COMPLEX_F64, HF_COMPLEX),
    PLAIN(MPI_C_LONG_DOUBLE_COMPLEX, long double[2], HF_COMPLEX_LONG_DOUBLE, HF_COMPLEX),
    PLAIN(MPI_CXX_FLOAT_COMPLEX, float[2], HF_COMPLEX_F32, HF_COMPLEX),
    PLAIN(MPI_CXX_DOUBLE_COMPLEX, double[2], HF_COMPLEX_F64, HF_COMPLEX),
    PLAIN(MPI_CXX_LONG_DOUBLE_COMPLEX, long double[2], HF_COMPLEX_LONG_DOUBLE, HF_COMPLEX),
    PLAIN(MPI_CHARACTER, char, HF_U8, 0),
    PLAIN(MPI_LOGICAL, int, HF_I32, HF_LOGICAL),
    PLAIN(MPI_INTEGER, int, HF_I32, HF_FORTRAN_INTEGER),
    PLAIN(MPI_REAL, float, HF_F32, HF_FLOATING),
    PLAIN(MPI_DOUBLE_PRECISION, double, HF_F64, HF_FLOATING),
    PLAIN(MPI_COMPLEX, float[2], HF_COMPLEX_F32, HF_COMPLEX),
    PLAIN(MPI_DOUBLE_COMPLEX, double[2], HF_COMPLEX_F64, HF_COMPLEX),
    PLAIN(MPI_LOGICAL1, int8_t, HF_I8, HF_LOGICAL),
    PLAIN(MPI_INTEGER1, int8_t, HF_I8, HF_FORTRAN_INTEGER),
    PLAIN(MPI_LOGICAL2, int16_t, HF_I16, HF_LOGICAL),
    PLAIN(MPI_INTEGER2, int16_t, HF_I16, HF_FORTRAN_INTEGER),
    PLAIN(MPI_LOGICAL4, int32_t, HF_I32, HF_LOGICAL),
    PLAIN(MPI_INTEGER4, int32_t, HF_I32, HF_FORTRAN_INTEGER),
    PLAIN(MPI_LOGICAL8, int64_t, HF_I64, HF_LOGICAL),
    PLAIN(MPI_INTEGER8, int64_t, HF_I64, HF_FORTRAN_INTEGER),
    PLAIN(MPI_LOGICAL16, __int128, HF_I128, HF_LOGICAL),
    PLAIN(MPI_INTEGER16, __int128, HF_I128, HF_FORTRAN_INTEGER),
    PLAIN(MPI_REAL2, int16_t, HF_F16, HF_FLOATING),
    PLAIN(MPI_COMPLEX4, int16_t[2], HF_COMPLEX_F16, HF_COMPLEX),
    PLAIN(MPI_REAL4, float, HF_F32, HF_FLOATING),
    PLAIN(MPI_COMPLEX8, float[2], HF_COMPLEX_F32, HF_COMPLEX),
    PLAIN(MPI_REAL8, double, HF_F64, HF_FLOATING),
    PLAIN(MPI_COMPLEX16, double[2], HF_COMPLEX_F64, HF_COMPLEX),
    PLAIN(MPI_REAL16, __int128, HF_F128, HF_FLOATING),
    PLAIN(MPI_COMPLEX32, __int128[2], HF_COMPLEX_F128, HF_COMPLEX),
};

static const struct pair {
    MPI_Datatype handle;
    const char *name;
    enum hf_scalar scalar;
    MPI_Datatype value, index;
} pairs[] = {
    PAIR(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT, HF_FLOAT_INT),
    PAIR(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT, HF_DOUBLE_INT),
    PAIR(MPI_LONG_INT, MPI_LONG, MPI_INT, HF_LONG_INT),
    PAIR(MPI_2INT, MPI_INT, MPI_INT, HF_INT_INT),
    PAIR(MPI_SHORT_INT, MPI_SHORT, MPI_INT, HF_SHORT_INT),
    PAIR(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT, HF_LONG_DOUBLE_INT),
    PAIR(MPI_2REAL, MPI_REAL, MPI_REAL, HF_FLOAT_FLOAT),
    PAIR(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, HF_DOUBLE_DOUBLE),
    PAIR(MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER, HF_INT_INT),
};

static int external_size(const struct plain *plain)
{
    if (plain->handle == MPI_LONG || plain->handle == MPI_UNSIGNED_LONG)
        return 4;
    return plain->handle == MPI_WCHAR ? 2 : plain->size;
}

static void predefine(struct hf_datatype *type, struct hf_shape shape, MPI_Datatype handle, const char *name)
{
    hf_shape_apply(&shape, type);
    type->committed = true;
    type->basic = type;
    type->recipe.combiner = MPI_COMBINER_NAMED;
    strcpy(type->name, name);
    hf_object_init(&type->object, HF_KIND_DATATYPE, NULL);
    hf_object_predefine(&type->object, handle);
}

static void predefine_plain(struct hf_datatype *type, const struct plain *plain)
{
    struct hf_shape shape = {.layout.size = plain->size,
                             .elements = 1,
                             .external_size = external_size(plain),
                             .alignment = plain->alignment};
    predefine(type, shape, plain->handle, plain->name);
    type->scalar = plain->scalar;
    type->category = plain->category;
}

static void predefine_pair(struct hf_datatype *type, const struct pair *pair, struct hf_datatype *halves[2])
{
    halves[0] = HF_TYPE(pair->value);
    halves[1] = HF_TYPE(pair->index);
    struct hf_shape_list list = {0};
    hf_shape_list_add(&list, hf_shape_of(halves[0]), 0);
    hf_shape_list_add(&list, hf_shape_of(halves[1]), HF_MAX(halves[0]->size, halves[1]->alignment));
    predefine(type, hf_shape_list_finish(&list), pair->handle, pair->name);
    type->scalar = pair->scalar;
    type->category = HF_PAIR;
    type->recipe.types = halves;
    type->recipe.type_count = 2;
}

HF_AT_LOAD static void predefine_types(void)
{
    static struct hf_datatype plain_types[HF_COUNT_OF(plains)], pair_types[HF_COUNT_OF(pairs)];
    static struct hf_datatype *halves[HF_COUNT_OF(pairs)][2];
    for (size_t i = 0; i < HF_COUNT_OF(plains); i++)
        predefine_plain(&plain_types[i], &plains[i]);
    for (size_t i = 0; i < HF_COUNT_OF(pairs); i++)
        predefine_pair(&pair_types[i], &pairs[i], halves[i]);
}

int hf_type_get_value_index(const struct hf_datatype *value, const struct hf_datatype *index, struct hf_datatype **pair)
{
    for (size_t i = 0; i < HF_COUNT_OF(pairs); i++)
        if (HF_TYPE(pairs[i].value) == value && HF_TYPE(pairs[i].index) == index)
            *pair = HF_TYPE(pairs[i].handle);
    return MPI_SUCCESS;
}
