#include "daemon/base/command.h"

#include "proto/base/util.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STATUS_FD = 3 };

static pid_t spawn(char *const *argv, int input, int output, int status)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    pid_t child;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, status, STATUS_FD);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn(&child, "/bin/sh", &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error ? -1 : child;
}

static int await_status(pid_t child, int from)
{
    char status[16] = "";
    if (child < 0)
        return HF_COMMAND_NOT_STARTED;
    if (hf_fd_is_ready(from, POLLIN, HF_COMMAND_LIMIT_S * 1000))
        return read(from, status, sizeof status - 1) > 0 ? (int)strtol(status, NULL, 10) : HF_COMMAND_NOT_STARTED;
    kill(-child, SIGKILL);
    return HF_COMMAND_TIMED_OUT;
}

int hf_command_run(char *const *argv, int input, char *text, size_t size)
{
    /* The daemon's loop reaps every child, so a shell sends the status through a pipe. */
    static char *const shell[] = {"sh", "-c", "\"$@\" 3>&-; echo $? >&3", "sh"};
    char **words = hf_duplicate(shell, sizeof shell);
    for (size_t count = HF_COUNT_OF(shell); (*HF_APPEND(words, count) = *argv); argv++)
        continue;
    int ends[2], output = memfd_create("command", MFD_CLOEXEC), status = HF_COMMAND_NOT_STARTED;
    ssize_t got = 0;
    if (output >= 0 && !pipe2(ends, O_CLOEXEC)) {
        pid_t child = spawn(words, input, output, ends[1]);
        close(ends[1]);
        status = await_status(child, ends[0]);
        close(ends[0]);
        got = pread(output, text, size - 1, 0);
    }
    text[HF_MAX(got, 0)] = '\0';
    if (output >= 0)
        close(output);
    free(words);
    return status;
}
