/* The predefined datatypes. */
#include "libmpi/datatype/plan.h"

_Static_assert(sizeof(long) == 8 && sizeof(MPI_Aint) == 8, "the table below is for 64-bit platforms");

#define PLAIN(handle, type, scalar, category)            \
    {                                                    \
        handle, #handle, scalar, category, sizeof(type), \
        {                                                \
            1,                                           \
            {                                            \
                {                                        \
                    0, sizeof(type)                      \
                }                                        \
            }                                            \
        }                                                \
    }
#define PAIR_OF(first, second) \
    struct {                   \
        first value;           \
        second index;          \
    }
#define PAIR(handle, first, second, scalar)                                 \
    {                                                                       \
        handle, #handle, scalar, HF_PAIR, sizeof(PAIR_OF(first, second)),   \
        {                                                                   \
            2,                                                              \
            {                                                               \
                {0, sizeof(first)},                                         \
                {                                                           \
                    offsetof(PAIR_OF(first, second), index), sizeof(second) \
                }                                                           \
            }                                                               \
        }                                                                   \
    }

static struct description {
    MPI_Datatype handle;
    const char *name;
    enum hf_scalar scalar;
    enum hf_category category;
    MPI_Count extent;
    struct hf_plan plan;
} descriptions[] = {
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
    PLAIN(MPI_LOGICAL16, int64_t[2], HF_I128, HF_LOGICAL),
    PLAIN(MPI_INTEGER16, int64_t[2], HF_I128, HF_FORTRAN_INTEGER),
    PLAIN(MPI_REAL2, char[2], HF_F16, HF_FLOATING),
    PLAIN(MPI_COMPLEX4, char[4], HF_COMPLEX_F16, HF_COMPLEX),
    PLAIN(MPI_REAL4, char[4], HF_F32, HF_FLOATING),
    PLAIN(MPI_COMPLEX8, char[8], HF_COMPLEX_F32, HF_COMPLEX),
    PLAIN(MPI_REAL8, char[8], HF_F64, HF_FLOATING),
    PLAIN(MPI_COMPLEX16, char[16], HF_COMPLEX_F64, HF_COMPLEX),
    PLAIN(MPI_REAL16, char[16], HF_F128, HF_FLOATING),
    PLAIN(MPI_COMPLEX32, char[32], HF_COMPLEX_F128, HF_COMPLEX),
    PAIR(MPI_FLOAT_INT, float, int, HF_FLOAT_INT),
    PAIR(MPI_DOUBLE_INT, double, int, HF_DOUBLE_INT),
    PAIR(MPI_LONG_INT, long, int, HF_LONG_INT),
    PAIR(MPI_2INT, int, int, HF_INT_INT),
    PAIR(MPI_SHORT_INT, short, int, HF_SHORT_INT),
    PAIR(MPI_LONG_DOUBLE_INT, long double, int, HF_LONG_DOUBLE_INT),
    PAIR(MPI_2REAL, float, float, HF_FLOAT_FLOAT),
    PAIR(MPI_2DOUBLE_PRECISION, double, double, HF_DOUBLE_DOUBLE),
    PAIR(MPI_2INTEGER, int, int, HF_INT_INT),
};

HF_AT_LOAD static void predefine_types(void)
{
    static struct hf_datatype types[HF_COUNT_OF(descriptions)];
    for (size_t i = 0; i < HF_COUNT_OF(descriptions); i++) {
        struct description *description = &descriptions[i];
        const struct hf_run *runs = description->plan.runs, *last = &runs[description->plan.run_count - 1];
        MPI_Count size = (MPI_Count)(runs[0].size + runs[1].size);
        types[i] = (struct hf_datatype){
            .size = size,
            .extent = description->extent,
            .true_extent = last->offset + (MPI_Count)last->size,
            .committed = true,
            .dense = size == description->extent,
            .scalar = description->scalar,
            .category = description->category,
            .basic = &types[i],
            .plan = &description->plan,
        };
        strcpy(types[i].name, description->name);
        hf_object_init(&types[i].object, HF_KIND_DATATYPE, NULL);
        hf_object_predefine(&types[i].object, description->handle);
    }
}
