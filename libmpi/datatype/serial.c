/* A serialized datatype is a sequence of native 64-bit words:
 *     version, basic type's handle or 0, lower bound, extent, number of plans, the plans, the type's layout
 * A plan (plan.h) is either LOOP, a count, a stride and one layout, or LIST, a count and that many layouts. A layout is
 * two words: an offset, and then either the size of a contiguous block, or -n to refer to the nth plan, which must
 * come earlier. */
#include "libmpi/datatype/serial.h"

#include <stdlib.h>

#include "libmpi/datatype/shape.h"
#include "proto/base/map.h"

enum { VERSION = 1, PLAN_COUNT_AT = 4, LOOP = 1, LIST = 2, FEWEST_WORDS_IN_PLAN = 5 };

struct writer {
    MPI_Count *words;
    size_t count, capacity;
    int error;
    struct hf_map numbers; /* maps the address of each plan written so far to its number */
    MPI_Count plan_count;
};

static void put(struct writer *writer, MPI_Count word)
{
    if (!writer->error && writer->count == writer->capacity) {
        writer->capacity = HF_MAX(2 * writer->capacity, 16);
        MPI_Count *words = reallocarray(writer->words, writer->capacity, sizeof word);
        if (words)
            writer->words = words;
        else
            writer->error = hf_out_of_memory(writer->capacity * sizeof word);
    }
    if (!writer->error)
        writer->words[writer->count++] = word;
}

static MPI_Count number_of(const struct writer *writer, const struct hf_plan *plan)
{
    return (MPI_Count)(uintptr_t)hf_map_get(&writer->numbers, (uintptr_t)plan);
}

static void put_layout(struct writer *writer, struct hf_layout layout)
{
    put(writer, layout.offset);
    put(writer, layout.plan ? -number_of(writer, layout.plan) : layout.size);
}

static void put_plan(struct writer *writer, const struct hf_plan *plan)
{
    if (!plan || number_of(writer, plan))
        return;
    MPI_Count layouts = plan->offsets ? plan->count : 1;
    for (MPI_Count i = 0; i < layouts; i++)
        put_plan(writer, hf_plan_part(plan, i).plan);
    put(writer, plan->offsets ? LIST : LOOP);
    put(writer, plan->count);
    if (!plan->offsets)
        put(writer, plan->stride);
    for (MPI_Count i = 0; i < layouts; i++)
        put_layout(writer, hf_plan_part(plan, i));
    hf_map_put(&writer->numbers, (uintptr_t)plan, (void *)(uintptr_t)++writer->plan_count);
}

static int write_type(struct hf_datatype *type)
{
    struct writer writer = {0};
    put(&writer, VERSION);
    put(&writer, type->basic ? type->basic->object.predefined : 0);
    put(&writer, type->lower_bound);
    put(&writer, type->extent);
    put(&writer, 0);
    put_plan(&writer, type->layout.plan);
    put_layout(&writer, type->layout);
    hf_map_clear(&writer.numbers);
    if (writer.error) {
        free(writer.words);
        return writer.error;
    }
    writer.words[PLAN_COUNT_AT] = writer.plan_count;
    type->serial = writer.words;
    type->serial_size = writer.count * sizeof *writer.words;
    return MPI_SUCCESS;
}

int hf_type_serialize(const struct hf_datatype *type, const void **bytes, size_t *size)
{
    if (!type->serial)
        HF_TRY(write_type((struct hf_datatype *)type));
    *bytes = type->serial;
    *size = type->serial_size;
    return MPI_SUCCESS;
}

/* The state of deserializing. It rebuilds plans with the constructors in plan.c, which reject overflowing sizes and
 * bounds in bad input. */
struct reader {
    const char *next;
    size_t bytes_left;
    struct hf_layout *plans;
    MPI_Count plan_count;
};

static int malformed(void)
{
    return hf_fail(MPI_ERR_TYPE, "a peer's description of a datatype is malformed");
}

static int take(struct reader *reader, MPI_Count least, MPI_Count most, MPI_Count *word)
{
    *word = 0;
    if (reader->bytes_left < sizeof *word)
        return malformed();
    memcpy(word, reader->next, sizeof *word);
    reader->next += sizeof *word;
    reader->bytes_left -= sizeof *word;
    return *word < least || *word > most ? malformed() : MPI_SUCCESS;
}

/* Reads a layout, without taking a reference to its plan. */
static int take_layout(struct reader *reader, struct hf_layout *layout)
{
    MPI_Count offset, content;
    HF_TRY(take(reader, INT64_MIN, INT64_MAX, &offset));
    HF_TRY(take(reader, -reader->plan_count, INT64_MAX, &content));
    *layout = content < 0 ? reader->plans[-content - 1] : (struct hf_layout){.size = content};
    return hf_layout_shift(layout, offset);
}

static int take_list(struct reader *reader, MPI_Count count, struct hf_layout *joined)
{
    struct hf_layout_list list = {0};
    int error = MPI_SUCCESS;
    for (MPI_Count i = 0; i < count && !error; i++) {
        struct hf_layout part = {0};
        error = take_layout(reader, &part);
        if (!error)
            error = hf_layout_list_add(&list, part);
    }
    if (!error)
        error = hf_layout_list_join(&list, joined);
    hf_layout_list_clear(&list);
    return error;
}

static int take_plan(struct reader *reader, struct hf_layout *layout)
{
    MPI_Count kind, count, stride;
    HF_TRY(take(reader, LOOP, LIST, &kind));
    HF_TRY(take(reader, 2, INT64_MAX, &count));
    if (kind == LIST)
        return take_list(reader, count, layout);
    struct hf_layout part = {0};
    HF_TRY(take(reader, INT64_MIN, INT64_MAX, &stride));
    HF_TRY(take_layout(reader, &part));
    *layout = hf_layout_retain(part);
    return hf_layout_repeat(layout, count, stride);
}

static int take_plans(struct reader *reader)
{
    MPI_Count count;
    HF_TRY(take(reader, 0, (MPI_Count)(reader->bytes_left / sizeof count / FEWEST_WORDS_IN_PLAN), &count));
    if (count && !(reader->plans = calloc((size_t)count, sizeof *reader->plans)))
        return hf_out_of_memory((size_t)count * sizeof *reader->plans);
    int error = MPI_SUCCESS;
    for (; reader->plan_count < count && !error; reader->plan_count++)
        error = take_plan(reader, &reader->plans[reader->plan_count]);
    return error;
}

static int take_type(struct reader *reader, struct hf_datatype **type)
{
    MPI_Count version, handle, lower_bound, extent;
    struct hf_shape shape = {0};
    HF_TRY(take(reader, VERSION, VERSION, &version));
    HF_TRY(take(reader, 0, HF_PREDEFINED_HANDLES - 1, &handle));
    HF_TRY(take(reader, INT64_MIN, INT64_MAX, &lower_bound));
    HF_TRY(take(reader, INT64_MIN, INT64_MAX, &extent));
    HF_TRY(take_plans(reader));
    HF_TRY(take_layout(reader, &shape.layout));
    shape.basic = hf_object_from((void *)(uintptr_t)handle, HF_KIND_DATATYPE);
    if (reader->bytes_left || (handle && (!shape.basic || shape.layout.size % shape.basic->size)))
        return malformed();
    HF_TRY(hf_type_from_shape(hf_shape_resize(hf_shape_copy(&shape), lower_bound, extent), type));
    (*type)->committed = true;
    return MPI_SUCCESS;
}

int hf_type_deserialize(const void *bytes, size_t size, struct hf_datatype **type)
{
    struct reader reader = {.next = bytes, .bytes_left = size};
    *type = NULL;
    int error = take_type(&reader, type);
    for (MPI_Count i = 0; i < reader.plan_count; i++)
        hf_plan_release(reader.plans[i].plan);
    free(reader.plans);
    return error == MPI_ERR_VALUE_TOO_LARGE ? malformed() : error;
}
