#include "daemon/ranks/lease_timer.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/proc_fs.h"
#include "daemon/ranks/control_block.h"

enum { STOP_AGAIN_MS = 100, LONGEST_WAIT_MS = 60 * 1000 };

static struct {
    _Atomic uint64_t deadline_ms;
    _Atomic bool has_stopped;
} * shared;

static pid_t daemon_pid;

uint64_t hf_lease_timer_deadline_ms(void)
{
    const struct hf_cluster *cluster = hf_daemon.cluster;
    bool evictable = cluster->view && cluster->view->count > 1;
    return evictable ? cluster->lease_until_ms + cluster->settings.node_timeout_ms / 6 : 0;
}

bool hf_lease_timer_prepare(int *fd)
{
    daemon_pid = getpid();
    /* A private daemon is never upgraded, so it needs no file for the memory. */
    if (*fd < 0 && hf_daemon.is_standing &&
        ((*fd = memfd_create("holdfast-lease", MFD_CLOEXEC)) < 0 || ftruncate(*fd, sizeof *shared)))
        return false;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | (*fd < 0 ? MAP_ANONYMOUS : 0), *fd, 0);
    return shared != MAP_FAILED;
}

/* The "strays": processes outside the ranks' process groups to which the reaper has sent SIGSTOP. The daemon does not
 * know of them, so it is the reaper that must later send them SIGCONT. */
static struct hf_procs strays;

static void add_children(struct hf_procs *found, pid_t parent)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", parent);
    glob_t lists;
    if (glob(pattern, GLOB_NOSORT, NULL, &lists))
        return;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *file = fopen(lists.gl_pathv[i], "re");
        for (uint32_t pid; file && fscanf(file, "%u", &pid) == 1;)
            *HF_APPEND(found->ids, found->count) = pid;
        if (file)
            fclose(file);
    }
    globfree(&lists);
}

/* Sends SIGSTOP to the daemon's descendants that are outside the process groups in `groups`. Orphans are included,
 * since the daemon adopts them. Skips a process that is already stopped, so that continue_strays does not resume it. */
static void stop_strays(const struct hf_map *groups)
{
    struct hf_procs found = {0};
    if (getppid() == daemon_pid)
        add_children(&found, daemon_pid);
    for (size_t i = 0; i < found.count; i++) {
        pid_t pid = (pid_t)found.ids[i];
        if (pid != getpid() && !hf_map_get(groups, (uint64_t)getpgid(pid)) && !hf_proc_fs_usage(pid).stopped &&
            !kill(pid, SIGSTOP))
            hf_procs_add(&strays, (uint32_t)pid);
        add_children(&found, pid);
    }
    hf_procs_clear(&found);
}

static void continue_strays(void)
{
    for (size_t i = 0; i < strays.count; i++)
        kill((pid_t)strays.ids[i], SIGCONT);
    hf_procs_clear(&strays);
}

void hf_lease_timer_await(int fd, const struct hf_map *groups)
{
    int wait_ms;
    do {
        uint64_t now_ms = hf_now_ms(), deadline_ms = shared->deadline_ms;
        bool expired = deadline_ms && now_ms >= deadline_ms;
        if (!expired)
            continue_strays();
        if (!groups->count && !strays.count) {
            wait_ms = -1;
        } else if (!expired) {
            /* A cluster's only daemon has no deadline. It gets one if another daemon joins, so check again later. */
            wait_ms = deadline_ms ? (int)HF_MIN(deadline_ms - now_ms, LONGEST_WAIT_MS) : HF_DEFAULT_NODE_TIMEOUT_MS / 3;
        } else {
            HF_MAP_EACH (group, groups, void)
                kill(-(pid_t)(intptr_t)group, SIGSTOP);
            stop_strays(groups);
            shared->has_stopped = true;
            wait_ms = STOP_AGAIN_MS;
        }
    } while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, wait_ms) <= 0);
}

void hf_lease_timer_tick(void)
{
    if (!shared)
        return;
    shared->deadline_ms = hf_lease_timer_deadline_ms();
    if (hf_daemon.cluster->standing != HF_RUNNING || hf_now_ms() >= hf_daemon.cluster->lease_until_ms ||
        !atomic_exchange(&shared->has_stopped, false))
        return;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        hf_control_block_continue_ranks(job);
}
