/* 100,000 live communicators; and a million made and freed, with neither the rank nor its daemon growing. */
// RUN: -n 2 -- 100000 100000
// RUN: -n 1 -- 0 1000000
#include <malloc.h>
#include <unistd.h>

#include "tests/mpi/comm/common.h"

enum { SLACK_BYTES = 512 * 1024 };

/* mpiexec's ranks are their daemon's children. Zero under a sanitizer, whose own memory grows with time. */
static long daemon_bytes(void)
{
#ifdef __SANITIZE_ADDRESS__
    return 0;
#else
    char path[64], line[128];
    snprintf(path, sizeof path, "/proc/%d/statm", getppid());
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
#endif
}

static long heap_bytes(void)
{
#ifdef __SANITIZE_ADDRESS__
    extern size_t __sanitizer_get_current_allocated_bytes(void);
    return (long)__sanitizer_get_current_allocated_bytes();
#else
    return (long)(mallinfo2().uordblks + mallinfo2().hblkhd);
#endif
}

static void pass_round(MPI_Comm comm, int value)
{
    int rank = rank_in(comm), size = size_of(comm), got;
    CHECK_OK(MPI_Sendrecv(&value, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm,
                          MPI_STATUS_IGNORE));
    CHECK_EQUAL(got, value);
}

static void make_and_free(int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;
        CHECK_OK(i % 4 ? MPI_Comm_dup(MPI_COMM_WORLD, &comm) : MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm));
        if (i % 8 == 0)
            pass_round(comm, i);
        CHECK_OK(MPI_Comm_free(&comm));
    }
}

/* A rank remembers each revoked communicator, to drop late messages, but in a few bytes. */
static void revoke_and_free(int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;
        CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
        CHECK_OK(MPIX_Comm_revoke(comm));
        CHECK_OK(MPI_Comm_free(&comm));
    }
}

static void keep_alive(int count)
{
    MPI_Comm *comms = calloc((size_t)count + 1, sizeof *comms);
    for (int i = 0; i < count; i++)
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]));
    for (int i = 0; i < count; i += 97)
        pass_round(comms[i], i);
    for (int i = 0; i < count; i++)
        CHECK_OK(MPI_Comm_free(&comms[i]));
    free(comms);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    make_and_free(1000);
    long heap = heap_bytes(), daemon = daemon_bytes();
    make_and_free((int)strtol(argv[2], NULL, 10));
    CHECK(heap_bytes() < heap + SLACK_BYTES);
    keep_alive((int)strtol(argv[1], NULL, 10));
    CHECK(daemon_bytes() < daemon + SLACK_BYTES);
    /* Revokes make the daemon allocate, so none may start while another rank still measures it. */
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    heap = heap_bytes();
    revoke_and_free(20000);
    CHECK(heap_bytes() < heap + SLACK_BYTES);
    return finish();
}
