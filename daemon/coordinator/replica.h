/* One daemon's copies of the jobs' records, kept in step with the other daemons' through the cluster's protocols. Like
 * those, it does no I/O: libuv drives it in holdfastd, and a seed in the simulator.
 *
 * A daemon that has just joined, or that returns after being absent, cannot judge the past by its view: a node that is
 * gone now may have run its ranks to their end. Until it has every fact from before, it is *catching up* with the jobs
 * that have nothing on it. It then takes losses only from facts, and publishes only what becomes of its own processes.
 */
#pragma once

#include "daemon/place/placement.h"
#include "daemon/protocol/cluster.h"

struct hf_replica {
    struct hf_replicas *set;
    Hf__Record *record;
    void *user;
    struct hf_list link; /* while the job is unfinished */
    bool catching_up;
    bool is_large; /* it has had processes on so many nodes that they must not each speak to all */

    struct hf_effects effects;
    bool is_carrying_out;
    size_t record_bytes; /* 0 if it has to be measured again */
    struct hf_order *order;
    struct hf_convergecast *convergecast;
};

struct hf_replica_actions {
    /* Since 1970. */
    uint64_t (*wall_clock_ms)(void *context);
    /* Before any effect, and after the last. */
    void (*made)(struct hf_replica *replica);
    void (*dropped)(struct hf_replica *replica);
    void (*effect)(struct hf_replica *replica, const struct hf_effect *effect);
    /* A fact has been applied, and its effects have been carried out. */
    void (*applied)(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact);
    /* The record of an unfinished job has taken the present view into account. */
    void (*view_taken)(struct hf_replica *replica);
    /* By place in the view. The caller frees the array. */
    struct hf_node_room *(*rooms)(struct hf_replica *replica);
};

struct hf_replicas {
    struct hf_cluster *cluster;
    const struct hf_replica_actions *actions;
    void *context;
    bool wants_debug_log;
    struct hf_map by_id;
    struct hf_list unfinished;
};

void hf_replicas_init(struct hf_replicas *set, struct hf_cluster *cluster, const struct hf_replica_actions *actions,
                      void *context);
void hf_replicas_clear(struct hf_replicas *set);

/* Places the first processes of a job and publishes it. `created` lacks its launch and what is derived from the hosts
 * of its spec. Returns a problem that the caller frees, or NULL. */
char *hf_replicas_create(struct hf_replicas *set, uint64_t id, const Hf__JobCreated *created);

/* Sets the fact's time. A fact that many daemons would publish alike may be merged with theirs (convergecast.h). */
void hf_replica_publish(struct hf_replica *replica, Hf__JobFact *fact);

/* Broadcasts the fact as it is, on any topic. */
void hf_replicas_broadcast(struct hf_replicas *set, uint64_t topic, Hf__JobFact *fact);

/* For a fact that this daemon has found out for itself. If it is published too, applying it twice must be harmless. */
void hf_replica_apply_early(struct hf_replica *replica, Hf__JobFact *fact);

/* An agreement's decision may overtake the verdicts that it reports. */
void hf_replica_note_decision(struct hf_replica *replica, const Hf__Tally *tally);

/* The memory that the job's record and its logged facts take, roughly. */
size_t hf_replica_bytes(struct hf_replica *replica);

/* Whether a node that has had processes of the job is absent. Nothing is decided about the job meanwhile. */
bool hf_replica_is_held_up(const struct hf_replica *replica);

/* These serve the cluster's actions of the same names. `receive` returns whether the message was for this folder. */
void hf_replicas_fact(struct hf_replicas *set, const Hf__Fact *fact);
bool hf_replicas_receive(struct hf_replicas *set, const Hf__JobMessage *message);
void hf_replicas_view_changed(struct hf_replicas *set);
void hf_replicas_synchronized(struct hf_replicas *set);
struct hf_whereabouts hf_replicas_find_procs(const struct hf_replicas *set, uint64_t job, uint32_t first);
ProtobufCBinaryData hf_replicas_save(const struct hf_replicas *set, uint64_t job);
void hf_replicas_load(struct hf_replicas *set, uint64_t job, ProtobufCBinaryData saved);

void hf_replicas_tick(struct hf_replicas *set);
