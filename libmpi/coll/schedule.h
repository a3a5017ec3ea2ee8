/* A schedule is a collective written as a list of steps. The blocking, nonblocking and persistent forms run the same
 * list.
 *
 * Steps run in order. A send or receive step only starts its transfer. A fence step, or the end of the list, waits for
 * all started transfers. If a transfer's peer is dead, this rank gives the collective up and tells the communicator's
 * other ranks through the daemons, so that none waits for it. Earlier collectives are not disturbed. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/client/ulfm.h"
#include "libmpi/coll/op.h"
#include "libmpi/core/communicator.h"

/* Whether a collective is blocking, nonblocking or persistent. The entry points pass one of the three macros below. */
struct hf_form {
    struct hf_request **request;
    bool persistent;
};

#define HF_BLOCKING ((struct hf_form){NULL, false})
#define HF_NONBLOCKING(request) ((struct hf_form){request, false})
#define HF_PERSISTENT(request) ((struct hf_form){request, true})

/* A buffer with its count and datatype, as in MPI's arguments. */
struct hf_data {
    void *buffer;
    MPI_Count count;
    const struct hf_datatype *type;
};

#define HF_DATA(buffer, count, type) ((struct hf_data){(void *)(buffer), count, type})
#define HF_BYTES(buffer, count) HF_DATA(buffer, count, HF_TYPE(MPI_BYTE))
#define HF_NO_DATA HF_BYTES(NULL, 0)

static inline MPI_Count hf_bytes(struct hf_data data)
{
    return data.count * data.type->size;
}

static inline struct hf_data hf_data_part(struct hf_data data, MPI_Count first, MPI_Count count)
{
    return HF_DATA(hf_offset(data.buffer, first * data.type->extent), count, data.type);
}

/* Copies as a send and a receive would, and fails with MPI_ERR_TRUNCATE likewise. */
static inline int hf_data_copy(struct hf_data from_data, struct hf_data to_data)
{
    struct hf_cursor from = hf_cursor_of(from_data.buffer, from_data.count, from_data.type);
    struct hf_cursor to = hf_cursor_of(to_data.buffer, to_data.count, to_data.type);
    hf_cursor_copy(&to, &from);
    return from.size > to.size ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
}

/* The memory that a temporary buffer of `count` elements needs: `size` bytes, from the displacement `low`. */
struct hf_span {
    MPI_Count low;
    size_t size;
};

struct hf_span hf_span_of(MPI_Count count, const struct hf_datatype *type);

struct hf_schedule;

/* The processes that an algorithm runs over: the communicator's group, or a part of it. */
struct hf_team {
    struct hf_schedule *schedule;
    const struct hf_group *group;
    int rank, size;
    int shift; /* the rank in `group` of the team's rank 0 */
};

/* Begins a schedule, and returns the team of `comm`'s local group. This uses up the communicator's next collective
 * sequence number, so all ranks must begin their schedules in the same order. Check the call's arguments first, so that
 * a rejected call uses no number. */
struct hf_team hf_schedule_begin(struct hf_comm *comm, struct hf_form form);

/* The same for the allreduce of an agreement, which is matched by `sequence` and uses no collective's number. It fails
 * once any collective on `comm` has been given up. If it is given up itself, only other agreements fail. */
struct hf_team hf_schedule_begin_agreement(struct hf_comm *comm, uint64_t sequence, struct hf_form form);

enum hf_collective {
    HF_CALL_BARRIER,
    HF_CALL_BCAST,
    HF_CALL_REDUCE,
    HF_CALL_ALLREDUCE,
    HF_CALL_ALLGATHER,
    HF_CALL_ALLTOALL
};

/* The cache key for hf_schedule_reuse: all that a collective's steps depend on, besides communicator and settings. */
struct hf_call {
    enum hf_collective collective;
    int root;
    const void *in;
    struct hf_data data;
    const struct hf_op *op;
};

/* Returns true if the schedule still holds the steps of an identical earlier `call`, so the caller need not add any.
 * This saves time when a program repeats a collective in a loop. Call it right after hf_schedule_begin. */
bool hf_schedule_reuse(struct hf_schedule *schedule, const struct hf_call *call);

static inline struct hf_team hf_team_of(struct hf_schedule *schedule, const struct hf_group *group)
{
    return (struct hf_team){schedule, group, group->rank, group->size, 0};
}

/* The team of an intercommunicator's remote group, or of an intracommunicator's own group. */
struct hf_team hf_schedule_peers(struct hf_schedule *schedule);

/* The rank `distance` after or before this one, modulo the team's size. `distance` is at most that size. */
static inline int hf_team_after(const struct hf_team *team, int distance)
{
    return team->rank + (distance < team->size - team->rank ? distance : distance - team->size);
}

static inline int hf_team_before(const struct hf_team *team, int distance)
{
    return team->rank - (distance <= team->rank ? distance : distance - team->size);
}

/* The same team, renumbered so that `root` is rank 0. */
static inline struct hf_team hf_team_rooted(const struct hf_team *team, int root)
{
    return (struct hf_team){team->schedule, team->group, hf_team_before(team, root), team->size, team->shift + root};
}

void hf_team_send(const struct hf_team *team, int rank, struct hf_data data);
void hf_team_receive(const struct hf_team *team, int rank, struct hf_data data);
void hf_schedule_fence(struct hf_schedule *schedule);
void hf_schedule_copy(struct hf_schedule *schedule, struct hf_data from, struct hf_data to);

/* These three add a send, a receive or a copy only if it is needed. The first two skip empty data, and the third skips
 * data that is already in place. */
static inline void hf_team_send_any(const struct hf_team *team, int rank, struct hf_data data)
{
    if (hf_bytes(data))
        hf_team_send(team, rank, data);
}

static inline void hf_team_receive_any(const struct hf_team *team, int rank, struct hf_data data)
{
    if (hf_bytes(data))
        hf_team_receive(team, rank, data);
}

static inline void hf_schedule_copy_unless_there(struct hf_schedule *schedule, struct hf_data from, struct hf_data to)
{
    if (from.buffer != to.buffer || from.type != to.type)
        hf_schedule_copy(schedule, from, to);
}

/* Adds a step that computes out = left op right. `out` may be either operand; if it is `left`, then `right` may be
 * overwritten too. */
void hf_schedule_combine(struct hf_schedule *schedule, const void *left, const void *right, struct hf_data out,
                         const struct hf_op *op);

/* hf_team_absorb adds a receive that computes out = left op the data as that arrives, which saves copying it. `out` may
 * be `left`. It is only for when hf_team_can_absorb says so, and the sender need not know. */
bool hf_team_can_absorb(const struct hf_team *team, int rank, struct hf_data data, const struct hf_op *op);
void hf_team_absorb(const struct hf_team *team, int rank, const void *left, struct hf_data out, const struct hf_op *op);

/* Adds a step that computes inout = in op inout. */
void hf_schedule_reduce(struct hf_schedule *schedule, const void *in, struct hf_data inout, const struct hf_op *op);

/* Adds a step that waits for all earlier transfers, and then calls `function`. If the function returns an error, the
 * collective returns that error. */
void hf_schedule_call(struct hf_schedule *schedule, int (*function)(void *argument), void *argument);

/* hf_schedule_pause makes the schedule wait at its next fence until hf_schedule_unpause is called. Pause only from the
 * function of an hf_schedule_call step. A failure ends even a paused schedule; do not unpause it after that. */
void hf_schedule_pause(struct hf_schedule *schedule);
void hf_schedule_unpause(struct hf_schedule *schedule);

/* Drops the steps already run and the objects that they held, so that a schedule of many rounds stays small. Call it
 * only from the function of the schedule's last step (see hf_schedule_call), before that function adds more steps. Not
 * for a persistent schedule. */
void hf_schedule_forget_past(struct hf_schedule *schedule);

/* Scratch memory for `count` elements, valid as long as the schedule. If out of memory, it returns NULL, and the
 * schedule will fail with MPI_ERR_NO_MEM before any step runs. */
void *hf_schedule_scratch(struct hf_schedule *schedule, MPI_Count count, const struct hf_datatype *type);

/* The same, in memory that a GPU copies to and from quickly, if there is some to spare. */
void *hf_schedule_pinned_scratch(struct hf_schedule *schedule, MPI_Count count, const struct hf_datatype *type);

static inline struct hf_data hf_schedule_scratch_like(struct hf_schedule *schedule, struct hf_data data)
{
    return HF_DATA(hf_schedule_scratch(schedule, data.count, data.type), data.count, data.type);
}

static inline struct hf_data hf_schedule_scratch_bytes(struct hf_schedule *schedule, MPI_Count count)
{
    return hf_schedule_scratch_like(schedule, HF_BYTES(NULL, count));
}

struct hf_scratch_mark {
    size_t small_bytes, blocks;
};

/* hf_schedule_mark notes how much scratch memory is in use. hf_schedule_rewind adds a fence, and lets later steps reuse
 * the scratch memory taken since the mark. */
struct hf_scratch_mark hf_schedule_mark(const struct hf_schedule *schedule);
void hf_schedule_rewind(struct hf_schedule *schedule, struct hf_scratch_mark mark);

/* Makes the collective succeed at every survivor or fail at every survivor, even without the hint mpi_error_uniform.
 * Every rank of the communicator must call this. */
void hf_schedule_make_uniform(struct hf_schedule *schedule);

/* Keeps a reference to an object for as long as the schedule lasts. */
void hf_schedule_hold(struct hf_schedule *schedule, const void *object);

/* Ends the building of a schedule, after its last step is added. Runs a blocking schedule to its end, starts a
 * nonblocking one, and leaves a persistent one for MPI_Start. */
int hf_schedule_finish(struct hf_schedule *schedule);

/* Fails the running collectives on `comm` that can no longer finish, because `comm` is revoked or a rank gave them
 * up. */
void hf_schedules_interrupt(struct hf_comm *comm);

/* Tells all ranks of `comm` that this rank will start no more collectives on it. Call it when a rank of `comm` has
 * died, so that the others do not wait for this one. */
void hf_schedules_give_up(struct hf_comm *comm);

/* Handles the daemon's notice that some rank gave up collectives on a communicator. */
void hf_schedules_note_given_up(const struct hf_revocation *notice);

/* The callbacks that give a collective the same outcome at every survivor, for the hint mpi_error_uniform. A rank that
 * has run all the steps calls `begin` to join an agreement. The returned request succeeds if every rank joined, and
 * fails if one died or finalized first. `end` releases the request, and is called before it completes if some rank
 * gives the collective up. */
struct hf_confirmer {
    struct hf_request *(*begin)(struct hf_comm *comm, uint64_t sequence);
    void (*end)(struct hf_request *confirmation);
};

void hf_schedules_confirm_with(const struct hf_confirmer *confirmer);

void hf_schedules_start(void);

/* The number, from 1, of the collective that this send or receive is a step of, or 0 if it is none's. */
uint64_t hf_collective_of(const struct hf_request *transfer);
