/* mpiexec: runs a job on a standing cluster, or on private daemons. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/bootstrap/tree.h"
#include "launcher/mpiexec/abi.h"
#include "launcher/mpiexec/checkpoint_directory.h"
#include "launcher/mpiexec/checkpoint_inputs.h"
#include "launcher/mpiexec/hosts.h"
#include "launcher/mpiexec/node_agent.h"
#include "launcher/mpiexec/output.h"
#include "launcher/mpiexec/output_file.h"
#include "launcher/mpiexec/profile.h"
#include "launcher/mpiexec/programs.h"
#include "launcher/mpiexec/session.h"
#include "launcher/mpiexec/snapshots.h"
#include "launcher/mpiexec/standing.h"
#include "launcher/mpiexec/time_limit.h"
#include "proto/loop/thread_stacks.h"
#include "proto/wire/bootstrap.h"

static void do_nothing(HF_UNUSED uv_work_t *work)
{
}

static void start_thread_pool(void)
{
    static uv_work_t work;
    uv_queue_work(uv_default_loop(), &work, do_nothing, NULL);
}

int main(int argc, char **argv)
{
    static struct hf_options options;
    hf_usage_command("mpiexec", "mpiexec");
    /* Open /dev/null on any closed standard descriptor, or else the next socket would get its number. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    if (argc == 2 && !strcmp(argv[1], HF_RELAY_OPTION))
        hf_relay_run();
    if (argc == 2 && !strcmp(argv[1], HF_NODE_AGENT_OPTION))
        hf_node_agent_run();
    hf_options_parse(&options, argc, argv);
    if (options.spec.detach && options.output.directory)
        hf_usage_error("--output-filename needs mpiexec to stay, so it cannot be used with --detach");
    if (!options.spec.detach && *options.spec.output_file)
        hf_usage_error("--output is for a job with --detach; redirect the output of one that mpiexec shows");
    if (!hf_standing_find(&options))
        hf_hosts_plan(&options);
    if (!options.resume_directory) {
        hf_programs_complete(&options);
        hf_abi_apply(&options);
    }
    options.spec.found_on = hf_standing_is_used() && hf_programs_exist_here(&options.spec);
    /* Ignore the user's UV_THREADPOOL_SIZE: with only one thread, a blocked read of standard input would hold up the
     * output. The ranks still get the variable, since their environment has already been copied. */
    unsetenv("UV_THREADPOOL_SIZE");
    hf_thread_stacks_bound(start_thread_pool);
    hf_output_prepare(&options.output);
    hf_profile_prepare(&options);
    if (options.spec.detach)
        hf_output_file_check(&options.spec);
    if (options.no_input)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (*options.spec.checkpoint_directory) {
        options.spec.checkpoint_directory = hf_checkpoint_directory_claim(options.spec.checkpoint_directory);
        if (!options.resume_directory)
            options.spec.checkpoint_inputs = hf_checkpoint_inputs(&options.spec);
    }
    hf_snapshots_prepare(&options);
    signal(SIGPIPE, SIG_IGN);
    /* Ignore SIGTTIN, so that reading the terminal from the background fails with EIO. The signal would stop mpiexec,
     * and with it the job's output. */
    signal(SIGTTIN, SIG_IGN);
    hf_time_limit_start(&options.spec);
    hf_session_start(&options);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return 1;
}
