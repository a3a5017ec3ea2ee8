/* Each predefined operation on each predefined type: refused where it is not defined, and elsewhere equal to plain C,
 * at a length that leaves a vector loop a remainder, and at an odd address. */
// RUN: -n 1
#include <complex.h>
#include <float.h>

#include "tests/mpi/coll/trial.h"

enum { COUNT = 203, WIDEST = 32 };
enum op_id { ADD, PROD, MIN, MAX, BAND, BOR, BXOR, LAND, LOR, LXOR, MINLOC, MAXLOC, OP_COUNT };
enum {
    ARITHMETIC = BIT(ADD) | BIT(PROD),
    REAL = ARITHMETIC | BIT(MIN) | BIT(MAX),
    BITWISE = BIT(BAND) | BIT(BOR) | BIT(BXOR),
    LOGICAL = BIT(LAND) | BIT(LOR) | BIT(LXOR),
    INTEGER = REAL | BITWISE | LOGICAL,
    LOCATING = BIT(MINLOC) | BIT(MAXLOC),
};

static const MPI_Op ops[] = {MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,  MPI_BAND,   MPI_BOR,
                             MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC};

/* Fills both operands and the expected result from a seed. Padding stays as the caller set it. */
typedef void reference(enum op_id op, void *left, void *right, void *result, uint64_t seed);

/* Any bits at all, so sums and products overflow; a third are zero, for the logical operations. */
static unsigned __int128 any_bits(uint64_t seed)
{
    return seed % 3 ? (unsigned __int128)(mix(seed, 1) * VALUE_STEP) << 64 | mix(seed, 2) * VALUE_STEP : 0;
}

/* Small enough to be exact in every floating type, and to tie. */
static int small(uint64_t seed, uint64_t which)
{
    return (int)(mix(seed, which) % 15) - 7;
}

#define INTEGER_REFERENCE(name, type)                                                                 \
    static void name(enum op_id op, void *left, void *right, void *result, uint64_t seed)             \
    {                                                                                                 \
        type a = *(type *)left = (type)any_bits(seed), b = *(type *)right = (type)any_bits(seed / 3); \
        unsigned __int128 x = (unsigned __int128)a, y = (unsigned __int128)b;                         \
        unsigned __int128 results[] = {x + y, x * y, a < b ? x : y, a > b ? x : y, x & y,             \
                                       x | y, x ^ y, a && b,        a || b,        !a != !b};         \
        *(type *)result = (type)results[op];                                                          \
    }
#define REAL_REFERENCE(name, type)                                                          \
    static void name(enum op_id op, void *left, void *right, void *result, uint64_t seed)   \
    {                                                                                       \
        int a = small(seed, 1) | 1, b = small(seed, 2) | 1,                                 \
            results[] = {2 * (a + b), a * b, a < b ? 2 * a : 2 * b, a > b ? 2 * a : 2 * b}; \
        *(type *)left = (type)a / 2;                                                        \
        *(type *)right = (type)b / 2;                                                       \
        *(type *)result = (type)results[op] / 4;                                            \
    }
#define COMPLEX_REFERENCE(name, type)                                                     \
    static void name(enum op_id op, void *left, void *right, void *result, uint64_t seed) \
    {                                                                                     \
        double complex a = (small(seed, 1) | 1) + (small(seed, 2) | 1) * I;               \
        double complex b = (small(seed, 3) | 1) + (small(seed, 4) | 1) * I;               \
        double complex values[] = {a, b, op == ADD ? a + b : a * b};                      \
        type *places[] = {left, right, result};                                           \
        for (int i = 0; i < 3; i++) {                                                     \
            places[i][0] = (type)creal(values[i]);                                        \
            places[i][1] = (type)cimag(values[i]);                                        \
        }                                                                                 \
    }
#define PAIR_REFERENCE(name, value_type, index_type)                                                               \
    static void name(enum op_id op, void *left, void *right, void *result, uint64_t seed)                          \
    {                                                                                                              \
        struct {                                                                                                   \
            value_type value;                                                                                      \
            index_type index;                                                                                      \
        } * places[] = {left, right, result};                                                                      \
        int values[] = {small(seed, 1) / 2, small(seed, 2) / 2}, indexes[] = {small(seed, 3), small(seed, 4)};     \
        int winner = values[0] == values[1] ? indexes[1] < indexes[0] : (values[1] < values[0]) == (op == MINLOC); \
        for (int i = 0; i < 3; i++) {                                                                              \
            places[i]->value = (value_type)values[i < 2 ? i : winner];                                             \
            places[i]->index = (index_type)indexes[i < 2 ? i : winner];                                            \
        }                                                                                                          \
    }

INTEGER_REFERENCE(i8, int8_t) // NOLINT(bugprone-signed-char-misuse)
INTEGER_REFERENCE(i16, int16_t)
INTEGER_REFERENCE(i32, int32_t)
INTEGER_REFERENCE(i64, int64_t)
INTEGER_REFERENCE(i128, __int128)
INTEGER_REFERENCE(u8, uint8_t)
INTEGER_REFERENCE(u16, uint16_t)
INTEGER_REFERENCE(u32, uint32_t)
INTEGER_REFERENCE(u64, uint64_t)
REAL_REFERENCE(f32, float)
REAL_REFERENCE(f64, double)
REAL_REFERENCE(long_real, long double)
COMPLEX_REFERENCE(c32, float)
COMPLEX_REFERENCE(c64, double)
COMPLEX_REFERENCE(long_complex, long double)
#ifdef __FLT16_MAX__
REAL_REFERENCE(f16, _Float16)
COMPLEX_REFERENCE(c16, _Float16)
#endif
#ifdef __FLT128_MAX__
REAL_REFERENCE(f128, _Float128)
COMPLEX_REFERENCE(c128, _Float128)
#endif
PAIR_REFERENCE(float_int, float, int)
PAIR_REFERENCE(double_int, double, int)
PAIR_REFERENCE(long_int, long, int)
PAIR_REFERENCE(int_int, int, int)
PAIR_REFERENCE(short_int, short, int)
PAIR_REFERENCE(long_real_int, long double, int)
PAIR_REFERENCE(float_float, float, float)
PAIR_REFERENCE(double_double, double, double)

static const struct row {
    reference *make;
    unsigned allowed;
    MPI_Datatype types[8];
} table[] = {
    {i8, INTEGER, {MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INTEGER1}},
    {i16, INTEGER, {MPI_SHORT, MPI_INT16_T, MPI_INTEGER2}},
    {i32, INTEGER, {MPI_INT, MPI_INT32_T, MPI_INTEGER, MPI_INTEGER4}},
    {i64, INTEGER, {MPI_LONG, MPI_LONG_LONG, MPI_INT64_T, MPI_INTEGER8, MPI_AINT, MPI_COUNT, MPI_OFFSET}},
    {i128, INTEGER, {MPI_INTEGER16}},
    {u8, INTEGER, {MPI_UNSIGNED_CHAR, MPI_UINT8_T}},
    {u16, INTEGER, {MPI_UNSIGNED_SHORT, MPI_UINT16_T}},
    {u32, INTEGER, {MPI_UNSIGNED, MPI_UINT32_T}},
    {u64, INTEGER, {MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T}},
    {u8, BITWISE, {MPI_BYTE}},
    {u8, LOGICAL, {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL1}},
    {i16, LOGICAL, {MPI_LOGICAL2}},
    {i32, LOGICAL, {MPI_LOGICAL, MPI_LOGICAL4}},
    {i64, LOGICAL, {MPI_LOGICAL8}},
    {i128, LOGICAL, {MPI_LOGICAL16}},
    {f32, REAL, {MPI_FLOAT, MPI_REAL, MPI_REAL4}},
    {f64, REAL, {MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8}},
    {long_real, REAL, {MPI_LONG_DOUBLE}},
    {c32, ARITHMETIC, {MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX, MPI_COMPLEX8}},
    {c64, ARITHMETIC, {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX16}},
    {long_complex, ARITHMETIC, {MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX}},
#ifdef __FLT16_MAX__
    {f16, REAL, {MPI_REAL2}},
    {c16, ARITHMETIC, {MPI_COMPLEX4}},
#endif
#ifdef __FLT128_MAX__
    {f128, REAL, {MPI_REAL16}},
    {c128, ARITHMETIC, {MPI_COMPLEX32}},
#endif
    {float_int, LOCATING, {MPI_FLOAT_INT}},
    {double_int, LOCATING, {MPI_DOUBLE_INT}},
    {long_int, LOCATING, {MPI_LONG_INT}},
    {int_int, LOCATING, {MPI_2INT, MPI_2INTEGER}},
    {short_int, LOCATING, {MPI_SHORT_INT}},
    {long_real_int, LOCATING, {MPI_LONG_DOUBLE_INT}},
    {float_float, LOCATING, {MPI_2REAL}},
    {double_double, LOCATING, {MPI_2DOUBLE_PRECISION}},
    {NULL, 0, {MPI_PACKED, MPI_WCHAR, MPI_CHARACTER}},
};

/* With a `stride` above 1, through a derived type whose gaps must stay as they are. */
static void check(const struct row *row, MPI_Datatype type, enum op_id op, int stride)
{
    static _Alignas(WIDEST) char left[2 * COUNT * WIDEST + 1], right[sizeof left], expected[sizeof left];
    MPI_Aint lower_bound, extent;
    CHECK_OK(MPI_Type_get_extent(type, &lower_bound, &extent));
    memset(left, 0x11, sizeof left);
    memset(right, 0x22, sizeof right);
    memset(expected, 0x22, sizeof expected);
    for (MPI_Aint i = 0, at = 0; i < COUNT; i++, at += stride * extent)
        row->make(op, left + at, right + at, expected + at, mix((uint64_t)i, op));
    memmove(left + 1, left, sizeof left - 1);
    memmove(right + 1, right, sizeof right - 1);
    MPI_Datatype vector;
    CHECK_OK(MPI_Type_vector(COUNT, 1, stride, type, &vector));
    CHECK_OK(MPI_Type_commit(&vector));
    bool derived = stride > 1 || op % 2;
    CHECK_OK(MPI_Reduce_local(left + 1, right + 1, derived ? 1 : COUNT, derived ? vector : type, ops[op]));
    CHECK_OK(MPI_Type_free(&vector));
    if (memcmp(right + 1, expected, sizeof right - 1)) {
        char name[MPI_MAX_OBJECT_NAME];
        CHECK_OK(MPI_Type_get_name(type, name, &(int){0}));
        FAIL("operation %d on %s is wrong at stride %d", op, name, stride);
    }
}

static void test_user_operation(void)
{
    MPI_Op op;
    int commutative;
    uint64_t left = (uint64_t)3 << 32 | 1, right = (uint64_t)5 << 32 | 2;
    CHECK_OK(MPI_Op_create_c(ordered_function, false, &op));
    CHECK_OK(MPI_Op_commutative(op, &commutative));
    CHECK(!commutative);
    CHECK(MPI_Op_fromint(MPI_Op_toint(op)) == op);
    CHECK_OK(MPI_Reduce_local_c(&left, &right, 1, MPI_UINT64_T, op));
    CHECK_EQUAL(right, (uint64_t)15 << 32 | 7);
    CHECK_OK(MPI_Op_free(&op));
    CHECK(op == MPI_OP_NULL);
    CHECK_OK(MPI_Op_commutative(MPI_MAXLOC, &commutative));
    CHECK(commutative);
    CHECK(MPI_Op_fromint(MPI_Op_toint(MPI_NO_OP)) == MPI_NO_OP);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    for (const struct row *row = table; row < table + sizeof table / sizeof *table; row++) {
        for (const MPI_Datatype *type = row->types; *type; type++) {
            for (enum op_id op = 0; op < OP_COUNT; op++) {
                char left[WIDEST] = {0}, right[WIDEST] = {0};
                CHECK_EQUAL(MPI_Reduce_local(left, right, 1, *type, ops[op]),
                            row->allowed & BIT(op) ? MPI_SUCCESS : MPI_ERR_OP);
                for (int stride = 1; row->allowed & BIT(op) && stride <= 2; stride++)
                    check(row, *type, op, stride);
            }
        }
    }
    test_user_operation();
    return finish();
}
