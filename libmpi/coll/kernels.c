#include "libmpi/coll/kernels.h"

#include <float.h>

/* INDEPENDENT tells GCC that a loop's iterations do not depend on each other, so that it can vectorize the loop. That
 * holds because `out` is either the same array as an input or disjoint from it. */
#ifdef __clang__
#define INDEPENDENT
#define UNROLLED
#else
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic", "fp-contract=off")
#define INDEPENDENT _Pragma("GCC ivdep")
#define UNROLLED _Pragma("GCC unroll 4")
#endif

/* WIDE adds an AVX2 version of a loop, which the dynamic loader picks if the CPU has AVX2. Only the common types use
 * it. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define WIDE __attribute__((target_clones("avx2", "default")))
#else
#define WIDE
#endif
#define PLAIN

#ifdef __FLT16_MAX__
#define IF_F16(...) __VA_ARGS__
#else
#define IF_F16(...)
#endif

#if LDBL_MANT_DIG == 113
typedef long double float128;
#define IF_F128(...) __VA_ARGS__
#elif defined(__SIZEOF_FLOAT128__)
typedef __float128 float128;
#define IF_F128(...) __VA_ARGS__
#else
#define IF_F128(...)
#endif

#define KERNEL(width, name, type, result)                                                \
    width static void name(const void *left, const void *right, void *out, size_t count) \
    {                                                                                    \
        typedef type unaligned __attribute__((aligned(1)));                              \
        INDEPENDENT UNROLLED for (size_t i = 0; i < count; i++)                          \
        {                                                                                \
            type a = ((const unaligned *)left)[i], b = ((const unaligned *)right)[i];    \
            ((unaligned *)out)[i] = (type)(result);                                      \
        }                                                                                \
    }

/* Defines the reduction loop for a complex type or a value-index pair. The loop does not write the pair's padding,
 * which is not part of the datatype. */
#define PAIR_KERNEL(name, first_type, second_type, first_result, second_result)    \
    static void name(const void *left, const void *right, void *out, size_t count) \
    {                                                                              \
        typedef struct {                                                           \
            first_type first;                                                      \
            second_type second;                                                    \
        } pair;                                                                    \
        typedef pair unaligned __attribute__((aligned(1)));                        \
        INDEPENDENT for (size_t i = 0; i < count; i++)                             \
        {                                                                          \
            first_type a = ((const unaligned *)left)[i].first;                     \
            first_type b = ((const unaligned *)right)[i].first;                    \
            second_type a2 = ((const unaligned *)left)[i].second;                  \
            second_type b2 = ((const unaligned *)right)[i].second;                 \
            ((unaligned *)out)[i].first = (first_type)(first_result);              \
            ((unaligned *)out)[i].second = (second_type)(second_result);           \
        }                                                                          \
    }

/* Formatting is off because the macros below are laid out as tables. */
// clang-format off
#define UNSIGNED_KERNELS(width, name, result)    \
    KERNEL(PLAIN, name##_u8, uint8_t, result)    \
    KERNEL(PLAIN, name##_u16, uint16_t, result)  \
    KERNEL(width, name##_u32, uint32_t, result)  \
    KERNEL(width, name##_u64, uint64_t, result)
#define UNSIGNED_ENTRIES(name) \
    [HF_U8] = name##_u8, [HF_U16] = name##_u16, [HF_U32] = name##_u32, [HF_U64] = name##_u64,

/* For operations that give the same bits for signed and unsigned operands, signed types use the unsigned loop, where
 * overflow is not undefined behaviour. */
#define SIGNLESS_KERNELS(width, name, result) \
    UNSIGNED_KERNELS(width, name, result)     \
    KERNEL(PLAIN, name##_u128, unsigned __int128, result)
#define SIGNLESS_ENTRIES(name) \
    UNSIGNED_ENTRIES(name)     \
    [HF_I8] = name##_u8, [HF_I16] = name##_u16, [HF_I32] = name##_u32, [HF_I64] = name##_u64, [HF_I128] = name##_u128,

#define REAL_KERNELS(name, result)                        \
    IF_F16(KERNEL(PLAIN, name##_f16, _Float16, result))   \
    KERNEL(WIDE, name##_f32, float, result)               \
    KERNEL(WIDE, name##_f64, double, result)              \
    IF_F128(KERNEL(PLAIN, name##_f128, float128, result)) \
    KERNEL(PLAIN, name##_long_double, long double, result)
#define REAL_ENTRIES(name)                                     \
    IF_F16([HF_F16] = name##_f16,)                             \
    [HF_F32] = name##_f32, [HF_F64] = name##_f64,              \
    IF_F128([HF_F128] = name##_f128,)                          \
    [HF_LONG_DOUBLE] = name##_long_double,

#define ARITHMETIC(name, integer, real, real_part, imaginary_part)                         \
    SIGNLESS_KERNELS(WIDE, name, integer)                                                  \
    REAL_KERNELS(name, real)                                                               \
    IF_F16(PAIR_KERNEL(name##_c16, _Float16, _Float16, real_part, imaginary_part))         \
    PAIR_KERNEL(name##_c32, float, float, real_part, imaginary_part)                       \
    PAIR_KERNEL(name##_c64, double, double, real_part, imaginary_part)                     \
    IF_F128(PAIR_KERNEL(name##_c128, float128, float128, real_part, imaginary_part))       \
    PAIR_KERNEL(name##_long_complex, long double, long double, real_part, imaginary_part)  \
    hf_kernels hf_##name##_kernels = {                                                     \
        SIGNLESS_ENTRIES(name)                                                             \
        REAL_ENTRIES(name)                                                                 \
        IF_F16([HF_COMPLEX_F16] = name##_c16,)                                             \
        [HF_COMPLEX_F32] = name##_c32, [HF_COMPLEX_F64] = name##_c64,                      \
        IF_F128([HF_COMPLEX_F128] = name##_c128,)                                          \
        [HF_COMPLEX_LONG_DOUBLE] = name##_long_complex};

#define EXTREME(name, result)                                                                    \
    UNSIGNED_KERNELS(PLAIN, name, result)                                                        \
    KERNEL(PLAIN, name##_i8, int8_t, result)                                                     \
    KERNEL(PLAIN, name##_i16, int16_t, result)                                                   \
    KERNEL(WIDE, name##_i32, int32_t, result)                                                    \
    KERNEL(WIDE, name##_i64, int64_t, result)                                                    \
    KERNEL(PLAIN, name##_i128, __int128, result)                                                 \
    REAL_KERNELS(name, result)                                                                   \
    hf_kernels hf_##name##_kernels = {                                                           \
        UNSIGNED_ENTRIES(name)                                                                   \
        REAL_ENTRIES(name)                                                                       \
        [HF_I8] = name##_i8, [HF_I16] = name##_i16, [HF_I32] = name##_i32, [HF_I64] = name##_i64, \
        [HF_I128] = name##_i128};

#define SIGNLESS(name, result)            \
    SIGNLESS_KERNELS(PLAIN, name, result) \
    hf_kernels hf_##name##_kernels = {SIGNLESS_ENTRIES(name)};

#define LOCATING_KERNEL(name, value_type, index_type, beats) \
    PAIR_KERNEL(name, value_type, index_type, a beats b ? a : b, a beats b || (a == b && a2 < b2) ? a2 : b2)
#define LOCATING(name, beats)                                                                      \
    LOCATING_KERNEL(name##_float_int, float, int, beats)                                           \
    LOCATING_KERNEL(name##_double_int, double, int, beats)                                         \
    LOCATING_KERNEL(name##_long_int, long, int, beats)                                             \
    LOCATING_KERNEL(name##_int_int, int, int, beats)                                               \
    LOCATING_KERNEL(name##_short_int, short, int, beats)                                           \
    LOCATING_KERNEL(name##_long_double_int, long double, int, beats)                               \
    LOCATING_KERNEL(name##_float_float, float, float, beats)                                       \
    LOCATING_KERNEL(name##_double_double, double, double, beats)                                   \
    hf_kernels hf_##name##_kernels = {                                                             \
        [HF_FLOAT_INT] = name##_float_int, [HF_DOUBLE_INT] = name##_double_int,                    \
        [HF_LONG_INT] = name##_long_int, [HF_INT_INT] = name##_int_int,                            \
        [HF_SHORT_INT] = name##_short_int, [HF_LONG_DOUBLE_INT] = name##_long_double_int,          \
        [HF_FLOAT_FLOAT] = name##_float_float, [HF_DOUBLE_DOUBLE] = name##_double_double};

ARITHMETIC(sum, a + b, a + b, a + b, a2 + b2)
/* The 1U keeps the product unsigned. Without it, narrow operands would be promoted to int, and could overflow. */
ARITHMETIC(prod, 1U * a * b, a * b, a * b - a2 * b2, a * b2 + a2 * b)
EXTREME(min, a < b ? a : b)
EXTREME(max, a > b ? a : b)
SIGNLESS(band, a & b)
SIGNLESS(bor, a | b)
SIGNLESS(bxor, a ^ b)
SIGNLESS(land, (a != 0) & (b != 0))
SIGNLESS(lor, (a | b) != 0)
SIGNLESS(lxor, (a != 0) ^ (b != 0))
LOCATING(minloc, <)
LOCATING(maxloc, >)
// clang-format on
