/* The printing functions that `holdfast top` shares with the status, nodes, jobs and ranks commands. */
#pragma once

#include "launcher/holdfast/clusters.h"
#include "proto/cli/table.h"

void hf_print_summary(const struct hf_clusters *clusters);
void hf_print_nodes(const struct hf_clusters *clusters, bool each);
void hf_print_jobs(const struct hf_clusters *clusters, bool running_only);

/* The rank's exit status, or the call that it waits in, as text that the caller frees. */
char *hf_describe_activity(const Hf__RankInfo *rank);

/* The job's state, or how it ended. */
const char *hf_job_state_word(const Hf__JobInfo *job);

/* Runs a query about a job, and warns if its report is incomplete. */
Hf__Report *hf_job_survey(struct hf_job job, Hf__Query__Kind kind);

/* Prints an array of messages and a newline. Returns the command's exit status. */
int hf_print_json(const void *records, size_t count);
