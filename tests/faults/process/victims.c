/* Usage: victims DIRECTORY SPARED-NODE FAULT...
 *
 * Computes until every fault has struck, repairing its communicator whenever that fails. A fault is "rank:DELAY" or
 * "node:DELAY", in microseconds; any other is the test's to strike. A process takes one by making a file for it, as it
 * starts or between steps, so faults land in starts, restarts and repairs too. The first processes on the spared node
 * take none. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/time.h>

#include "tests/support/faults.h"

enum { STEPPED = 1, DONE = 2 };

static char **faults;
static const char *directory, *spared_node;
static pid_t daemon_pid;
static int doomed, untaken;

static void kill_daemon(int number)
{
    (void)number;
    kill(daemon_pid, SIGKILL);
}

static void strike_node_after_us(long delay_us)
{
    char path[64], name[32] = "";
    daemon_pid = getppid();
    snprintf(path, sizeof path, "/proc/%d/comm", daemon_pid);
    FILE *file = fopen(path, "r");
    die_if(!file || !fgets(name, sizeof name, file) || strcmp(name, "holdfastd\n") != 0);
    fclose(file);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = kill_daemon, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, delay_us + 1}}, NULL);
}

static void consider_next_fault(int may_die)
{
    const char *node = getenv("HOLDFAST_NODE");
    for (int i = 0; (untaken = faults[i] != NULL); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%d", directory, i);
        if (!access(path, F_OK))
            continue;
        int whole_node = *faults[i] == 'n', fd;
        if (doomed || !may_die || !strchr(faults[i], ':') || (whole_node && node && !strcmp(node, spared_node)) ||
            random() % 3 || (fd = open(path, O_CREAT | O_EXCL | O_WRONLY, 0600)) < 0)
            return;
        close(fd);
        doomed = 1;
        (whole_node ? strike_node_after_us : die_after_us)(strtol(strchr(faults[i], ':') + 1, NULL, 10));
        return;
    }
}

/* Returns whether the job is done. */
static int step(MPI_Comm *comm, int may_die)
{
    consider_next_fault(may_die);
    int rank = rank_in(*comm), size = size_of(*comm), sums[2] = {0};
    int error = MPI_Allreduce((int[]){rank, doomed || untaken}, sums, 2, MPI_INT, MPI_SUM, *comm);
    CHECK(error || sums[0] == size * (size - 1) / 2);
    if (error)
        CHECK_OK(MPIX_Comm_revoke(*comm));
    int flags = error ? 0 : sums[1] ? STEPPED : STEPPED | DONE;
    if (!MPIX_Comm_agree(*comm, &flags) && flags)
        return flags & DONE;
    MPI_Comm repaired;
    CHECK_OK(MPIX_Comm_repair(*comm, &repaired));
    CHECK(rank_in(repaired) == rank && size_of(repaired) == size);
    CHECK_OK(MPI_Comm_free(comm));
    *comm = repaired;
    return 0;
}

int main(int argc, char **argv)
{
    const char *node = getenv("HOLDFAST_NODE"), *size = getenv("HOLDFAST_SIZE");
    CHECK(argc > 2 && node && size);
    directory = argv[1];
    spared_node = argv[2];
    faults = argv + 3;
    srandom((unsigned)getpid());
    int may_die = strcmp(node, spared_node) != 0 || !strcmp(size, "1");
    consider_next_fault(may_die);
    MPI_Comm comm;
    CHECK_OK(MPI_Init(NULL, NULL));
    return_errors();
    CHECK_OK(MPIX_Comm_rejoin(&comm));
    if (comm == MPI_COMM_NULL)
        CHECK_OK(MPIX_Comm_repair(MPI_COMM_WORLD, &comm));
    while (!step(&comm, may_die))
        continue;
    printf("rank %d on %s after %s restarts\n", rank_in(comm), node, getenv("HOLDFAST_RESTARTS"));
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
