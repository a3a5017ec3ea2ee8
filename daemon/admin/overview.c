#include "daemon/admin/overview.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/admin/job_info.h"
#include "daemon/cluster/forming.h"
#include "daemon/cluster/nodes.h"
#include "proto/wire/version.h"

/* These limits keep a report within one message, even when it has the jobs that this daemon describes, the other jobs
 * that the coordinator describes, and the list of nodes. */
enum { JOBS_BYTES_LIMIT = 8 * HF_MIB, OTHER_JOBS_BYTES_LIMIT = 6 * HF_MIB };

struct jobs {
    const struct hf_job **all;
    size_t count;
};

/* Returns a private cluster's only job, whose id serves as the cluster's name. Returns NULL on a standing cluster. */
static const struct hf_job *private_job(void)
{
    return hf_daemon.is_standing ? NULL : hf_map_next(hf_jobs_all(), &(void *){NULL});
}

static char *cluster_name(void)
{
    return private_job() ? hf_format("%" PRIx64, private_job()->id) : NULL;
}

/* In a private cluster, adds the slots from the job's list of hosts to each node's slot count. */
static void add_given_slots(const struct hf_map *nodes)
{
    Hf__HostList *given = private_job() ? hf_record_hosts(private_job()->record) : NULL;
    for (size_t i = 0; given && i < given->n_hosts; i++) {
        const struct hf_node *node = hf_nodes_find(given->hosts[i]->name);
        Hf__NodeInfo *info = node ? hf_map_get(nodes, node->member->id) : NULL;
        if (info)
            info->slots += given->hosts[i]->slots;
    }
    hf_message_free(given);
}

static void count_ranks(const struct hf_map *nodes, struct jobs jobs)
{
    for (size_t i = 0; i < jobs.count; i++) {
        const struct hf_job *job = jobs.all[i];
        struct hf_map counted = {0};
        HF_EACH_PLACEMENT (placement, job->record, job->record->finished ? UINT32_MAX : job->record->world_first) {
            Hf__NodeInfo *node = hf_map_get(nodes, placement.node);
            HF_EACH_RUN (proc, job->record, placement.first, node ? placement.end : 0) {
                if (!hf_proc_is_running(proc))
                    continue;
                node->ranks += proc.count;
                node->jobs += !hf_map_add(&counted, node->id, node);
            }
        }
        hf_map_clear(&counted);
    }
}

static Hf__NodeInfo *describe_node(const struct hf_node *node)
{
    static const Hf__NodeInfo__State states[] = {[HF_NODE_UP] = HF__NODE_INFO__STATE__UP,
                                                 [HF_NODE_DRAINED] = HF__NODE_INFO__STATE__DRAINED,
                                                 [HF_NODE_DOWN] = HF__NODE_INFO__STATE__DOWN};
    bool silent = hf_view_is_absent(hf_daemon.cluster->view, node->member->id);
    bool both = (node->state == HF_NODE_DOWN || silent) && node->drained;
    char *reason = hf_format("%s%s%s%s", silent ? "silent, and waited for" : node->down_because,
                             both ? "; drained" : "", both && *node->drain_reason ? ": " : "", node->drain_reason);
    return HF_NEW_MESSAGE(NodeInfo, node_info, .name = hf_format("%s", node->member->name),
                          .state = states[node->state], .slots = node->member->slots, .reason = reason,
                          .id = node->member->id, .cluster = cluster_name(), .drained = node->drained, .silent = silent,
                          .failures = node->loss_count, .version = hf_format("%s", node->member->version),
                          .link_version = node->member->link_version);
}

static void list_nodes(Hf__Report *report, struct jobs jobs, const Hf__Report *others)
{
    struct hf_map by_id = {0};
    for (size_t i = 0; i < hf_nodes_count(); i++) {
        Hf__NodeInfo *info = *HF_APPEND(report->nodes, report->n_nodes) = describe_node(hf_nodes_at(i));
        hf_map_put(&by_id, info->id, info);
    }
    add_given_slots(&by_id);
    count_ranks(&by_id, jobs);
    for (size_t i = 0; others && i < others->n_nodes; i++) {
        Hf__NodeInfo *info = hf_map_get(&by_id, others->nodes[i]->id);
        if (info) {
            info->ranks += others->nodes[i]->ranks;
            info->jobs += others->nodes[i]->jobs;
        }
    }
    hf_map_clear(&by_id);
}

static int most_wanted_first(const void *one, const void *other)
{
    const Hf__Record *a = (*(struct hf_job *const *)one)->record, *b = (*(struct hf_job *const *)other)->record;
    return a->finished != b->finished ? a->finished - b->finished
                                      : (a->started_ms < b->started_ms) - (a->started_ms > b->started_ms);
}

static int oldest_first(const void *one, const void *other)
{
    const Hf__JobInfo *a = *(Hf__JobInfo *const *)one, *b = *(Hf__JobInfo *const *)other;
    if (a->started_ms != b->started_ms)
        return a->started_ms > b->started_ms ? 1 : -1;
    return (a->id > b->id) - (a->id < b->id);
}

enum choice { ALL_JOBS, KNOWN_JOBS, OTHER_JOBS };

/* Selects all jobs, only those in `question->known`, or only the others. The caller frees the result's array. */
static struct jobs choose_jobs(const Hf__OverviewQuestion *question, enum choice choice)
{
    struct jobs jobs = {0};
    struct hf_map known = {0};
    for (size_t i = 0; choice != ALL_JOBS && i < question->n_known; i++)
        hf_map_put(&known, question->known[i], &known);
    HF_MAP_EACH (job, hf_jobs_all(), const struct hf_job)
        if ((question->with_finished || !job->record->finished) &&
            (choice == KNOWN_JOBS) == (hf_map_get(&known, job->id) != NULL))
            *HF_APPEND(jobs.all, jobs.count) = job;
    hf_map_clear(&known);
    if (jobs.count)
        qsort(jobs.all, jobs.count, sizeof *jobs.all, most_wanted_first);
    return jobs;
}

static bool may_read(const Hf__OverviewQuestion *question, uint32_t uid)
{
    return question->reads_all || question->uid == uid;
}

static void list_jobs(Hf__Report *report, struct jobs jobs, const Hf__OverviewQuestion *question, size_t bytes_limit)
{
    for (size_t i = 0, bytes = 0; i < jobs.count && bytes < bytes_limit; i++) {
        Hf__JobInfo *info = *HF_APPEND(report->jobs, report->n_jobs) =
            hf_job_describe(jobs.all[i], may_read(question, jobs.all[i]->owner->uid));
        bytes += protobuf_c_message_get_packed_size(&info->base);
    }
    report->partial = report->n_jobs < jobs.count;
}

/* Appends the jobs that have no record yet, in the order in which they are to start. */
static void list_queue(Hf__Report *report, const Hf__OverviewQuestion *question)
{
    struct hf_map listed = {0};
    for (size_t i = 0; i < report->n_jobs; i++)
        hf_map_put(&listed, report->jobs[i]->id, report);
    size_t bytes = protobuf_c_message_get_packed_size(&report->base);
    bool is_first = true;
    struct hf_list *lists[] = {hf_entries_started(), hf_entries_queued()};
    for (size_t i = 0; i < HF_COUNT_OF(lists); i++) {
        HF_LIST_EACH (entry, lists[i], struct hf_entry, link) {
            const Hf__Entry *stored = entry->stored;
            if (stored->state == HF_ENTRY(RUNNING) || hf_map_get(&listed, stored->info->id) ||
                hf_job_find(stored->info->id))
                continue;
            if ((report->partial |= bytes > JOBS_BYTES_LIMIT + OTHER_JOBS_BYTES_LIMIT))
                break;
            Hf__JobInfo *info = *HF_APPEND(report->jobs, report->n_jobs) =
                hf_job_describe_queued(stored, is_first, may_read(question, stored->info->uid));
            bytes += protobuf_c_message_get_packed_size(&info->base);
            is_first &= strcmp(info->reason, "it waits for slots") != 0;
        }
    }
    hf_map_clear(&listed);
}

void hf_report_other_jobs(Hf__Report *report, const Hf__OverviewQuestion *question)
{
    struct jobs jobs = choose_jobs(question, OTHER_JOBS);
    list_nodes(report, jobs, NULL);
    for (size_t i = report->n_nodes; i--;) {
        if (!report->nodes[i]->ranks) {
            hf_message_free(report->nodes[i]);
            report->nodes[i] = report->nodes[--report->n_nodes];
        }
    }
    list_jobs(report, jobs, question, OTHER_JOBS_BYTES_LIMIT);
    free(jobs.all);
}

void hf_report_overview(Hf__Report *report, const Hf__OverviewQuestion *question, const Hf__Report *others)
{
    static const Hf__ClusterInfo__State states[] = {[HF_FORMING] = HF__CLUSTER_INFO__STATE__FORMING,
                                                    [HF_RUNNING] = HF__CLUSTER_INFO__STATE__RUNNING,
                                                    [HF_PAUSED] = HF__CLUSTER_INFO__STATE__PAUSED,
                                                    [HF_OUT] = HF__CLUSTER_INFO__STATE__OUT};
    const struct hf_cluster *cluster = hf_daemon.cluster;
    report->cluster = HF_NEW_MESSAGE(
        ClusterInfo, cluster_info, .name = cluster_name(), .asked_node = hf_format("%s", hf_daemon.self->name),
        .state = states[cluster->standing], .standing = hf_daemon.is_standing,
        .view = cluster->view ? cluster->view->number : 0, .version = hf_format(HF_VERSION),
        .node_timeout_ms = cluster->settings.node_timeout_ms, .waiting = hf_format("%s", hf_forming_reason()),
        .state_folder_fails = hf_database_file_is_failing());
    struct jobs jobs = choose_jobs(question, others ? KNOWN_JOBS : ALL_JOBS);
    list_nodes(report, jobs, others);
    list_jobs(report, jobs, question, JOBS_BYTES_LIMIT);
    free(jobs.all);
    for (size_t i = 0; others && i < others->n_jobs; i++)
        *HF_APPEND(report->jobs, report->n_jobs) = hf_message_copy(others->jobs[i]);
    report->partial |= others && others->partial;
    if (report->n_jobs)
        qsort(report->jobs, report->n_jobs, sizeof *report->jobs, oldest_first);
    list_queue(report, question);
}
