/* Copy plans from the inside: cursors that stop anywhere, lists of runs, and the serial form. */

#include "libmpi/base/state.h"
#include "libmpi/datatype/plan.h"
#include "libmpi/datatype/serial.h"
#include "tests/mpi/datatype/model.h"
#include "tests/support/unit.h"

enum { SEEDS = 1200 };

static struct hf_datatype *inside(MPI_Datatype type)
{
    return hf_object_from(type, HF_KIND_DATATYPE);
}

static size_t pick_step(const struct hf_cursor *cursor)
{
    size_t step = (size_t)pick(0, pick(0, 3) ? 20 : 1000);
    return HF_MIN(step, cursor->size - cursor->position);
}

static void check_copying(const struct hf_datatype *type, int count, const struct sample *sample)
{
    unsigned char *packed = hf_allocate(sample->size + 1);
    struct hf_cursor cursor = hf_cursor_of(sample->buffer, count, type);
    CHECK_EQUAL(cursor.size, sample->size);
    fill_sample(sample);
    while (cursor.position < cursor.size) {
        size_t step = pick_step(&cursor);
        hf_cursor_pack(&cursor, packed + cursor.position, step);
        CHECK_EQUAL(packed[cursor.position], 0);
    }
    check_packed(sample, packed);
    if (!sample->overlaps) {
        size_t end = (size_t)pick(0, (int)sample->size);
        memset(sample->memory, 0, sample->room);
        for (cursor.position = 0; cursor.position < end;) {
            size_t step = pick_step(&cursor);
            hf_cursor_unpack(&cursor, packed + cursor.position, HF_MIN(step, end - cursor.position));
        }
        check_unpacked(sample, end);
    }
    free(packed);
}

static void check_runs(const struct hf_datatype *type, int count, const struct sample *sample)
{
    struct hf_cursor cursor = hf_cursor_of(sample->buffer, count, type);
    size_t at = cursor.position = (size_t)pick(0, (int)sample->size);
    while (cursor.position < cursor.size) {
        struct iovec runs[8];
        size_t room = (size_t)pick(1, 8), most = (size_t)pick(1, 300), end = HF_MIN(at + most, cursor.size);
        size_t listed = hf_cursor_runs(&cursor, most, runs, room);
        for (size_t i = 0; i < listed; i++) {
            CHECK(runs[i].iov_len && (!i || sample->places[at] != sample->places[at - 1] + 1));
            for (size_t byte = 0; byte < runs[i].iov_len; byte++)
                CHECK((unsigned char *)runs[i].iov_base + byte == sample->memory + sample->places[at++]);
        }
        CHECK(at == cursor.position && listed <= room && (at == end || (at < end && listed == room)));
    }
}

static void check_basic(const struct hf_datatype *type, const struct model *model)
{
    bool uniform = true;
    for (size_t i = 0; i < model->count; i++)
        uniform &= model->entries[i].size == model->entries[0].size &&
                   model->entries[i].alignment == model->entries[0].alignment;
    if (model->count && uniform)
        CHECK(type->basic && type->basic->size == model->entries[0].size);
    else if (model->count)
        CHECK(!type->basic || type->basic->category == HF_PAIR);
}

static void check_density(const struct hf_datatype *type, const struct model *model)
{
    bool dense = type->extent == type->size;
    for (size_t i = 1; i < model->count; i++)
        dense &= model->entries[i].at == model->entries[i - 1].at + model->entries[i - 1].size;
    CHECK_EQUAL(type->dense, dense);
}

static struct hf_datatype *rebuild(const struct hf_datatype *type)
{
    const void *bytes;
    size_t size;
    struct hf_datatype *copy;
    CHECK_OK(hf_type_serialize(type, &bytes, &size));
    CHECK_OK(hf_type_deserialize(bytes, size, &copy));
    CHECK(copy->committed && copy->size == type->size && copy->dense == type->dense && copy->basic == type->basic);
    CHECK(copy->lower_bound == type->lower_bound && copy->extent == type->extent);
    CHECK(copy->true_lower_bound == type->true_lower_bound && copy->true_extent == type->true_extent);
    return copy;
}

START_TEST(random_types_copy_in_pieces_before_and_after_serializing)
{
    for (seed = 1; seed <= SEEDS; seed++) {
        random_state = seed;
        struct model *model = random_model(pick(0, 4));
        int count = pick(0, 6);
        struct sample sample = sample_of(model, count);
        struct hf_datatype *type = inside(model->type), *copy = rebuild(type);
        check_basic(type, model);
        check_density(type, model);
        check_copying(type, count, &sample);
        check_runs(type, count, &sample);
        free_model(model);
        check_copying(copy, count, &sample);
        hf_release(copy);
        free_sample(&sample);
    }
}
END_TEST

static void check_stays_in_bounds(const struct hf_datatype *type)
{
    struct hf_cursor cursor = hf_cursor_of(NULL, 1, type);
    struct iovec runs[64];
    size_t count = hf_cursor_runs(&cursor, 4096, runs, HF_COUNT_OF(runs));
    for (size_t i = 0; i < count; i++) {
        MPI_Count start = (MPI_Count)runs[i].iov_base;
        CHECK(start >= type->true_lower_bound &&
              start + (MPI_Count)runs[i].iov_len <= type->true_lower_bound + type->true_extent);
    }
}

START_TEST(a_damaged_serial_form_is_refused_or_stays_in_its_bounds)
{
    static const MPI_Count damage[] = {0, 1, 2, 3, -1, -2, -7, 100, 1L << 40, 1L << 62, INT64_MAX, INT64_MIN};
    for (seed = 1; seed <= SEEDS; seed++) {
        random_state = seed;
        struct model *model = random_model(pick(1, 3));
        const void *bytes;
        size_t size;
        struct hf_datatype *copy;
        CHECK_OK(hf_type_serialize(inside(model->type), &bytes, &size));
        CHECK_EQUAL(hf_type_deserialize(bytes, (size_t)pick(0, (int)size - 1), &copy), MPI_ERR_TYPE);
        for (int round = 0; round < 8; round++) {
            MPI_Count *words = hf_duplicate(bytes, size);
            words[pick(0, (int)(size / sizeof *words) - 1)] = damage[pick(0, HF_COUNT_OF(damage) - 1)];
            int error = hf_type_deserialize(words, size, &copy);
            CHECK(error ? error == MPI_ERR_TYPE && !copy : copy != NULL);
            if (copy)
                check_stays_in_bounds(copy);
            hf_release(copy);
            free(words);
        }
        free_model(model);
    }
}
END_TEST

START_TEST(a_huge_vector_has_a_small_plan_and_seeks_at_once)
{
    const MPI_Count rows = 1L << 20, columns = 1L << 30;
    MPI_Datatype row, matrix;
    CHECK_OK(MPI_Type_vector_c(columns, 1, 2, MPI_INT, &row));
    CHECK_OK(MPI_Type_create_hvector_c(rows, 1, 16 * columns, row, &matrix));
    const void *bytes;
    size_t size;
    CHECK_OK(hf_type_serialize(inside(matrix), &bytes, &size));
    ck_assert_uint_lt(size, 200);
    struct hf_cursor cursor = hf_cursor_of(NULL, 1, inside(matrix));
    struct iovec run;
    cursor.position = cursor.size - 3;
    ck_assert_uint_eq(hf_cursor_runs(&cursor, SIZE_MAX, &run, 1), 1);
    ck_assert_int_eq((MPI_Count)run.iov_base, (rows - 1) * 16 * columns + (columns - 1) * 8 + 1);
    ck_assert_uint_eq(run.iov_len, 3);
    CHECK_OK(MPI_Type_free(&row));
    CHECK_OK(MPI_Type_free(&matrix));
}
END_TEST

int main(void)
{
    /* Datatypes need no daemon. */
    hf_state.active = true;
    TCase *cases = tcase_create("plans");
    tcase_add_test(cases, random_types_copy_in_pieces_before_and_after_serializing);
    tcase_add_test(cases, a_damaged_serial_form_is_refused_or_stays_in_its_bounds);
    tcase_add_test(cases, a_huge_vector_has_a_small_plan_and_seeks_at_once);
    return run_cases("datatype plans", cases);
}
