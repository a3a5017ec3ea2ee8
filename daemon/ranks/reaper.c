#include "daemon/ranks/reaper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/ranks/lease_timer.h"
#include "proto/base/map.h"
#include "proto/layout/control_block.h"

/* /proc is scanned up to this many times, since processes may fork while they are being killed. */
enum { SWEEP_LIMIT = 8 };

/* The next release sends RETIRE to this one's reaper, so the layout must stay. */
struct order {
    enum { ADD_GROUP, REMOVE_GROUP, END_JOB, RETIRE } kind;
    pid_t group;
    uint64_t job;
};

static int to_reaper = -1;
static pid_t reaper, daemon_pid;
static struct hf_reaper_lineage lineage;
static char mark[48];

bool hf_reaper_descends_from_rank(pid_t pid, uint64_t job)
{
    char path[64], *variable = NULL;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    bool marked = false, in_job = !job;
    for (size_t room = 0; file && !(marked && in_job) && getdelim(&variable, &room, '\0', file) > 0;) {
        uint64_t id;
        marked |= !strcmp(variable, mark);
        in_job |= sscanf(variable, HF_RANK_VARIABLE "=%" SCNx64, &id) == 1 && id == job;
    }
    free(variable);
    if (file)
        fclose(file);
    return marked && in_job;
}

/* Scans /proc and kills the ranks' descendants, even outside their process groups. Returns whether it found any. */
static bool sweep(uint64_t job)
{
    bool any = false;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && hf_reaper_descends_from_rank(pid, job))
            any |= !kill(pid, SIGKILL);
    }
    if (processes)
        closedir(processes);
    return any;
}

static void kill_strays(uint64_t job)
{
    for (int sweeps = 0; sweeps < SWEEP_LIMIT && sweep(job); sweeps++)
        continue;
}

static FILE *open_children(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", daemon_pid, daemon_pid);
    return fopen(path, "re");
}

pid_t *hf_reaper_list_children(size_t *count)
{
    pid_t *children = NULL;
    FILE *file = open_children();
    *count = 0;
    for (int pid; file && fscanf(file, "%d", &pid) == 1;)
        if (pid != reaper)
            *HF_APPEND(children, *count) = pid;
    if (file)
        fclose(file);
    return children;
}

/* Whether the daemon has a child that is neither the reaper nor a rank. The daemon adopts the ranks' orphans, so
 * without such a child no process has outlived its rank, and /proc need not be scanned. */
static bool may_have_strays(const struct hf_map *groups)
{
    FILE *file = open_children();
    bool unknown = !file;
    for (int pid; !unknown && fscanf(file, "%d", &pid) == 1;)
        unknown = pid != getpid() && !hf_map_get(groups, (uint64_t)pid);
    if (file)
        fclose(file);
    return unknown;
}

static bool next_order(struct order *order, const struct hf_map *groups)
{
    hf_lease_timer_await(STDIN_FILENO, groups);
    return read(STDIN_FILENO, order, sizeof *order) == sizeof *order;
}

static _Noreturn void keep(int from_daemon, char **argv)
{
    static const char name[] = "hf-reaper";
    size_t room = strlen(argv[0]);
    for (char **word = argv; *word; word++)
        memset(*word, 0, strlen(*word));
    memcpy(argv[0], name, HF_MIN(room, sizeof name - 1));
    prctl(PR_SET_NAME, name);
    setsid();
    signal(SIGTERM, SIG_IGN);
    dup2(from_daemon, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    struct hf_map groups = {0};
    for (struct order order; next_order(&order, &groups);) {
        if (order.kind == ADD_GROUP)
            hf_map_put(&groups, (uint64_t)order.group, (void *)(intptr_t)order.group);
        else if (order.kind == REMOVE_GROUP)
            hf_map_remove(&groups, (uint64_t)order.group);
        else if (order.kind == RETIRE)
            _exit(0);
        else if (may_have_strays(&groups))
            kill_strays(order.job);
    }
    HF_MAP_EACH (group, &groups, void)
        kill(-(pid_t)(intptr_t)group, SIGKILL);
    /* Lower the reaper's priority before the slow scan of /proc. Ranks of other daemons on this machine need the cores
     * to recover from this daemon's loss. */
    (void)!nice(10);
    kill_strays(0);
    _exit(0);
}

bool hf_reaper_start(char **argv, const struct hf_reaper_lineage *earlier)
{
    int ends[2];
    lineage = earlier ? *earlier : (struct hf_reaper_lineage){hf_random_id(), -1};
    snprintf(mark, sizeof mark, "HOLDFAST_DAEMON=%016" PRIx64, lineage.mark);
    daemon_pid = getpid();
    if (!hf_lease_timer_prepare(&lineage.lease_fd) || pipe2(ends, O_CLOEXEC) || (reaper = fork()) < 0)
        return false;
    if (!reaper)
        keep(ends[0], argv);
    close(ends[0]);
    to_reaper = ends[1];
    fcntl(to_reaper, F_SETFL, O_NONBLOCK);
    /* Enlarge the pipe to the reaper, since the daemon's messages pile up there while the reaper scans /proc. */
    fcntl(to_reaper, F_SETPIPE_SZ, HF_MIB / 4);
    /* Orphans become this process's children, where hf_reaper_kill_descendants finds them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return true;
}

const char *hf_reaper_mark(void)
{
    return mark;
}

static void send_order(struct order order)
{
    (void)!write(to_reaper, &order, sizeof order);
}

void hf_reaper_add_group(pid_t group)
{
    send_order((struct order){.kind = ADD_GROUP, .group = group});
}

void hf_reaper_remove_group(pid_t group)
{
    send_order((struct order){.kind = REMOVE_GROUP, .group = group});
}

void hf_reaper_end_job(uint64_t job)
{
    send_order((struct order){.kind = END_JOB, .job = job});
}

/* Kills the daemon's children. Returns false if /proc does not list them. */
static bool kill_children(void)
{
    FILE *file = open_children();
    if (!file)
        return false;
    for (int pid; fscanf(file, "%d", &pid) == 1;)
        kill(pid, SIGKILL);
    fclose(file);
    return true;
}

void hf_reaper_kill_descendants(void)
{
    /* Repeat, since the daemon adopts each dead process's children. If /proc cannot list the daemon's children, the
     * reaper kills the descendants after the daemon exits. */
    while (kill_children() && wait(NULL) > 0)
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
}

struct hf_reaper_lineage hf_reaper_lineage(void)
{
    return lineage;
}

void hf_reaper_serialize(struct hf_archive *archive)
{
    int to_earlier = to_reaper, lease_fd = lineage.lease_fd;
    HF_ARCHIVE_FD(archive, to_earlier);
    HF_ARCHIVE_FD(archive, lease_fd);
    if (!hf_archive_resumes(archive))
        return;
    /* The earlier reaper takes the end of its pipe for the daemon's death, so it must have the order first. */
    if (write(to_earlier, &(struct order){.kind = RETIRE}, sizeof(struct order)) > 0 || errno == EPIPE)
        close(to_earlier);
}
