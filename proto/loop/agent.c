#include "proto/loop/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/base/buffer.h"

/* This script runs the program as a one-task Slurm step that has the node's whole allocation, and whose failure ends no
 * other step. It first unsets variables that the user may have set as defaults for other steps. Those would label or
 * redirect this step's I/O, start more tasks, clash with its options, or limit it to one task's processors, GPUs and
 * memory. */
static const char slurm_script[] =
    "unset SLURM_LABELIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE SLURM_HOSTFILE SLURM_DISTRIBUTION "
    "SLURM_EXACT SLURM_EXCLUSIVE SLURM_HINT SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_TRES_BIND "
    "SLURM_GPUS SLURM_GPUS_PER_TASK SLURM_GPU_BIND SLURM_NTASKS_PER_GPU SLURM_CPUS_PER_GPU SLURM_MEM_BIND\n"
    "exec srun --no-kill --kill-on-bad-exit=0 --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole "
    "--cpu-bind=none --mpi=none --unbuffered --job-name=holdfastd --nodelist=\"$1\" /bin/sh -c \"exec $2 $3\"";

/* Quotes a word for the remote shell, if it needs quoting. */
static char *quoted(const char *word)
{
    if (!word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+./-")])
        return hf_format("%s", word);
    struct hf_buffer text = {0};
    hf_buffer_append(&text, "'", 1);
    for (; *word; word++)
        hf_buffer_append(&text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    hf_buffer_append(&text, "'", 2);
    return (char *)text.memory;
}

static int spawn(pid_t *pid, char *const *argv, int channel, int errors, bool own_session)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | (own_session ? POSIX_SPAWN_SETSID : 0));
    int problem = posix_spawn(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static int spawn_through(struct hf_agent *agent, const char *command, const char *host, const char *program,
                         const char *option, int channel, int errors)
{
    /* srun runs in its own session, away from the terminal, or Ctrl-C would kill the daemon that it starts. ssh
     * normally keeps the terminal, for its prompts. */
    bool slurm = !strcmp(command, HF_SLURM_AGENT);
    /* The local shell parses only `command`. The host and the program reach it as arguments, which it does not
     * parse. */
    char *script = slurm ? hf_format("%s", slurm_script) : hf_format("exec %s \"$@\"", command);
    char *far_program = quoted(program);
    char *argv[] = {"/bin/sh", "-c", script, "mpiexec", (char *)host, far_program, (char *)option, NULL};
    int problem = spawn(&agent->pid, argv, channel, errors, slurm || agent->own_session);
    free(script);
    free(far_program);
    return problem;
}

int hf_agent_start(struct hf_agent *agent, const char *command, const char *host, const char *program,
                   const char *option)
{
    int channel[2] = {-1, -1}, errors[2] = {-1, -1}, problem;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) || pipe2(errors, O_CLOEXEC))
        problem = errno;
    else if (command)
        problem = spawn_through(agent, command, host, program, option, channel[1], errors[1]);
    else
        problem = spawn(&agent->pid, (char *[]){(char *)program, (char *)option, NULL}, channel[1], errors[1], false);
    for (int end = !problem; end < 2; end++) {
        if (channel[end] >= 0)
            close(channel[end]);
        if (errors[end] >= 0)
            close(errors[end]);
    }
    agent->channel = problem ? -1 : channel[0];
    agent->errors = problem ? -1 : errors[0];
    return problem;
}
