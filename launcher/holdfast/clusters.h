/* The clusters that the command is about: that of the daemon at --socket or HOLDFAST_SOCKET, else the system's, else
 * the user's private ones, of which each job has its own. */
#pragma once

#include "launcher/holdfast/connection.h"

enum { HF_SPARE_LIMIT = 2 };

struct hf_cluster {
    struct hf_connection *connection;
    struct hf_connection *spares[HF_SPARE_LIMIT]; /* other daemons of a private cluster */
    size_t spare_count;
    Hf__Reply *reply;
    const Hf__Report *overview; /* in the reply */
};

struct hf_clusters {
    struct hf_cluster *all;
    size_t count;
    bool are_private; /* they were looked for, and there may be none */
    size_t silent_count;
};

enum hf_job_choice { HF_ALL_JOBS, HF_UNFINISHED_JOBS };

/* Exits if a daemon that was named, or the system's, does not answer. */
struct hf_clusters hf_clusters_find(enum hf_job_choice choice);

/* Also exits if there is none. */
struct hf_clusters hf_clusters_require(enum hf_job_choice choice);

/* Fills in each job's `user`. */
void hf_clusters_name_users(const struct hf_clusters *clusters);

/* Gives a standing daemon that has closed the connection a few seconds to restart and rejoin. */
bool hf_cluster_reconnect(struct hf_cluster *cluster);

void hf_clusters_warn_of_silence(const struct hf_clusters *clusters);
void hf_clusters_close(struct hf_clusters *clusters);

struct hf_job {
    struct hf_cluster *cluster;
    const Hf__JobInfo *info;
};

/* By its id, the start of that, or its name. NULL stands for the user's only running job. Exits unless there is
 * exactly one. */
struct hf_job hf_job_named(const char *name);

/* The same, but a job of which only the log is left (job_log.h) comes with its id and without a cluster. */
struct hf_job hf_job_named_or_logged(const char *name);

/* Exits if the daemon refuses, or does not answer. */
Hf__Report *hf_job_query(struct hf_job job, Hf__Query__Kind kind);
