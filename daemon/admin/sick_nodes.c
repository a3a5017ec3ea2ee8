#include "daemon/admin/sick_nodes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/admin/admin.h"
#include "daemon/admission/allotment.h"
#include "daemon/cluster/nodes.h"
#include "daemon/record/outcome.h"
#include "daemon/record/snapshots.h"
#include "proto/base/text.h"

#define START_FAILED "a job failed to start: "

enum {
    /* A job that has gone this long without a failure to start has started. */
    STARTED_MS = 1000,
    /* Users' jobs may cause the drain of at most one node in this many, or of one. */
    DRAINED_SHARE = 4,
    /* Nodes often return together, so ranks are spread once none has for this long. */
    SETTLED_MS = 2000,
};

static uint32_t loss_limit;
static uint64_t loss_window_ms;
static struct hf_timer *quarantine_timer, *spread_timer;

static bool is_coordinating(void)
{
    return hf_daemon.is_standing && hf_daemon.cluster->standing == HF_RUNNING && hf_is_coordinator();
}

static void quarantine(HF_UNUSED void *data)
{
    for (size_t i = 0; is_coordinating() && i < hf_nodes_count(); i++) {
        const struct hf_node *node = hf_nodes_at(i);
        if (node->drained || hf_node_recent_losses(node, loss_window_ms) < loss_limit)
            continue;
        char *reason =
            hf_format("quarantined: it was lost %u times in %s", loss_limit, hf_duration_of(loss_window_ms).text);
        free(hf_admin_drain(node->member->name, reason, false));
        free(reason);
    }
}

static size_t count_nodes(const Hf__Launch *launch, uint64_t also)
{
    struct hf_map nodes = {0};
    for (size_t i = 0; i <= launch->n_nodes; i++)
        if (i < launch->n_nodes || also)
            hf_map_put(&nodes, i < launch->n_nodes ? launch->nodes[i] : also, &nodes);
    size_t count = nodes.count;
    hf_map_clear(&nodes);
    return count;
}

static const Hf__Launch *launch_of(const struct hf_job *job)
{
    return hf_job_proc(job, job->record->world_first).world->launch;
}

static bool would_spread(const struct hf_job *job)
{
    Hf__HostList *hosts = hf_record_hosts(job->record);
    struct hf_node_room *rooms = hf_rooms_for(job);
    char *problem;
    Hf__Launch *launch =
        hf_place(&(struct hf_placing){hf_daemon.cluster->view, job->spec, hosts, job->record, rooms, NULL}, &problem);
    bool spreads = launch && count_nodes(launch, 0) > count_nodes(launch_of(job), 0);
    hf_message_free(launch);
    hf_message_free(hosts);
    free(problem);
    free(rooms);
    return spreads;
}

/* One job at a time, since two would count on the same free slots. */
static void spread(HF_UNUSED void *data)
{
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        const Hf__Record *record = job->record;
        if (!is_coordinating() || job->spec->policy != HF__POLICY__POLICY_ROLLBACK || !record->restarts ||
            record->restarting || hf_record_is_ending(record) || job->spread_at_restart == record->restarts ||
            !would_spread(job))
            continue;
        job->spread_at_restart = record->restarts;
        hf_job_publish(job, HF_JOB_FACT(SNAPSHOT_WANTED,
                                        .snapshot_wanted = HF_MESSAGE(SnapshotWanted, snapshot_wanted,
                                                                      .purpose = HF__SNAPSHOT_PURPOSE__PURPOSE_MOVE)));
        hf_timer_start(&spread_timer, SETTLED_MS, spread, NULL);
        return;
    }
}

static void on_node_changed(const struct hf_node *node)
{
    if (node->state == HF_NODE_UP)
        hf_timer_start(&spread_timer, SETTLED_MS, spread, NULL);
    else if (loss_limit)
        hf_timer_start(&quarantine_timer, 0, quarantine, NULL);
}

void hf_sick_nodes_start(uint32_t losses, uint64_t within_ms)
{
    loss_limit = losses;
    loss_window_ms = within_ms;
    hf_nodes_listen(on_node_changed);
}

static bool may_drain_another(void)
{
    size_t drained = 0;
    for (size_t i = 0; i < hf_nodes_count(); i++)
        drained +=
            hf_nodes_at(i)->drained && !strncmp(hf_nodes_at(i)->drain_reason, START_FAILED, strlen(START_FAILED));
    return drained < HF_MAX(hf_nodes_count() / DRAINED_SHARE, 1);
}

void hf_sick_nodes_judge(struct hf_job *job)
{
    const Hf__Record *record = job->record;
    size_t count = record->n_start_failures;
    if (job->judged_failures == count || !is_coordinating() || record->restarting || record->retries_start ||
        (!record->finished && hf_wall_clock_us() / 1000 < record->restarted_ms + STARTED_MS))
        return;
    /* If it starts on fewer nodes than it fails on, what it needs is rather on some nodes' own disks. It was found on
     * the node where it was submitted. */
    size_t good = count_nodes(launch_of(job), job->spec->found_on);
    bool is_nodes_fault = good > count;
    for (; job->judged_failures < count; job->judged_failures++) {
        const Hf__StartFailure *failure = record->start_failures[job->judged_failures];
        const struct hf_node *node = hf_nodes_find(failure->node);
        /* All users see the reason, so it has the system's error without the job's paths. */
        const char *error = strrchr(failure->reason, ':');
        char *reason = hf_format(START_FAILED "see the events of job %" PRIx64 "%.200s", job->id, error ? error : "");
        if (is_nodes_fault && node && !node->drained && may_drain_another())
            free(hf_admin_drain(failure->node, reason, false));
        free(reason);
    }
}

void hf_sick_nodes_serialize(struct hf_archive *archive)
{
    hf_timer_serialize(archive, "spread", &spread_timer, spread, NULL);
}
