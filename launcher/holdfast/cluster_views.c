/* The status, nodes and jobs commands. A daemon answers these from its own tables, without asking other nodes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/holdfast/json.h"
#include "launcher/holdfast/views.h"
#include "proto/cli/ranges.h"

struct totals {
    uint32_t up, drained, down, slots, free_slots, ranks, running, queued, finished;
};

static const Hf__NodeInfo **all_nodes(const struct hf_clusters *clusters, size_t *count)
{
    const Hf__NodeInfo **nodes = NULL;
    *count = 0;
    for (size_t i = 0; i < clusters->count; i++)
        for (size_t k = 0; k < clusters->all[i].overview->n_nodes; k++)
            *HF_APPEND(nodes, *count) = clusters->all[i].overview->nodes[k];
    return nodes;
}

static const Hf__JobInfo **all_jobs(const struct hf_clusters *clusters, bool running_only, size_t *count)
{
    const Hf__JobInfo **jobs = NULL;
    *count = 0;
    for (size_t i = 0; i < clusters->count; i++)
        for (size_t k = 0; k < clusters->all[i].overview->n_jobs; k++)
            if (!running_only || clusters->all[i].overview->jobs[k]->state != HF__JOB_INFO__STATE__FINISHED)
                *HF_APPEND(jobs, *count) = clusters->all[i].overview->jobs[k];
    return jobs;
}

static struct totals totals_of(const struct hf_clusters *clusters)
{
    struct totals totals = {0};
    size_t node_count, job_count;
    const Hf__NodeInfo **nodes = all_nodes(clusters, &node_count);
    for (size_t i = 0; i < node_count; i++) {
        const Hf__NodeInfo *node = nodes[i];
        bool up = node->state == HF__NODE_INFO__STATE__UP, down = node->state == HF__NODE_INFO__STATE__DOWN;
        *(up ? &totals.up : down ? &totals.down : &totals.drained) += 1;
        totals.slots += down ? 0 : node->slots;
        totals.free_slots += up ? node->slots - HF_MIN(node->slots, node->ranks) : 0;
        totals.ranks += node->ranks;
    }
    const Hf__JobInfo **jobs = all_jobs(clusters, false, &job_count);
    for (size_t i = 0; i < job_count; i++)
        *(jobs[i]->state == HF__JOB_INFO__STATE__FINISHED ? &totals.finished
          : jobs[i]->state == HF__JOB_INFO__STATE__QUEUED ? &totals.queued
                                                          : &totals.running) += 1;
    free(nodes);
    free(jobs);
    return totals;
}

static const char *plural(uint32_t count)
{
    return count == 1 ? "" : "s";
}

void hf_print_summary(const struct hf_clusters *clusters)
{
    struct totals totals = totals_of(clusters);
    for (size_t i = 0; i < clusters->count; i++) {
        const Hf__ClusterInfo *cluster = clusters->all[i].overview->cluster;
        hf_print_line(cluster->state == HF__CLUSTER_INFO__STATE__RUNNING ? HF_BOLD : HF_RED,
                      "%s%s is %s, as seen from %s (Holdfast %s, node timeout %g s)",
                      cluster->standing ? "The cluster" : "The private cluster of job ", cluster->name,
                      HF_STATE_WORD(cluster_info, cluster), cluster->asked_node, cluster->version,
                      (double)cluster->node_timeout_ms / 1000);
        if (*cluster->waiting)
            hf_print_line(HF_YELLOW, "It is %s", cluster->waiting);
        if (cluster->state_folder_fails)
            hf_print_line(HF_RED, "The daemon on %s cannot write to its state folder", cluster->asked_node);
    }
    hf_print_line(HF_PLAIN, "Nodes: %u up, %u drained, %u down", totals.up, totals.drained, totals.down);
    hf_print_line(HF_PLAIN, "Slots: %u free of %u", totals.free_slots, totals.slots);
    hf_print_line(HF_PLAIN, "Jobs:  %u running with %u rank%s, %u finished", totals.running, totals.ranks,
                  plural(totals.ranks), totals.finished);
    if (totals.queued)
        hf_print_line(HF_PLAIN, "Queue: %u job%s", totals.queued, plural(totals.queued));
}

static int compare_conditions(const void *one, const void *other)
{
    const Hf__NodeInfo *a = *(const Hf__NodeInfo *const *)one, *b = *(const Hf__NodeInfo *const *)other;
    int order = strcmp(a->cluster, b->cluster);
    order = order ? order : (int)a->state - (int)b->state;
    return order ? order : strcmp(a->reason, b->reason);
}

static void add_node_row(struct hf_table *table, const Hf__NodeInfo **nodes, size_t count, bool with_cluster)
{
    const char **names = hf_reallocate(NULL, count, sizeof *names);
    uint32_t slots = 0, ranks = 0;
    for (size_t i = 0; i < count; i++) {
        names[i] = nodes[i]->name;
        slots += nodes[i]->slots;
        ranks += nodes[i]->ranks;
    }
    hf_table_add(table, "%s", with_cluster ? nodes[0]->cluster : "");
    hf_table_take(table, hf_fold_names(names, count), HF_PLAIN);
    hf_table_add_state(table, HF_STATE_WORD(node_info, nodes[0]));
    hf_table_add(table, "%zu", count);
    hf_table_add(table, "%u", slots);
    hf_table_add(table, "%u", ranks);
    hf_table_add(table, "%s", nodes[0]->reason);
    free(names);
}

void hf_print_nodes(const struct hf_clusters *clusters, bool each)
{
    struct hf_table table = hf_table_new("?JOB NODES STATE >COUNT >SLOTS >RANKS ?REASON");
    size_t count;
    const Hf__NodeInfo **nodes = all_nodes(clusters, &count);
    if (count && !each)
        qsort(nodes, count, sizeof *nodes, compare_conditions);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; !each && end < count && !compare_conditions(&nodes[first], &nodes[end]);)
            end++;
        add_node_row(&table, nodes + first, end - first, clusters->count > 1);
    }
    hf_table_print(&table);
    free(nodes);
}

const char *hf_job_state_word(const Hf__JobInfo *job)
{
    return job->end > HF__JOB_INFO__END__SUCCEEDED ? hf_enum_word(&hf__job_info__end__descriptor, (int)job->end)
                                                   : HF_STATE_WORD(job_info, job);
}

static void add_job_row(struct hf_table *table, const Hf__JobInfo *job)
{
    enum { LONGEST_NAME = 40 };
    const char **nodes = hf_duplicate(job->nodes, job->n_nodes * sizeof *job->nodes);
    hf_table_add(table, "%" PRIx64, job->id);
    hf_table_add(table, "%s", job->user);
    hf_table_add(table, "%.*s%s", LONGEST_NAME, *job->name ? job->name : "-",
                 strlen(job->name) > LONGEST_NAME ? "..." : "");
    hf_table_add_state(table, hf_job_state_word(job));
    hf_table_take(table, job->outcome_case ? hf_format("%u", job->status) : hf_format("%s", ""), HF_PLAIN);
    hf_table_add(table, "%u", job->ranks);
    hf_table_take(table, hf_format("%.0u", job->lost), HF_RED);
    hf_table_take(table, hf_format("%.0u", job->restarts), HF_YELLOW);
    hf_table_take(table, job->protection_case ? hf_format("%u", job->checkpoint_copies) : hf_format("%s", ""),
                  HF_PLAIN);
    hf_table_add(table, "%s", hf_duration_of(job->elapsed_ms).text);
    hf_table_take(table, hf_fold_names(nodes, job->n_nodes), HF_PLAIN);
    hf_table_add(table, "%s", job->state == HF__JOB_INFO__STATE__QUEUED ? job->reason : "");
    free(nodes);
}

void hf_print_jobs(const struct hf_clusters *clusters, bool running_only)
{
    struct hf_table table =
        hf_table_new("JOB USER NAME STATE >?STATUS >RANKS >?LOST >?RESTARTS >?COPIES >TIME NODES ?REASON");
    size_t count;
    const Hf__JobInfo **jobs = all_jobs(clusters, running_only, &count);
    for (size_t i = 0; i < count; i++)
        add_job_row(&table, jobs[i]);
    hf_table_print(&table);
    free(jobs);
}

/* Warns if the daemons' answers may be incomplete or out of date. The warnings go to standard error, so they can be
 * printed even with --json. */
static void warn_of_doubts(const struct hf_clusters *clusters)
{
    hf_clusters_warn_of_silence(clusters);
    for (size_t i = 0; i < clusters->count; i++) {
        const Hf__ClusterInfo *cluster = clusters->all[i].overview->cluster;
        if (cluster->state == HF__CLUSTER_INFO__STATE__PAUSED)
            hf_warn("%s is cut off from the cluster and paused, so this may be out of date", cluster->asked_node);
        else if (cluster->state != HF__CLUSTER_INFO__STATE__RUNNING)
            hf_warn("%s is not a member of a cluster yet", cluster->asked_node);
        if (clusters->all[i].overview->n_silent_nodes)
            hf_warn("no answer came from %s, so jobs on other nodes may be missing",
                    clusters->all[i].overview->silent_nodes[0]);
        if (clusters->all[i].overview->partial)
            hf_warn("there are more jobs than one answer can hold, so the oldest are left out");
    }
}

int hf_command_status(void)
{
    struct hf_clusters clusters = hf_clusters_require(HF_ALL_JOBS);
    const Hf__ClusterInfo **infos = hf_reallocate(NULL, clusters.count, sizeof *infos), *worst = NULL;
    hf_clusters_warn_of_silence(&clusters);
    for (size_t i = 0; i < clusters.count; i++) {
        infos[i] = clusters.all[i].overview->cluster;
        worst = !worst || infos[i]->state != HF__CLUSTER_INFO__STATE__RUNNING ? infos[i] : worst;
    }
    struct totals totals = totals_of(&clusters);
    if (hf_has_option(HF_OPTION_JSON)) {
        printf("{\"state\": \"%s\", \"nodes\": {\"up\": %u, \"drained\": %u, \"down\": %u}, ",
               HF_STATE_WORD(cluster_info, worst), totals.up, totals.drained, totals.down);
        printf(
            "\"slots\": {\"total\": %u, \"free\": %u}, \"jobs\": {\"running\": %u, \"queued\": %u, \"finished\": %u}, ",
            totals.slots, totals.free_slots, totals.running, totals.queued, totals.finished);
        printf("\"ranks\": %u, \"clusters\": ", totals.ranks);
        hf_json_array(infos, clusters.count);
        puts("}");
        return 0;
    }
    hf_print_summary(&clusters);
    putchar('\n');
    hf_print_nodes(&clusters, false);
    return 0;
}

int hf_command_nodes(void)
{
    struct hf_clusters clusters = hf_clusters_require(HF_UNFINISHED_JOBS);
    warn_of_doubts(&clusters);
    if (hf_has_option(HF_OPTION_JSON)) {
        size_t count;
        const Hf__NodeInfo **nodes = all_nodes(&clusters, &count);
        hf_json_array(nodes, count);
        putchar('\n');
    } else {
        hf_print_nodes(&clusters, hf_has_option(HF_OPTION_EACH));
    }
    return 0;
}

int hf_command_jobs(void)
{
    struct hf_clusters clusters = hf_clusters_find(HF_ALL_JOBS);
    hf_clusters_name_users(&clusters);
    warn_of_doubts(&clusters);
    if (hf_has_option(HF_OPTION_JSON)) {
        size_t count;
        const Hf__JobInfo **jobs = all_jobs(&clusters, hf_has_option(HF_OPTION_RUNNING), &count);
        hf_json_array(jobs, count);
        putchar('\n');
    } else {
        hf_print_jobs(&clusters, hf_has_option(HF_OPTION_RUNNING));
    }
    return 0;
}
