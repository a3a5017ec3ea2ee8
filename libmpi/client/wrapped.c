/* Reports this process's start and normal exit to the daemon, if a wrapper script started the process. The daemon
 * cannot waitpid for a process that is not its child, and the wrapper's exit status may hide that the process was
 * killed. */
#include "libmpi/client/wrapped.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "control.pb-c.h"
#include "libmpi/client/messages.h"
#include "proto/base/descriptors.h"
#include "proto/wire/version.h"

static Hf__WrappedNote note = HF__WRAPPED_NOTE__INIT;
static char *socket_path;
static pid_t own_pid;

/* Sends `note` to the daemon, and waits until it replies or dies. Uses a new connection each time, since the program
 * may close any descriptor. */
static void send_note(void)
{
    struct hf_buffer buffer = {0};
    int fd = HF_OWN_FD(hf_unix_connect(socket_path));
    if (fd < 0)
        return;
    if (hf_unix_send_message(fd, HF_REQUEST(WRAPPED, .wrapped = &note), NULL, 0))
        hf_message_free(hf_unix_receive_message(fd, &hf__reply__descriptor, &buffer, NULL));
    hf_buffer_clear(&buffer);
    close(fd);
}

static void report_exit(int code, HF_UNUSED void *argument)
{
    note.end_case = HF__WRAPPED_NOTE__END_EXIT_CODE;
    note.exit_code = (uint32_t)code;
    if (getpid() == own_pid)
        send_note();
}

__attribute__((constructor)) static void report_start(void)
{
    const char *identity = getenv(HF_RANK_VARIABLE);
    const char *path = identity ? hf_identity_parse(identity, &note.job, &note.proc) : NULL;
    /* Do nothing if the daemon started this process directly. Such a process leads its own process group and has
     * PDEATHSIG set to SIGKILL, whereas a wrapper's fork clears PDEATHSIG. */
    int parent_death_signal = 0;
    if (!path ||
        (!prctl(PR_GET_PDEATHSIG, &parent_death_signal) && parent_death_signal == SIGKILL && getpgrp() == getpid()))
        return;
    socket_path = hf_format("%s", path);
    own_pid = getpid();
    on_exit(report_exit, NULL);
    send_note();
}

void hf_wrapped_restored(const char *identity)
{
    if (!socket_path)
        return;
    free(socket_path);
    socket_path = hf_format("%s", hf_identity_parse(identity, &note.job, &note.proc));
    own_pid = getpid();
}
