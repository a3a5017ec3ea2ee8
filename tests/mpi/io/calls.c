/* The I/O chapter by example: modes, hints, shared pointers, atomicity, representations and errors. */
// RUN: -n 1
// RUN: -n 3
// RUN: -n 4 --virtual-nodes 2
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

#include "tests/mpi/io/scratch.h"

static int rank, size;

static int try_open(const char *name, int mode)
{
    MPI_File file;
    int error = MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
    CHECK(error ? file == MPI_FILE_NULL : !MPI_File_close(&file));
    return error;
}

static MPI_Offset size_of_file(MPI_File file)
{
    MPI_Offset bytes;
    CHECK_OK(MPI_File_get_size(file, &bytes));
    return bytes;
}

static MPI_Offset shared_position(MPI_File file)
{
    MPI_Offset offset;
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_File_get_position_shared(file, &offset));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    return offset;
}

static void opening(void)
{
    const int create = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    char too_long[400] = {0};
    memset(too_long, 'x', sizeof too_long - 1);
    CHECK_EQUAL(try_open("missing", MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE);
    CHECK_EQUAL(try_open(too_long, create), MPI_ERR_BAD_FILE);
    CHECK_EQUAL(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_EQUAL(try_open("", create), MPI_ERR_BAD_FILE);
    CHECK_EQUAL(try_open("data", MPI_MODE_CREATE), MPI_ERR_AMODE);
    CHECK_EQUAL(try_open("data", MPI_MODE_CREATE | MPI_MODE_RDONLY), MPI_ERR_AMODE);
    CHECK_EQUAL(try_open("data", MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE);
    CHECK_EQUAL(try_open("data", create | 1 << 20), MPI_ERR_AMODE);
    CHECK_EQUAL(try_open("ufs:data", create | (rank ? MPI_MODE_APPEND : 0)), size > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
    CHECK_OK(try_open("ufs:data", create));
    CHECK_EQUAL(try_open("data", create | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    CHECK_EQUAL(try_open(rank == size - 1 ? "missing" : "data", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(rank || !MPI_File_delete("data", MPI_INFO_NULL));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_EQUAL(MPI_File_delete("data", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
}

static void check_hint(MPI_File file, const char *key, const char *expected)
{
    MPI_Info used;
    char value[MPI_MAX_INFO_VAL];
    int found;
    CHECK_OK(MPI_File_get_info(file, &used));
    CHECK_OK(MPI_Info_get_string(used, key, &(int){sizeof value}, value, &found));
    CHECK(found && !strcmp(value, expected));
    CHECK_OK(MPI_Info_free(&used));
}

static void properties(void)
{
    MPI_Info hints;
    CHECK_OK(MPI_Info_create(&hints));
    CHECK_OK(MPI_Info_set(hints, "file_perm", "0600"));
    CHECK_OK(MPI_Info_set(hints, "cb_buffer_size", " 8192 "));
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", hints);
    struct stat status;
    CHECK(!stat("data", &status) && (status.st_mode & 0777) == 0600);
    CHECK_OK(MPI_Info_set(hints, "cb_buffer_size", "large"));
    CHECK_OK(MPI_Info_set(hints, "collective_buffering", "FALSE"));
    CHECK_OK(MPI_File_set_info(file, hints));
    check_hint(file, "cb_buffer_size", "8192");
    check_hint(file, "collective_buffering", "false");
    CHECK_OK(MPI_Info_free(&hints));

    int value;
    MPI_Group group;
    CHECK(!MPI_File_get_amode(file, &value) && value & MPI_MODE_EXCL);
    CHECK(!MPI_File_get_atomicity(file, &value) && !value);
    CHECK(!MPI_File_get_group(file, &group) && !MPI_Group_rank(group, &value) && value == rank);
    CHECK_OK(MPI_Group_free(&group));
    CHECK(MPI_File_fromint(MPI_File_toint(file)) == file);

    CHECK_OK(MPI_File_preallocate(file, 5000));
    CHECK_EQUAL(size_of_file(file), 5000);
    CHECK(!MPI_File_preallocate(file, 10) && size_of_file(file) == 5000);
    CHECK(!MPI_File_set_size(file, 10) && size_of_file(file) == 10);
    CHECK_EQUAL(MPI_File_set_size(file, -1), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_File_set_size(file, 10 + rank), size > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);

    MPI_Offset displacement;
    MPI_Datatype etype, filetype;
    char representation[MPI_MAX_DATAREP_STRING];
    CHECK_OK(view_strided(file, 1, 3, MPI_INT, "internal"));
    CHECK_OK(MPI_File_get_view(file, &displacement, &etype, &filetype, representation));
    CHECK(!displacement && etype == MPI_INT && !strcmp(representation, "internal"));
    CHECK_OK(MPI_File_set_view(file, 4, etype, filetype, "native", MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&filetype));
    CHECK(!MPI_File_get_byte_offset(file, 2, &displacement) && displacement == 32);
    CHECK(!MPI_File_seek(file, 2, MPI_SEEK_END) && !MPI_File_seek(file, -1, MPI_SEEK_CUR));
    CHECK(!MPI_File_get_position(file, &displacement) && displacement == 2);
    CHECK(!MPI_File_close(&file) && file == MPI_FILE_NULL && access("data", F_OK));
}

static void write_record(MPI_File file, int form, const int *record)
{
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_OK(form == 0   ? MPI_File_write_shared(file, record, 2, MPI_INT, MPI_STATUS_IGNORE)
             : form == 1 ? MPI_File_write_shared_c(file, record, 2, MPI_INT, MPI_STATUS_IGNORE)
             : form == 2 ? MPI_File_iwrite_shared(file, record, 2, MPI_INT, &request)
                         : MPI_File_iwrite_shared_c(file, record, 2, MPI_INT, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static bool read_record(MPI_File file, int form, int *record)
{
    MPI_Request request;
    MPI_Status status;
    CHECK_OK(form == 0   ? MPI_File_read_shared(file, record, 2, MPI_INT, &status)
             : form == 1 ? MPI_File_read_shared_c(file, record, 2, MPI_INT, &status)
             : form == 2 ? MPI_File_iread_shared(file, record, 2, MPI_INT, &request)
                         : MPI_File_iread_shared_c(file, record, 2, MPI_INT, &request));
    CHECK(form < 2 || !MPI_Wait(&request, &status));
    return count_in(&status, MPI_INT) == 2;
}

/* Each record is written once and read once, whoever gets there first. */
static void shared_pointer(void)
{
    enum { RECORDS = 40 };
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    CHECK_OK(MPI_File_set_view(file, 3, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    for (int i = 0; i < RECORDS; i++)
        write_record(file, i % 4, (int[]){i, 1 << rank});
    CHECK_EQUAL(shared_position(file), 2 * RECORDS * size);
    CHECK_OK(MPI_File_seek_shared(file, -2 * RECORDS * size, MPI_SEEK_END));
    int sums[RECORDS] = {0}, record[2];
    for (int i = 0; read_record(file, i % 4, record); i++)
        sums[record[0]] += record[1];
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, sums, RECORDS, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    for (int i = 0; i < RECORDS; i++)
        CHECK_EQUAL(sums[i], (1 << size) - 1);

    /* Once it has been used, the pointer moves while the first rank is outside MPI. */
    CHECK_OK(MPI_File_set_size(file, 0));
    CHECK_OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    if (rank == size - 1)
        write_record(file, 0, record);
    for (struct stat status; !rank && !stat("data", &status) && !status.st_size;)
        usleep(200);
    CHECK_OK(MPI_File_close(&file));
}

/* Rank r gives r letters, four times over. */
static void ordered_and_sequential(void)
{
    char letters[16], text[128], expected[128] = "";
    MPI_File file;
    MPI_Status status;
    memset(letters, 'a' + rank, sizeof letters);
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL,
                           MPI_INFO_NULL, &file));
    CHECK_OK(MPI_File_write_ordered(file, letters, rank, MPI_CHAR, &status));
    CHECK_EQUAL(count_in(&status, MPI_CHAR), rank);
    CHECK_OK(MPI_File_write_ordered_c(file, letters, rank, MPI_CHAR, &status));
    CHECK_EQUAL(MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
    CHECK_EQUAL(shared_position(file), 0);
    CHECK(!MPI_File_write_ordered_begin(file, letters, rank, MPI_CHAR) &&
          !MPI_File_write_ordered_end(file, letters, &status));
    CHECK_EQUAL(MPI_File_write(file, letters, 1, MPI_CHAR, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_EQUAL(MPI_File_read_shared(file, text, 1, MPI_CHAR, &status), MPI_ERR_ACCESS);
    CHECK_OK(MPI_File_close(&file));

    MPI_Offset position;
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL, &file));
    CHECK(!MPI_File_get_position(file, &position) && position == 3 * size * (size - 1) / 2);
    CHECK(!MPI_File_write_ordered_begin_c(file, letters, rank, MPI_CHAR) &&
          !MPI_File_write_ordered_end(file, letters, &status));
    CHECK_OK(MPI_File_close(&file));
    for (int i = 0; i < 4 * size; i++)
        memset(expected + strlen(expected), 'a' + i % size, i % size);
    CHECK(slurp("data", text, sizeof text) == strlen(expected) && !memcmp(text, expected, strlen(expected)));

    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    CHECK_OK(MPI_File_read_ordered(file, text, rank, MPI_CHAR, &status));
    CHECK_OK(MPI_File_read_ordered_c(file, text + rank, rank, MPI_CHAR, &status));
    CHECK_OK(MPI_File_read_ordered_begin(file, text + 2 * rank, rank, MPI_CHAR));
    CHECK_EQUAL(MPI_File_read_all_begin(file, text, 1, MPI_CHAR), MPI_ERR_IO);
    CHECK_EQUAL(MPI_File_read_all_end(file, text, &status), MPI_ERR_IO);
    CHECK_OK(MPI_File_read_ordered_end(file, text + 2 * rank, &status));
    CHECK(!MPI_File_read_ordered_begin_c(file, text + 3 * rank, rank, MPI_CHAR) &&
          !MPI_File_read_ordered_end(file, text + 3 * rank, &status));
    CHECK(count_in(&status, MPI_CHAR) == rank && !memcmp(text, letters, 4 * rank));
    CHECK_EQUAL(MPI_File_write_at_all(file, 0, text, 1, MPI_CHAR, &status), MPI_ERR_READ_ONLY);
    CHECK_EQUAL(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
    CHECK_OK(MPI_File_close(&file));
}

/* All ranks write over the same scattered places, and a read never sees a mixture. */
static void atomicity(void)
{
    enum { PIECES = 64, ROUNDS = 30 };
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    CHECK_OK(view_strided(file, 0, 2, MPI_INT, "native"));
    CHECK_OK(MPI_File_set_atomicity(file, 1));
    for (int round = 0, values[PIECES]; round < ROUNDS; round++) {
        for (int i = 0; i < PIECES; i++)
            values[i] = round * size + rank;
        CHECK_OK(MPI_File_write_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_File_read_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(!memcmp(values, values + 1, sizeof values - sizeof *values));
    }
    CHECK_OK(MPI_File_sync(file));
    CHECK_OK(MPI_File_close(&file));
}

/* Several collectives are under way at once, far apart in a sparse file. */
static void overlapping_collectives(void)
{
    enum { CALLS = 4, COUNT = 3000 };
    static int out[CALLS][COUNT], in[CALLS][COUNT];
    MPI_Request requests[CALLS];
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    CHECK_OK(view_strided(file, rank, size, MPI_INT, "native"));
    for (int call = 0; call < CALLS; call++) {
        for (int i = 0; i < COUNT; i++)
            out[call][i] = (call * COUNT + i) * size + rank;
        CHECK_OK(MPI_File_iwrite_at_all(file, call * (1L << 30), out[call], COUNT, MPI_INT, &requests[call]));
    }
    CHECK_OK(MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE));
    for (int call = 0; call < CALLS; call++)
        CHECK_OK(MPI_File_iread_at_all(file, call * (1L << 30), in[call], COUNT, MPI_INT, &requests[call]));
    CHECK_OK(MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE));
    CHECK(!memcmp(in, out, sizeof in));
    CHECK_OK(MPI_File_close(&file));
}

static MPI_Aint extent_in(MPI_File file, MPI_Datatype type)
{
    MPI_Aint extent;
    MPI_Count large;
    CHECK(!MPI_File_get_type_extent(file, type, &extent) && !MPI_File_get_type_extent_c(file, type, &large) &&
          large == extent);
    return extent;
}

static void external32(void)
{
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    MPI_Datatype types[6];
    MPI_Status status;
    CHECK_OK(view_strided(file, rank, size, MPI_LONG, "external32"));
    CHECK_OK(MPI_Type_vector(2, 1, 3, MPI_LONG, &types[0]));
    CHECK_OK(MPI_Type_create_hvector_c(2, 1, 24, MPI_LONG, &types[1]));
    CHECK_OK(
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 40}, (MPI_Datatype[]){types[0], MPI_CHAR}, &types[2]));
    CHECK_OK(MPI_Type_create_indexed_block(2, 2, (int[]){0, 5}, MPI_SHORT_INT, &types[3]));
    CHECK_OK(MPI_Type_create_darray(2, 1, 1, (int[]){9}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2}, (int[]){2},
                                    MPI_ORDER_C, MPI_LONG, &types[4]));
    CHECK_OK(MPI_Type_contiguous(4, MPI_LONG, &types[5]));
    for (int i = 0; i < 6; i++)
        CHECK_EQUAL(extent_in(file, types[i]), ((int[]){16, 28, 41, 42, 36, 16})[i]);

    long values[4] = {-1 - rank, 0, 0, rank}, back[4] = {7, 7, 7, 7};
    unsigned char bytes[64];
    CHECK_OK(MPI_File_write_all(file, values, 1, committed(types[0]), &status));
    CHECK_EQUAL(count_in(&status, MPI_LONG), 2);
    CHECK_OK(MPI_File_sync(file));
    CHECK_EQUAL(slurp("data", bytes, sizeof bytes), 8 * size);
    CHECK(!memcmp(bytes + 4 * rank, (unsigned char[]){255, 255, 255, 255 - rank}, 4));
    CHECK(!memcmp(bytes + 4 * (size + rank), (unsigned char[]){0, 0, 0, rank}, 4));
    CHECK_OK(MPI_File_read_at_all(file, 0, back, 1, committed(types[5]), &status));
    CHECK(count_in(&status, MPI_LONG) == 2 && back[0] == -1 - rank && back[1] == rank && back[2] == 7);
    for (int i = 0; i < 6; i++)
        CHECK_OK(MPI_Type_free(&types[i]));
    CHECK_OK(MPI_File_close(&file));
}

/* A representation that keeps an int in one byte. */
static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)state;
    *extent = 1;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int narrow_large(void *user, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position, void *state)
{
    CHECK(type == MPI_INT && state == &rank);
    for (MPI_Count i = 0; i < count; i++) {
        if (((int *)user)[position + i] > UINT8_MAX)
            return MPI_ERR_ARG;
        ((uint8_t *)stored)[i] = ((int *)user)[position + i];
    }
    return MPI_SUCCESS;
}

static int widen_large(void *user, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position, void *state)
{
    CHECK(type == MPI_INT && state == &rank);
    for (MPI_Count i = 0; i < count; i++)
        ((int *)user)[position + i] = ((uint8_t *)stored)[i];
    return MPI_SUCCESS;
}

static int narrow(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state)
{
    return narrow_large(user, type, count, stored, position, state);
}

static int widen(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state)
{
    return widen_large(user, type, count, stored, position, state);
}

static void user_representations(void)
{
    CHECK_OK(MPI_Register_datarep("small", widen, narrow, one_byte, &rank));
    CHECK_OK(MPI_Register_datarep_c("large", widen_large, narrow_large, one_byte, &rank));
    CHECK_EQUAL(MPI_Register_datarep("native", widen, narrow, one_byte, &rank), MPI_ERR_DUP_DATAREP);
    for (int large = 0; large < 2; large++) {
        MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
        MPI_Status status;
        int back[3] = {0};
        CHECK_EQUAL(view_strided(file, rank, size, MPI_INT, "unknown"), MPI_ERR_UNSUPPORTED_DATAREP);
        CHECK_EQUAL(view_strided(file, rank, size, MPI_FLOAT, "small"), MPI_ERR_CONVERSION);
        CHECK_OK(view_strided(file, rank, size, MPI_INT, large ? "large" : "small"));
        CHECK_OK(MPI_File_write_all(file, (int[]){rank, 200}, 2, MPI_INT, &status));
        CHECK_EQUAL(MPI_File_write(file, (int[]){256}, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
        CHECK_OK(MPI_File_read_at_all(file, 0, back, 3, MPI_INT, &status));
        CHECK(count_in(&status, MPI_INT) == 2 && back[0] == rank && back[1] == 200 && !back[2]);
        CHECK_EQUAL(size_of_file(file), 2 * size);
        CHECK_OK(MPI_File_close(&file));
    }
}

static int handled;
static MPI_File handled_file;

static void note_error(MPI_File *file, int *error, ...)
{
    handled_file = *file;
    handled = *error;
}

static void error_handlers(void)
{
    MPI_Errhandler handler, before;
    CHECK(!MPI_File_get_errhandler(MPI_FILE_NULL, &before) && before == MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE);
    CHECK_OK(MPI_File_create_errhandler(note_error, &handler));
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK(try_open("missing", MPI_MODE_RDONLY) && handled == MPI_ERR_NO_SUCH_FILE && handled_file == MPI_FILE_NULL);
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, before));
    CHECK(!MPI_File_call_errhandler(file, MPI_ERR_QUOTA) && handled == MPI_ERR_QUOTA && handled_file == file);
    CHECK(MPI_File_seek(file, -1, MPI_SEEK_SET) && handled == MPI_ERR_ARG);
    CHECK_OK(MPI_File_close(&file));
}

static int try_filetype(MPI_File file, const int *lengths, const int *places)
{
    MPI_Datatype type;
    CHECK_OK(MPI_Type_indexed(2, lengths, places, MPI_INT, &type));
    int error = MPI_File_set_view(file, 0, MPI_INT, rank ? MPI_INT : committed(type), "native", MPI_INFO_NULL);
    CHECK_OK(MPI_Type_free(&type));
    return error;
}

/* An error at one rank leaves none waiting. */
static void bad_arguments(void)
{
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    MPI_Request request;
    int value = 0;
    CHECK_EQUAL(try_filetype(file, (int[]){1, 1}, (int[]){-1, 1}), MPI_ERR_IO);
    CHECK_EQUAL(try_filetype(file, (int[]){1, 1}, (int[]){3, 0}), MPI_ERR_IO);
    CHECK_EQUAL(try_filetype(file, (int[]){3, 1}, (int[]){0, 1}), MPI_ERR_IO);
    CHECK_EQUAL(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_OK(view_strided(file, rank, size, MPI_INT, "native"));
    CHECK_EQUAL(MPI_File_write_at_all(file, rank ? 0 : -1, &value, 1, MPI_INT, MPI_STATUS_IGNORE),
                rank ? 0 : MPI_ERR_ARG);
    CHECK_EQUAL(MPI_File_write_ordered(file, &value, 1, rank ? MPI_INT : MPI_SHORT, MPI_STATUS_IGNORE),
                rank ? 0 : MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_File_iread_at(file, INT64_MAX / 2, &value, 1, MPI_INT, &request), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_File_read(file, &value, -1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
    CHECK_EQUAL(MPI_File_seek(file, 0, 0), MPI_ERR_ARG);
    CHECK_OK(MPI_File_close(&file));
}

/* The number of this process's descriptor for a file. */
static int descriptor_of(const char *name)
{
    struct stat wanted, status;
    CHECK(!stat(name, &wanted));
    int descriptor = 0;
    while (fstat(descriptor, &status) || status.st_ino != wanted.st_ino || status.st_dev != wanted.st_dev)
        CHECK(++descriptor < 1024);
    return descriptor;
}

/* The first rank, which is the aggregator, runs out of room, and then loses the right to read. */
static void storage_errors(void)
{
    enum { COUNT = 100, ROOM = 40 };
    int values[COUNT] = {0};
    MPI_Status status;
    MPI_File file = open_temporary(MPI_COMM_WORLD, "data", MPI_INFO_NULL);
    struct rlimit before;
    CHECK(!getrlimit(RLIMIT_FSIZE, &before) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    if (!rank) {
        CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ROOM, before.rlim_max}));
        CHECK_EQUAL(MPI_File_write(file, values, COUNT, MPI_INT, &status), MPI_ERR_NO_SPACE);
        CHECK_EQUAL(count_in(&status, MPI_BYTE), ROOM);
    }
    CHECK_OK(view_strided(file, rank, size, MPI_INT, "native"));
    CHECK_EQUAL(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, &status), MPI_ERR_NO_SPACE);
    CHECK(!setrlimit(RLIMIT_FSIZE, &before));
    CHECK_OK(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, &status));
    if (!rank) {
        int descriptor = descriptor_of("data"), write_only = open("data", O_WRONLY);
        CHECK(dup2(write_only, descriptor) == descriptor && !close(write_only));
    }
    CHECK_EQUAL(MPI_File_read_at_all(file, 0, values, COUNT, MPI_INT, &status), MPI_ERR_IO);
    CHECK_EQUAL(count_in(&status, MPI_INT), 0);
    CHECK_OK(MPI_File_close(&file));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    enter_scratch();
    opening();
    properties();
    shared_pointer();
    ordered_and_sequential();
    atomicity();
    overlapping_collectives();
    external32();
    user_representations();
    error_handlers();
    bad_arguments();
    storage_errors();
    leave_scratch(MPI_COMM_WORLD);
    return finish();
}
