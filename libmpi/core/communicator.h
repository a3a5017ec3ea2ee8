/* The communicator object, and what it knows of failures. The calls that make communicators are in comm/. */
#pragma once

#include "libmpi/core/group.h"
#include "libmpi/message/inbox.h"
#include "proto/wire/context.h"

/* Offsets from `comm->context` of the context ids for each kind of traffic. */
enum { HF_CONTEXT_P2P, HF_CONTEXT_COLLECTIVE, HF_CONTEXT_PARTITIONED };

/* Whose communicator it is: a window or file has a private one, named after it. The values match survey.proto. */
enum hf_comm_purpose { HF_FOR_PROGRAM, HF_FOR_WINDOW, HF_FOR_FILE };

/* State that a higher layer keeps with a communicator, made on first use. */
struct hf_comm_part {
    void (*release)(struct hf_comm_part *part);
};

enum hf_comm_part_id {
    HF_PART_TOPOLOGY,
    HF_PART_LAYOUT,
    HF_PART_PARTITIONS,
    HF_PART_ERROR_RANGE,
    HF_PART_PARENT,
    HF_PART_CHECKPOINT,
    HF_PART_COUNT
};

/* The hint mpi_error_uniform: which calls end the same way at every survivor. Each value includes those before it. */
enum hf_uniformity { HF_UNIFORM_LOCAL, HF_UNIFORM_CREATE, HF_UNIFORM_COLL };

struct hf_comm {
    struct hf_object object;
    uint64_t context;
    int rank, size;
    int peer_count; /* the size of `peers` */
    bool inter;
    enum hf_uniformity uniformity;
    struct hf_group *group;
    struct hf_group *peers; /* the group that ranks in calls refer to: the remote group, or `group` again */
    struct hf_inbox *p2p, *collective;
    uint64_t collectives_made, agreements_made, job_requests_made;
    /* The ids of its failed processes, in the order reported. It covers the job's first `verdicts_seen` failures. */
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

/* The context for creating communicators that have no parent. No proposed context is this low. */
enum { HF_CONTEXT_PARENTLESS = 0 };

/* Returns a context id that is unique for all time. A new communicator uses the one that one of its ranks proposed. */
uint64_t hf_context_propose(void);

/* Takes over the references to the groups. `remote` is NULL for an intracommunicator. The error handler and the
 * session are inherited from `parent`. If that is NULL, the session is the group's. */
struct hf_comm *hf_comm_new(const struct hf_comm *parent, struct hf_group *group, struct hf_group *remote);

/* hf_comm_new in two steps, for a handle that is given out before its groups are known. Until then it is pending. */
struct hf_comm *hf_comm_reserve(const struct hf_comm *parent);
struct hf_comm *hf_comm_fill(struct hf_comm *comm, const struct hf_comm *parent, struct hf_group *group,
                             struct hf_group *remote);

/* The standard allows no use of a pending communicator, but bindings such as mpi4py set its error handler at once.
 * These find the object for the calls that need no context, and for those that also need its groups. */
static inline struct hf_comm *hf_comm_even_pending(MPI_Comm handle)
{
    /* Try the pending kind first, or a communicator that another thread completes in between would be missed. */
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

/* Makes a new communicator usable. A nonblocking constructor hands out the object before it can call this. */
void hf_comm_open(struct hf_comm *comm, uint64_t context);

/* Calls `visit` for each open communicator, oldest first. Any thread may call this without the library's lock, since a
 * mutex guards the list. */
void hf_comms_visit(void (*visit)(const struct hf_comm *comm, void *argument), void *argument);

static inline struct hf_peer *hf_comm_peer(const struct hf_comm *comm, int rank)
{
    return hf_peer_of(hf_group_proc(comm->peers, rank));
}

/* The local and remote groups' processes, as runs of consecutive ids. The caller frees `values`. */
struct hf_runs hf_comm_runs(const struct hf_comm *comm);

/* Brings `failed` up to date with the failure notices that have been read. */
void hf_comm_update_failed(struct hf_comm *comm);

/* Whether an unacknowledged failure stops a receive from any source. */
bool hf_comm_is_stalled(struct hf_comm *comm);

/* Adds detail to MPIX_ERR_PROC_FAILED and the other ULFM errors, and returns `error`. */
int hf_comm_explain(struct hf_comm *comm, int error) HF_COLD;
