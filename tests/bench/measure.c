/* measure PROCESSORS [ROW]...: prints "ROW MICROSECONDS DISTANCE" for each row, the median over batches of the time
 * that one operation takes at the slowest rank, and that of a cache line's round trip. PROCESSORS is a list such as
 * 0,1. Threads are asked for if the first row is one of theirs. */
#include "tests/bench/measure.h"

#include <sched.h>
#include <string.h>

enum { FEWEST_BATCHES = 5, MOST_BATCHES = 21, ALIKE_FACTOR = 2 };
static const double SHORTEST_BATCH_S = 0.003, ROW_BUDGET_S = 0.15;

int rank, size, length;
size_t sweep_bytes;
double *out, *in;
static int batch_number;
static double untimed_seconds, batch_seconds; /* the latter includes what is not timed */

void untimed(void (*work)(void))
{
    double start = MPI_Wtime();
    work();
    untimed_seconds += MPI_Wtime() - start;
}

double pattern(int of_rank, int index)
{
    return index % 1021 + batch_number + of_rank * 2000;
}

void check_pattern(const double *data, int of_rank)
{
    for (int i = 1; i < length; i++)
        CHECK_EQUAL(data[i], pattern(of_rank, i));
}

/* Test hosts share the processors, which launchers do not know; so each rank takes its own, if there are enough. */
static void bind_to_processor(char *list)
{
    cpu_set_t mine;
    int count = 0;
    CPU_ZERO(&mine);
    for (const char *word; (word = strsep(&list, ",")); count++)
        if (count == rank)
            CPU_SET(atoi(word), &mine);
    CHECK(size > count || !sched_setaffinity(0, sizeof mine, &mine));
    if (size == 2 && size <= count)
        open_distance();
}

static double time_batch(const struct row *row, long count)
{
    batch_number++;
    for (int i = 0; i < length; i++) {
        out[i] = pattern(rank, i);
        in[i] = -1;
    }
    if (row->fill)
        row->fill();
    MPI_Barrier(MPI_COMM_WORLD);
    untimed_seconds = 0;
    double seconds = MPI_Wtime();
    row->run(count);
    seconds = MPI_Wtime() - seconds;
    double slowest[] = {seconds - untimed_seconds, seconds};
    MPI_Allreduce(MPI_IN_PLACE, slowest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (row->check)
        row->check();
    batch_seconds = slowest[1];
    return slowest[0];
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_of(double *values, int count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

static int are_alike(double a, double b)
{
    return a <= b * ALIKE_FACTOR && b <= a * ALIKE_FACTOR;
}

/* Leaves out the batches that began or ended at another distance than most. */
static double median_seconds(const struct row *row, double *distance)
{
    double batches[MOST_BATCHES], distances[MOST_BATCHES + 1], sorted[MOST_BATCHES + 1], spent = 0;
    long count = 1;
    int done = 0, kept = 0;
    /* The first batch pays for connections and page faults, and one slow batch may be chance. */
    time_batch(row, count);
    for (int long_enough = 0; long_enough < 2; count *= long_enough ? 1 : 2) {
        time_batch(row, count);
        long_enough = batch_seconds < SHORTEST_BATCH_S ? 0 : long_enough + 1;
    }
    distances[0] = distance_seconds();
    for (; done < FEWEST_BATCHES || (done < MOST_BATCHES && spent < ROW_BUDGET_S); done++) {
        spent += batches[done] = time_batch(row, count);
        distances[done + 1] = distance_seconds();
    }
    *distance = median_of(memcpy(sorted, distances, (done + 1) * sizeof *sorted), done + 1);
    for (int i = 0; i < done; i++)
        if (are_alike(distances[i], *distance) && are_alike(distances[i + 1], *distance))
            batches[kept++] = batches[i];
    return median_of(batches, kept ? kept : done) / count;
}

static const struct row *find_row(const char *name, const struct row *const *lists)
{
    for (; *lists; lists++)
        for (const struct row *row = *lists; row->name; row++)
            if (strlen(row->name) == strcspn(name, ":") && !strncmp(row->name, name, strlen(row->name)))
                return row;
    return NULL;
}

static void measure(const char *name)
{
    static const struct row *const patterns[] = {exchange_rows, phase_rows, overlap_rows, NULL};
    static const struct row *const others[] = {message_rows,   collective_rows, window_rows,
                                               agreement_rows, sweep_rows,      floor_rows,
                                               file_rows,      checkpoint_rows, NULL};
    const struct row *a_pattern = find_row(name, patterns), *row = a_pattern ? a_pattern : find_row(name, others);
    if (!row)
        FAIL("there is no row %s", name);
    sweep_bytes = strchr(name, ':') ? strtoul(strchr(name, ':') + 1, NULL, 10) : 0;
    length = a_pattern && !row->length ? (int)(sweep_bytes / sizeof *out) : row->length;
    CHECK(!posix_memalign((void **)&out, 4096, (length + 1) * sizeof *out));
    CHECK(!posix_memalign((void **)&in, 4096, (length + 1) * sizeof *in));
    if (row->open)
        row->open();
    double distance, seconds = median_seconds(row, &distance);
    if (row->close)
        row->close();
    if (!rank)
        printf("%s %.4f %.4f\n", name, seconds * 1e6, distance * 1e6);
    fflush(stdout);
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    int level = argc > 2 && !strncmp(argv[2], "threads", strlen("threads")) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK(provided >= level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 2)
        bind_to_processor(argv[1]);
    for (int i = 2; i < argc; i++)
        measure(argv[i]);
    return MPI_Finalize();
}
