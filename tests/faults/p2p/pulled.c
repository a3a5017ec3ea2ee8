// RUN: -n 2 --on-failure continue -- allowed => 2
// RUN: -n 2 --on-failure continue -- forbidden => 2
/* Long messages that a receiver reads out of the sender's memory, which it does while it has a send of its own. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/support/faults.h"

enum { BYTES = 3 << 20, UNANSWERED = 7 };

static char out[BYTES], in[BYTES];
static int rank;

/* As a container's policy may. */
static void forbid_reading_others(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}));
}

static void check_received(int count, char value)
{
    for (int i = 0; i < BYTES; i++)
        CHECK_EQUAL(in[i], i < count ? value : 0);
}

static void test_exchange(int room, int expected)
{
    MPI_Request request;
    memset(out, 'a' + rank, BYTES);
    memset(in, 0, BYTES);
    CHECK_OK(MPI_Isend(out, BYTES, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &request));
    CHECK_EQUAL(MPI_Recv(in, room, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), expected);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check_received(room, (char)('a' + !rank));
}

/* A revoke gives the sender its buffer back, and a receiver that has not yet heard of it must not take what is there
 * then for the message. The receiver makes no MPI call until the signal, and the revoke races with it. */
static void test_reused_buffer(void)
{
    MPI_Comm comm;
    MPI_Request request;
    sigset_t signals;
    int pid = getpid();
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    CHECK(!sigprocmask(SIG_BLOCK, &signals, NULL));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    memset(out, 'x', BYTES);
    if (rank) {
        CHECK_OK(MPI_Isend(out, BYTES, MPI_CHAR, 0, 0, comm, &request));
        CHECK_OK(MPI_Recv(&pid, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPIX_Comm_revoke(comm));
        CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
        memset(out, 'y', BYTES);
        CHECK(!kill(pid, SIGUSR1));
    } else {
        MPI_Message message;
        CHECK_OK(MPI_Issend(NULL, 0, MPI_CHAR, 1, UNANSWERED, MPI_COMM_WORLD, &request));
        CHECK_OK(MPI_Mprobe(1, 0, comm, &message, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(&pid, 1, MPI_INT, 1, 0, MPI_COMM_WORLD));
        CHECK(!sigwait(&signals, &(int){0}));
        CHECK_EQUAL(MPI_Mrecv(in, BYTES, MPI_CHAR, &message, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    }
    meet(MPI_COMM_WORLD);
    if (rank)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_CHAR, 0, UNANSWERED, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    else
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_free(&comm));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    if (!strcmp(argv[1], "forbidden"))
        forbid_reading_others();
    test_exchange(BYTES, MPI_SUCCESS);
    test_exchange(BYTES / 3, MPI_ERR_TRUNCATE);
    for (int round = 0; round < 20; round++)
        test_reused_buffer();
    return finish();
}
