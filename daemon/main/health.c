#include "daemon/main/health.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/admin/admin.h"
#include "daemon/cluster/nodes.h"
#include "daemon/job/owner.h"

#define PREFIX "health check: "

enum { LIMIT_S = 30, FORMING_MS = 50, STATUS_FD = 3 };

static const char *check;
static uint64_t pause_ms;
static struct hf_timer *timer;
static char complaint[HF_DRAIN_REASON_LIMIT - sizeof PREFIX]; /* empty if the last check passed */

static pid_t spawn(int output, int status)
{
    /* The daemon's loop reaps every child, so the status comes through a pipe. */
    char *argv[] = {"sh", "-c", "/bin/sh -c \"$0\" </dev/null 3>&-; echo $? >&3", (char *)check, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    pid_t child;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, status, STATUS_FD);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn(&child, "/bin/sh", &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error ? -1 : child;
}

/* Runs in a thread. A check that cannot be started says nothing of the node, and leaves `complaint` as it was. */
static void run(HF_UNUSED void *data, int problem)
{
    int ends[2], output = problem ? -1 : memfd_create("health-check", MFD_CLOEXEC);
    if (output >= 0 && !pipe2(ends, O_CLOEXEC)) {
        pid_t child = spawn(output, ends[1]);
        char status[16] = "", text[sizeof complaint] = "";
        close(ends[1]);
        bool has_ended = hf_fd_is_ready(ends[0], POLLIN, LIMIT_S * 1000);
        if (has_ended && read(ends[0], status, sizeof status - 1) > 0 && pread(output, text, sizeof text - 1, 0) >= 0) {
            text[strcspn(text, "\r\n")] = '\0';
            *complaint = '\0';
            if (*status != '0')
                snprintf(complaint, sizeof complaint, *text ? "%s" : "status %s", *text ? text : strtok(status, "\n"));
        } else if (!has_ended && child > 0) {
            kill(-child, SIGKILL);
            snprintf(complaint, sizeof complaint, "it took over %d s", LIMIT_S);
        }
        close(ends[0]);
    }
    if (output >= 0)
        close(output);
}

static void begin(void *data);

/* An administrator's own drain is left alone. */
static void act(HF_UNUSED void *data)
{
    const struct hf_node *node = hf_daemon.cluster->standing == HF_RUNNING ? hf_nodes_find(hf_daemon.self->name) : NULL;
    if (!node) {
        hf_timer_start(&timer, FORMING_MS, act, NULL);
        return;
    }
    bool is_ours = node->drained && !strncmp(node->drain_reason, PREFIX, strlen(PREFIX));
    char *reason = hf_format(PREFIX "%s", complaint);
    if (*complaint && !node->drained)
        free(hf_admin_drain(node->member->name, reason, false));
    else if (!*complaint && is_ours)
        free(hf_admin_resume(node->member->name));
    free(reason);
    hf_timer_start(&timer, pause_ms, begin, NULL);
}

static void begin(HF_UNUSED void *data)
{
    hf_owner_run_as(NULL, run, act, NULL);
}

void hf_health_start(const char *command, uint64_t every_ms)
{
    check = command;
    pause_ms = every_ms;
    if (command)
        begin(NULL);
}
