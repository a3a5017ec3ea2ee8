/* Finds the clusters that the command addresses: the one at --socket or HOLDFAST_SOCKET, else the system's standing
 * cluster, else the user's private clusters, one for each job. */
#pragma once

#include "launcher/holdfast/connection.h"

enum { HF_SPARE_LIMIT = 2 };

struct hf_cluster {
    struct hf_connection *connection;
    struct hf_connection *spares[HF_SPARE_LIMIT]; /* other daemons of a private cluster */
    size_t spare_count;
    Hf__Reply *reply;
    const Hf__Report *overview; /* points into `reply` */
};

struct hf_clusters {
    struct hf_cluster *all;
    size_t count;
    bool are_private; /* `all` came from a search for private daemons, and may be empty */
    size_t silent_count;
};

enum hf_job_choice { HF_ALL_JOBS, HF_UNFINISHED_JOBS };

/* Exits if a daemon that was named, or the system's, does not answer. */
struct hf_clusters hf_clusters_find(enum hf_job_choice choice);

/* As hf_clusters_find, but also exits if no cluster is found. */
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

/* Finds a job by its id, a prefix of its id, or its name. NULL stands for the user's only running job. Exits unless
 * exactly one matches. */
struct hf_job hf_job_named(const char *name);

/* As hf_job_named, but if only the job's log file is left (job_log.h), returns just its id, with a NULL cluster. */
struct hf_job hf_job_named_or_logged(const char *name);

/* Exits if the daemon refuses, or does not answer. */
Hf__Report *hf_job_query(struct hf_job job, Hf__Query__Kind kind);
