#include "libmpi/runtime/singleton.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control.pb-c.h"
#include "libmpi/runtime/error.h"
#include "libmpi/runtime/state.h"
#include "proto/message.h"
#include "proto/socket.h"
#include "proto/version.h"

int hf_find_own_program(const char *name, char path[HF_PROGRAM_PATH_BYTES])
{
    Dl_info library;
    char library_path[PATH_MAX];
    if (!dladdr(&hf_state, &library) || !realpath(library.dli_fname, library_path))
        return hf_fail(MPI_ERR_OTHER, "cannot tell where the library is installed");
    snprintf(path, HF_PROGRAM_PATH_BYTES, "%s/../bin/%s", dirname(library_path), name);
    return MPI_SUCCESS;
}

static int spawn_daemon(int channel)
{
    char path[HF_PROGRAM_PATH_BYTES];
    HF_TRY(hf_find_own_program("holdfastd", path));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    pid_t pid;
    errno = posix_spawn(&pid, path, &actions, NULL, (char *[]){path, "--private", "--background", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errno)
        return hf_fail(MPI_ERR_OTHER, "cannot run %s: %m", path);
    /* It forks and leaves, so that the program has no child that it did not make. */
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return MPI_SUCCESS;
}

static Hf__Reply *ask(int channel, const Hf__Request *request, Hf__Reply__BodyCase expected)
{
    struct hf_buffer buffer = {0};
    Hf__Reply *reply = NULL;
    if (hf_unix_send_message(channel, request, NULL, 0))
        reply = hf_unix_receive_message(channel, &hf__reply__descriptor, &buffer, NULL);
    hf_buffer_clear(&buffer);
    if (reply && reply->body_case == expected)
        return reply;
    hf_message_free(reply);
    return NULL;
}

int hf_singleton_start(char identity[HF_IDENTITY_BYTES])
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return hf_fail(MPI_ERR_OTHER, "cannot make a socket: %m");
    int error = spawn_daemon(ends[1]);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return error;
    }
    Hf__App *app = HF_MESSAGE(App, app, .n_argv = 1, .argv = &program_invocation_name, .ranks = 1);
    Hf__JobSpec *spec = HF_MESSAGE(JobSpec, job_spec, .n_apps = 1, .apps = &app, .singleton = true,
                                   .binding = HF__BINDING__BINDING_NONE);
    Hf__Reply *ready = ask(ends[0], HF_REQUEST(SETUP, .setup = HF_MESSAGE(Setup, setup, )), HF__REPLY__BODY_READY);
    Hf__Reply *job = ready ? ask(ends[0], HF_REQUEST(SUBMIT, .submit = spec), HF__REPLY__BODY_ACCEPTED) : NULL;
    if (job)
        snprintf(identity, HF_IDENTITY_BYTES, "%" PRIx64 ":0:%s", job->accepted->job, ready->ready->socket);
    else
        error = hf_fail(MPI_ERR_OTHER, "the private daemon did not start");
    hf_message_free(ready);
    hf_message_free(job);
    return error;
}
