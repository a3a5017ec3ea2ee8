/* holdfastd: decides who is alive, who is in a group and what was agreed. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/control/control.h"
#include "daemon/daemon.h"
#include "daemon/job/process.h"
#include "daemon/keeper.h"
#include "proto/version.h"

static void on_terminate(HF_UNUSED uv_signal_t *handle, int number)
{
    hf_daemon_exit(128 + number);
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "--version"))
        return printf("holdfastd (Holdfast) %s\n", HF_VERSION) < 0;
    if (argc < 2 || strcmp(argv[1], "--private")) {
        fprintf(stderr, "usage: holdfastd --private [--background]\nmpiexec starts this daemon on each node.\n");
        return 2;
    }
    if (argc > 2 && !strcmp(argv[2], "--background") && fork())
        _exit(0);
    /* It outlives its terminal and its launcher's connection. */
    setsid();
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    hf_daemon.socket_path = hf_format("@holdfast.%u.%016" PRIx64, getuid(), hf_random_id());
    if (!hf_keeper_start(argv)) {
        hf_log("cannot start the keeper process: %m");
        return 1;
    }
    hf_daemon.loop = uv_default_loop();
    static uv_signal_t terminate;
    uv_signal_init(hf_daemon.loop, &terminate);
    uv_signal_start(&terminate, on_terminate, SIGTERM);
    hf_processes_start();
    if (!hf_control_start_private())
        hf_daemon_exit(1);
    uv_run(hf_daemon.loop, UV_RUN_DEFAULT);
    hf_daemon_exit(0);
}
