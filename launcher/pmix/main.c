/* `mpiexec --pmix` runs each rank as `holdfast-pmix PROGRAM [ARGUMENT]...`. The first rank to start on a node starts
 * the job's PMIx server there. Each rank gets its PMIx environment variables from that server, and then execs
 * PROGRAM. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/pmix/server.h"
#include "proto/layout/control_block.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"

/* A rank tries up to ATTEMPTS times to reach the PMIx server or to start it. One try is not enough, because the rank
 * that is starting the server may be killed midway. */
enum { ATTEMPTS = 200, ATTEMPT_PAUSE_US = 5000, STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

static _Noreturn void fail(int status, const char *what, const char *cause)
{
    char *text = hf_format("%s on %s: %s", what, getenv("HOLDFAST_NODE"), cause);
    hf_make_printable(text);
    fprintf(stderr, "holdfast-pmix: %s\n", text);
    _exit(status);
}

/* Starts the PMIx server in a grandchild process, so that the rank's program has no unexpected child. The server gets a
 * new session, so that it outlives this rank. */
static void start_server(int listener, const struct hf_server_origin *origin)
{
    pid_t child = fork();
    if (!child && (setsid() < 0 || fork()))
        _exit(0);
    if (!child)
        hf_server_run(listener, origin);
    close(listener);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static Hf__PmixEnvironment *ask_server(const char *socket)
{
    int fd = hf_unix_connect(socket);
    if (fd < 0)
        return NULL;
    struct hf_buffer buffer = {0};
    Hf__PmixEnvironment *answer =
        hf_unix_own_peer(fd) < 0 ? NULL : hf_unix_receive_message(fd, &hf__pmix_environment__descriptor, &buffer, NULL);
    hf_buffer_clear(&buffer);
    close(fd);
    return answer;
}

static void take_environment(const struct hf_server_origin *origin)
{
    char *socket = hf_format("@holdfast.pmix.%" PRIx64 ".%" PRIx64 ".%s", origin->job,
                             hf_hash_text(0, origin->daemon_socket), getenv("HOLDFAST_RESTARTS"));
    Hf__PmixEnvironment *answer = NULL;
    for (int attempt = 0; !answer && attempt < ATTEMPTS; attempt++) {
        int listener = hf_unix_listen(socket);
        if (listener >= 0)
            start_server(listener, origin);
        if (!(answer = ask_server(socket)))
            usleep(ATTEMPT_PAUSE_US);
    }
    if (!answer || *answer->problem)
        fail(1, "cannot start a PMIx server", answer ? answer->problem : "it does not answer");
    for (size_t i = 0; i < answer->n_settings; i++)
        putenv(answer->settings[i]);
    setenv("PMIX_RANK", getenv("HOLDFAST_RANK"), 1);
    free(socket);
}

int main(int argc, char **argv)
{
    struct hf_server_origin origin = {.daemon = getppid()};
    const char *identity = getenv(HF_RANK_VARIABLE);
    int socket_at = 0;
    if (identity)
        sscanf(identity, "%" SCNx64 ":%" SCNu32 ":%n", &origin.job, &origin.proc, &socket_at);
    if (argc < 2 || !socket_at || !getenv("HOLDFAST_RANK") || !getenv("HOLDFAST_RESTARTS") ||
        !getenv("HOLDFAST_NODE")) {
        fprintf(stderr, "usage: mpiexec --pmix PROGRAM [ARGUMENT]...\nmpiexec runs holdfast-pmix for each rank.\n");
        return 2;
    }
    origin.daemon_socket = identity + socket_at;
    take_environment(&origin);
    execvp(argv[1], argv + 1);
    if (errno == ENOENT && !strchr(argv[1], '/'))
        execvp(hf_format("./%s", argv[1]), argv + 1);
    int cause = errno;
    fail(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE, hf_format("cannot run %s", argv[1]),
         strerror(cause));
}
