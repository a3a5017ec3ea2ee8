/* The control block: the memory that a daemon shares with one job's ranks on its node. It has a mailbox for each rank.
 * Ranks can write to the whole block, so the daemon trusts nothing that it reads there. */
#pragma once

#include <stdatomic.h>
#include <time.h>

#include "proto/base/util.h"
#include "proto/layout/snapshot.h"

/* This environment variable tells a rank its job, its process id and its daemon's socket. The value is
 * "JOB:PROC:SOCKET", with the job in hexadecimal. */
#define HF_RANK_VARIABLE "HOLDFAST_PROCESS"
/* This environment variable names the initial error handler, which a rank needs before it has reached its daemon. */
#define HF_ERRHANDLER_VARIABLE "HOLDFAST_INITIAL_ERRHANDLER"

enum {
    HF_CONTROL_BLOCK_VERSION = 4,
    HF_MAILBOX_LIMIT = 4096,
    HF_SHORTEST_NODE_TIMEOUT_MS = 100,
    HF_NOTICE_RING_BYTES = 8192,
    /* The number of "doorbells": eventfds that wake ranks which sleep in epoll, waiting on their sockets. The rank with
     * mailbox i uses doorbell i % HF_DOORBELLS. */
    HF_DOORBELLS = 32,
    HF_SECRET_BYTES = 16,
    HF_CACHE_PAIR = 128,
    HF_SETTLED_SLOTS = 8,
    HF_SETTLED_RUN_VALUES = 64,
    HF_REMEMBERED_DECISIONS = 32,
};

/* The order of the descriptors that come with Welcome, the daemon's first message to a rank. One more may follow them:
 * the socket on which the rank answers the daemon's questions about its state. */
enum {
    HF_CONTROL_BLOCK_FD,
    HF_RINGS_FD,
    HF_LEASE_TIMER_FD,
    HF_LEASE_STOPS_FD,
    HF_FIRST_DOORBELL_FD,
};

enum hf_sleep { HF_AWAKE, HF_ASLEEP_ON_FUTEX, HF_ASLEEP_ON_DOORBELL };

enum hf_wait_kind { HF_WAIT_OTHER, HF_WAIT_RECEIVE, HF_WAIT_SEND, HF_WAIT_COLLECTIVE, HF_WAIT_AGREEMENT };

/* What a sleeping rank waits for. */
struct hf_waiting {
    char call[39];
    uint8_t kind;      /* an hf_wait_kind */
    uint64_t began_ns; /* when the rank first ran out of work during this wait */
    uint64_t since_ns; /* when the rank most recently ran out of work; 0 while it is not waiting */
    uint64_t context;
    uint64_t collective; /* the sequence number of the collective or agreement, from 1; otherwise 0 */
    int32_t proc;        /* the awaited process, or -1 for no one in particular */
    int32_t tag;
};

/* The result of an agreement that its ranks have reached without the daemons (libmpi/ft/settled.h). */
struct hf_settled {
    uint64_t context, sequence, cleared_bits, new_context;
    uint32_t run_values, runs[HF_SETTLED_RUN_VALUES]; /* the group */
};

static inline uint64_t hf_agreement_id(uint64_t context, uint64_t sequence)
{
    return hf_hash_add(hf_hash_add(context, sequence), 0) | 1;
}

struct hf_mailbox {
    /* The rank that owns the mailbox polls these two fields. */
    _Alignas(4096) _Atomic uint32_t notices_written; /* the write position in `notices` */
    /* The head of the list of shared-memory rings that carry messages to this rank, or 0. It is the newest ring's
     * offset and size, which hf_ring_offset and hf_ring_size decode. */
    _Atomic uint32_t newest_ring;

    _Alignas(HF_CACHE_PAIR) _Atomic uint32_t sleep; /* an hf_sleep; also the futex on which the rank sleeps */

    /* The rank's progress thread holds this robust futex. The kernel releases it when the rank dies, which wakes the
     * daemon. */
    _Alignas(HF_CACHE_PAIR) _Atomic uint32_t death_futex;
    _Atomic uint32_t may_exit; /* MPI is finalized, so an exit is not a failure */
    _Atomic uint32_t notices_read;
    _Atomic uint32_t notices_held_back;
    _Atomic int32_t start_errno;
    _Atomic int32_t start_step;
    _Atomic uint32_t is_waiting; /* a hint to other ranks that this one is in a blocking call, and answers at once */
    struct hf_waiting waiting;
    int32_t pid;
    int32_t process_group; /* the Unix process group that the daemon made for the rank, or 0 */
    /* Other ranks may copy from a GPU send buffer that this rank has offered only while this counter has the value
     * given in the offer (libmpi/message/gpu_pull.h). */
    _Atomic uint64_t offer_epoch;
    struct hf_snapshot_order snapshot;

    uint8_t notices[HF_NOTICE_RING_BYTES];

    /* A version is odd while its slot of `settled` is on offer. The rank or the daemon takes it by adding 1. */
    _Atomic uint32_t settled_versions[HF_SETTLED_SLOTS];
    struct hf_settled settled[HF_SETTLED_SLOTS];
    /* The daemon's note of the last decisions that it has sent to the rank, as values of hf_agreement_id. */
    uint64_t decisions[HF_REMEMBERED_DECISIONS];
    uint32_t decision_count;
};

/* The shared-memory rings that carry messages between a node's ranks are all in one file. A ring's "place" is a number
 * that encodes its offset in that file and its size. The high bits are the offset, in units of HF_RING_HEADER_BYTES.
 * The low HF_RING_SHIFT_BITS bits are log2(size) - HF_SMALLEST_RING_SHIFT. */
enum { HF_RING_HEADER_BYTES = 4096, HF_SMALLEST_RING_SHIFT = 14, HF_RING_SHIFT_BITS = 4 };

static inline uint64_t hf_ring_offset(uint32_t place)
{
    return (uint64_t)(place >> HF_RING_SHIFT_BITS) * HF_RING_HEADER_BYTES;
}

static inline size_t hf_ring_size(uint32_t place)
{
    return (size_t)1 << (HF_SMALLEST_RING_SHIFT + place % (1 << HF_RING_SHIFT_BITS));
}

/* The start of a ring's header. `earlier` links the rings to one mailbox in a list: it is the previous ring's encoded
 * offset and size, or 0. `from` and `to` name the sender and the receiver by process id. A mailbox index would be
 * ambiguous, since a sender may not yet know that its peer has exited, and that the mailbox has a new owner. */
struct hf_ring_label {
    uint32_t earlier, from, to;
};

struct hf_control_block {
    _Atomic uint32_t mailbox_count;
    _Atomic uint32_t proc_count;     /* in the whole job, on all nodes */
    _Atomic uint32_t oversubscribed; /* ranks outnumber cores */
    /* The initial value of `oversubscribed`. Collectives choose their algorithm by this fixed copy, since ranks that
     * read the changing flag at different times could choose differently. */
    uint32_t began_oversubscribed;
    _Atomic uint64_t lease_until_ms; /* after this time, the node may have been evicted */
    _Atomic uint64_t ring_file_bytes;
    struct hf_mailbox mailboxes[HF_MAILBOX_LIMIT];
};

/* These functions wait on and wake a futex in memory that processes share. `timeout` may be NULL. */
void hf_futex_wait(_Atomic uint32_t *word, uint32_t expected, const struct timespec *timeout);
void hf_futex_wake(_Atomic uint32_t *word);

/* Wakes a mailbox's owner if it sleeps. */
void hf_mailbox_wake(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS]);

/* Wakes a mailbox's owner even if `sleep` says that it is awake. Another process may have set `sleep` to HF_AWAKE, and
 * died before it woke the owner. */
void hf_mailbox_wake_surely(struct hf_control_block *control_block, uint32_t mailbox,
                            const int doorbells[HF_DOORBELLS]);
