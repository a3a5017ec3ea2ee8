/* The metrics command, which prints Prometheus's text format. Only unfinished jobs get time series of their own, so
 * that the number of series stays bounded. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "launcher/holdfast/clusters.h"
#include "launcher/holdfast/json.h"

static struct hf_clusters clusters;
static const char *family;
static bool has_label;

static void begin_family(const char *name, const char *type, const char *help)
{
    family = name;
    printf("# HELP holdfast_%s %s\n# TYPE holdfast_%s %s\n", name, help, name, type);
}

static void put_label(const char *name, const char *value)
{
    printf("%c%s=\"", has_label ? ',' : '{', name);
    has_label = true;
    while (*value) {
        uint32_t character;
        size_t length = hf_utf8_decode(value, &character);
        if (*value == '\n')
            fputs("\\n", stdout);
        else if (!length || hf_is_control_character(character))
            fputs("\xef\xbf\xbd", stdout);
        else
            printf("%s%.*s", character == '"' || character == '\\' ? "\\" : "", (int)length, value);
        value += HF_MAX(length, 1);
    }
    putchar('"');
}

/* Starts a sample's line with the metric's name. If the cluster has a name, adds that as a label, since different
 * private clusters may have nodes of the same name. */
static void begin_sample(const Hf__Report *report)
{
    printf("holdfast_%s", family);
    has_label = false;
    if (*report->cluster->name)
        put_label("cluster", report->cluster->name);
}

static void end_sample(double value)
{
    printf("%s %.15g\n", has_label ? "}" : "", value);
}

#define EACH_REPORT(report)                                                   \
    for (size_t report##_at = 0; report##_at < clusters.count; report##_at++) \
        for (const Hf__Report *report = clusters.all[report##_at].overview; report; report = NULL)

static void print_cluster_families(void)
{
    begin_family("daemon_info", "gauge", "The daemon that answered.");
    EACH_REPORT (report) {
        begin_sample(report);
        put_label("node", report->cluster->asked_node);
        put_label("version", report->cluster->version);
        end_sample(1);
    }
    begin_family("cluster_running", "gauge", "Whether that daemon is a member and not paused.");
    EACH_REPORT (report) {
        begin_sample(report);
        end_sample(report->cluster->state == HF__CLUSTER_INFO__STATE__RUNNING);
    }
    begin_family("state_folder_failing", "gauge", "Whether that daemon cannot write to its state folder.");
    EACH_REPORT (report) {
        begin_sample(report);
        end_sample(report->cluster->state_folder_fails);
    }
    begin_family("cluster_views_total", "counter", "Lists of members that the cluster has had since it formed.");
    EACH_REPORT (report) {
        begin_sample(report);
        end_sample((double)report->cluster->view);
    }
}

static size_t count_nodes(const Hf__Report *report, int state)
{
    size_t count = 0;
    for (size_t i = 0; i < report->n_nodes; i++)
        count += (int)report->nodes[i]->state == state;
    return count;
}

static size_t count_jobs(const Hf__Report *report, int state)
{
    size_t count = 0;
    for (size_t i = 0; i < report->n_jobs; i++)
        count += (int)report->jobs[i]->state == state;
    return count;
}

static void print_counts(const ProtobufCEnumDescriptor *states, size_t (*count)(const Hf__Report *report, int state))
{
    EACH_REPORT (report) {
        for (unsigned i = 0; i < states->n_values; i++) {
            begin_sample(report);
            put_label("state", hf_enum_word(states, states->values[i].value));
            end_sample((double)count(report, states->values[i].value));
        }
    }
}

static void print_node_families(void)
{
    static const char *const families[][2] = {
        {"node_up", "Whether the node is a member, drained or not."},
        {"node_drained", "Whether the node gets no new ranks."},
        {"node_slots", "Ranks that the node takes."},
        {"node_ranks", "Ranks that run on the node."},
        {"node_failures_total", "Times that the daemon which answered has seen the node fail."}};
    for (size_t which = 0; which < HF_COUNT_OF(families); which++) {
        begin_family(families[which][0], strstr(families[which][0], "_total") ? "counter" : "gauge",
                     families[which][1]);
        EACH_REPORT (report) {
            for (size_t i = 0; i < report->n_nodes; i++) {
                const Hf__NodeInfo *node = report->nodes[i];
                double values[] = {node->state != HF__NODE_INFO__STATE__DOWN && !node->silent, node->drained,
                                   node->slots, node->ranks, node->failures};
                begin_sample(report);
                put_label("node", node->name);
                end_sample(values[which]);
            }
        }
    }
}

static void print_job_sample(const Hf__Report *report, const Hf__JobInfo *job, size_t which)
{
    double values[] = {job->ranks,
                       job->running,
                       job->lost,
                       job->restarts,
                       (double)job->started_ms / 1000,
                       job->protection_case ? (double)job->checkpoint_copies : -1};
    if (values[which] < 0)
        return;
    char id[20];
    snprintf(id, sizeof id, "%" PRIx64, job->id);
    begin_sample(report);
    /* The label is "job_id" because Prometheus reserves the label "job". */
    put_label("job_id", id);
    put_label("name", job->name);
    put_label("user", job->user);
    end_sample(values[which]);
}

static void print_job_families(void)
{
    static const char *const families[][3] = {
        {"job_ranks", "gauge", "The job's ranks, lost ones included."},
        {"job_running_ranks", "gauge", "The job's ranks that are running."},
        {"job_lost_ranks_total", "counter", "Ranks that the job has lost."},
        {"job_restarts_total", "counter", "Times that the job has been restarted."},
        {"job_start_time_seconds", "gauge", "When the job was submitted, since 1970."},
        {"job_checkpoint_copies", "gauge",
         "The fewest live nodes that hold any part of the job's newest checkpoints."}};
    for (size_t which = 0; which < HF_COUNT_OF(families); which++) {
        begin_family(families[which][0], families[which][1], families[which][2]);
        EACH_REPORT (report)
            for (size_t i = 0; i < report->n_jobs; i++)
                if (report->jobs[i]->state != HF__JOB_INFO__STATE__FINISHED && report->jobs[i]->started_ms)
                    print_job_sample(report, report->jobs[i], which);
    }
}

static void print_queue_families(void)
{
    static const char *const families[][2] = {
        {"queue_ranks", "The slots that the jobs in the queue ask for."},
        {"queue_oldest_time_seconds", "When the oldest job in the queue was submitted, since 1970."}};
    for (size_t which = 0; which < HF_COUNT_OF(families); which++) {
        begin_family(families[which][0], "gauge", families[which][1]);
        EACH_REPORT (report) {
            uint64_t ranks = 0, oldest_ms = UINT64_MAX;
            for (size_t i = 0; i < report->n_jobs; i++) {
                if (report->jobs[i]->state == HF__JOB_INFO__STATE__QUEUED) {
                    ranks += report->jobs[i]->ranks;
                    oldest_ms = HF_MIN(oldest_ms, report->jobs[i]->submitted_ms);
                }
            }
            if (which && !ranks)
                continue;
            begin_sample(report);
            end_sample(which ? (double)oldest_ms / 1000 : (double)ranks);
        }
    }
}

int hf_command_metrics(void)
{
    clusters = hf_clusters_find(HF_ALL_JOBS);
    hf_clusters_warn_of_silence(&clusters);
    hf_clusters_name_users(&clusters);
    print_cluster_families();
    begin_family("nodes", "gauge", "Nodes in each state.");
    print_counts(&hf__node_info__state__descriptor, count_nodes);
    print_node_families();
    begin_family("jobs", "gauge", "Jobs in each state, of those that the daemon keeps.");
    print_counts(&hf__job_info__state__descriptor, count_jobs);
    print_job_families();
    print_queue_families();
    return 0;
}
