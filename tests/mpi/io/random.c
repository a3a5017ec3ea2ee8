/* Reads and writes through random views agree with a model of the file, in every form and with any hints. The arguments
 * are the first seed and the number of seeds. */
// RUN: -n 1 -- 1 100
// RUN: -n 3 -- 1000 250
// RUN: -n 5 --virtual-nodes 3 -- 2000 80
#include "tests/mpi/datatype/model.h"
#include "tests/mpi/io/scratch.h"

enum { MOST_RANKS = 8, MOST_RUNS = 40, FILE_ROOM = 1 << 20 };
enum form { ALONE, ALONE_NONBLOCKING, TOGETHER, TOGETHER_NONBLOCKING, TOGETHER_SPLIT };

static int rank, size;
static unsigned char expected[FILE_ROOM], actual[FILE_ROOM];

/* One rank's view, and the part of it that is used. */
struct share {
    int count, lengths[MOST_RUNS], places[MOST_RUNS];
    int tile_size, extent, displacement, offset, bytes;
};

static int address_of(const struct share *share, int index)
{
    int position = share->offset + index, run = 0, skip = position % share->tile_size;
    while (skip >= share->lengths[run])
        skip -= share->lengths[run++];
    return share->displacement + position / share->tile_size * share->extent + share->places[run] + skip;
}

/* Deals a tile's runs out to the ranks. Some go to no one, and some to two. */
static void deal_shares(struct share *shares)
{
    int runs = pick(1, MOST_RUNS), longest = pick(0, 2) ? 9 : 200, extent = 0, displacement = pick(0, 300);
    bool gaps = pick(0, 1), overlaps = !pick(0, 3), regular = pick(0, 1);
    memset(shares, 0, size * sizeof *shares);
    for (int run = 0; run < runs; run++) {
        int length = regular ? longest : pick(1, longest),
            owner = regular ? run % (size + gaps) : pick(0, size - !gaps);
        int second = overlaps ? pick(0, 2 * size) : -1;
        for (struct share *share = shares; share < shares + size; share++) {
            if (share - shares != owner && share - shares != second)
                continue;
            share->lengths[share->count] = length;
            share->places[share->count++] = extent;
            share->tile_size += length;
        }
        extent += length;
    }
    int tiles = pick(1, 12);
    bool ragged = pick(0, 1);
    for (struct share *share = shares; share < shares + size; share++) {
        share->extent = extent;
        share->displacement = displacement;
        share->offset = ragged ? pick(0, 2 * share->tile_size) : 0;
        share->bytes = ragged ? pick(0, tiles * share->tile_size) : tiles * share->tile_size;
    }
}

static void set_view(MPI_File file, const struct share *share)
{
    MPI_Datatype runs, tile;
    MPI_Info hints;
    CHECK_OK(MPI_Info_create(&hints));
    CHECK_OK(MPI_Info_set(hints, "cb_buffer_size", (const char *[]){"64", "333", "4096", "4194304"}[pick(0, 3)]));
    CHECK_OK(MPI_Info_set(hints, "cb_nodes", (const char *[]){"1", "2", "99"}[pick(0, 2)]));
    CHECK_OK(MPI_Info_set(hints, "collective_buffering", pick(0, 9) ? "true" : "false"));
    CHECK_OK(MPI_Type_indexed(share->count, share->lengths, share->places, MPI_BYTE, &runs));
    CHECK_OK(MPI_Type_create_resized(runs, 0, share->extent, &tile));
    CHECK_OK(MPI_File_set_view(file, share->displacement, MPI_BYTE, committed(tile), "native", hints));
    CHECK_OK(MPI_Type_free(&runs));
    CHECK_OK(MPI_Type_free(&tile));
    CHECK_OK(MPI_Info_free(&hints));
    for (int i = 0; i < share->bytes; i += 97) {
        MPI_Offset address;
        CHECK_OK(MPI_File_get_byte_offset(file, share->offset + i, &address));
        CHECK_EQUAL(address, address_of(share, i));
    }
}

#define IN_EVERY_FORM(verb, suffix, ...)                                 \
    if (form == ALONE)                                                   \
        CHECK_OK(MPI_File_##verb##suffix(__VA_ARGS__, &status));         \
    else if (form == ALONE_NONBLOCKING)                                  \
        CHECK_OK(MPI_File_i##verb##suffix(__VA_ARGS__, &request));       \
    else if (form == TOGETHER)                                           \
        CHECK_OK(MPI_File_##verb##suffix##_all(__VA_ARGS__, &status));   \
    else if (form == TOGETHER_NONBLOCKING)                               \
        CHECK_OK(MPI_File_i##verb##suffix##_all(__VA_ARGS__, &request)); \
    else                                                                 \
        CHECK(!MPI_File_##verb##suffix##_all_begin(__VA_ARGS__) &&       \
              !MPI_File_##verb##suffix##_all_end(file, buffer, &status))

#define IN_EVERY_LARGE_FORM(verb, suffix, ...)                             \
    if (form == ALONE)                                                     \
        CHECK_OK(MPI_File_##verb##suffix##_c(__VA_ARGS__, &status));       \
    else if (form == ALONE_NONBLOCKING)                                    \
        CHECK_OK(MPI_File_i##verb##suffix##_c(__VA_ARGS__, &request));     \
    else if (form == TOGETHER)                                             \
        CHECK_OK(MPI_File_##verb##suffix##_all_c(__VA_ARGS__, &status));   \
    else if (form == TOGETHER_NONBLOCKING)                                 \
        CHECK_OK(MPI_File_i##verb##suffix##_all_c(__VA_ARGS__, &request)); \
    else                                                                   \
        CHECK(!MPI_File_##verb##suffix##_all_begin_c(__VA_ARGS__) &&       \
              !MPI_File_##verb##suffix##_all_end(file, buffer, &status))

#define IN_A_RANDOM_FORM(verb)                                             \
    switch (variant) {                                                     \
    case 0:                                                                \
        IN_EVERY_FORM(verb, , file, buffer, count, type);                  \
        break;                                                             \
    case 1:                                                                \
        IN_EVERY_LARGE_FORM(verb, , file, buffer, count, type);            \
        break;                                                             \
    case 2:                                                                \
        IN_EVERY_FORM(verb, _at, file, offset, buffer, count, type);       \
        break;                                                             \
    default:                                                               \
        IN_EVERY_LARGE_FORM(verb, _at, file, offset, buffer, count, type); \
    }

/* Moves `count` bytes that are `spacing` apart in memory, and returns how many were moved. */
static int transfer(MPI_File file, bool writing, int offset, unsigned char *buffer, int count, int spacing)
{
    enum form form = pick(ALONE, TOGETHER_SPLIT);
    int variant = pick(0, 3);
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype type;
    MPI_Offset position;
    CHECK_OK(MPI_Type_create_resized(MPI_BYTE, 0, spacing, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_File_seek(file, variant < 2 ? offset : 1, MPI_SEEK_SET));
    if (writing) {
        IN_A_RANDOM_FORM(write)
    } else {
        IN_A_RANDOM_FORM(read)
    }
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_get_position(file, &position));
    CHECK_EQUAL(position, variant < 2 ? offset + count : 1);
    if (request != MPI_REQUEST_NULL)
        CHECK_OK(MPI_Wait(&request, &status));
    return count_in(&status, MPI_BYTE);
}

/* Every rank gives a byte the same value, so that overlapping writes have one result. */
static unsigned char new_byte(int address)
{
    return byte_at((size_t)address + seed);
}

static int check_writing(MPI_File file, const struct share *shares, unsigned char *buffer, int file_size)
{
    const struct share *own = &shares[rank];
    int spacing = pick(1, 2);
    for (int i = 0; i < own->bytes; i++)
        buffer[i * spacing] = new_byte(address_of(own, i));
    CHECK_EQUAL(transfer(file, true, own->offset, buffer, own->bytes, spacing), own->bytes);
    for (const struct share *share = shares; share < shares + size; share++) {
        for (int i = 0; i < share->bytes; i++) {
            int address = address_of(share, i);
            expected[address] = new_byte(address);
            file_size = address < file_size ? file_size : address + 1;
        }
    }
    /* The standard asks for the sync everywhere, but only NFS needs it, and it is slow. */
    CHECK_OK(getenv("ON_NFS") ? MPI_File_sync(file) : MPI_Barrier(MPI_COMM_WORLD));
    CHECK_EQUAL(slurp("data", actual, sizeof actual), file_size);
    CHECK(!memcmp(actual, expected, file_size));
    return file_size;
}

static void check_reading(MPI_File file, const struct share *own, unsigned char *buffer, int file_size)
{
    int spacing = pick(1, 2), present = 0;
    while (present < own->bytes && address_of(own, present) < file_size)
        present++;
    memset(buffer, 0xee, 2 * own->bytes);
    CHECK_EQUAL(transfer(file, false, own->offset, buffer, own->bytes, spacing), present);
    for (int i = 0; i < 2 * own->bytes; i++)
        CHECK_EQUAL(buffer[i], i % spacing || i / spacing >= present ? 0xee : expected[address_of(own, i / spacing)]);

    MPI_Offset end;
    CHECK_OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    CHECK_OK(MPI_File_get_position(file, &end));
    CHECK(own->tile_size ? address_of(own, end - own->offset) >= file_size : !end);
    CHECK(!end || address_of(own, end - own->offset - 1) < file_size);
}

static int resize(MPI_File file, int old_size, int new_size)
{
    CHECK_OK(MPI_File_set_size(file, new_size));
    if (new_size < old_size)
        memset(expected + new_size, 0, old_size - new_size);
    return new_size;
}

int main(int argc, char **argv)
{
    static unsigned char buffer[FILE_ROOM];
    CHECK_OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK(argc == 3 && size <= MOST_RANKS);
    enter_scratch();
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    int file_size = 0;
    for (seed = strtoul(argv[1], NULL, 10); seed < strtoul(argv[1], NULL, 10) + strtoul(argv[2], NULL, 10); seed++) {
        struct share shares[MOST_RANKS];
        random_state = seed;
        CHECK_OK(MPI_File_set_atomicity(file, !pick(0, 9)));
        deal_shares(shares);
        set_view(file, &shares[rank]);
        file_size = check_writing(file, shares, buffer, file_size);
        deal_shares(shares);
        set_view(file, &shares[rank]);
        if (pick(0, 1))
            file_size = resize(file, file_size, pick(0, 12 * shares->extent));
        check_reading(file, &shares[rank], buffer, file_size);
    }
    CHECK_OK(MPI_File_close(&file));
    leave_scratch(MPI_COMM_WORLD);
    return finish();
}
