/* The entry point of holdfastd, the daemon that starts a node's ranks, decides who is alive, and runs agreements. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/base/resources.h"
#include "daemon/main/node.h"
#include "daemon/main/private.h"
#include "daemon/main/standing.h"
#include "daemon/ranks/process.h"
#include "daemon/ranks/reaper.h"
#include "daemon/ranks/shutdown.h"

static void on_terminate(HF_UNUSED uv_signal_t *handle, HF_UNUSED int number)
{
    hf_shutdown_begin(hf_private_stop);
}

static void prepare_private(bool in_background)
{
    if (in_background && fork())
        _exit(0);
    /* The daemon must outlive its terminal and its launcher's connection. */
    setsid();
    signal(SIGHUP, SIG_IGN);
    /* Ignore these signals: a batch scheduler sends them to every process of a job, but means them for the ranks. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    hf_daemon.socket_path = hf_format("@holdfast.%u.%016" PRIx64, getuid(), hf_random_id());
}

static void start_private(void)
{
    static uv_signal_t terminate;
    uv_signal_init(hf_daemon.loop, &terminate);
    uv_signal_start(&terminate, on_terminate, SIGTERM);
    if (!hf_private_start())
        hf_daemon_exit(1);
}

int main(int argc, char **argv)
{
    hf_daemon.is_standing = argc < 2 || strcmp(argv[1], "--private");
    struct hf_inheritance inheritance = {.archive_fd = -1};
    if (hf_daemon.is_standing) {
        inheritance = hf_upgrade_prepare(argv);
        hf_standing_prepare(argv);
    } else {
        prepare_private(argc > 2 && !strcmp(argv[2], "--background"));
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    hf_node_wire();
    if (!inheritance.is_trial && !hf_reaper_start(argv, inheritance.archive_fd < 0 ? NULL : &inheritance.reaper)) {
        hf_log("cannot start the reaper process: %m");
        return 1;
    }
    if (!hf_resources_start()) {
        hf_log("has too little memory to start; allow it 256 MiB of data and 1 GiB of address space");
        return 1;
    }
    if (!(hf_daemon.loop = uv_default_loop())) {
        hf_log("cannot start its event loop: %m");
        return 1;
    }
    hf_processes_start();
    if (hf_daemon.is_standing)
        hf_standing_start(inheritance);
    else
        start_private();
    uv_run(hf_daemon.loop, UV_RUN_DEFAULT);
    hf_daemon_exit(0);
}
