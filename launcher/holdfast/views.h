/* The printing functions that `holdfast top` shares with the status, nodes, jobs and ranks commands. */
#pragma once

#include "launcher/holdfast/clusters.h"
#include "launcher/holdfast/table.h"

void hf_print_summary(const struct hf_clusters *clusters);
void hf_print_nodes(const struct hf_clusters *clusters, bool each);
void hf_print_jobs(const struct hf_clusters *clusters, bool running_only);

/* The rank's exit status, or the call that it waits in, as text that the caller frees. */
char *hf_describe_activity(const Hf__RankInfo *rank);

/* The job's state, or how it ended. */
const char *hf_job_state_word(const Hf__JobInfo *job);
