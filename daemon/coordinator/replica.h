/* One daemon's copies (*replicas*) of the jobs' records, kept in step with the other daemons' copies. This code does no
 * I/O, so it runs both in holdfastd and in the simulator. On a standing cluster a daemon has the records of only some
 * jobs (keepers.h).
 *
 * A daemon normally marks ranks as lost when their node is missing from the view. A daemon that is new to a job, or was
 * absent, must not: it may have missed the news that the ranks finished before their node left. Until it has all the
 * job's earlier facts, such a daemon is *catching up*. It then learns of the job's losses only from facts, and
 * publishes only facts about its own processes. A daemon with the job's processes or sink on its node skips this
 * state. */
#pragma once

#include "daemon/place/placement.h"
#include "daemon/protocol/scope.h"
#include "proto/wire/archive.h"

struct hf_replica {
    struct hf_replicas *set;
    struct hf_scope *scope; /* the daemons that have the record */
    Hf__Record *record;
    void *user;
    struct hf_list link; /* in the set's `unfinished` list, until the job finishes */
    bool catching_up;
    bool is_large; /* the job has had enough nodes for equal facts to be merged (convergecast.h) */

    struct hf_effects effects;
    bool is_carrying_out;
    size_t record_bytes; /* the record's encoded size, cached; 0 if it must be measured again */
    struct hf_order *order;
    struct hf_convergecast *convergecast;
};

struct hf_replica_actions {
    /* The time in milliseconds since 1970. */
    uint64_t (*wall_clock_ms)(void *context);
    /* `made` is called before a replica's first effect, and `dropped` after its last. */
    void (*made)(struct hf_replica *replica);
    void (*dropped)(struct hf_replica *replica);
    void (*effect)(struct hf_replica *replica, const struct hf_effect *effect);
    /* Called when a fact has been applied, and its effects have been carried out. */
    void (*applied)(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact);
    /* Called when an unfinished job's record has been updated for the present view. */
    void (*view_taken)(struct hf_replica *replica);
    /* Returns the slots that each member of the view can offer this job, in an array that the caller frees. */
    struct hf_node_room *(*rooms)(struct hf_replica *replica);
    /* Called at the coordinator when every daemon that had the job's record has been lost. */
    void (*lost)(struct hf_replicas *set, uint64_t job);
};

struct hf_replicas {
    struct hf_cluster *cluster;
    const struct hf_replica_actions *actions;
    void *context;
    bool wants_debug_log;
    /* How a job's keepers are chosen: the `oldest` oldest members, and `picked` others by a hash of the job's id. If
     * `oldest` is 0, every daemon has every record. */
    struct hf_keepers {
        int oldest, picked;
    } keepers;
    bool has_all; /* this daemon is the coordinator, and has collected every job's up-to-date record */
    struct hf_map by_id;
    struct hf_list unfinished;
};

void hf_replicas_init(struct hf_replicas *set, struct hf_cluster *cluster, const struct hf_replica_actions *actions,
                      void *context);
void hf_replicas_clear(struct hf_replicas *set);

/* Chooses nodes for a new job's processes, and publishes the job. The published copy of `created` gets its `launch`,
 * `hosts` and `universe_size` here. Returns NULL on success, or an error message that the caller frees. */
char *hf_replicas_create(struct hf_replicas *set, uint64_t id, const Hf__JobCreated *created);

/* Timestamps and publishes a fact. In a large job, it may be merged with other daemons' equal ones (convergecast.h). */
void hf_replica_publish(struct hf_replica *replica, Hf__JobFact *fact);

/* Broadcasts the fact with no timestamping or merging. */
void hf_replica_broadcast(struct hf_replica *replica, Hf__JobFact *fact);

/* These read a job's owner and number from its directory entry, which even daemons without the job's record have. */
static inline uint32_t hf_listing_owner(const Hf__Listing *listing)
{
    return (uint32_t)(listing->label >> 32);
}

static inline uint32_t hf_listing_number(const Hf__Listing *listing)
{
    return (uint32_t)listing->label;
}

/* Whether this daemon's records are up to date for every job of the cluster. */
bool hf_replicas_are_complete(const struct hf_replicas *set);

/* Applies a fact to this daemon's record at once, without a broadcast. If the fact is also published, applying it twice
 * must be harmless. */
void hf_replica_apply_early(struct hf_replica *replica, Hf__JobFact *fact);

/* Records the process failures that an agreement's result lists. The result may arrive before the facts that announce
 * those failures. */
void hf_replica_note_decision(struct hf_replica *replica, const Hf__Tally *tally);

/* The memory that the job's record and its logged facts take, roughly. */
size_t hf_replica_bytes(struct hf_replica *replica);

/* Whether decisions about the job must wait, because a node that has or had processes of the job is absent. */
bool hf_replica_is_held_up(const struct hf_replica *replica);

/* These handle the protocols' callbacks (hf_cluster_actions, in daemon/protocol/cluster.h). hf_replicas_fact returns
 * whether the fact was well formed, and hf_replicas_receive whether it handled the message. */
bool hf_replicas_fact(struct hf_replicas *set, const Hf__Fact *fact);
bool hf_replicas_receive(struct hf_replicas *set, const Hf__JobMessage *message);
void hf_replicas_view_changed(struct hf_replicas *set);
void hf_replicas_synchronized(struct hf_replicas *set, const struct hf_scope *scope);
void hf_replicas_scope_grew(struct hf_replicas *set, const struct hf_scope *scope);
void hf_replicas_scope_closing(struct hf_replicas *set, const struct hf_scope *scope);
struct hf_whereabouts hf_replicas_find_procs(const struct hf_replicas *set, uint64_t job, uint32_t first);
ProtobufCBinaryData hf_replicas_save(const struct hf_replicas *set, uint64_t job);
void hf_replicas_load(struct hf_replicas *set, uint64_t job, ProtobufCBinaryData saved);

void hf_replicas_tick(struct hf_replicas *set);

/* Loads after the cluster. It calls none of the set's actions. */
void hf_replicas_serialize(struct hf_archive *archive, struct hf_replicas *set);
