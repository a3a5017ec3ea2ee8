/* The datatype chapter by example: predefined types, names, attributes, external32, limits and errors. */
// RUN: -n 1
#include <complex.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#include "tests/support/check.h"

static void check_name(MPI_Datatype type, const char *expected)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    CHECK_OK(MPI_Type_get_name(type, name, &length));
    if (strcmp(name, expected) != 0 || length != (int)strlen(expected))
        FAIL("the name is '%s' of length %d, not '%s'", name, length, expected);
}

static void check_bounds(MPI_Datatype type, MPI_Count size, MPI_Count lower, MPI_Count extent)
{
    int small;
    MPI_Count large[3];
    MPI_Aint bounds[2];
    CHECK_OK(MPI_Type_size(type, &small));
    CHECK_OK(MPI_Type_size_x(type, &large[0]));
    CHECK_OK(MPI_Type_get_extent_x(type, &large[1], &large[2]));
    CHECK_OK(MPI_Type_get_extent(type, &bounds[0], &bounds[1]));
    CHECK_EQUAL(small, size > INT_MAX ? MPI_UNDEFINED : size);
    CHECK_EQUAL(large[0], size);
    CHECK_EQUAL(large[1], lower);
    CHECK_EQUAL(large[2], extent);
    CHECK(bounds[0] == lower && bounds[1] == extent);
}

static int combiner_of(MPI_Datatype type)
{
    int counts[3], combiner;
    CHECK_OK(MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner));
    return combiner;
}

static int pack_one(MPI_Datatype type)
{
    char data[64] = {0}, packed[64];
    return MPI_Pack(data, 1, type, packed, sizeof packed, &(int){0}, MPI_COMM_SELF);
}

/* clang-format off */
#define PLAIN(handle, type, external) {handle, #handle, sizeof(type), sizeof(type), external}
#define PAIR(handle, A, B, external) {handle, #handle, sizeof(A) + sizeof(B), sizeof(struct { A a; B b; }), external}
/* clang-format on */

static void predefined_types(void)
{
    const struct {
        MPI_Datatype type;
        const char *name;
        int size, extent, external_size;
    } types[] = {
        PLAIN(MPI_BYTE, char, 1),
        PLAIN(MPI_WCHAR, wchar_t, 2),
        PLAIN(MPI_LONG, long, 4),
        PLAIN(MPI_UNSIGNED_LONG, long, 4),
        PLAIN(MPI_LONG_LONG_INT, long long, 8),
        PLAIN(MPI_AINT, MPI_Aint, 8),
        PLAIN(MPI_C_BOOL, _Bool, 1),
        PLAIN(MPI_LONG_DOUBLE, long double, 16),
        PLAIN(MPI_C_LONG_DOUBLE_COMPLEX, long double complex, 32),
        PLAIN(MPI_REAL2, char[2], 2),
        PLAIN(MPI_COMPLEX32, char[32], 32),
        PAIR(MPI_FLOAT_INT, float, int, 8),
        PAIR(MPI_DOUBLE_INT, double, int, 12),
        PAIR(MPI_LONG_INT, long, int, 8),
        PAIR(MPI_SHORT_INT, short, int, 6),
        PAIR(MPI_LONG_DOUBLE_INT, long double, int, 20),
        PAIR(MPI_2DOUBLE_PRECISION, double, double, 16),
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        MPI_Datatype type = types[i].type;
        MPI_Count external_size;
        check_name(type, types[i].name);
        check_bounds(type, types[i].size, 0, types[i].extent);
        CHECK_OK(MPI_Pack_external_size_c("external32", 3, type, &external_size));
        CHECK_EQUAL(external_size, 3 * types[i].external_size);
        CHECK_EQUAL(combiner_of(type), MPI_COMBINER_NAMED);
        CHECK(MPI_Type_fromint(MPI_Type_toint(type)) == type);
        CHECK_OK(MPI_Type_commit(&type));
        CHECK_EQUAL(MPI_Type_free(&type), MPI_ERR_TYPE);
        CHECK(type == types[i].type);
    }
    MPI_Datatype found;
    CHECK(!MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &found) && found == MPI_DOUBLE_INT);
    CHECK(!MPI_Type_get_value_index(MPI_BYTE, MPI_FLOAT, &found) && found == MPI_DATATYPE_NULL);
    CHECK(!MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &found) && found == MPI_REAL8);
    CHECK(!MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 2, &found) && found == MPI_INTEGER2);
    CHECK(!MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 8, &found) && found == MPI_COMPLEX8);
    CHECK_EQUAL(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &found), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_match_size(0, 4, &found), MPI_ERR_ARG);
}

static void fortran_kinds(void)
{
    MPI_Datatype type, again;
    int integers[2];
    CHECK_OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type));
    CHECK(!MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again) && again == type);
    check_bounds(type, 8, 0, 8);
    CHECK_EQUAL(combiner_of(type), MPI_COMBINER_F90_REAL);
    CHECK_OK(MPI_Type_get_contents(type, 2, 0, 0, integers, NULL, NULL));
    CHECK(integers[0] == 7 && integers[1] == MPI_UNDEFINED);
    CHECK_EQUAL(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_OK(pack_one(type));

    CHECK_OK(MPI_Type_create_f90_complex(6, 30, &type));
    check_bounds(type, 8, 0, 8);
    CHECK_EQUAL(combiner_of(type), MPI_COMBINER_F90_COMPLEX);
    CHECK_OK(MPI_Type_create_f90_integer(10, &type));
    check_bounds(type, 8, 0, 8);
    CHECK(!MPI_Type_get_contents(type, 1, 0, 0, integers, NULL, NULL) && integers[0] == 10);
    CHECK_EQUAL(MPI_Type_create_f90_integer(39, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_f90_real(34, 1, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &type), MPI_ERR_ARG);
}

static int count_deletion(MPI_Datatype type, int key, void *value, void *deletions)
{
    (void)type, (void)key, (void)value;
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

static int refuse_copy(MPI_Datatype type, int key, void *state, void *value, void *copy, int *flag)
{
    (void)type, (void)key, (void)state, (void)value, (void)copy;
    *flag = 0;
    return MPI_ERR_OTHER;
}

static void *attribute_of(MPI_Datatype type, int key)
{
    void *value;
    int found;
    CHECK_OK(MPI_Type_get_attr(type, key, &value, &found));
    return found ? value : NULL;
}

static void duplicates(void)
{
    int key, deletions = 0;
    MPI_Datatype named, copy, part;
    CHECK_OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &key, &deletions));
    CHECK_OK(MPI_Type_create_resized(MPI_INT, -3, 9, &named));
    check_name(named, "");
    CHECK_OK(MPI_Type_set_name(named, " a name  "));
    check_name(named, " a name");
    CHECK_OK(MPI_Type_dup(named, &copy));
    CHECK_EQUAL(pack_one(copy), MPI_ERR_TYPE);
    CHECK_OK(MPI_Type_free(&copy));
    CHECK_OK(MPI_Type_commit(&named));

    const MPI_Datatype originals[] = {named, MPI_INT};
    for (int i = 0; i < 2; i++) {
        CHECK_OK(MPI_Type_set_attr(originals[i], key, &key));
        CHECK_OK(MPI_Type_dup(originals[i], &copy));
        check_name(copy, "");
        check_bounds(copy, 4, i ? 0 : -3, i ? 4 : 9);
        CHECK(attribute_of(copy, key) == &key);
        CHECK_OK(pack_one(copy));
        CHECK_EQUAL(combiner_of(copy), MPI_COMBINER_DUP);
        CHECK(MPI_Type_fromint(MPI_Type_toint(copy)) == copy);
        CHECK_OK(MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &part));
        CHECK(i ? part == MPI_INT : !MPI_Type_free(&part));
        CHECK(attribute_of(originals[i], key) == &key);
        CHECK(!MPI_Type_free(&copy) && copy == MPI_DATATYPE_NULL);
        CHECK_EQUAL(deletions, i + 1);
    }
    CHECK_OK(MPI_Type_delete_attr(MPI_INT, key));
    CHECK(!attribute_of(MPI_INT, key) && deletions == 3);

    int refusing;
    CHECK_OK(MPI_Type_create_keyval(refuse_copy, MPI_TYPE_NULL_DELETE_FN, &refusing, NULL));
    CHECK_OK(MPI_Type_set_attr(named, refusing, NULL));
    CHECK(MPI_Type_dup(named, &copy) == MPI_ERR_OTHER && copy == MPI_DATATYPE_NULL);
    CHECK_OK(MPI_Type_free_keyval(&refusing));
    CHECK(!MPI_Type_free_keyval(&key) && key == MPI_KEYVAL_INVALID);

    char too_long[2 * MPI_MAX_OBJECT_NAME] = {0};
    memset(too_long, 'x', sizeof too_long - 1);
    CHECK_OK(MPI_Type_set_name(named, too_long));
    check_name(named, too_long + MPI_MAX_OBJECT_NAME);
    CHECK_OK(MPI_Type_free(&named));
    CHECK_EQUAL(deletions, 5);
    check_name(named, "MPI_DATATYPE_NULL");
}

/* The type is freed while a receive still uses it. */
static void absolute_addresses(void)
{
    static double far;
    int near = 0;
    struct pair {
        double value;
        int index;
    } sent = {2.5, 7};
    MPI_Aint places[2], base, field;
    CHECK_OK(MPI_Get_address(&sent, &base));
    CHECK_OK(MPI_Get_address(&sent.index, &field));
    CHECK_EQUAL(MPI_Aint_diff(field, base), offsetof(struct pair, index));
    CHECK_EQUAL(MPI_Aint_add(base, offsetof(struct pair, index)), field);

    MPI_Datatype type;
    MPI_Request request;
    CHECK_OK(MPI_Get_address(&far, &places[0]));
    CHECK_OK(MPI_Get_address(&near, &places[1]));
    CHECK_OK(MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Irecv(MPI_BOTTOM, 1, type, 0, 0, MPI_COMM_SELF, &request));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_Send(&sent, 1, MPI_DOUBLE_INT, 0, 0, MPI_COMM_SELF));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(far == 2.5 && near == 7);
}

#define CHECK_EXTERNAL(handle, type, value, bytes)                                               \
    do {                                                                                         \
        type in = value, out = 0;                                                                \
        char packed[64];                                                                         \
        MPI_Count at = 0, read = 0;                                                              \
        CHECK_OK(MPI_Pack_external_c("external32", &in, 1, handle, packed, sizeof packed, &at)); \
        CHECK(at == sizeof(bytes) - 1 && !memcmp(packed, bytes, sizeof(bytes) - 1));             \
        CHECK_OK(MPI_Unpack_external_c("external32", packed, at, &read, &out, 1, handle));       \
        CHECK(read == at && out == in);                                                          \
    } while (0)

static void external_bytes(void)
{
    CHECK_EXTERNAL(MPI_SHORT, short, -2, "\xff\xfe");
    CHECK_EXTERNAL(MPI_INT, int, 0x01020304, "\1\2\3\4");
    CHECK_EXTERNAL(MPI_LONG, long, -2, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(MPI_UNSIGNED_LONG, unsigned long, 0xfffffffe, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(MPI_WCHAR, wchar_t, 0xfb01, "\xfb\x01");
    CHECK_EXTERNAL(MPI_DOUBLE, double, -1.5, "\xbf\xf8\0\0\0\0\0\0");
    CHECK_EXTERNAL(MPI_C_FLOAT_COMPLEX, float complex, 1 + 2 * I, "\x3f\x80\0\0\x40\0\0\0");
    CHECK_EXTERNAL(MPI_LONG_DOUBLE, long double, -1.5L - 0x1p-60L, "\xbf\xff\x80\0\0\0\0\0\0\x10\0\0\0\0\0\0");

    struct {
        long value;
        int index;
    } pairs[2] = {{-1, 2}, {3, 4}};
    char packed[16];
    CHECK_OK(MPI_Pack_external("external32", pairs, 2, MPI_LONG_INT, packed, sizeof packed, &(MPI_Aint){0}));
    CHECK(!memcmp(packed, "\xff\xff\xff\xff\0\0\0\2\0\0\0\3\0\0\0\4", sizeof packed));
}

static void large_counts(void)
{
    const MPI_Count many = 1L << 33;
    MPI_Datatype type, too_large;
    MPI_Status status;
    MPI_Count large, bounds[2];
    int small;
    CHECK_OK(MPI_Type_vector_c(many, 1, 2, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    check_bounds(type, 4 * many, 0, 8 * many - 4);
    CHECK(!MPI_Type_get_true_extent_x(type, &bounds[0], &bounds[1]) && !bounds[0] && bounds[1] == 8 * many - 4);
    CHECK(!MPI_Pack_size(1, type, MPI_COMM_SELF, &small) && small == MPI_UNDEFINED);
    CHECK(!MPI_Pack_size_c(2, type, MPI_COMM_SELF, &large) && large == 8 * many);

    CHECK_OK(MPI_Status_set_elements_x(&status, type, 3 * many));
    CHECK(!MPI_Get_count(&status, type, &small) && small == 3);
    CHECK(!MPI_Get_elements(&status, type, &small) && small == MPI_UNDEFINED);
    CHECK(!MPI_Get_elements_x(&status, type, &large) && large == 3 * many);
    CHECK_OK(MPI_Status_set_elements_c(&status, MPI_BYTE, 4 * many + 2));
    CHECK(!MPI_Get_count_c(&status, MPI_SHORT, &large) && large == 2 * many + 1);
    CHECK(!MPI_Get_elements_c(&status, type, &large) && large == MPI_UNDEFINED);
    CHECK_EQUAL(MPI_Status_set_elements_x(&status, type, INT64_MAX), MPI_ERR_COUNT);

    CHECK_EQUAL(MPI_Type_contiguous_c(many, type, &too_large), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_EQUAL(MPI_Type_vector_c(2, 1, INT64_MAX / 2, MPI_INT, &too_large), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_EQUAL(MPI_Type_create_resized_c(MPI_INT, INT64_MAX, 1, &too_large), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_EQUAL(MPI_Type_create_hindexed_block_c(2, 1, (MPI_Count[]){INT64_MIN, 8}, MPI_INT, &too_large),
                MPI_ERR_VALUE_TOO_LARGE);
    CHECK_EQUAL(MPI_Pack_size_c(many, type, MPI_COMM_SELF, &large), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_OK(MPI_Type_free(&type));
}

/* Each level adds a byte, after a gap that keeps the levels from becoming one loop. */
static void deepest_nesting(void)
{
    enum { LIMIT = 10000 };
    static char data[4 * LIMIT], packed[LIMIT + 1];
    MPI_Datatype type = MPI_CHAR, outer;
    for (int level = 1; level <= LIMIT; level++) {
        MPI_Aint place = 3 * level + level % 2;
        data[place] = (char)level;
        CHECK_OK(
            MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, place}, (MPI_Datatype[]){type, MPI_BYTE}, &outer));
        CHECK(level == 1 || !MPI_Type_free(&type));
        type = outer;
    }
    CHECK_EQUAL(MPI_Type_dup(type, &outer), MPI_ERR_TYPE);
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Pack_c(data, 1, type, packed, sizeof packed, &(MPI_Count){0}, MPI_COMM_SELF));
    for (int level = 0; level <= LIMIT; level++)
        CHECK_EQUAL(packed[level], (char)level);
    CHECK_OK(MPI_Type_free(&type));
}

static void bad_constructors(void)
{
    const int one[] = {1}, two[] = {2}, negative[] = {-1}, block[] = {MPI_DISTRIBUTE_BLOCK}, five[] = {5};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    CHECK_EQUAL(MPI_Type_commit(&type), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_EQUAL(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_indexed(1, negative, one, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_indexed(1, one, NULL, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_indexed_block(1, -1, one, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_struct(1, one, (MPI_Aint[]){0}, (MPI_Datatype[]){MPI_DATATYPE_NULL}, &type),
                MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Type_create_subarray(0, two, one, one, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_subarray(1, two, one, one, 99, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_subarray(1, two, two, one, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_subarray(1, one, two, one, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_darray(2, 2, 1, five, block, five, two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_RANK);
    CHECK_EQUAL(MPI_Type_create_darray(3, 0, 1, five, block, five, two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_darray(2, 0, 1, five, block, two, two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_darray(2, 0, 1, five, five, five, two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK(type == MPI_DATATYPE_NULL);

    int integer;
    MPI_Datatype part;
    CHECK_OK(MPI_Type_indexed(0, NULL, NULL, MPI_INT, &type));
    CHECK_EQUAL(MPI_Type_get_contents(type, 0, 0, 1, &integer, NULL, &part), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_get_contents(type, 1, 0, 1, &integer, NULL, NULL), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_get_contents(MPI_INT, 1, 0, 1, &integer, NULL, &part), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Type_set_attr(type, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    CHECK_OK(MPI_Type_free(&type));
}

static void bad_packing(void)
{
    int data[2] = {1, 2}, position = 4;
    char packed[8] = {0};
    CHECK_EQUAL(MPI_Pack(data, 2, MPI_INT, packed, 8, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(MPI_Unpack(packed, 8, &position, data, 2, MPI_INT, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(MPI_Unpack_c(packed, 8, &(MPI_Count){-1}, data, 1, MPI_INT, MPI_COMM_SELF), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Pack(data, 1, MPI_INT, packed, -1, &position, MPI_COMM_SELF), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Pack(data, 1, MPI_INT, NULL, 8, &position, MPI_COMM_SELF), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Pack(NULL, 1, MPI_INT, packed, 8, &position, MPI_COMM_SELF), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Pack(data, 1, MPI_INT, packed, 8, &position, MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_EQUAL(MPI_Pack_external("native", data, 1, MPI_INT, packed, 8, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_EQUAL(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &position), MPI_ERR_ARG);
    CHECK(position == 4 && data[0] == 1 && !packed[4]);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    predefined_types();
    fortran_kinds();
    duplicates();
    absolute_addresses();
    external_bytes();
    large_counts();
    deepest_nesting();
    bad_constructors();
    bad_packing();
    return finish();
}
