#include "daemon/ranks/rlimits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/base/proc_fs.h"
#include "proto/wire/message.h"

/* The width of the first column of /proc/PID/limits, which names the resource. After a heading, the file has a row for
 * each resource, in the order of the RLIMIT_ numbers. */
enum { NAME_COLUMNS = 26 };

static rlim_t inherited_files = RLIM_INFINITY;

void hf_rlimits_start(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    inherited_files = files.rlim_cur;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static struct rlimit inherited(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    if (resource == RLIMIT_NOFILE)
        limit.rlim_cur = HF_MIN(limit.rlim_cur, inherited_files);
    return limit;
}

static void add(Hf__Owner *owner, struct rlimit limit)
{
    *HF_APPEND(owner->soft_limits, owner->n_soft_limits) = limit.rlim_cur;
    *HF_APPEND(owner->hard_limits, owner->n_hard_limits) = limit.rlim_max;
}

static rlim_t parse(const char *word)
{
    return strcmp(word, "unlimited") ? strtoull(word, NULL, 10) : RLIM_INFINITY;
}

/* Adds the process's limits to `owner`. They are read from /proc, since prlimit would need CAP_SYS_RESOURCE, which root
 * lacks in a container. */
static void read_from_proc(pid_t pid, Hf__Owner *owner)
{
    char text[4096], soft[24], hard[24];
    if (!hf_proc_fs_read(pid, "limits", text, sizeof text))
        return;
    for (const char *row = text; (row = strchr(row, '\n')) && strlen(++row) > NAME_COLUMNS &&
                                 sscanf(row + NAME_COLUMNS, "%23s %23s", soft, hard) == 2;)
        add(owner, (struct rlimit){parse(soft), parse(hard)});
}

void hf_rlimits_read(pid_t pid, Hf__Owner *owner)
{
    if (pid)
        read_from_proc(pid, owner);
    for (int resource = 0; !pid && resource < RLIM_NLIMITS; resource++)
        add(owner, inherited(resource));
}

static struct rlimit choose(int resource, struct rlimit own, struct rlimit submitted)
{
    /* A private daemon already has the user's limits for this host, so the submitter's limits may only raise them. The
     * submitter may be on a login node, whose low limits (on CPU time, say) are not meant for ranks. */
    if (!hf_daemon.is_standing)
        return (struct rlimit){HF_MIN(HF_MAX(own.rlim_cur, submitted.rlim_cur), own.rlim_max), own.rlim_max};
    /* If the daemon may lock unlimited memory, so may the ranks. That is how an administrator allows RDMA, for which
     * the usual limit of the submitter's shell is too low. */
    if (resource == RLIMIT_MEMLOCK && own.rlim_cur == RLIM_INFINITY)
        return own;
    return (struct rlimit){HF_MIN(submitted.rlim_cur, own.rlim_max), HF_MIN(submitted.rlim_max, own.rlim_max)};
}

void hf_rlimits_apply(const Hf__Owner *owner)
{
    size_t count = HF_MIN(owner->n_soft_limits, owner->n_hard_limits);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit own = inherited(resource), limit = own;
        if ((size_t)resource < count)
            limit = choose(resource, own, (struct rlimit){owner->soft_limits[resource], owner->hard_limits[resource]});
        if (resource == RLIMIT_NOFILE || memcmp(&limit, &own, sizeof limit))
            setrlimit(resource, &limit);
    }
}

void hf_rlimits_restore(void)
{
    struct rlimit files = inherited(RLIMIT_NOFILE);
    setrlimit(RLIMIT_NOFILE, &files);
}

void hf_rlimits_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE(archive, inherited_files);
}
