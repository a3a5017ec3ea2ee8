/* Finds the clusters that a command applies to. The first choice is the cluster whose daemon listens at --socket or
 * HOLDFAST_SOCKET. The second is the system's standing cluster. The last is the user's private clusters, one per
 * job. */
#pragma once

#include "launcher/holdfast/connection.h"

enum { HF_SPARE_LIMIT = 2 };

struct hf_cluster {
    struct hf_connection *connection;
    struct hf_connection *spares[HF_SPARE_LIMIT]; /* connections to a private cluster's other daemons */
    size_t spare_count;
    Hf__Reply *reply;
    const Hf__Report *overview; /* the cluster's nodes and jobs; points into `reply` */
};

struct hf_clusters {
    struct hf_cluster *all;
    size_t count;
    bool are_private; /* `all` came from a search for private daemons, and may be empty */
    size_t silent_count;
};

enum hf_job_choice { HF_ALL_JOBS, HF_UNFINISHED_JOBS };

/* Returns the clusters, with a list of each one's nodes and jobs. Exits if the daemon at --socket or HOLDFAST_SOCKET,
 * or the system's standing daemon, does not answer. */
struct hf_clusters hf_clusters_find(enum hf_job_choice choice);

/* As hf_clusters_find, but also exits if no cluster is found. */
struct hf_clusters hf_clusters_require(enum hf_job_choice choice);

/* Sets each job's `user` to the name that belongs to its uid, if the daemon left the name empty. */
void hf_clusters_name_users(const struct hf_clusters *clusters);
void hf_job_name_user(Hf__JobInfo *job);

/* Connects to the standing daemon, or exits. */
struct hf_connection *hf_standing_connection(void);

/* Reconnects to a standing daemon that has closed the connection. Returns false if the daemon does not restart and
 * rejoin its cluster within a few seconds. */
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

/* Finds a job as hf_job_named does, but also finds one that no daemon knows any more. For that, `name` must be the full
 * id, and holdfast-ID.log must be in the current directory. The result then has only the id, and `cluster` is NULL. */
struct hf_job hf_job_named_or_logged(const char *name);

/* Queries the job's daemon about the job, and returns the report. Exits if the daemon refuses or does not answer. */
Hf__Report *hf_job_query(struct hf_job job, Hf__Query__Kind kind);
