/* Jobs of four ranks that hang, each in the way that its argument names. Every rank prints "ready" first.
 * SIGUSR1 sends a straggler on its way, so that a test can see the job finish after it has been looked into. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"

static int rank, size, value, result;
static sigset_t release;

static void ready(void)
{
    puts("ready");
}

static void straggle(void)
{
    sigwait(&release, &(int){0});
}

static void receive_from(int source, int tag)
{
    MPI_Recv(&value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void late_for_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    ready();
    if (rank == 2)
        straggle();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void skipped_barrier(void)
{
    ready();
    if (rank != 3)
        MPI_Barrier(MPI_COMM_WORLD);
}

/* Ranks 1 and 3 share a communicator, in which their order is reversed. The others are done. */
static void late_in_a_part(void)
{
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &part);
    MPI_Comm_set_name(part, rank % 2 ? "odd\033[2J" : "even");
    ready();
    if (rank != 1)
        straggle();
    MPI_Allreduce(&value, &result, 1, MPI_INT, MPI_SUM, part);
    MPI_Comm_free(&part);
}

static void late_for_agreement(void)
{
    ready();
    if (rank == 1)
        straggle();
    MPIX_Comm_agree(MPI_COMM_WORLD, &value);
}

static void poll_until_done(MPI_Request *request)
{
    for (int done = 0; !done; usleep(2000))
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

static void late_for_polled_barrier(void)
{
    MPI_Request request;
    ready();
    if (rank == 3)
        straggle();
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    poll_until_done(&request);
}

/* Rank 1 only waits behind the cycle 0, 3, 2. */
static void receive_cycle(void)
{
    ready();
    receive_from((int[]){3, 0, 0, 2}[rank], 7);
}

static void polled_cycle(void)
{
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, &request);
    ready();
    poll_until_done(&request);
}

/* Ranks 0 and 3 send to each other. Ranks 1 and 2 are in a barrier that both are missing from. */
static void send_cycle(void)
{
    ready();
    if (rank % 3 == 0)
        MPI_Ssend(&value, 1, MPI_INT, 3 - rank, 5, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void wrong_tag(void)
{
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 3, 8, MPI_COMM_WORLD);
    ready();
    if (rank == 3)
        receive_from(0, 9);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 3 can still send to rank 0, which the others wait for. */
static void any_source(void)
{
    ready();
    if (rank == 3) {
        straggle();
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else {
        receive_from(rank ? 0 : MPI_ANY_SOURCE, 0);
    }
    for (int other = 1; rank == 0 && other < 3; other++)
        MPI_Send(&value, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
}

static void mismatch(void)
{
    ready();
    if (rank == 3)
        straggle();
    else if (rank == 1)
        MPI_Bcast(&value, 1, MPI_INT, 3, MPI_COMM_WORLD);
    else
        MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 3 holds the lock on rank 0. */
static void held_lock(void)
{
    MPI_Win win;
    void *base;
    MPI_Win_allocate(1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_set_name(win, "halo");
    if (rank == 3)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    ready();
    if (rank == 3)
        straggle();
    else if (rank)
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    if (rank)
        MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
}

/* Never hangs. Communicators come and go under the eyes of the library's thread, until rank 0 is released. */
static void churn(void)
{
    ready();
    for (int stop = 0; !stop;) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Sendrecv(&value, 1, MPI_INT, (rank + 1) % size, 0, &result, 1, MPI_INT, (rank + size - 1) % size, 0, copy,
                     MPI_STATUS_IGNORE);
        stop = rank == 0 && sigtimedwait(&release, NULL, &(struct timespec){.tv_nsec = 200000}) > 0;
        MPI_Bcast(&stop, 1, MPI_INT, 0, copy);
        MPI_Comm_free(&copy);
    }
}

static void many_communicators(void)
{
    enum { COUNT = 20000 };
    static MPI_Comm copies[COUNT];
    for (int i = 0; rank == 0 && i < COUNT; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &copies[i]);
    ready();
    straggle();
    for (int i = 0; rank == 0 && i < COUNT; i++)
        MPI_Comm_free(&copies[i]);
}

/* Once a rank has been killed, the others revoke the world and shrink it. */
static void survivors(void)
{
    MPI_Comm shrunk;
    return_errors();
    ready();
    receive_from(MPI_ANY_SOURCE, 0);
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk);
    puts("shrunk");
    straggle();
    MPI_Comm_free(&shrunk);
}

/* Ranks 1 and 2 finalize, and 3 waits for 0, which has two windows and two children. One of those exits. */
static void every_state(void)
{
    MPI_Comm children;
    MPI_Win wins[2];
    MPI_Comm_get_parent(&children);
    if (children == MPI_COMM_NULL && rank == 0) {
        MPI_Comm_spawn(program_invocation_name, (char *[]){"leave", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                       &children, MPI_ERRCODES_IGNORE);
        MPI_Comm_spawn(program_invocation_name, (char *[]){"states", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                       &children, MPI_ERRCODES_IGNORE);
        for (int i = 0; i < 2; i++) {
            MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_SELF, &wins[i]);
            MPI_Win_set_name(wins[i], i ? "second" : "first");
        }
    }
    ready();
    if (rank == 3)
        receive_from(0, 0);
    if (rank)
        MPI_Finalize();
    straggle();
}

static void leave(void)
{
    exit(MPI_Finalize());
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"barrier", late_for_barrier},
                {"skipped", skipped_barrier},
                {"part", late_in_a_part},
                {"agree", late_for_agreement},
                {"polled-barrier", late_for_polled_barrier},
                {"receive-cycle", receive_cycle},
                {"polled-cycle", polled_cycle},
                {"send-cycle", send_cycle},
                {"wrong-tag", wrong_tag},
                {"any-source", any_source},
                {"mismatch", mismatch},
                {"lock", held_lock},
                {"churn", churn},
                {"many", many_communicators},
                {"states", every_state},
                {"leave", leave},
                {"survivors", survivors}};
    sigaddset(&release, SIGUSR1);
    sigprocmask(SIG_BLOCK, &release, NULL);
    MPI_Init(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    size_t at = 0;
    while (at < sizeof ways / sizeof *ways && strcmp(ways[at].name, argv[1]))
        at++;
    CHECK(at < sizeof ways / sizeof *ways);
    ways[at].run();
    return finish();
}
