/* A simulated daemon with one job. Its record, its coordinator and its placement are the real ones. Its ranks are only
 * states, which it starts, kills and reports on as daemon/ranks/ does. */
#pragma once

#include "daemon/coordinator/replica.h"
#include "proto/wire/archive.h"
#include "tests/sim/world.h"

enum { JOB = 7 };

struct rank {
    uint32_t id;
    enum { UNSTARTED, RUNNING, IN_FINALIZE, EXITED } state;
    bool cancelled;
    uint64_t awaited_request; /* or 0 */
    unsigned undecided;       /* agreements */
};

struct daemon {
    struct node *node;
    struct hf_replicas replicas;
    struct hf_replica *job; /* NULL until it has appeared */
    struct rank *ranks;
    size_t rank_count;
    bool drain_announced;
};

/* What the ranks do. Any may be NULL. */
struct program {
    void (*started)(struct daemon *daemon, struct rank *rank);
    /* At each tick, for a rank that is running and waits for nothing. */
    void (*step)(struct daemon *daemon, struct rank *rank);
    void (*answered)(struct daemon *daemon, struct rank *rank, const Hf__Answer *answer);
    void (*told_of_loss)(struct daemon *daemon, struct rank *rank, struct hf_runs lost);
    void (*decided)(struct daemon *daemon, const Hf__Vote *decision);
    /* It has returned from MPI_Finalize, and is about to exit. */
    void (*completed)(struct daemon *daemon, struct rank *rank);
    /* After each fact. */
    void (*check)(struct daemon *daemon);
    /* The coordinator has found that no daemon has the record. */
    void (*lost)(struct daemon *daemon);
    bool counts_as_large; /* whatever its size */
    struct hf_keepers keepers;
};

extern const struct hf_cluster_actions daemon_actions;

/* Call before there is a world, and before it is destroyed. */
void daemons_reset(const struct program *program);
void daemons_free(void);

struct daemon *daemon_of(struct node *node);

/* `ranks_per_host` on each of `hosts` consecutive nodes, of which the last `spare_hosts` get none at first. */
void submit(struct node *node, Hf__JobSpec *spec, int first_host, int hosts, int spare_hosts, uint32_t ranks_per_host);

/* NULL if it is not on this node. */
struct rank *find_rank(struct daemon *daemon, uint32_t id);

/* The group is every process since the last restart. */
void rank_request(struct daemon *daemon, struct rank *rank, Hf__JobRequest *request);

/* Commits a checkpoint whose parts are on their ranks' nodes and on the next. */
void rank_checkpoint(struct daemon *daemon, struct rank *rank, uint64_t id);

void rank_finalize(struct daemon *daemon, struct rank *rank);
void rank_crash(struct daemon *daemon, struct rank *rank);

void daemon_serialize(struct hf_archive *archive, struct node *node);
