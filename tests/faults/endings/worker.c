/* worker STEP...: every rank takes the steps in order. A step may begin with "RANK:", for that rank alone, and with
 * "1st:", for the job's first run alone. */
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>

#include "tests/support/faults.h"

enum { LONG_MESSAGE = 4 << 20 };

static int rank, size, state;
static volatile sig_atomic_t signalled;
static MPI_Comm relatives = MPI_COMM_NULL;
static char **later_steps, *program, long_message[LONG_MESSAGE];

static void note_signal(int number)
{
    signalled += number > 0;
}

static void await_file(const char *name)
{
    while (access(name, F_OK))
        usleep(1000);
}

static void write_part(void)
{
    char name[32];
    snprintf(name, sizeof name, "part.%d", rank);
    FILE *file = fopen(name, "w");
    CHECK(file && fputs("whole\n", file) > 0 && !fclose(file));
}

static void count_parts(void)
{
    int found = 0;
    for (int other = 0; other < size; other++) {
        char name[32];
        snprintf(name, sizeof name, "part.%d", other);
        found += !access(name, F_OK);
    }
    printf("%d parts\n", found);
}

static void sum_input(long most)
{
    long count = 0, sum = 0;
    char line[64];
    for (; count != most && fgets(line, sizeof line, stdin); count++)
        sum += strtol(line, NULL, 10);
    printf("read %ld numbers with the sum %ld\n", count, sum);
}

static void checkpoint(bool restoring)
{
    MPI_Win win;
    MPI_Count version;
    CHECK_OK(MPI_Win_create(&state, sizeof state, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK((restoring ? MPIX_Win_restore : MPIX_Win_checkpoint)(win, "state", &version));
    CHECK_OK(MPI_Win_free(&win));
    printf("version %lld\n", (long long)version);
}

static void in_child(const char *call)
{
    int status;
    pid_t child = fork();
    if (!child) {
        if (!strcmp(call, "send"))
            MPI_Send(&rank, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
        if (!strcmp(call, "abort"))
            MPI_Abort(MPI_COMM_WORLD, 7);
        CHECK_EQUAL(rank_in(MPI_COMM_WORLD), rank);
        exit(MPI_Finalize());
    }
    CHECK(waitpid(child, &status, 0) == child);
    printf("child's status %d\n", WEXITSTATUS(status));
}

static void wait_for_peer(const char *how)
{
    MPI_Request requests[2];
    MPI_Win win;
    int peer = size - 1;
    if (!strcmp(how, "recv") || !strcmp(how, "any"))
        MPI_Recv(&state, 1, MPI_INT, *how == 'a' ? MPI_ANY_SOURCE : peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(how, "probe") || !strcmp(how, "anyprobe"))
        MPI_Probe(*how == 'a' ? MPI_ANY_SOURCE : peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(how, "allreduce"))
        MPI_Allreduce(MPI_IN_PLACE, &state, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!strcmp(how, "window"))
        MPI_Win_create(&state, sizeof state, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (!strcmp(how, "test")) {
        MPI_Ibarrier(MPI_COMM_WORLD, requests);
        for (int done = 0; !done; usleep(5000))
            MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    }
    if (!strcmp(how, "waitany") || !strcmp(how, "waitall")) {
        for (int tag = 0; tag < 2; tag++)
            MPI_Irecv(long_message + tag, 1, MPI_CHAR, peer, tag, MPI_COMM_WORLD, &requests[tag]);
        if (!strcmp(how, "waitany"))
            MPI_Waitany(2, requests, &(int){0}, MPI_STATUS_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

/* As a server does: a receive for each other rank, of which one is answered and the rest are cancelled. */
static void serve_one(void)
{
    MPI_Request requests[2];
    int index;
    for (int i = 0; i < 2; i++)
        CHECK_OK(MPI_Irecv(long_message + i, 1, MPI_CHAR, i + 1, 0, MPI_COMM_WORLD, &requests[i]));
    CHECK_OK(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Cancel(&requests[!index]));
    CHECK_OK(MPI_Wait(&requests[!index], MPI_STATUS_IGNORE));
    printf("served rank %d\n", index + 1);
}

static void initialize(void)
{
    CHECK_OK(MPI_Init(NULL, NULL));
    CHECK_OK(MPI_Comm_get_parent(&relatives));
    size = size_of(MPI_COMM_WORLD);
}

static bool take_mpi_step(const char *step, const char *text, int number)
{
    static MPI_Request request;
    if (!strcmp(step, "init"))
        initialize();
    else if (!strcmp(step, "finalize"))
        CHECK_OK(MPI_Finalize());
    else if (!strcmp(step, "barrier"))
        CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    else if (!strcmp(step, "agree"))
        CHECK_OK(MPIX_Comm_agree(MPI_COMM_WORLD, &state));
    else if (!strcmp(step, "checkpoint") || !strcmp(step, "restore"))
        checkpoint(*step == 'r');
    else if (!strcmp(step, "abort"))
        MPI_Abort(MPI_COMM_WORLD, number);
    else if (!strcmp(step, "return_errors"))
        return_errors();
    else if (!strcmp(step, "wait"))
        wait_for_peer(text);
    else if (!strcmp(step, "serve"))
        serve_one();
    else if (!strcmp(step, "send"))
        CHECK_OK(MPI_Send(long_message, 1, MPI_CHAR, number, 0, MPI_COMM_WORLD));
    else if (!strcmp(step, "isend_long"))
        CHECK_OK(MPI_Isend(long_message, LONG_MESSAGE, MPI_CHAR, number, 0, MPI_COMM_WORLD, &request));
    else if (!strcmp(step, "recv"))
        CHECK_OK(MPI_Recv(long_message, LONG_MESSAGE, MPI_CHAR, number, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    else if (!strcmp(step, "spawn"))
        CHECK_OK(MPI_Comm_spawn(program, later_steps + number, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &relatives,
                                MPI_ERRCODES_IGNORE));
    else if (!strcmp(step, "disconnect"))
        CHECK_OK(MPI_Comm_disconnect(&relatives));
    else
        return false;
    return true;
}

static void take_step(const char *step, const char *text)
{
    int number = atoi(text);
    if (!strcmp(step, "say"))
        printf("%s %d pid %d daemon %d\n", text, rank, getpid(), getppid());
    else if (!strcmp(step, "catch"))
        signal(number, note_signal);
    else if (!strcmp(step, "signalled"))
        while (!signalled)
            usleep(1000);
    else if (!strcmp(step, "raise"))
        raise(number);
    else if (!strcmp(step, "raise_until_restart"))
        die_if(atoi(getenv("HOLDFAST_RESTARTS")) < number);
    else if (!strcmp(step, "exit"))
        exit(number);
    else if (!strcmp(step, "_exit"))
        _exit(number);
    else if (!strcmp(step, "pthread_exit"))
        pthread_exit(NULL);
    else if (!strcmp(step, "sleep"))
        usleep((useconds_t)number * 1000);
    else if (!strcmp(step, "await"))
        await_file(text);
    else if (!strcmp(step, "write"))
        write_part();
    else if (!strcmp(step, "count"))
        count_parts();
    else if (!strcmp(step, "read"))
        sum_input(*text ? number : -1);
    else if (!strcmp(step, "fork"))
        in_child(text);
    else if (!take_mpi_step(step, text, number))
        FAIL("there is no step %s", step);
}

int main(int argc, char **argv)
{
    program = argv[0];
    rank = atoi(getenv("HOLDFAST_RANK"));
    for (int i = 1; i < argc; i++) {
        char copy[256], *step = copy, *rest;
        snprintf(copy, sizeof copy, "%s", argv[i]);
        later_steps = argv + i + 1;
        if (!strncmp(step, "1st:", 4) && (step += 4, atoi(getenv("HOLDFAST_RESTARTS"))))
            continue;
        if (strtol(step, &rest, 10) != rank && *rest == ':')
            continue;
        char *text = rest + (*rest == ':');
        step = strsep(&text, "=");
        take_step(step, text ? text : "");
    }
    return 0;
}
