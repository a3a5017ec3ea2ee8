/* Random nested datatypes behave as their type maps say. The arguments are the first seed and the number of seeds. */
// RUN: -n 1 -- 1 2500
// RUN: -n 2 -- 10000 300
// RUN: -n 2 --virtual-nodes 2 -- 20000 300
#include "tests/mpi/datatype/model.h"

enum { LONG_MESSAGE = 200000, MOST_ROOM = 4 << 20 };

static void check_bounds(MPI_Datatype type, const struct model *model)
{
    struct bounds expected = bounds_of(model), actual;
    CHECK_OK(MPI_Type_size_c(type, &actual.size));
    CHECK_OK(MPI_Type_get_extent_c(type, &actual.lower, &actual.extent));
    CHECK_OK(MPI_Type_get_true_extent_c(type, &actual.true_lower, &actual.true_extent));
    CHECK_EQUAL(actual.size, expected.size);
    CHECK_EQUAL(actual.lower, expected.lower);
    CHECK_EQUAL(actual.extent, expected.extent);
    CHECK_EQUAL(actual.true_lower, expected.true_lower);
    CHECK_EQUAL(actual.true_extent, expected.true_extent);
}

static void check_decoding(MPI_Datatype type, const struct model *model)
{
    check_bounds(type, model);
    MPI_Count counts[4], large[MOST_ARGUMENTS];
    int combiner, integers[MOST_ARGUMENTS], plain[3];
    MPI_Aint addresses[MOST_ARGUMENTS];
    MPI_Datatype parts[MOST_BLOCKS];
    CHECK_OK(MPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &combiner));
    CHECK_EQUAL(combiner, model->combiner);
    CHECK_EQUAL(counts[0], model->integers.count);
    CHECK_EQUAL(counts[1], model->addresses.count);
    CHECK_EQUAL(counts[2], model->large_counts.count);
    CHECK_EQUAL(counts[3], model->part_count);
    CHECK_EQUAL(MPI_Type_get_envelope(type, &plain[0], &plain[1], &plain[2], &combiner), counts[2] ? MPI_ERR_TYPE : 0);
    CHECK(counts[2] || (plain[0] == counts[0] && plain[1] == counts[1] && plain[2] == counts[3]));
    if (combiner == MPI_COMBINER_NAMED) {
        CHECK(type == model->type);
        return;
    }
    if (counts[2] || pick(0, 1))
        CHECK_OK(MPI_Type_get_contents_c(type, counts[0], counts[1], counts[2], counts[3], integers, addresses, large,
                                         parts));
    else
        CHECK_OK(MPI_Type_get_contents(type, plain[0], plain[1], plain[2], integers, addresses, parts));
    for (int i = 0; i < counts[0]; i++)
        CHECK_EQUAL(integers[i], model->integers.values[i]);
    for (int i = 0; i < counts[1]; i++)
        CHECK_EQUAL(addresses[i], model->addresses.values[i]);
    for (int i = 0; i < counts[2]; i++)
        CHECK_EQUAL(large[i], model->large_counts.values[i]);
    for (int i = 0; i < counts[3]; i++) {
        check_decoding(parts[i], model->parts[i]);
        if (model->parts[i]->combiner != MPI_COMBINER_NAMED)
            CHECK_OK(MPI_Type_free(&parts[i]));
    }
}

static void check_packing(MPI_Datatype type, int count, const struct sample *sample, unsigned char *packed)
{
    int size, position = 0;
    CHECK_OK(MPI_Pack_size(count, type, MPI_COMM_SELF, &size));
    CHECK_EQUAL(size, sample->size);
    fill_sample(sample);
    CHECK_OK(MPI_Pack(sample->buffer, count, type, packed, size, &position, MPI_COMM_SELF));
    CHECK_EQUAL(position, size);
    check_packed(sample, packed);
    if (sample->overlaps)
        return;
    memset(sample->memory, 0, sample->room);
    position = 0;
    CHECK_OK(MPI_Unpack(packed, size, &position, sample->buffer, count, type, MPI_COMM_SELF));
    CHECK_EQUAL(position, size);
    check_unpacked(sample, sample->size);
}

/* Every type in the models has the same size in external32, so the bytes must come back whole. */
static void check_external(MPI_Datatype type, int count, const struct sample *sample, unsigned char *packed)
{
    MPI_Aint size, written = 0, read = 0;
    CHECK_OK(MPI_Pack_external_size("external32", count, type, &size));
    CHECK_EQUAL(size, sample->size);
    fill_sample(sample);
    CHECK_OK(MPI_Pack_external("external32", sample->buffer, count, type, packed, size, &written));
    memset(sample->memory, 0, sample->room);
    CHECK_OK(MPI_Unpack_external("external32", packed, size, &read, sample->buffer, count, type));
    CHECK(written == size && read == size);
    check_unpacked(sample, sample->size);
}

static void check_counts(const MPI_Status *status, const struct model *model, int elements)
{
    int count;
    CHECK_OK(MPI_Get_elements(status, model->type, &count));
    CHECK_EQUAL(count, elements);
    CHECK_OK(MPI_Get_count(status, model->type, &count));
    CHECK_EQUAL(count, !elements ? 0 : elements % model->count ? MPI_UNDEFINED : elements / (int)model->count);
}

/* Each rank sends typed data to the next, which takes it flat. A part of that goes on, and is received typed. */
static void check_messages(const struct model *model, int count, const struct sample *sample, unsigned char *packed)
{
    int rank = rank_in(MPI_COMM_WORLD), peer = (rank + 1) % size_of(MPI_COMM_WORLD), size = 0;
    fill_sample(sample);
    memset(packed, 0, sample->size);
    CHECK_OK(MPI_Sendrecv(sample->buffer, count, model->type, peer, 0, packed, sample->size, MPI_PACKED, peer, 0,
                          MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    check_packed(sample, packed);
    if (sample->overlaps)
        return;
    int all = count * (int)model->count, elements = pick(0, 1) ? all : pick(0, all);
    for (int i = 0; i < elements; i++)
        size += model->entries[i % model->count].size;
    memset(sample->memory, 0, sample->room);
    MPI_Status status;
    CHECK_OK(MPI_Sendrecv(packed, size, MPI_PACKED, peer, 1, sample->buffer, count, model->type, peer, 1,
                          MPI_COMM_WORLD, &status));
    check_unpacked(sample, size);
    check_counts(&status, model, elements);

    int bytes;
    memset(&status, 0, sizeof status);
    CHECK_OK(MPI_Status_set_elements(&status, model->type, elements));
    CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &bytes));
    CHECK_EQUAL(bytes, size);
}

static void check_seed(void)
{
    struct model *model = random_model(pick(0, 4));
    check_decoding(model->type, model);
    CHECK_OK(MPI_Type_commit(&model->type));
    struct bounds bounds = bounds_of(model);
    int count = pick_count();
    if (bounds.size && !pick(0, size_of(MPI_COMM_WORLD) > 1 ? 5 : 100)) {
        /* Long enough for the transports to cut it into pieces. */
        count = LONG_MESSAGE / bounds.size + 1;
        if (count * llabs(bounds.extent) > MOST_ROOM)
            count = MOST_ROOM / llabs(bounds.extent);
    }
    struct sample sample = sample_of(model, count);
    unsigned char *packed = malloc(sample.size + 1);
    CHECK(packed);
    check_packing(model->type, count, &sample, packed);
    if (!sample.overlaps)
        check_external(model->type, count, &sample, packed);
    check_messages(model, count, &sample, packed);
    free(packed);
    free_sample(&sample);
    free_model(model);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK(argc == 3 && size_of(MPI_COMM_WORLD) <= 2);
    return_errors();
    for (seed = strtoul(argv[1], NULL, 10); seed < strtoul(argv[1], NULL, 10) + strtoul(argv[2], NULL, 10); seed++) {
        random_state = seed;
        check_seed();
    }
    return finish();
}
