/* The communicator object, and what it knows of failures. The calls that make communicators are in comm/. */
#pragma once

#include "libmpi/core/group.h"
#include "libmpi/message/inbox.h"
#include "proto/wire/context.h"

/* Offsets from `comm->context` of the context ids for each kind of traffic. */
enum { HF_CONTEXT_P2P, HF_CONTEXT_COLLECTIVE, HF_CONTEXT_PARTITIONED };

/* Whether a communicator is the program's, or the internal one of a window or file. An internal one has the name of its
 * window or file. The values must match those in survey.proto. */
enum hf_comm_purpose { HF_FOR_PROGRAM, HF_FOR_WINDOW, HF_FOR_FILE };

/* State that another module attaches to a communicator on first use, such as its topology. `release` frees it. */
struct hf_comm_part {
    void (*release)(struct hf_comm_part *part);
};

enum hf_comm_part_id {
    HF_PART_TOPOLOGY,
    HF_PART_LAYOUT,
    HF_PART_PARTITIONS,
    HF_PART_ERROR_RANGE,
    HF_PART_PARENT,
    HF_PART_MEMBERS,
    HF_PART_COUNT
};

/* The hint mpi_error_uniform: which calls must succeed at every surviving rank or fail at every one. LOCAL means no
 * calls, CREATE the communicator constructors, and COLL the constructors and all collectives. */
enum hf_uniformity { HF_UNIFORM_LOCAL, HF_UNIFORM_CREATE, HF_UNIFORM_COLL };

struct hf_comm {
    struct hf_object object;
    uint64_t context;
    int rank, size;
    int peer_count; /* the size of `peers` */
    bool inter;
    enum hf_uniformity uniformity;
    struct hf_group *group;
    struct hf_group *peers; /* the group of destination and source ranks: the remote one if `inter`, else `group` */
    struct hf_inbox *p2p, *collective;
    uint64_t collectives_made, nonblocking_collectives_made, agreements_made, job_requests_made;
    /* The ids of the communicator's failed processes, in the order reported. The list is filled on demand from the
     * job-wide list `hf_peers.dead`, of which the first `verdicts_seen` entries have been examined so far. */
    uint32_t *failed;
    size_t failed_count, acknowledged_count, verdicts_seen;
    struct hf_object *hints;   /* an info object, or NULL */
    struct hf_object *session; /* NULL in the world model */
    struct hf_comm_part *parts[HF_PART_COUNT];
    char name[MPI_MAX_OBJECT_NAME];
    enum hf_comm_purpose purpose;
    struct hf_list opened;
};

#define HF_COMM_WORLD ((struct hf_comm *)hf_predefined[(uintptr_t)MPI_COMM_WORLD])
#define HF_COMM_SELF ((struct hf_comm *)hf_predefined[(uintptr_t)MPI_COMM_SELF])

/* The context id for the messages that create a communicator without a parent. hf_context_propose never returns it. */
enum { HF_CONTEXT_PARENTLESS = 0 };

/* Returns a fresh context id, which no other call in any process returns. To create a communicator, each rank proposes
 * such an id, and the ranks then agree on one of the proposals. */
uint64_t hf_context_propose(void);

/* Makes a communicator, which takes over the caller's references to the groups. `remote` is NULL for an
 * intracommunicator. It inherits `parent`'s error handler and session, or `group`'s session if `parent` is NULL. */
struct hf_comm *hf_comm_new(const struct hf_comm *parent, struct hf_group *group, struct hf_group *remote);

/* These make a communicator in two steps, for a call that must return the handle before the groups are known.
 * hf_comm_reserve allocates a "pending" communicator, and hf_comm_fill gives it its groups. */
struct hf_comm *hf_comm_reserve(const struct hf_comm *parent);
struct hf_comm *hf_comm_fill(struct hf_comm *comm, const struct hf_comm *parent, struct hf_group *group,
                             struct hf_group *remote);

/* Looks up a communicator, even a "pending" one, whose nonblocking constructor has not completed. The standard forbids
 * using such a handle, but mpi4py sets its error handler at once. hf_comm_with_groups does the same, but returns NULL
 * if the communicator's groups are not yet known. */
static inline struct hf_comm *hf_comm_even_pending(MPI_Comm handle)
{
    /* Try the pending kind first. In the other order, both lookups would fail if another thread finished constructing
     * the communicator between them. */
    struct hf_comm *pending = hf_object_from(handle, HF_KIND_PENDING_COMM);
    return pending ? pending : hf_object_from(handle, HF_KIND_COMM);
}

static inline struct hf_comm *hf_comm_with_groups(MPI_Comm handle)
{
    struct hf_comm *comm = hf_object_from(handle, HF_KIND_COMM);
    if (HF_LIKELY(comm))
        return comm;
    comm = hf_comm_even_pending(handle);
    return comm && comm->peers ? comm : NULL;
}

/* Gives a new communicator its context id, so that it can carry messages. A nonblocking constructor returns the handle
 * before it calls this. */
void hf_comm_open(struct hf_comm *comm, uint64_t context);

/* Calls `visit` for each open communicator, oldest first. Any thread may call this without the library's lock, since a
 * mutex guards the list. */
void hf_comms_visit(void (*visit)(const struct hf_comm *comm, void *argument), void *argument);

static inline struct hf_peer *hf_comm_peer(const struct hf_comm *comm, int rank)
{
    return hf_peer_of(hf_group_proc(comm->peers, rank));
}

/* Returns the processes of the local and remote groups, as ranges of ids. The caller frees the result's `values`. */
struct hf_runs hf_comm_runs(const struct hf_comm *comm);

/* Updates the communicator's list of failed processes (`failed`) from the daemon's notices read so far. */
void hf_comm_update_failed(struct hf_comm *comm);

/* Whether a possible sender on `comm` has failed and the program has not acknowledged that failure. ULFM then forbids
 * waiting for a receive from MPI_ANY_SOURCE. */
bool hf_comm_is_stalled(struct hf_comm *comm);

/* If `error` reports a process failure, makes the error's text name a dead rank of `comm`. Returns `error`. */
int hf_comm_explain(struct hf_comm *comm, int error) HF_COLD;
