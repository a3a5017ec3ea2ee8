/* The performance variables count exactly what was done, and the eager limit decides how a message goes. */
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
#include "tests/mpi/io/scratch.h"
#include "tests/mpi/tools/variables.h"

enum { LONGEST = 2 << 20 };

static char bytes[LONGEST];
static int rank;
static struct meters meters;

static void pass(int size)
{
    if (rank)
        CHECK_OK(MPI_Recv(bytes, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    else
        CHECK_OK(MPI_Send(bytes, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD));
}

static void reset(void)
{
    CHECK_OK(MPI_T_pvar_reset(meters.session, MPI_T_PVAR_ALL_HANDLES));
}

/* Enough that credit is returned on the way. */
static void test_totals(void)
{
    unsigned long long total = 0;
    reset();
    for (int i = 0; i < 3000; i++) {
        int size = i % 1000 ? i % 700 : LONGEST - i;
        pass(size);
        total += (unsigned)size;
    }
    CHECK_EQUAL(reading(&meters, rank ? "messages_received" : "messages_sent"), 3000);
    CHECK_EQUAL(reading(&meters, rank ? "bytes_received" : "bytes_sent"), total);
    CHECK_EQUAL(reading(&meters, rank ? "messages_sent" : "messages_received"), 0);
    CHECK_EQUAL(reading(&meters, rank ? "bytes_sent" : "bytes_received"), 0);
    CHECK_EQUAL(reading(&meters, "rendezvous_sent"), rank ? 0 : 3);
}

static void test_starting_and_stopping(void)
{
    const char *name = rank ? "bytes_received" : "bytes_sent";
    MPI_T_pvar_handle handle = meter(&meters, name);
    unsigned long long value;
    CHECK_OK(MPI_T_pvar_write(meters.session, handle, &(unsigned long long){1000}));
    pass(1);
    CHECK_OK(MPI_T_pvar_stop(meters.session, handle));
    pass(20);
    CHECK_OK(MPI_T_pvar_start(meters.session, handle));
    pass(300);
    CHECK_OK(MPI_T_pvar_readreset(meters.session, handle, &value));
    CHECK_EQUAL(value, 1301);
    pass(4);
    CHECK_EQUAL(reading(&meters, name), 4);
}

/* Only the sender's limit matters. */
static void test_queues(int limit)
{
    CHECK_OK(change_setting("HOLDFAST_EAGER_LIMIT", rank ? 0 : limit));
    CHECK_OK(change_setting("HOLDFAST_NETWORK_EAGER_LIMIT", rank ? 0 : limit));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    reset();
    MPI_Request request;
    if (!rank) {
        CHECK_OK(MPI_Send(bytes, limit, MPI_CHAR, 1, 1, MPI_COMM_WORLD));
        CHECK_OK(MPI_Isend(bytes, limit + 1, MPI_CHAR, 1, 2, MPI_COMM_WORLD, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQUAL(reading(&meters, "rendezvous_sent"), 1);
        return;
    }
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_CHAR, 0, 3, MPI_COMM_WORLD, &request));
    CHECK_OK(MPI_Probe(0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_EQUAL(reading(&meters, "posted_receives"), 1);
    CHECK_EQUAL(reading(&meters, "unexpected_messages"), 2);
    CHECK_EQUAL(reading(&meters, "unexpected_bytes"), limit);
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Recv(bytes, LONGEST, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_EQUAL(reading(&meters, "posted_receives") + reading(&meters, "unexpected_bytes"), 0);
    CHECK_OK(MPI_Recv(bytes, LONGEST, MPI_CHAR, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

/* Rank 0 answers later and later, until rank 1 has slept. */
static void test_sleeping(void)
{
    reset();
    for (int slept = 0, delay_us = 1000; !slept; delay_us *= 2) {
        if (!rank)
            usleep((unsigned)delay_us);
        pass(1);
        slept = reading(&meters, "sleeps") > 0;
        CHECK_EQUAL(seconds_in(&meters, "sleep_time") > 0, slept);
        CHECK_OK(MPI_Bcast(&slept, 1, MPI_INT, 1, MPI_COMM_WORLD));
    }
}

/* The ranks' elements alternate. One rank writes them all, unless single ones count as long runs. */
static void test_files(int long_run, int written)
{
    CHECK_OK(change_setting("HOLDFAST_IO_LONG_RUN", rank ? 12345 : long_run));
    MPI_File file = open_temporary(MPI_COMM_WORLD, "counted", MPI_INFO_NULL);
    CHECK_OK(view_strided(file, rank, 2, MPI_SHORT, "native"));
    reset();
    CHECK_OK(MPI_File_write_all(file, bytes, 50, MPI_SHORT, MPI_STATUS_IGNORE));
    CHECK_EQUAL(reading(&meters, "file_bytes_written"), written);
    CHECK_OK(change_setting("HOLDFAST_IO_CHEAP_GAP", long_run));
    CHECK_OK(MPI_File_read_at(file, 0, bytes, 50, MPI_SHORT, MPI_STATUS_IGNORE));
    CHECK(reading(&meters, "file_bytes_read") >= 100);
    CHECK(long_run || reading(&meters, "file_bytes_read") == 100);
    CHECK_OK(MPI_File_close(&file));
}

static void test_checkpoints(void)
{
    MPI_Win win;
    MPI_Count version;
    CHECK_OK(MPI_Win_create(bytes, 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    double start = MPI_Wtime();
    CHECK_OK(MPIX_Win_checkpoint(win, "counted", &version));
    double time = seconds_in(&meters, "checkpoint_time");
    CHECK(reading(&meters, "checkpoints") == 1 && time > 0 && time <= MPI_Wtime() - start);
    CHECK_OK(MPI_Win_free(&win));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    start_tools();
    meters = start_meters();
    test_totals();
    test_starting_and_stopping();
    test_queues(0);
    test_queues(100);
    test_queues(1 << 20);
    test_sleeping();
    enter_scratch();
    test_files(3, rank ? 0 : 200);
    test_files(0, 100);
    leave_scratch(MPI_COMM_WORLD);
    test_checkpoints();
    CHECK_OK(MPI_T_finalize());
    return finish();
}
