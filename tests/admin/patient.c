/* Jobs of four ranks that look hung and are not, and a few that hang only in part, each in the way that its argument
 * names. Every rank prints "ready" first. A rank is slow until SIGUSR1, or for the milliseconds of a second argument.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/ucx_leaks.h"

static int rank, value;
static long slow_ms;
static sigset_t release;

static void ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* Calls `step`, unless that is NULL, every 10 ms. */
static void be_slow(void (*step)(void))
{
    for (long ms = 0; (!slow_ms || ms < slow_ms) && sigtimedwait(&release, NULL, &(struct timespec){0, 10000000}) < 0;
         ms += 10)
        if (step)
            step();
}

static void probe(void)
{
    MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

static void send_to(int target, MPI_Comm comm)
{
    MPI_Send(&rank, 1, MPI_INT, target, 0, comm);
}

static void receive_from(int source, MPI_Comm comm)
{
    MPI_Recv(&value, 1, MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);
}

static void make_type(void)
{
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_free(&type);
}

/* Rank 2 makes the same calls again and again, none of which polls or sends. */
static void local_calls(void)
{
    ready();
    if (rank == 2)
        be_slow(make_type);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void all_compute(void)
{
    ready();
    be_slow(NULL);
}

static void late_for_finalize(void)
{
    ready();
    if (rank == 3)
        be_slow(NULL);
}

static void *send_late(void *unused)
{
    be_slow(NULL);
    send_to(rank ^ 2, MPI_COMM_WORLD);
    return unused;
}

/* The main threads wait for each other. */
static void threads(void)
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, send_late, NULL), 0);
    ready();
    receive_from(rank ^ 2, MPI_COMM_WORLD);
    pthread_join(thread, NULL);
}

/* Rank 0 could hear from 1, which waits for it, or from 2, which makes no call, but hears from 3. */
static void any_source(void)
{
    ready();
    if (rank < 2)
        receive_from(rank ? 0 : MPI_ANY_SOURCE, MPI_COMM_WORLD);
    else
        be_slow(rank == 3 ? probe : NULL);
    if (rank % 3 == 0)
        send_to(rank ? 0 : 1, MPI_COMM_WORLD);
}

/* Ranks 0 and 1 wait for each other, but rank 0 may hear from 3 instead. */
static void any_request(void)
{
    MPI_Request requests[2];
    int values[2];
    ready();
    if (rank == 0) {
        for (int i = 0; i < 2; i++)
            MPI_Irecv(&values[i], 1, MPI_INT, 1 + 2 * i, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitany(2, requests, &value, MPI_STATUS_IGNORE);
        send_to(1, MPI_COMM_WORLD);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else if (rank % 2) {
        if (rank == 1)
            receive_from(0, MPI_COMM_WORLD);
        else
            be_slow(probe);
        send_to(0, MPI_COMM_WORLD);
    }
}

/* Each has a receive posted, and works between polls, but rank 0 does not even poll. */
static void polling(void)
{
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, (rank + 1) % 4, 0, MPI_COMM_WORLD, &request);
    ready();
    be_slow(rank ? probe : NULL);
    send_to((rank + 3) % 4, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 1 waits for a lock on rank 0, which waits for rank 1. The lock is rank 3's. */
static void held_lock(void)
{
    MPI_Win win;
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (rank == 3)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    ready();
    if (rank == 3)
        be_slow(probe);
    if (rank == 1 || rank == 2)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    if (rank) {
        MPI_Win_unlock(0, win);
        send_to(0, MPI_COMM_WORLD);
    }
    for (int other = 1; rank == 0 && other < 4; other++)
        receive_from(other, MPI_COMM_WORLD);
    MPI_Win_free(&win);
}

static void collective_write(void)
{
    MPI_File file;
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    ready();
    if (rank == 3)
        be_slow(probe);
    CHECK_OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_close(&file));
}

/* All four wait for their child. */
static void spawned(void)
{
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        char time[24];
        snprintf(time, sizeof time, "%ld", slow_ms);
        MPI_Comm_spawn(program_invocation_name, (char *[]){"spawned", time, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &other, MPI_ERRCODES_IGNORE);
        ready();
        receive_from(MPI_ANY_SOURCE, other);
    } else {
        be_slow(probe);
        for (int parent = 0; parent < 4; parent++)
            send_to(parent, other);
    }
    MPI_Comm_disconnect(&other);
}

/* Two jobs meet through a file. All ranks of the first wait for the second: to connect, and then to send. */
static void connected(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;
    if (readlink("port", port, sizeof port - 1) < 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            MPI_Open_port(MPI_INFO_NULL, port);
            CHECK_EQUAL(symlink(port, "port"), 0);
        }
        ready();
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        receive_from(rank % 2 ? rank : MPI_ANY_SOURCE, other);
    } else {
        be_slow(NULL);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        be_slow(probe);
        send_to(rank, other);
    }
    MPI_Comm_disconnect(&other);
}

/* Enough for the connections to be made, and for UCX to take over. */
static void warm_up(void)
{
    for (int i = 0; i < 300; i++, usleep(1000))
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 3 - rank, 0, 3 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 sends to rank 3 once it is released, and all wait for the answer. */
static void in_flight(void)
{
    warm_up();
    MPI_Barrier(MPI_COMM_WORLD);
    ready();
    if (rank == 0) {
        be_slow(probe);
        send_to(3, MPI_COMM_WORLD);
        puts("sent");
        receive_from(3, MPI_COMM_WORLD);
    } else if (rank == 3) {
        receive_from(0, MPI_COMM_WORLD);
        send_to(0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Ranks 0 and 1 wait for each other until rank 2 revokes. */
static void revoked(void)
{
    return_errors();
    ready();
    if (rank < 2)
        receive_from(1 - rank, MPI_COMM_WORLD);
    if (rank == 2) {
        be_slow(probe);
        MPIX_Comm_revoke(MPI_COMM_WORLD);
    }
}

/* Ranks 3 and then 2 hang while rank 0 waits for any. Rank 1 waits for rank 0. */
static void workers_hang(void)
{
    return_errors();
    ready();
    if (rank == 2)
        CHECK(MPI_Recv(&value, 1, MPI_INT, 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    if (rank >= 2)
        pause();
    for (int failed = 0; rank == 0 && failed < 2;) {
        CHECK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
        MPIX_Comm_ack_failed(MPI_COMM_WORLD, 4, &failed);
    }
    (rank ? receive_from : send_to)(1 - rank, MPI_COMM_WORLD);
}

/* Rank 3 hangs in the job's first run. */
static void hangs_once(void)
{
    const char *restarts = getenv("HOLDFAST_RESTARTS");
    ready();
    if (rank == 3 && restarts && !strcmp(restarts, "0"))
        pause();
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Ranks 2 and 3 deadlock once they are released, whatever has become of the others. */
static void late_deadlock(void)
{
    ready();
    if (rank >= 2) {
        be_slow(NULL);
        receive_from(5 - rank, MPI_COMM_WORLD);
    }
    while (rank < 2)
        pause();
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* Neither a thread that may not call MPI, nor the library's own work on a window, can end this deadlock. */
static void hybrid_deadlock(void)
{
    MPI_Win win;
    CHECK_EQUAL(pthread_create(&(pthread_t){0}, NULL, idle, NULL), 0);
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    warm_up();
    receive_from(3 - rank, MPI_COMM_WORLD);
}

static void alone(void)
{
    receive_from(0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"local-calls", local_calls},
                {"computing", all_compute},
                {"finalize", late_for_finalize},
                {"threads", threads},
                {"any-source", any_source},
                {"any-request", any_request},
                {"polling", polling},
                {"lock", held_lock},
                {"file", collective_write},
                {"spawned", spawned},
                {"connected", connected},
                {"in-flight", in_flight},
                {"revoked", revoked},
                {"workers-hang", workers_hang},
                {"hangs-once", hangs_once},
                {"late-deadlock", late_deadlock},
                {"alone", alone},
                {"hybrid", hybrid_deadlock}};
    sigaddset(&release, SIGUSR1);
    sigprocmask(SIG_BLOCK, &release, NULL);
    slow_ms = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    MPI_Init_thread(&argc, &argv, strcmp(argv[1], "threads") ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE, &value);
    rank = rank_in(MPI_COMM_WORLD);
    size_t at = 0;
    while (at < sizeof ways / sizeof *ways && strcmp(ways[at].name, argv[1]))
        at++;
    CHECK(at < sizeof ways / sizeof *ways);
    printf("rank %d is process %d\n", rank, getpid());
    ways[at].run();
    return finish();
}
