/* Simulates heat spreading through a square plate with one hot edge, and survives the loss of ranks and nodes.
 *
 *     mpiexec -n 8 --virtual-nodes 4 --on-failure continue --inject node=2@1s heat [ROWS [STEPS [SECONDS]]]
 *
 * Each rank updates a band of rows. Every so often each rank saves its band, and sends a copy to the rank half-way
 * round the ring of ranks, which is on another node. After a failure the survivors shrink their communicator, divide
 * the plate among themselves again, and go back to the last save. A cell gets the same arithmetic whichever rank holds
 * it, so the answer is the same to the last bit. SECONDS slows the run to at least that long, which leaves time to kill
 * a rank or a node. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS_PER_SAVE = 100, MOST_ROWS = 10000 };
static const double HOT_EDGE = 100;

/* A band holds rows `first` to `first + count - 1` of the plate. It also has a ghost row above and below, which is
 * either a copy of a neighbour's row or the plate's edge. */
struct band {
    int first, count;
    double *cells;
};

struct save {
    int step;
    struct band own, copy;
};

static int rows = 256, steps = 2000;
static double seconds;
static MPI_Comm comm;
static int rank, size;
static struct band plate, scratch;
static struct save saved;

static void *allocate(size_t count, size_t each)
{
    void *memory = calloc(count, each);
    if (!memory) {
        perror("heat");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return memory;
}

/* Returns the band's row number `index`. Rows -1 and `count` are the ghost rows. */
static double *row(const struct band *band, int index)
{
    return band->cells + (size_t)(index + 1) * rows;
}

static struct band cold_band_of(int owner)
{
    int first = (int)((long)rows * owner / size), count = (int)((long)rows * (owner + 1) / size) - first;
    struct band band = {first, count, allocate((size_t)(count + 2) * rows, sizeof(double))};
    for (int column = 0; !first && column < rows; column++)
        row(&band, -1)[column] = HOT_EDGE;
    return band;
}

static void discard(struct save *save)
{
    free(save->own.cells);
    free(save->copy.cells);
}

/* This function and the bool functions below return true if their MPI calls succeeded. */
static bool swap(const double *out, int out_rows, int to, double *in, int in_rows, int from)
{
    return MPI_Sendrecv(out, out_rows * rows, MPI_DOUBLE, to, 0, in, in_rows * rows, MPI_DOUBLE, from, 0, comm,
                        MPI_STATUS_IGNORE) == MPI_SUCCESS;
}

static bool take_step(void)
{
    int above = rank ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    if (!swap(row(&plate, 0), 1, above, row(&plate, plate.count), 1, below) ||
        !swap(row(&plate, plate.count - 1), 1, below, row(&plate, -1), 1, above))
        return false;
    for (int i = 0; i < plate.count; i++) {
        const double *up = row(&plate, i - 1), *here = row(&plate, i), *down = row(&plate, i + 1);
        for (int j = 1; j < rows - 1; j++)
            row(&scratch, i)[j] = (up[j] + down[j] + here[j - 1] + here[j + 1]) / 4;
    }
    struct band old = plate;
    plate = scratch;
    scratch = old;
    return true;
}

/* Returns whether every rank succeeded, since a failure may be seen by only some ranks. A rank that saw one revokes the
 * communicator, which unblocks the ranks that wait for it. The agreement then gives all the same answer. */
static bool everyone_succeeded(bool succeeded)
{
    int flag = succeeded;
    if (!succeeded)
        MPIX_Comm_revoke(comm);
    return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

/* Takes `count` steps, and then saves the band. The previous save is kept until every rank has the new one. */
static bool advance(int count)
{
    bool succeeded = true;
    for (int i = 0; i < count && succeeded; i++)
        succeeded = take_step();
    int to = (rank + size / 2) % size, from = (rank + size - size / 2) % size;
    struct save next = {saved.step + count, cold_band_of(rank), cold_band_of(from)};
    memcpy(row(&next.own, 0), row(&plate, 0), sizeof(double) * plate.count * rows);
    succeeded = succeeded && swap(row(&plate, 0), plate.count, to, row(&next.copy, 0), next.copy.count, from);
    succeeded = everyone_succeeded(succeeded);
    discard(succeeded ? &saved : &next);
    if (succeeded)
        saved = next;
    return succeeded;
}

/* Gathers the last save of the whole plate into `whole` on every rank. After the cells comes a flag for each row, which
 * is 1 if some rank still had the row. A rank contributes 0 for the rows that it lacks, and temperatures are never
 * negative, so MPI_MAX picks the saved values. A larger program would send each row only to its new owner. */
static bool collect(double *whole)
{
    double *found = whole + (size_t)rows * rows;
    const struct band *held[] = {&saved.own, &saved.copy};
    memset(whole, 0, sizeof(double) * rows * (rows + 1));
    for (int k = 0; k < 2; k++) {
        for (int i = 0; i < held[k]->count; i++) {
            memcpy(whole + (size_t)(held[k]->first + i) * rows, row(held[k], i), sizeof(double) * rows);
            found[held[k]->first + i] = 1;
        }
    }
    return everyone_succeeded(MPI_Allreduce(MPI_IN_PLACE, whole, rows * (rows + 1), MPI_DOUBLE, MPI_MAX, comm) ==
                              MPI_SUCCESS);
}

static void share_out(const double *whole)
{
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    free(plate.cells);
    free(scratch.cells);
    plate = cold_band_of(rank);
    scratch = cold_band_of(rank);
    memcpy(row(&plate, 0), whole + (size_t)plate.first * rows, sizeof(double) * plate.count * rows);
}

static void recover(double *whole)
{
    int size_before = size;
    do {
        MPI_Comm broken = comm;
        MPIX_Comm_shrink(broken, &comm);
        if (broken != MPI_COMM_WORLD)
            MPI_Comm_free(&broken);
    } while (!collect(whole));
    bool complete = true;
    for (int i = 0; i < rows; i++)
        complete &= whole[(size_t)rows * rows + i] != 0;
    /* If both a band and its copy were lost, start again from step 0. */
    if (!complete) {
        memset(whole, 0, sizeof(double) * rows * rows);
        discard(&saved);
        saved = (struct save){0};
    }
    share_out(whole);
    if (!rank)
        printf("heat: lost %d of %d ranks; the other %d go back to step %d\n", size_before - size, size_before, size,
               saved.step);
}

static void print_answer(const double *whole)
{
    double sum = 0;
    uint64_t checksum = 0, bits;
    for (size_t i = 0; i < (size_t)rows * rows; i++) {
        sum += whole[i];
        memcpy(&bits, &whole[i], sizeof bits);
        checksum = (checksum ^ bits) * 0x100000001b3u;
    }
    printf("heat: answer after %d steps: mean temperature %.12f, checksum %016llx\n", steps, sum / rows / rows,
           (unsigned long long)checksum);
}

static bool read_arguments(int argc, char **argv)
{
    char extra;
    return argc <= 4 && (argc <= 1 || sscanf(argv[1], "%9d%c", &rows, &extra) == 1) &&
           (argc <= 2 || sscanf(argv[2], "%9d%c", &steps, &extra) == 1) &&
           (argc <= 3 || sscanf(argv[3], "%lf%c", &seconds, &extra) == 1) && rows >= size && rows <= MOST_ROWS &&
           steps > 0 && seconds >= 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    comm = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (!read_arguments(argc, argv)) {
        if (!rank)
            fprintf(stderr, "usage: heat [ROWS [STEPS [SECONDS]]], with %d to %d rows\n", size, MOST_ROWS);
        MPI_Finalize();
        return 2;
    }
    double *whole = allocate((size_t)rows * (rows + 1), sizeof(double)), start = MPI_Wtime();
    share_out(whole);
    if (!rank)
        printf("heat: %d x %d cells on %d ranks\n", rows, rows, size);
    for (bool done = false; !done;) {
        int left = steps - saved.step;
        bool succeeded = left ? advance(left < STEPS_PER_SAVE ? left : STEPS_PER_SAVE) : (done = collect(whole));
        if (!succeeded)
            recover(whole);
        while (MPI_Wtime() - start < seconds * saved.step / steps)
            usleep(1000);
    }
    if (!rank)
        print_answer(whole);
    free(whole);
    MPI_Finalize();
    return 0;
}
