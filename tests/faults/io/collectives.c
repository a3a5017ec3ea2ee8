/* Every collective file call returns at every survivor, whoever dies and whenever, or if the file is revoked. The file
 * can then be closed, and what was synchronised before is whole. Each call costs the job one rank, so the argument says
 * which quarter of the calls to try. With a second argument, a victim's node dies with it. */
// RUN: -n 10 --on-failure continue -- 0 => 3
// RUN: -n 10 --on-failure continue --virtual-nodes 3 -- 1 => 3
// RUN: -n 10 --on-failure continue --virtual-nodes 2 -- 2 => 3
// RUN: -n 10 --on-failure continue -- 3 => 3
// RUN: -n 10 --on-failure continue --virtual-nodes 10 -- 0 nodes => 3
// RUN: -n 10 --on-failure continue --virtual-nodes 10 -- 1 nodes => 3
// RUN: -n 10 --on-failure continue --virtual-nodes 10 -- 2 nodes => 3
// RUN: -n 10 --on-failure continue --virtual-nodes 10 -- 3 nodes => 3
#include "tests/mpi/io/scratch.h"
#include "tests/support/faults.h"

enum { COUNT = 2000, CONFIRMED = 100, SLICES = 4 };

enum call {
    OPEN,
    WRITE_ALL,
    READ_ALL,
    CLOSE,
    IWRITE_ALL,
    IREAD_ALL,
    SET_VIEW,
    WRITE_SPLIT,
    READ_SPLIT,
    SYNC,
    WRITE_ORDERED,
    READ_ORDERED,
    SET_SIZE,
    PREALLOCATE,
    SEEK_SHARED,
    SET_INFO,
    SET_ATOMICITY,
    WRITE_ORDERED_SPLIT,
    WRITE_SHARED,
    ATOMIC_WRITE,
    GET_POSITION_SHARED,
    READ_ORDERED_SPLIT,
    WRITE_ALL_AT_POINTER,
    READ_ALL_AT_POINTER,
    IWRITE_ALL_AT_POINTER,
    IREAD_ALL_AT_POINTER,
    WRITE_SPLIT_AT_POINTER,
    READ_SPLIT_AT_POINTER,
    CALL_COUNT
};

static int values[COUNT];
static pid_t daemon_to_kill;

static void kill_daemon(int signal_number)
{
    (void)signal_number;
    kill(daemon_to_kill, SIGKILL);
}

static void die_soon(void)
{
    long delay_us = 100 + getpid() % 20 * 150;
    if (!daemon_to_kill)
        die_after_us(delay_us);
    else
        CHECK(signal(SIGALRM, kill_daemon) != SIG_ERR && !ualarm(delay_us, 0));
}

static int open_and_close(MPI_Comm comm, const char *name)
{
    MPI_File file;
    int error = MPI_File_open(comm, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    if (!error)
        error = MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
    return error;
}

static int call_at_pointer(enum call call, MPI_File file)
{
    MPI_Request request;
    MPI_Status status;
    CHECK_OK(MPI_File_seek(file, CONFIRMED, MPI_SEEK_SET));
    switch (call) {
    case WRITE_ALL_AT_POINTER:
        return MPI_File_write_all(file, values, COUNT, MPI_INT, &status);
    case READ_ALL_AT_POINTER:
        return MPI_File_read_all(file, values, COUNT, MPI_INT, &status);
    case IWRITE_ALL_AT_POINTER:
        CHECK_OK(MPI_File_iwrite_all(file, values, COUNT, MPI_INT, &request));
        return MPI_Wait(&request, &status);
    case IREAD_ALL_AT_POINTER:
        CHECK_OK(MPI_File_iread_all(file, values, COUNT, MPI_INT, &request));
        return MPI_Wait(&request, &status);
    case WRITE_SPLIT_AT_POINTER:
        CHECK_OK(MPI_File_write_all_begin(file, values, COUNT, MPI_INT));
        return MPI_File_write_all_end(file, values, &status);
    default:
        CHECK_OK(MPI_File_read_all_begin(file, values, COUNT, MPI_INT));
        return MPI_File_read_all_end(file, values, &status);
    }
}

/* Calls that only start an operation must succeed. */
static int make_call(enum call call, MPI_Comm comm, const char *name, MPI_File file)
{
    MPI_Request request;
    MPI_Status status;
    int error;
    switch (call) {
    case OPEN:
    case CLOSE:
        return open_and_close(comm, name);
    case WRITE_ALL:
        return MPI_File_write_at_all(file, CONFIRMED, values, COUNT, MPI_INT, &status);
    case READ_ALL:
        return MPI_File_read_at_all(file, 0, values, COUNT, MPI_INT, &status);
    case IWRITE_ALL:
        CHECK_OK(MPI_File_iwrite_at_all(file, CONFIRMED, values, COUNT, MPI_INT, &request));
        return MPI_Wait(&request, &status);
    case IREAD_ALL:
        CHECK_OK(MPI_File_iread_at_all(file, 0, values, COUNT, MPI_INT, &request));
        return MPI_Wait(&request, &status);
    case WRITE_SPLIT:
        CHECK_OK(MPI_File_write_at_all_begin(file, CONFIRMED, values, COUNT, MPI_INT));
        return MPI_File_write_at_all_end(file, values, &status);
    case READ_SPLIT:
        CHECK_OK(MPI_File_read_at_all_begin(file, 0, values, COUNT, MPI_INT));
        return MPI_File_read_at_all_end(file, values, &status);
    case SET_VIEW:
        return view_strided(file, rank_in(comm), size_of(comm), MPI_INT, "native");
    case SYNC:
        return MPI_File_sync(file);
    case WRITE_ORDERED:
        return MPI_File_write_ordered(file, values, 1, MPI_INT, &status);
    case READ_ORDERED:
        return MPI_File_read_ordered(file, values, 1, MPI_INT, &status);
    case WRITE_ORDERED_SPLIT:
        CHECK_OK(MPI_File_write_ordered_begin(file, values, 1, MPI_INT));
        return MPI_File_write_ordered_end(file, values, &status);
    case SET_SIZE:
        return MPI_File_set_size(file, 1 << 16);
    case PREALLOCATE:
        return MPI_File_preallocate(file, 1 << 16);
    case SEEK_SHARED:
        return MPI_File_seek_shared(file, 0, MPI_SEEK_END);
    case SET_INFO:
        return MPI_File_set_info(file, MPI_INFO_NULL);
    case SET_ATOMICITY:
        return MPI_File_set_atomicity(file, 1);
    case WRITE_SHARED:
        return MPI_File_write_shared(file, values, 1, MPI_INT, &status);
    case ATOMIC_WRITE:
        error = MPI_File_set_atomicity(file, 1);
        return error ? error : MPI_File_write_at_all(file, CONFIRMED, values, 20, MPI_INT, &status);
    case GET_POSITION_SHARED:
        return MPI_File_get_position_shared(file, &(MPI_Offset){0});
    case READ_ORDERED_SPLIT:
        CHECK_OK(MPI_File_read_ordered_begin(file, values, 1, MPI_INT));
        return MPI_File_read_ordered_end(file, values, &status);
    default:
        return call_at_pointer(call, file);
    }
}

/* Small windows give a collective many rounds to be interrupted in. */
static MPI_File open_with_confirmed_data(MPI_Comm comm, const char *name)
{
    MPI_Info hints;
    MPI_File file;
    CHECK_OK(MPI_Info_create(&hints));
    CHECK_OK(MPI_Info_set(hints, "cb_buffer_size", "4096"));
    CHECK_OK(MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file));
    CHECK_OK(MPI_Info_free(&hints));
    CHECK_OK(view_strided(file, rank_in(comm), size_of(comm), MPI_INT, "native"));
    for (int i = 0; i < COUNT; i++)
        values[i] = i * size_of(comm) + rank_in(comm);
    CHECK_OK(MPI_File_write_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_sync(file));
    CHECK_OK(MPI_File_seek_shared(file, CONFIRMED, MPI_SEEK_SET));
    memset(values, 0, sizeof values);
    meet(comm);
    return file;
}

static void check_confirmed_data(const char *name, int ranks)
{
    static int stored[64 * CONFIRMED];
    CHECK(slurp(name, stored, sizeof stored) >= ranks * CONFIRMED * sizeof *stored);
    for (int i = 0; i < ranks * CONFIRMED; i++)
        CHECK_EQUAL(stored[i], i);
}

static void check_revoke(enum call call, MPI_Comm parent, const char *name)
{
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(parent, &comm));
    MPI_File file = open_with_confirmed_data(comm, name);
    bool on_comm = call == OPEN || call == CLOSE;
    if (rank_in(comm) == (int)call % size_of(comm)) {
        CHECK_OK(make_call(call, comm, name, file));
        CHECK_OK(on_comm ? MPIX_Comm_revoke(comm) : MPIX_File_revoke(file));
    }
    int error;
    while (!(error = make_call(call, comm, name, file)))
        continue;
    CHECK_EQUAL(error, MPIX_ERR_REVOKED);
    CHECK(on_comm || MPI_File_read_at(file, 0, values, 1, MPI_INT, MPI_STATUS_IGNORE) == MPIX_ERR_REVOKED);
    CHECK_EQUAL(MPI_File_close(&file), on_comm ? MPI_SUCCESS : MPIX_ERR_REVOKED);
    CHECK(file == MPI_FILE_NULL);
    CHECK_OK(MPI_Comm_free(&comm));
    meet(parent);
}

static void check_death(enum call call, MPI_Comm *comm, const char *name)
{
    MPI_File file = open_with_confirmed_data(*comm, name);
    int ranks = size_of(*comm), victim = call / SLICES % 2 ? (int)call % ranks : 0, error;
    /* The first node has the launcher. */
    if (rank_in(*comm) == (daemon_to_kill && !victim ? 1 : victim))
        die_soon();
    while (!(error = make_call(call, *comm, name, file)))
        continue;
    CHECK_EQUAL(error, MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_File_close(&file), MPIX_ERR_PROC_FAILED);
    CHECK(file == MPI_FILE_NULL);
    MPI_Comm shrunk;
    CHECK_OK(MPIX_Comm_shrink(*comm, &shrunk));
    CHECK_OK(MPI_Comm_free(comm));
    CHECK_EQUAL(size_of(*comm = shrunk), ranks - 1);
    check_confirmed_data(name, ranks);
    meet(shrunk);
}

int main(int argc, char **argv)
{
    MPI_Comm comm;
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK(argc >= 2);
    daemon_to_kill = argc > 2 ? getppid() : 0;
    return_errors();
    enter_scratch();
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    for (enum call call = strtol(argv[1], NULL, 10); call < CALL_COUNT; call += SLICES) {
        if (!daemon_to_kill)
            check_revoke(call, comm, "data");
        check_death(call, &comm, "data");
    }
    CHECK(rank_in(comm) || !MPI_File_delete("data", MPI_INFO_NULL));
    leave_scratch(comm);
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
