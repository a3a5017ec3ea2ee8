#include "daemon/ranks/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/resources.h"
#include "daemon/job/owner.h"
#include "daemon/ranks/cgroups.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/cores.h"
#include "daemon/ranks/environment.h"
#include "daemon/ranks/leftovers.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/reaper.h"
#include "daemon/ranks/rlimits.h"
#include "daemon/ranks/wrapped.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "proto/loop/thread_stacks.h"

enum {
    STEP_DIRECTORY = 1,
    STEP_PROGRAM,
    STEP_USER,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
};

/* All that the child needs, prepared before the fork: the child of a threaded process must not allocate. */
struct launch {
    char **argv, **environment;
    size_t own_variables; /* how many of the first in `environment` are the daemon's */
    char *beside;         /* "./" plus the program's name, which is tried if the program is not on PATH */
    const char *directory;
    int streams[3][2];
    const struct hf_processors *cores;
    struct hf_mailbox *mailbox;
    int shared_output;
    int cgroup; /* the job's cgroup.procs, or -1 */
    const Hf__JobSpec *spec;
    const Hf__Owner *owner, *submitter;
    pid_t parent;
};

static struct hf_map ranks_by_child;

static _Noreturn void fail_in_child(const struct launch *launch, int step)
{
    launch->mailbox->start_errno = errno;
    launch->mailbox->start_step = step;
    _exit(STATUS_NOT_FOUND);
}

/* A service manager may have shielded the daemon from the OOM killer. Ranks must not inherit that protection. */
static void lose_oom_protection(void)
{
    char sign = 0;
    int fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    if (fd >= 0 && read(fd, &sign, 1) == 1 && sign == '-')
        (void)!write(fd, "0", 1);
}

static _Noreturn void become_rank(const struct launch *launch)
{
    setpgid(0, 0);
    if (launch->cgroup >= 0)
        (void)!write(launch->cgroup, "0", 1);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    /* Connect the standard streams to the daemon's pipes. But a process that was spawned by a singleton (a program run
     * without mpiexec) writes to the singleton's own streams: its stdout is `shared_output`, and its stderr is already
     * the daemon's. */
    for (int fd = 0; fd < (launch->shared_output ? 1 : 3); fd++)
        dup2(launch->streams[fd][fd != STDIN_FILENO], fd);
    if (launch->shared_output)
        dup2(launch->shared_output, STDOUT_FILENO);
    /* Close the daemon's descriptors now, or a slow exec could keep its sockets open after it has died. */
    closefrom(3);
    if (launch->cores)
        hf_processors_bind_to(launch->cores);
    if (launch->spec->file_modes_case)
        umask((mode_t)launch->spec->umask);
    if (launch->owner)
        lose_oom_protection();
    hf_rlimits_apply(launch->submitter);
    if (!hf_owner_become(launch->owner))
        fail_in_child(launch, STEP_USER);
    /* Set the parent-death signal after the change of user, which would otherwise clear it. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != launch->parent)
        _exit(1);
    if (*launch->directory && chdir(launch->directory))
        fail_in_child(launch, STEP_DIRECTORY);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = launch->environment;
    execvp(launch->argv[0], launch->argv);
    if (errno == ENOENT && !strchr(launch->argv[0], '/'))
        execvp(launch->beside, launch->argv);
    fail_in_child(launch, STEP_PROGRAM);
}

static pid_t fork_rank(const struct hf_rank *rank, struct launch *launch)
{
    const Hf__App *app = hf_proc_app(hf_rank_proc(rank));
    launch->argv = hf_allocate((app->n_argv + 1) * sizeof *launch->argv);
    memcpy(launch->argv, app->argv, app->n_argv * sizeof *launch->argv);
    launch->environment = hf_environment_make(rank, &launch->own_variables);
    launch->beside = hf_format("./%s", app->argv[0]);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    launch->cgroup = hf_cgroup_prepare(rank->job);
    pid_t child = fork();
    if (!child)
        become_rank(launch);
    int cause = errno;
    if (launch->cgroup >= 0)
        close(launch->cgroup);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (size_t i = 0; i < launch->own_variables; i++)
        free(launch->environment[i]);
    free(launch->environment);
    free(launch->argv);
    free(launch->beside);
    errno = cause;
    return child;
}

bool hf_process_start(struct hf_rank *rank)
{
    struct hf_job *job = rank->job;
    struct launch launch = {.directory = hf_proc_app(hf_rank_proc(rank))->directory,
                            .streams = {{-1, -1}, {-1, -1}, {-1, -1}},
                            .cores = hf_cores_of(rank),
                            .mailbox = hf_mailbox_of(rank),
                            .shared_output = job->shared_output,
                            .spec = job->spec,
                            .owner = hf_owner_to_become(job),
                            .submitter = job->owner,
                            .parent = getpid()};
    if (!hf_memory_can_take(0))
        return false;
    if (job->spec->policy != HF__POLICY__POLICY_ABORT)
        hf_resources_start_threads();
    bool has_pipes = true;
    for (int fd = 0; fd < 3 && has_pipes; fd++)
        has_pipes = !pipe2(launch.streams[fd], O_CLOEXEC) && hf_descriptor_fits(launch.streams[fd][0], HF_FOR_JOBS);
    /* Give the pipes to the job's user, so that the rank can open /dev/stdin, /dev/stdout and /dev/stderr. */
    for (int fd = 0; fd < 3 && has_pipes && launch.owner; fd++)
        (void)!fchown(launch.streams[fd][0], launch.owner->uid, launch.owner->gid);
    struct stat status;
    for (int fd = 0; fd < 3 && has_pipes; fd++)
        rank->stream_inodes[fd] = fstat(launch.streams[fd][0], &status) ? 0 : status.st_ino;
    pid_t child = has_pipes ? fork_rank(rank, &launch) : -1;
    int cause = errno;
    for (int fd = 0; fd < 3 && launch.streams[fd][0] >= 0; fd++) {
        int own_end = launch.streams[fd][fd == STDIN_FILENO];
        close(launch.streams[fd][fd != STDIN_FILENO]);
        if (child > 0 && fd != STDIN_FILENO)
            hf_output_add_pipe(job, rank->id, fd, own_end);
        else if (child > 0 && rank->id == hf_record_reader(job->record))
            hf_input_set_pipe(job, own_end);
        else
            close(own_end);
    }
    errno = cause;
    if (child < 0)
        return false;
    /* Both parent and child call setpgid, so that the process group exists no matter which of them runs first. */
    setpgid(child, child);
    rank->child = child;
    hf_map_put(&ranks_by_child, (uint64_t)child, rank);
    hf_reaper_add_group(child);
    return true;
}

static void report_if_never_ran(struct hf_rank *rank)
{
    const struct hf_mailbox *mailbox = hf_mailbox_of(rank);
    int step = mailbox->start_step, cause = mailbox->start_errno;
    if (!step || rank->cancelled)
        return;
    const Hf__App *app = hf_proc_app(hf_rank_proc(rank));
    const char *node = hf_daemon.self->name, *why = strerror(cause);
    char *reason = step == STEP_USER ? hf_format("cannot become user %u on %s: %s", rank->job->owner->uid, node, why)
                   : step == STEP_DIRECTORY ? hf_format("cannot enter %.1000s on %s: %s", app->directory, node, why)
                                            : hf_format("cannot run %.1000s on %s: %s", app->argv[0], node, why);
    hf_ranks_never_ran(rank,
                       step != STEP_PROGRAM ? 1
                       : cause == ENOENT    ? STATUS_NOT_FOUND
                                            : STATUS_NOT_EXECUTABLE,
                       reason);
    free(reason);
}

static void add_usage(struct hf_job *job, const struct rusage *usage)
{
    job->cpu_us += (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000 * 1000 +
                   (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec);
    job->peak_bytes = HF_MAX(job->peak_bytes, (uint64_t)usage->ru_maxrss * HF_KIB);
}

static void reap(HF_UNUSED uv_signal_t *handle, HF_UNUSED int number)
{
    int status;
    struct rusage usage;
    for (pid_t child; (child = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        struct hf_rank *rank = hf_map_remove(&ranks_by_child, (uint64_t)child);
        if (!rank)
            continue;
        add_usage(rank->job, &usage);
        report_if_never_ran(rank);
        int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
            signal_number = WIFEXITED(status) ? 0 : WTERMSIG(status);
        if (!hf_wrapped_await(rank, code, signal_number, hf_ranks_exited)) {
            hf_ranks_exited(rank, code, signal_number);
        } else if (getpgid(rank->pid) != rank->child) {
            /* The wrapper script has ended, and the MPI process runs on in another process group. The id of the
             * wrapper's group may now be reused, so stop sending the rank's signals to that group. */
            hf_leftovers_adopt(rank->job, rank->child, true);
            rank->child = 0;
        }
    }
}

bool hf_process_is_rank(pid_t pid)
{
    return hf_map_get(&ranks_by_child, (uint64_t)pid);
}

void hf_processes_start(void)
{
    static uv_signal_t children;
    uv_signal_init(hf_daemon.loop, &children);
    uv_signal_start(&children, reap, SIGCHLD);
    hf_rlimits_start();
    hf_thread_stacks_bound(hf_resources_start_threads);
}

void hf_process_serialize(struct hf_archive *archive, struct hf_rank *rank)
{
    bool is_unreaped = rank->child && hf_map_get(&ranks_by_child, (uint64_t)rank->child) == rank;
    HF_ARCHIVE(archive, is_unreaped);
    if (hf_archive_resumes(archive) && is_unreaped)
        hf_map_put(&ranks_by_child, (uint64_t)rank->child, rank);
    if (hf_archive_resumes(archive) && rank->child)
        hf_reaper_add_group(rank->child);
}
