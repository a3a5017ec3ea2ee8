/* For test_recovery.py: rank 0 dies straight after MPI_Init, and its library's thread is slow to start. Its daemon can
 * learn of that only from the death futex, since a wrapper outlives it and its child keeps the daemon's socket open. */
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/support/descriptors.h"
#include "tests/support/faults.h"

enum { SLOW_START_US = 300 * 1000, LONGEST_LIFE_S = 120 };

static int is_victim;

/* The thread asks for this just before it takes the death futex. */
#undef gettid
pid_t gettid(void); // NOLINT(readability-redundant-declaration)
pid_t gettid(void)
{
    pid_t id = (pid_t)syscall(SYS_gettid);
    if (is_victim && id != getpid())
        usleep(SLOW_START_US);
    return id;
}

static _Noreturn void linger(void)
{
    for (int fd = -1, domain; (fd = next_descriptor(fd)) >= 0;)
        if (!getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) && domain != AF_UNIX)
            close(fd);
    sleep(LONGEST_LIFE_S);
    _exit(1);
}

int main(void)
{
    const char *rank = getenv("HOLDFAST_RANK");
    is_victim = rank && *rank == '0';
    if (is_victim && fork())
        linger();
    CHECK_OK(MPI_Init(NULL, NULL));
    return_errors();
    if (is_victim && !fork())
        linger();
    die_if(is_victim);
    CHECK_EQUAL(MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD), MPIX_ERR_PROC_FAILED);
    return finish();
}
