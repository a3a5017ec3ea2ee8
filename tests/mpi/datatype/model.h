/* Random nested datatypes, each beside its type map written out entry by entry, as the standard defines it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "tests/support/check.h"

enum { MOST_BLOCKS = 24, MOST_DIMENSIONS = 3, MOST_ARGUMENTS = 2 * MOST_BLOCKS + 1, MOST_ENTRIES_TO_NEST = 200 };

struct entry {
    MPI_Count at;
    int size, alignment;
};

struct model {
    MPI_Datatype type;
    struct entry *entries;
    size_t count;
    bool marked;
    MPI_Count lower_marker, upper_marker;
    MPI_Count parts_end; /* the highest upper bound of a part with data */
    /* What decoding must give. */
    int combiner;
    bool large;
    struct arguments {
        int count;
        MPI_Count values[MOST_ARGUMENTS];
    } integers, addresses, large_counts;
    int part_count;
    struct model *parts[MOST_BLOCKS];
};

struct bounds {
    MPI_Count size, lower, extent, true_lower, true_extent;
};

static uint64_t seed, random_state;

/* A failure names the seed that reproduces it. */
#undef FAIL
#define FAIL(...)                                                                            \
    do {                                                                                     \
        fprintf(stderr, "%s:%d: seed %llu: ", __FILE__, __LINE__, (unsigned long long)seed); \
        fprintf(stderr, __VA_ARGS__);                                                        \
        fputc('\n', stderr);                                                                 \
        abort();                                                                             \
    } while (0)

/* From `least` to `most`, both included. */
static inline int pick(int least, int most)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return least + (int)((random_state >> 33) % (uint64_t)(most - least + 1));
}

static inline struct bounds bounds_of(const struct model *model)
{
    MPI_Count size = 0, low = 0, high = 0, alignment = 1;
    for (size_t i = 0; i < model->count; i++) {
        struct entry entry = model->entries[i];
        size += entry.size;
        low = !i || entry.at < low ? entry.at : low;
        high = !i || entry.at + entry.size > high ? entry.at + entry.size : high;
        alignment = entry.alignment > alignment ? entry.alignment : alignment;
    }
    if (model->marked)
        return (struct bounds){size, model->lower_marker, model->upper_marker - model->lower_marker, low, high - low};
    MPI_Count end = model->count && model->part_count ? model->parts_end : high;
    return (struct bounds){size, low, (end - low + alignment - 1) / alignment * alignment, low, high - low};
}

static inline void add_entry(struct model *model, struct entry entry)
{
    if (!(model->count & (model->count - 1))) {
        struct entry *entries = realloc(model->entries, (2 * model->count + 1) * sizeof entry);
        CHECK(entries);
        model->entries = entries;
    }
    model->entries[model->count++] = entry;
}

/* Appends `length` elements of `part`, the first at `at`. */
static inline void add_block(struct model *model, const struct model *part, MPI_Count at, MPI_Count length)
{
    MPI_Count extent = bounds_of(part).extent, upper = bounds_of(part).lower + extent;
    for (; length--; at += extent) {
        if (part->count && (!model->count || at + upper > model->parts_end))
            model->parts_end = at + upper;
        for (size_t i = 0; i < part->count; i++)
            add_entry(model,
                      (struct entry){at + part->entries[i].at, part->entries[i].size, part->entries[i].alignment});
        if (part->marked && (!model->marked || at + part->lower_marker < model->lower_marker))
            model->lower_marker = at + part->lower_marker;
        if (part->marked && (!model->marked || at + part->upper_marker > model->upper_marker))
            model->upper_marker = at + part->upper_marker;
        model->marked |= part->marked;
    }
}

static inline void set_markers(struct model *model, MPI_Count lower, MPI_Count extent)
{
    model->marked = true;
    model->lower_marker = lower;
    model->upper_marker = lower + extent;
}

static inline void note_integers(struct model *model, int count, const int *values)
{
    for (int i = 0; i < count; i++)
        model->integers.values[model->integers.count++] = values[i];
}

/* Notes arguments that the _c constructor widens, and returns them as the plain one takes them. */
static inline void note(struct model *model, struct arguments *plain, int count, const MPI_Count *values, int *narrow)
{
    struct arguments *list = model->large ? &model->large_counts : plain;
    for (int i = 0; i < count; i++) {
        list->values[list->count++] = values[i];
        if (narrow)
            narrow[i] = (int)values[i];
    }
}

static inline void make_named(struct model *model)
{
    const struct {
        MPI_Datatype type;
        struct entry first, second;
    } named[] = {
        {MPI_CHAR, {0, 1, 1}, {0}},
        {MPI_SHORT, {0, 2, 2}, {0}},
        {MPI_INT, {0, 4, 4}, {0}},
        {MPI_DOUBLE, {0, 8, 8}, {0}},
        {MPI_C_FLOAT_COMPLEX, {0, 8, 4}, {0}},
        {MPI_INTEGER16, {0, 16, 16}, {0}},
        {MPI_SHORT_INT, {0, 2, 2}, {4, 4, 4}},
        {MPI_DOUBLE_INT, {0, 8, 8}, {8, 4, 4}},
    };
    int choice = pick(0, sizeof named / sizeof *named - 1);
    model->type = named[choice].type;
    add_entry(model, named[choice].first);
    if (named[choice].second.size)
        add_entry(model, named[choice].second);
}

/* Mostly small, seldom 0, and now and then enough to reach the unrolled loops. */
static inline int pick_count(void)
{
    return pick(0, 15) == 0 ? 0 : pick(0, 4) == 0 ? pick(5, MOST_BLOCKS) : pick(1, 4);
}

static inline void make_regular(struct model *model, const struct model *old)
{
    MPI_Count extent = bounds_of(old).extent, count = pick_count(), length = pick(0, 20) ? pick(1, 4) : 0;
    MPI_Count stride = (length + pick(0, 2)) * (pick(0, 5) ? 1 : -1);
    note(model, &model->integers, 1, &count, NULL);
    if (model->combiner == MPI_COMBINER_CONTIGUOUS) {
        add_block(model, old, 0, count);
        CHECK_OK(model->large ? MPI_Type_contiguous_c(count, old->type, &model->type)
                              : MPI_Type_contiguous(count, old->type, &model->type));
        return;
    }
    note(model, &model->integers, 1, &length, NULL);
    MPI_Count bytes = stride * extent;
    if (model->combiner == MPI_COMBINER_VECTOR) {
        note(model, &model->integers, 1, &stride, NULL);
        CHECK_OK(model->large ? MPI_Type_vector_c(count, length, stride, old->type, &model->type)
                              : MPI_Type_vector(count, length, stride, old->type, &model->type));
    } else {
        bytes += pick(0, 3);
        note(model, &model->addresses, 1, &bytes, NULL);
        CHECK_OK(model->large ? MPI_Type_create_hvector_c(count, length, bytes, old->type, &model->type)
                              : MPI_Type_create_hvector(count, length, bytes, old->type, &model->type));
    }
    for (int i = 0; i < count; i++)
        add_block(model, old, i * bytes, length);
}

static inline int construct_blocks(struct model *model, int count, const MPI_Count *lengths, const MPI_Count *places,
                                   const MPI_Datatype *types)
{
    int kind = model->combiner, narrow_lengths[MOST_BLOCKS] = {0}, narrow_places[MOST_BLOCKS] = {0};
    bool one_length = kind == MPI_COMBINER_INDEXED_BLOCK || kind == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_elements = kind == MPI_COMBINER_INDEXED || kind == MPI_COMBINER_INDEXED_BLOCK;
    note(model, &model->integers, 1, &(MPI_Count){count}, NULL);
    note(model, &model->integers, one_length ? 1 : count, lengths, narrow_lengths);
    note(model, in_elements ? &model->integers : &model->addresses, count, places, narrow_places);
    const MPI_Aint *addresses = (const MPI_Aint *)places;
    MPI_Datatype old = types[0], *made = &model->type;
    switch (kind) {
    case MPI_COMBINER_INDEXED:
        return model->large ? MPI_Type_indexed_c(count, lengths, places, old, made)
                            : MPI_Type_indexed(count, narrow_lengths, narrow_places, old, made);
    case MPI_COMBINER_HINDEXED:
        return model->large ? MPI_Type_create_hindexed_c(count, lengths, places, old, made)
                            : MPI_Type_create_hindexed(count, narrow_lengths, addresses, old, made);
    case MPI_COMBINER_INDEXED_BLOCK:
        return model->large ? MPI_Type_create_indexed_block_c(count, lengths[0], places, old, made)
                            : MPI_Type_create_indexed_block(count, narrow_lengths[0], narrow_places, old, made);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return model->large ? MPI_Type_create_hindexed_block_c(count, lengths[0], places, old, made)
                            : MPI_Type_create_hindexed_block(count, narrow_lengths[0], addresses, old, made);
    default:
        return model->large ? MPI_Type_create_struct_c(count, lengths, places, types, made)
                            : MPI_Type_create_struct(count, narrow_lengths, addresses, types, made);
    }
}

static inline void make_blocks(struct model *model)
{
    int kind = model->combiner, count = kind == MPI_COMBINER_STRUCT ? model->part_count : pick_count();
    bool in_elements = kind == MPI_COMBINER_INDEXED || kind == MPI_COMBINER_INDEXED_BLOCK;
    bool one_length = kind == MPI_COMBINER_INDEXED_BLOCK || kind == MPI_COMBINER_HINDEXED_BLOCK || !pick(0, 3);
    int widest_gap = pick(0, 3), direction = pick(0, 4) ? 1 : -1;
    MPI_Count lengths[MOST_BLOCKS] = {pick(1, 3)}, places[MOST_BLOCKS] = {0}, next = pick(-2, 2);
    MPI_Datatype types[MOST_BLOCKS] = {model->part_count ? model->parts[0]->type : MPI_DATATYPE_NULL};
    for (int i = 0; i < count; i++) {
        const struct model *part = model->parts[kind == MPI_COMBINER_STRUCT ? i : 0];
        struct bounds bounds = bounds_of(part);
        types[i] = part->type;
        lengths[i] = one_length ? lengths[0] : pick(0, 4);
        MPI_Count room = lengths[i] * (in_elements ? 1 : bounds.extent) + pick(widest_gap == 1, widest_gap);
        places[i] = (direction > 0 ? next : next - room) - (in_elements ? 0 : bounds.lower);
        next += direction * room;
        add_block(model, part, places[i] * (in_elements ? bounds.extent : 1), lengths[i]);
    }
    CHECK_OK(construct_blocks(model, count, lengths, places, types));
}

/* Adds the cells of an array whose index in each dimension is `chosen`. */
static inline void add_cells(struct model *model, int dimensions, const int *sizes, int order, bool chosen[][8])
{
    int cells = 1;
    for (int i = 0; i < dimensions; i++)
        cells *= sizes[i];
    MPI_Count extent = bounds_of(model->parts[0]).extent;
    for (int cell = 0; cell < cells; cell++) {
        bool wanted = true;
        for (int step = 0, rest = cell; step < dimensions; step++) {
            int i = order == MPI_ORDER_C ? dimensions - 1 - step : step;
            wanted &= chosen[i][rest % sizes[i]];
            rest /= sizes[i];
        }
        add_block(model, model->parts[0], cell * extent, wanted);
    }
    set_markers(model, 0, cells * extent);
}

static inline void make_subarray(struct model *model, MPI_Datatype old)
{
    int dimensions = pick(1, MOST_DIMENSIONS), order = pick(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Count wide[3][MOST_DIMENSIONS] = {0};
    int narrow[3][MOST_DIMENSIONS] = {0};
    bool chosen[MOST_DIMENSIONS][8] = {0};
    for (int i = 0; i < dimensions; i++) {
        int size = wide[0][i] = pick(1, 6), subsize = wide[1][i] = pick(1, size);
        int start = wide[2][i] = pick(0, size - subsize);
        memset(&chosen[i][start], true, subsize);
    }
    note_integers(model, 1, &dimensions);
    for (int i = 0; i < 3; i++)
        note(model, &model->integers, dimensions, wide[i], narrow[i]);
    note_integers(model, 1, &order);
    add_cells(model, dimensions, narrow[0], order, chosen);
    CHECK_OK(model->large
                 ? MPI_Type_create_subarray_c(dimensions, wide[0], wide[1], wide[2], order, old, &model->type)
                 : MPI_Type_create_subarray(dimensions, narrow[0], narrow[1], narrow[2], order, old, &model->type));
}

static inline void make_darray(struct model *model, MPI_Datatype old)
{
    int dimensions = pick(1, MOST_DIMENSIONS), order = pick(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, size = 1, rank = 0;
    MPI_Count wide[MOST_DIMENSIONS] = {0};
    int sizes[MOST_DIMENSIONS] = {0}, kinds[MOST_DIMENSIONS] = {0}, lengths[MOST_DIMENSIONS] = {0};
    int grid[MOST_DIMENSIONS] = {0};
    bool chosen[MOST_DIMENSIONS][8] = {0};
    for (int i = 0; i < dimensions; i++) {
        int cells = wide[i] = pick(1, 8);
        kinds[i] = (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}[pick(0, 2)];
        grid[i] = kinds[i] == MPI_DISTRIBUTE_NONE ? 1 : pick(1, 3);
        int least = kinds[i] == MPI_DISTRIBUTE_CYCLIC ? 1 : (cells + grid[i] - 1) / grid[i];
        int length = least + pick(0, 2), coordinate = pick(0, grid[i] - 1);
        lengths[i] = length == least ? MPI_DISTRIBUTE_DFLT_DARG : length;
        for (int cell = 0; cell < cells; cell++)
            chosen[i][cell] = cell / length % grid[i] == coordinate;
        size *= grid[i];
        rank = rank * grid[i] + coordinate;
    }
    note_integers(model, 3, (int[]){size, rank, dimensions});
    note(model, &model->integers, dimensions, wide, sizes);
    note_integers(model, dimensions, kinds);
    note_integers(model, dimensions, lengths);
    note_integers(model, dimensions, grid);
    note_integers(model, 1, &order);
    add_cells(model, dimensions, sizes, order, chosen);
    CHECK_OK(
        model->large
            ? MPI_Type_create_darray_c(size, rank, dimensions, wide, kinds, lengths, grid, order, old, &model->type)
            : MPI_Type_create_darray(size, rank, dimensions, sizes, kinds, lengths, grid, order, old, &model->type));
}

static inline void make_resized(struct model *model, const struct model *old)
{
    struct bounds bounds = bounds_of(old);
    MPI_Count lower = pick(-9, 9), extent = (bounds.true_extent + pick(0, 1) * pick(-4, 9)) * (pick(0, 7) ? 1 : -1);
    note(model, &model->addresses, 2, (MPI_Count[]){lower, extent}, NULL);
    add_block(model, old, 0, 1);
    set_markers(model, lower, extent);
    CHECK_OK(model->large ? MPI_Type_create_resized_c(old->type, lower, extent, &model->type)
                          : MPI_Type_create_resized(old->type, lower, extent, &model->type));
}

/* Frees the handle, and keeps the model. */
static inline void free_handle(struct model *model)
{
    if (model->combiner != MPI_COMBINER_NAMED && model->type != MPI_DATATYPE_NULL)
        CHECK_OK(MPI_Type_free(&model->type));
}

static inline void free_model(struct model *model)
{
    free_handle(model);
    for (int i = 0; i < model->part_count; i++)
        free_model(model->parts[i]);
    free(model->entries);
    free(model);
}

static inline void construct(struct model *model)
{
    struct model *old = model->parts[0];
    switch (model->combiner) {
    case MPI_COMBINER_NAMED:
        make_named(model);
        break;
    case MPI_COMBINER_DUP:
        add_block(model, old, 0, 1);
        CHECK_OK(MPI_Type_dup(old->type, &model->type));
        break;
    case MPI_COMBINER_CONTIGUOUS:
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        make_regular(model, old);
        break;
    case MPI_COMBINER_SUBARRAY:
        make_subarray(model, old->type);
        break;
    case MPI_COMBINER_DARRAY:
        make_darray(model, old->type);
        break;
    case MPI_COMBINER_RESIZED:
        make_resized(model, old);
        break;
    default:
        make_blocks(model);
    }
}

/* The parts' handles are freed at once, since a type must outlive them. */
static inline struct model *random_model(int depth)
{
    static const int combiners[] = {
        MPI_COMBINER_DUP,      MPI_COMBINER_CONTIGUOUS, MPI_COMBINER_VECTOR,        MPI_COMBINER_HVECTOR,
        MPI_COMBINER_INDEXED,  MPI_COMBINER_HINDEXED,   MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK,
        MPI_COMBINER_SUBARRAY, MPI_COMBINER_DARRAY,     MPI_COMBINER_RESIZED,       MPI_COMBINER_STRUCT,
        MPI_COMBINER_STRUCT,
    };
    struct model *model = calloc(1, sizeof *model);
    CHECK(model);
    model->combiner = depth ? combiners[pick(0, sizeof combiners / sizeof *combiners - 1)] : MPI_COMBINER_NAMED;
    model->large = pick(0, 1);
    model->part_count = model->combiner == MPI_COMBINER_STRUCT ? pick(0, 6) : depth > 0;
    for (int i = 0; i < model->part_count; i++) {
        int part_depth = model->part_count == 1 ? depth - 1 : pick(0, depth - 1);
        while ((model->parts[i] = random_model(part_depth))->count > MOST_ENTRIES_TO_NEST)
            free_model(model->parts[i]);
    }
    construct(model);
    for (int i = 0; i < model->part_count; i++)
        free_handle(model->parts[i]);
    return model;
}

/* Memory for some elements of a model. `places` gives each packed byte's index in `memory`. */
struct sample {
    unsigned char *memory, *buffer;
    size_t room, size, *places;
    bool overlaps;
};

static inline struct sample sample_of(const struct model *model, int count)
{
    struct model all = {0};
    add_block(&all, model, 0, count);
    struct bounds bounds = bounds_of(&all);
    struct sample sample = {.room = bounds.true_extent};
    sample.memory = calloc(sample.room + 1, 1);
    sample.places = malloc((bounds.size + 1) * sizeof *sample.places);
    CHECK(sample.memory && sample.places);
    sample.buffer = (unsigned char *)((uintptr_t)sample.memory - (uintptr_t)bounds.true_lower);
    for (size_t i = 0; i < all.count; i++) {
        for (int byte = 0; byte < all.entries[i].size; byte++) {
            size_t place = sample.places[sample.size++] = all.entries[i].at + byte - bounds.true_lower;
            sample.overlaps |= sample.memory[place];
            sample.memory[place] = 1;
        }
    }
    free(all.entries);
    return sample;
}

/* Never 0, so that an untouched byte shows. */
static inline unsigned char byte_at(size_t place)
{
    return (unsigned char)(1 + (place * 2654435761U >> 7) % 255);
}

static inline void fill_sample(const struct sample *sample)
{
    for (size_t i = 0; i < sample->room; i++)
        sample->memory[i] = byte_at(i);
}

static inline void check_packed(const struct sample *sample, const unsigned char *packed)
{
    for (size_t i = 0; i < sample->size; i++)
        CHECK_EQUAL(packed[i], byte_at(sample->places[i]));
}

/* The first `size` packed bytes of a filled sample must have reached memory that was zero, and no others. */
static inline void check_unpacked(const struct sample *sample, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        CHECK_EQUAL(sample->memory[sample->places[i]], byte_at(sample->places[i]));
        sample->memory[sample->places[i]] = 0;
    }
    CHECK(!sample->memory[0] && !memcmp(sample->memory, sample->memory + 1, sample->room));
}

static inline void free_sample(const struct sample *sample)
{
    free(sample->memory);
    free(sample->places);
}
