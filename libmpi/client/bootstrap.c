#include "libmpi/client/bootstrap.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"
#include "libmpi/client/launcher.h"
#include "libmpi/client/node_agent.h"
#include "proto/base/meminfo.h"
#include "proto/layout/control_block.h"

enum { SIGNAL_STATUS_BASE = 128 };

static int to_stand_in = -1;

bool hf_bootstrap_applies(void)
{
    return !getenv(HF_RANK_VARIABLE) && hf_launcher();
}

static _Noreturn void stand_in_for(pid_t child, int channel)
{
    /* Ignore these signals without forwarding them, since the launcher also sends them to the rank, which is this
     * process's child. */
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE};
    for (size_t i = 0; i < HF_COUNT_OF(numbers); i++)
        signal(numbers[i], SIG_IGN);
    char identity[HF_IDENTITY_BYTES] = "", request;
    bool asked = read(channel, &request, 1) == 1;
    if (asked && hf_node_agent_register(true, identity))
        _exit(1);
    if (asked)
        send(channel, identity, sizeof identity, MSG_NOSIGNAL);
    int outcome = 0;
    while (waitpid(child, &outcome, 0) < 0 && errno == EINTR)
        continue;
    int signal_number = WIFSIGNALED(outcome) ? WTERMSIG(outcome) : 0, code = signal_number ? 0 : WEXITSTATUS(outcome);
    /* A child that never called MPI_Init (`asked` is false) is not yet registered as the rank. Register it now only if
     * a signal killed it, since a child that exited normally may be just a tool that the rank's script ran. */
    if (!asked && signal_number && signal_number != SIGPIPE)
        hf_node_agent_register(true, identity);
    int status = hf_node_agent_leave(code, signal_number);
    _exit(status >= 0 ? status : signal_number ? SIGNAL_STATUS_BASE + signal_number : code);
}

/* Forks, if another launcher started this process and the job is to survive failures. The child becomes the rank. The
 * parent only waits, as its stand-in, so that the launcher does not see the rank's death. This runs after node_agent.c
 * has saved the command line, and before the program has threads. */
__attribute__((constructor)) static void fork_stand_in(void)
{
    const char *policy = getenv(HF_POLICY_VARIABLE);
    int ends[2];
    if (!hf_bootstrap_applies() || !policy || !*policy || !strcasecmp(policy, "abort") ||
        hf_kernel_figure("/proc/self", "status", "Threads:", 1) > 1 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return;
    pid_t parent = getpid(), child = fork();
    close(ends[child > 0]);
    if (child > 0)
        stand_in_for(child, ends[0]);
    if (child < 0)
        close(ends[1]);
    else if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(1);
    else
        to_stand_in = ends[1];
}

int hf_bootstrap_start(char identity[HF_IDENTITY_BYTES])
{
    if (to_stand_in < 0)
        return hf_node_agent_register(false, identity);
    ssize_t got = send(to_stand_in, "", 1, MSG_NOSIGNAL);
    while (got == 1 && (got = read(to_stand_in, identity, HF_IDENTITY_BYTES)) < 0 && errno == EINTR)
        got = 1;
    return got == HF_IDENTITY_BYTES ? MPI_SUCCESS : hf_fail(MPI_ERR_OTHER, "cannot reach the parent process: %m");
}

void hf_bootstrap_end(void)
{
    if (to_stand_in >= 0)
        return;
    fflush(NULL);
    hf_node_agent_leave(0, 0);
}
