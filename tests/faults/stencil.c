/* Heat on a ring of strips, for tests/faults/test_stencil.py: stencil restart|repair STEPS
 *
 * With 0 steps it runs until the file `stop` exists. Each rank writes the step and a hash of the whole grid to a file
 * of its own at the end. The file `panel` is shared with the test, which sets traps there and watches the ranks. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/support/faults.h"

enum { ROWS = 32, COLUMNS = 64, STEPS_PER_VERSION = 4, STEP_PAUSE_US = 25000 };
enum phase { COMPUTE = 1, CHECKPOINT, RESTORE, REPAIR };

/* All fields have 32 bits, as the test reads them. */
struct panel {
    /* The next process to enter this phase takes the trap, and stops a moment later, with its daemon if asked. */
    atomic_int trap, with_daemon, delay_us;
    atomic_int victim, victim_phase, victim_host;
    atomic_int version, wrong;
};

static struct {
    int64_t step;
    double grid[ROWS + 2][COLUMNS];
} state;

static struct panel *panel;
static volatile sig_atomic_t phase, stops_daemon, host;
static timer_t trap_timer;
static int64_t last_step;

static void spring_trap(int number)
{
    (void)number;
    if (stops_daemon)
        kill(getppid(), SIGSTOP);
    panel->victim_phase = phase;
    panel->victim_host = host;
    panel->victim = getpid();
    raise(SIGSTOP);
}

static void enter(enum phase next)
{
    phase = next;
    if (!atomic_compare_exchange_strong(&panel->trap, &(int){next}, 0))
        return;
    stops_daemon = panel->with_daemon;
    CHECK(!timer_settime(trap_timer, 0, &(struct itimerspec){.it_value.tv_nsec = panel->delay_us * 1000L + 1}, NULL));
}

/* An abort alone could be taken for one more fault. */
static void require(int condition, const char *what)
{
    if (condition)
        return;
    panel->wrong = 1;
    fprintf(stderr, "stencil: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 3);
}

static void begin(int rank)
{
    state.step = 0;
    for (int row = 0; row < ROWS + 2; row++)
        for (int column = 0; column < COLUMNS; column++)
            state.grid[row][column] = (rank * ROWS + row) * 37 % 101 + column / 7.0;
}

/* A source that moves keeps the grid from settling, so no wrong step is ever smoothed away. */
static int advance(MPI_Comm comm, int rank, int size)
{
    static double next[ROWS + 2][COLUMNS];
    int above = (rank + size - 1) % size, below = (rank + 1) % size;
    int error = MPI_Sendrecv(state.grid[1], COLUMNS, MPI_DOUBLE, above, 0, state.grid[ROWS + 1], COLUMNS, MPI_DOUBLE,
                             below, 0, comm, MPI_STATUS_IGNORE);
    if (error || (error = MPI_Sendrecv(state.grid[ROWS], COLUMNS, MPI_DOUBLE, below, 1, state.grid[0], COLUMNS,
                                       MPI_DOUBLE, above, 1, comm, MPI_STATUS_IGNORE)))
        return error;
    for (int row = 1; row <= ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            next[row][column] =
                0.96 * state.grid[row][column] +
                0.01 * (state.grid[row - 1][column] + state.grid[row + 1][column] +
                        state.grid[row][(column + 1) % COLUMNS] + state.grid[row][(column + COLUMNS - 1) % COLUMNS]);
    next[1 + state.step % ROWS][state.step * 7 % COLUMNS] += (double)(state.step % 13);
    memcpy(state.grid, next, sizeof next);
    state.step++;
    return MPI_SUCCESS;
}

static int restore(MPI_Comm comm, MPI_Win win)
{
    MPI_Count version, committed = panel->version;
    enter(RESTORE);
    int error = MPIX_Win_restore(win, "heat", &version);
    enter(COMPUTE);
    int64_t bounds[] = {state.step, -state.step};
    if (error || (error = MPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_INT64_T, MPI_MAX, comm)))
        return error;
    require(bounds[0] == -bounds[1], "the ranks restored different steps");
    require(state.step == version * STEPS_PER_VERSION, "the restored data is not that of its version");
    require(version >= committed, "a committed version was lost");
    return MPI_SUCCESS;
}

static int run_to_next_version(MPI_Comm comm, MPI_Win win, int rank, int size, int *done)
{
    int error = MPI_SUCCESS;
    for (int step = 0; step < STEPS_PER_VERSION && !error; step++) {
        enter(COMPUTE);
        error = advance(comm, rank, size);
        if (!last_step)
            usleep(STEP_PAUSE_US);
    }
    if (!error && !last_step) {
        MPI_Count version;
        enter(CHECKPOINT);
        error = MPIX_Win_checkpoint(win, "heat", &version);
        enter(COMPUTE);
        if (!error && version > panel->version)
            panel->version = (int)version;
    }
    *done = last_step ? state.step >= last_step : !access("stop", F_OK);
    return error ? error : MPI_Allreduce(MPI_IN_PLACE, done, 1, MPI_INT, MPI_LOR, comm);
}

static int compute(MPI_Comm comm, uint64_t *hash)
{
    int rank, size, done = 0;
    MPI_Win win;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    begin(rank);
    int error = MPI_Win_create(&state, sizeof state, 1, MPI_INFO_NULL, comm, &win);
    if (error)
        return error;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    if (!last_step)
        error = restore(comm, win);
    while (!error && !done)
        error = run_to_next_version(comm, win, rank, size, &done);
    if (error) {
        MPIX_Comm_revoke(comm);
        MPIX_Win_revoke(win);
    }
    MPI_Win_free(&win);
    *hash = (uint64_t)rank;
    for (size_t i = 0; i < ROWS * sizeof state.grid[0]; i++)
        *hash = (*hash ^ ((const uint8_t *)state.grid)[sizeof state.grid[0] + i]) * 0x100000001b3u;
    return error ? error : MPI_Allreduce(MPI_IN_PLACE, hash, 1, MPI_UINT64_T, MPI_BXOR, comm);
}

static int everyone_succeeded(MPI_Comm comm, int error, int repairs)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(error, text, &(int){0});
    require(!error || (repairs && (error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_REVOKED)), text);
    int flag = !error;
    if (error)
        MPIX_Comm_revoke(comm);
    return !repairs || (MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int repairs = !strcmp(argv[1], "repair"), rank;
    last_step = strtoll(argv[2], NULL, 10);
    panel = mmap(NULL, sizeof *panel, PROT_READ | PROT_WRITE, MAP_SHARED, open("panel", O_RDWR), 0);
    CHECK(panel != MAP_FAILED);
    const char *node = getenv("HOLDFAST_NODE");
    host = node[strlen(node) - 1] - '0';
    signal(SIGALRM, spring_trap);
    CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &trap_timer));
    MPI_Comm comm;
    uint64_t hash = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (repairs)
        enter(REPAIR);
    require(!MPIX_Comm_rejoin(&comm), "rejoin failed");
    comm = comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm;
    enter(COMPUTE);
    while (!everyone_succeeded(comm, compute(comm, &hash), repairs)) {
        MPI_Comm broken = comm;
        enter(REPAIR);
        require(!MPIX_Comm_repair(broken, &comm), "repair failed");
        enter(COMPUTE);
        if (broken != MPI_COMM_WORLD)
            MPI_Comm_free(&broken);
    }
    char name[32];
    MPI_Comm_rank(comm, &rank);
    snprintf(name, sizeof name, "result.%d", rank);
    FILE *result = fopen(name, "w");
    CHECK(result && fprintf(result, "%" PRId64 " %" PRIx64 "\n", state.step, hash) > 0 && !fclose(result));
    return MPI_Finalize();
}
