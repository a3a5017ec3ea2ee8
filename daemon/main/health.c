#include "daemon/main/health.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/admin/admin.h"
#include "daemon/base/background.h"
#include "daemon/base/command.h"
#include "daemon/cluster/nodes.h"
#include "daemon/job/owner.h"

#define PREFIX "health check: "

enum { LOOK_MS = 50 };

static const char *check;
static uint64_t pause_ms;
static struct hf_timer *timer;
static char complaint[HF_DRAIN_REASON_LIMIT - sizeof PREFIX]; /* empty if the last check passed */

/* Runs in a thread. A check that cannot be started says nothing of the node, and leaves `complaint` as it was. */
static void run(HF_UNUSED void *data, int problem)
{
    char *argv[] = {"/bin/sh", "-c", (char *)check, NULL}, text[sizeof complaint];
    int status = problem ? HF_COMMAND_NOT_STARTED : hf_command_run(argv, -1, text, sizeof text);
    if (status == HF_COMMAND_TIMED_OUT)
        snprintf(complaint, sizeof complaint, "it took over %d s", HF_COMMAND_LIMIT_S);
    else if (status > 0 && strcspn(text, "\r\n"))
        snprintf(complaint, sizeof complaint, "%.*s", (int)strcspn(text, "\r\n"), text);
    else if (status > 0)
        snprintf(complaint, sizeof complaint, "status %d", status);
    else if (!status)
        *complaint = '\0';
}

static void begin(void *data);

/* An administrator's own drain is left alone. */
static void act(HF_UNUSED void *data)
{
    const struct hf_node *node = hf_daemon.cluster->standing == HF_RUNNING ? hf_nodes_find(hf_daemon.self->name) : NULL;
    if (!node) {
        hf_timer_start(&timer, LOOK_MS, act, NULL);
        return;
    }
    bool is_ours = node->drained && !strncmp(node->drain_reason, PREFIX, strlen(PREFIX));
    char *reason = hf_format(PREFIX "%s", complaint);
    if (*complaint && !node->drained)
        free(hf_admin_drain(node->member->name, reason, false));
    else if (!*complaint && is_ours)
        free(hf_admin_resume(node->member->name));
    free(reason);
    if (check)
        hf_timer_start(&timer, pause_ms, begin, NULL);
}

static void begin(HF_UNUSED void *data)
{
    if (hf_background_winds_down())
        hf_timer_start(&timer, LOOK_MS, begin, NULL);
    else
        hf_owner_run_as(NULL, run, act, NULL);
}

void hf_health_start(const char *command, uint64_t every_ms)
{
    check = command;
    pause_ms = every_ms;
    /* Without a check, a drain by an earlier one is lifted. */
    hf_timer_start(&timer, 0, command ? begin : act, NULL);
}
