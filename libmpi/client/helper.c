#include "libmpi/client/helper.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libmpi/base/error.h"
#include "libmpi/base/stack.h"
#include "libmpi/base/state.h"

/* Runs `argv` with `channel` as its standard input, and waits for it to exit. Returns 0 or an errno. The child inherits
 * no descriptors above standard error, since it would hold the program's pipes open. Its signal mask is cleared, since
 * a daemon with SIGCHLD blocked would never see a process exit. */
static int run(char *argv[], int channel, bool answers_on_output)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int problem = posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    if (!problem && answers_on_output)
        problem = posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    if (!problem)
        problem = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (!problem)
        problem = posix_spawn(&pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    while (!problem && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return problem;
}

static bool find_in_path(const char *name, char path[PATH_MAX])
{
    for (const char *folder = getenv("PATH"), *end; folder && *folder; folder = end + !!*end) {
        end = strchrnul(folder, ':');
        if (snprintf(path, PATH_MAX, "%.*s/%s", (int)(end - folder), folder, name) < PATH_MAX && !access(path, X_OK))
            return true;
    }
    return false;
}

bool hf_helper_path(const char *name, char path[PATH_MAX])
{
    const char *library = hf_module_at((uintptr_t)&hf_state).name;
    if (!*library)
        return find_in_path(name, path);
    char *slash = realpath(library, path) ? strrchr(path, '/') : NULL;
    size_t room = slash ? (size_t)(path + PATH_MAX - slash) : 0;
    return slash && (size_t)snprintf(slash, room, "/../bin/%s", name) < room;
}

int hf_helper_start(char *argv[], bool answers_on_output, int *channel)
{
    char path[PATH_MAX];
    int ends[2];
    if (!hf_helper_path(argv[0], path))
        return hf_fail(MPI_ERR_OTHER, "cannot find %s; a program that is linked statically needs it in PATH", argv[0]);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return hf_fail(MPI_ERR_OTHER, "cannot make a socket: %m");
    argv[0] = hf_format("%s", path);
    errno = run(argv, ends[1], answers_on_output);
    int error = errno ? hf_fail(MPI_ERR_OTHER, "cannot run %s: %m", argv[0]) : MPI_SUCCESS;
    free(argv[0]);
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *channel = ends[0];
    return error;
}
