#include "daemon/ranks/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/base/proc_fs.h"
#include "proto/base/folder.h"

#define MOUNT "/sys/fs/cgroup"
#define OWN_LEAF "holdfastd"
#define JOB_PREFIX "job-"

enum { WEIGHT_PER_RANK = 10, WEIGHT_LIMIT = 10000, REMOVAL_RETRY_MS = 20, REMOVAL_TRIES = 3000, LOOK_MS = 250 };

struct removal {
    char *name;
    int tries;
    struct hf_timer *timer;
};

static int top = -1; /* the cgroup that holds the daemon's and the jobs' */
static bool limits_memory;

HF_PRINTF(4, 5) static bool put(int folder, const char *group, const char *file, const char *format, ...)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", group, file);
    int fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
    va_list arguments;
    va_start(arguments, format);
    bool good = fd >= 0 && vdprintf(fd, format, arguments) > 0;
    va_end(arguments);
    if (fd >= 0)
        close(fd);
    return good;
}

static const char *get(int folder, const char *group, const char *file)
{
    static char text[1024];
    snprintf(text, sizeof text, "%s/%s", group, file);
    int fd = openat(folder, text, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    text[HF_MAX(got, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

/* The cgroup cannot be removed until its processes are gone. */
static void try_removal(void *data)
{
    struct removal *removal = data;
    if (unlinkat(top, removal->name, AT_REMOVEDIR) && errno == EBUSY && removal->tries++ < REMOVAL_TRIES) {
        put(top, removal->name, "cgroup.kill", "1");
        hf_timer_start(&removal->timer, REMOVAL_RETRY_MS, try_removal, removal);
        return;
    }
    free(removal->name);
    free(removal);
}

static bool remove_if_unused(HF_UNUSED int folder, const char *name, HF_UNUSED void *data)
{
    uint64_t id;
    const struct hf_job *job = sscanf(name, JOB_PREFIX "%" SCNx64, &id) == 1 ? hf_job_find(id) : NULL;
    if (!strncmp(name, JOB_PREFIX, strlen(JOB_PREFIX)) && !(job && job->has_cgroup))
        try_removal(hf_duplicate(&(struct removal){.name = hf_format("%s", name)}, sizeof(struct removal)));
    return true;
}

/* Returns the cgroup that the daemon may divide, or -1. That is the one which it has to itself, or had before it ran
 * itself again. In the root cgroup, which only systemd may divide if that runs, it makes one. */
static int open_top(const char *node)
{
    struct statfs system;
    char text[PATH_MAX], alone[32],
        *own = hf_proc_fs_read(getpid(), "cgroup", text, sizeof text) ? strstr(text, "0::/") : NULL;
    if (!own || statfs(MOUNT, &system) || system.f_type != CGROUP2_SUPER_MAGIC)
        return -1;
    own = strtok(own + strlen("0::"), "\n");
    bool is_divided = !strcmp(basename(own), OWN_LEAF);
    char *path = hf_format(MOUNT "%s%s", own, is_divided ? "/.." : "");
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(path);
    snprintf(alone, sizeof alone, "%d\n", getpid());
    if (folder < 0 || is_divided || !strcmp(get(folder, ".", "cgroup.procs"), alone))
        return folder;
    char *name = hf_format("holdfast-%s", node);
    bool is_root = faccessat(folder, "cgroup.type", F_OK, 0) && access("/run/systemd/system", F_OK);
    if (is_root && (!mkdirat(folder, name, 0755) || errno == EEXIST)) {
        put(folder, ".", "cgroup.subtree_control", "+memory");
        put(folder, ".", "cgroup.subtree_control", "+cpu");
    }
    int made = is_root ? openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    free(name);
    close(folder);
    return made;
}

void hf_cgroups_start(const char *node)
{
    if ((top = open_top(node)) < 0)
        return;
    if ((mkdirat(top, OWN_LEAF, 0755) && errno != EEXIST) || !put(top, OWN_LEAF, "cgroup.procs", "0")) {
        close(top);
        top = -1;
        return;
    }
    limits_memory = put(top, ".", "cgroup.subtree_control", "+memory");
    /* The daemon must answer its heartbeats however busy the jobs are. */
    if (put(top, ".", "cgroup.subtree_control", "+cpu"))
        put(top, OWN_LEAF, "cpu.weight", "%d", WEIGHT_LIMIT);
}

struct name {
    char text[32];
};

static struct name name_of(const struct hf_job *job)
{
    struct name name;
    snprintf(name.text, sizeof name.text, JOB_PREFIX "%" PRIx64 ".%u", job->id, job->spec->attempt);
    return name;
}

int hf_cgroup_prepare(struct hf_job *job)
{
    static bool has_swept;
    if (top < 0)
        return -1;
    /* An earlier daemon that was killed has left these. */
    if (!has_swept)
        hf_folder_each(top, remove_if_unused, NULL);
    has_swept = true;
    struct name name = name_of(job);
    if (mkdirat(top, name.text, 0755) && errno != EEXIST)
        return -1;
    job->has_cgroup = true;
    put(top, name.text, "cpu.weight", "%u", HF_MIN(job->running_count * WEIGHT_PER_RANK, WEIGHT_LIMIT));
    if (job->spec->memory_per_rank) {
        put(top, name.text, "memory.max", "%" PRIu64,
            HF_MIN(job->spec->memory_per_rank, UINT64_MAX / HF_MAILBOX_LIMIT / 2) * job->running_count);
        put(top, name.text, "memory.swap.max", "0");
    }
    char *path = hf_format("%s/cgroup.procs", name.text);
    int fd = openat(top, path, O_WRONLY | O_CLOEXEC);
    free(path);
    return fd;
}

static char *describe_excess(const struct hf_job *job)
{
    return job->spec->memory_per_rank ? hf_format("out of memory: the job is limited to %g MiB for each rank",
                                                  (double)job->spec->memory_per_rank / HF_MIB)
                                      : hf_format("out of memory: its node had none left");
}

void hf_cgroup_explain_kill(struct hf_rank *rank)
{
    struct hf_job *job = rank->job;
    const char *field = job->has_cgroup && !rank->kill_cause && !rank->cancelled
                            ? strstr(get(top, name_of(job).text, "memory.events"), "oom_kill ")
                            : NULL;
    if (field && strtoull(field + strlen("oom_kill "), NULL, 10) > job->explained_oom_kills) {
        job->explained_oom_kills++;
        rank->kill_cause = describe_excess(job);
    }
}

void hf_cgroup_tick(struct hf_job *job)
{
    if (!job->spec->memory_per_rank || (job->has_cgroup && limits_memory) || hf_now_ms() < job->next_memory_look_ms)
        return;
    job->next_memory_look_ms = hf_now_ms() + LOOK_MS;
    struct hf_rank *largest = NULL;
    uint64_t sum = 0, most = 0;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        pid_t pid = rank->pid > 0 && !rank->gone ? rank->pid : rank->child;
        uint64_t bytes = pid && !rank->kill_cause ? hf_proc_fs_usage(pid).resident_bytes : 0;
        largest = bytes > most ? rank : largest;
        most = HF_MAX(most, bytes);
        sum += bytes;
    }
    if (largest && sum / HF_MAX(job->running_count, 1) > job->spec->memory_per_rank) {
        char *cause = describe_excess(job);
        hf_rank_kill(largest, cause);
        free(cause);
    }
}

void hf_cgroup_release(struct hf_job *job)
{
    if (job->has_cgroup) {
        job->has_cgroup = false;
        remove_if_unused(top, name_of(job).text, NULL);
    }
}
