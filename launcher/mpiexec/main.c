/* mpiexec: runs a job on a private cluster of daemons. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/mpiexec/checkpoint_directory.h"
#include "launcher/mpiexec/hosts.h"
#include "launcher/mpiexec/session.h"
#include "proto/board.h"

/* Ranks on every node get this process's environment and directory. */
static void inherit_surroundings(struct hf_options *options)
{
    if (options->initial_errhandler)
        setenv(HF_ERRHANDLER_VARIABLE, options->initial_errhandler, 1);
    char *directory = get_current_dir_name();
    for (size_t i = 0; i < options->spec.n_apps; i++) {
        Hf__App *app = options->spec.apps[i];
        app->directory = directory;
        for (app->environment = environ; environ[app->n_environment];)
            app->n_environment++;
    }
}

int main(int argc, char **argv)
{
    static struct hf_options options;
    /* A closed standard stream would be taken by the next socket. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    hf_options_parse(&options, argc, argv);
    hf_hosts_plan(&options);
    inherit_surroundings(&options);
    if (*options.spec.checkpoint_directory)
        options.spec.checkpoint_directory = hf_checkpoint_directory_claim(options.spec.checkpoint_directory);
    signal(SIGPIPE, SIG_IGN);
    /* In the background, reading the terminal then fails instead of stopping the job's output. */
    signal(SIGTTIN, SIG_IGN);
    hf_session_start(&options);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return 1;
}
