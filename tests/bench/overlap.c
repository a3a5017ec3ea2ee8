/* What MPI costs a program that also computes, or that has other threads. Only the time in MPI calls counts. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/bench/measure.h"

static const double LATE_S = 0.002;
/* The computation lasts as long as a transfer at this rate. */
static const double BYTES_PER_SECOND = 1e9;

static void compute_for(double seconds)
{
    for (double until = MPI_Wtime() + seconds; MPI_Wtime() < until;)
        continue;
}

static void be_late(void)
{
    compute_for(LATE_S);
}

/* The second allreduce can end only when the waiting ranks have left the first. */
static void sum_twice(void)
{
    for (int i = 0; i < 2; i++)
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void late_arrivals(long count)
{
    for (long i = 0; i < count; i++) {
        untimed(rank ? sum_twice : be_late);
        if (!rank)
            sum_twice();
    }
}

static void compute(void)
{
    compute_for((double)sweep_bytes / BYTES_PER_SECOND);
}

static void receive(void)
{
    MPI_Recv(in, length, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void overlapped_sends(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Request request;
        if (rank) {
            untimed(receive);
            continue;
        }
        MPI_Isend(out, length, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
        untimed(compute);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void check_received(void)
{
    if (rank)
        check_pattern(in, 0);
}

/* A sleep stands for a computation that leaves a core free. */
static void leave_core_free(void)
{
    usleep((useconds_t)((double)sweep_bytes / BYTES_PER_SECOND * 1e6));
}

static void overlapped_sums(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Request request;
        out[0] = (double)i;
        MPI_Iallreduce(out, in, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
        untimed(leave_core_free);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(in[0] == i * size);
    }
}

static atomic_int is_sending;
static pthread_t sender;

static void *send_long_message(void *unused)
{
    MPI_Send(out, length, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    is_sending = 0;
    return unused;
}

static void start_sender(void)
{
    is_sending = 1;
    CHECK(!pthread_create(&sender, NULL, send_long_message, NULL));
}

static double longest_probe_s;

static void probe_while_sending(void)
{
    start_sender();
    for (longest_probe_s = 0; is_sending; usleep(100)) {
        double start = MPI_Wtime();
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
        if (MPI_Wtime() - start > longest_probe_s)
            longest_probe_s = MPI_Wtime() - start;
    }
    CHECK(!pthread_join(sender, NULL));
}

/* The figure is the longest probe, so that much time is passed again on the clock. */
static void probes_beside_a_send(long count)
{
    for (long i = 0; i < count; i++) {
        untimed(rank ? receive : probe_while_sending);
        compute_for(rank ? 0 : longest_probe_s);
    }
}

const struct row overlap_rows[] = {
    {"late", 1, .run = late_arrivals},
    {"overlap-isend", .run = overlapped_sends, .check = check_received},
    {"overlap-iallreduce", .run = overlapped_sums},
    {"threads-beside", .run = probes_beside_a_send, .check = check_received},
    {0},
};
