/* A container's limits: memory that cannot be had is an error, and large messages need no rights over other processes.
 */
// RUN: -n 2
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/support/check.h"

#define REFUSE(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

enum { BYTES = 4 << 20, ROUNDS = 4 };

static void give_up_ptrace_rights(void)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                  REFUSE(SYS_process_vm_readv), REFUSE(SYS_process_vm_writev), REFUSE(SYS_pidfd_getfd),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}));
}

int main(int argc, char **argv)
{
    static char sent[BYTES], received[BYTES];
    give_up_ptrace_rights();
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int rank = rank_in(MPI_COMM_WORLD), other = 1 - rank;
    for (int round = 0; round < ROUNDS; round++) {
        memset(sent, round * 2 + rank, BYTES);
        CHECK(!MPI_Sendrecv(sent, BYTES, MPI_CHAR, other, 0, received, BYTES, MPI_CHAR, other, 0, MPI_COMM_WORLD,
                            MPI_STATUS_IGNORE));
        memset(sent, round * 2 + other, BYTES);
        CHECK(!memcmp(sent, received, BYTES));
    }
    void *base;
    MPI_Win window;
    int class;
    MPI_Error_class(MPI_Win_allocate_shared((MPI_Aint)1 << 44, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window),
                    &class);
    CHECK(class == MPI_ERR_NO_MEM);
    finish();
}
