/* Ordered, reliable streams of frames to other processes, over whichever transport reaches them. A stream ends only
 * when the daemon declares the peer dead, and then only after all that the peer sent has been delivered. */
#pragma once

#include "libmpi/datatype/datatype.h"
#include "proto/base/list.h"
#include "proto/base/procs.h"

enum hf_frame_kind {
    HF_FRAME_READY,          /* a rendezvous request to send: an envelope without its data */
    HF_FRAME_CLEAR,          /* clear to send: the message `cookie` is matched, so send `size` bytes */
    HF_FRAME_CREDIT,         /* flow control: `size` more bytes may be sent eagerly */
    HF_FRAME_RECALL,         /* asks the receiver to cancel the message `cookie`, unless it is matched */
    HF_FRAME_TCP_INVITATION, /* asks the peer to give up its own TCP connection; see tcp/route.h */
    HF_FRAME_PUT_DONE,       /* the message `cookie` has been put into its receive buffer */
    HF_FRAME_FAREWELL,       /* its sender is finalizing; `cookie` is 1 the first time, then 2, and so on */
    /* The kinds from here on are followed by `size` bytes. */
    HF_FRAME_FIRST_WITH_PAYLOAD = 32,
    HF_FRAME_EAGER = HF_FRAME_FIRST_WITH_PAYLOAD,
    HF_FRAME_DATA,
    HF_FRAME_WINDOW_BATCH, /* this and the next two carry one-sided operations; see rma/wire.h */
    HF_FRAME_WINDOW_BULK,
    HF_FRAME_WINDOW_ANSWER,
    HF_FRAME_PORT,         /* for MPI_Comm_connect and MPI_Comm_accept; see process/port.c */
    HF_FRAME_FABRIC,       /* moves the stream to a fabric or back; see fabric/lane.h */
    HF_FRAME_CLEAR_TO_PUT, /* like CLEAR, for `context` bytes, with the key to the receive buffer */
    HF_FRAME_WINDOW_KEY,   /* the key to its sender's part of a window; see rma/rdma.h */
    HF_FRAME_PULL_OFFER,   /* says where to read a message in its sender's memory; see message/pull.h */
    HF_FRAME_KINDS = 64,
};

struct hf_frame {
    uint16_t kind;
    uint16_t flags;
    uint32_t cookie; /* identifies a transfer at its sender; 0 when no answer is wanted */
    int32_t source, tag;
    uint64_t context;
    uint64_t size;
};

static inline uint64_t hf_frame_payload(const struct hf_frame *frame)
{
    return frame->kind >= HF_FRAME_FIRST_WITH_PAYLOAD ? frame->size : 0;
}

/* A frame that is queued for sending. */
struct hf_outgoing {
    struct hf_list link;
    struct hf_frame frame;
    struct hf_cursor *data; /* the payload's source; its position advances as the payload is sent */
    /* Called once the frame has been copied to shared memory or the network, or with an error if it cannot be sent. */
    void (*sent)(struct hf_outgoing *outgoing, int error);
    bool may_wait; /* the transport may delay it until the next poll, to batch it with later frames */
    /* The rest is for the transport's use. */
    bool begun;
    uint64_t payload_left;
    uint32_t header_sent;
    char *packed; /* a copy of the whole payload, if one was needed; for hf_pinned_free */
};

/* The state of the frame that is now being received from a peer. */
struct hf_intake {
    struct hf_frame frame;
    uint64_t payload_left;
    struct hf_cursor *into; /* where the payload goes; NULL discards it */
    void *owner;
    size_t staged; /* the bytes that wait in the peer's `stage` to be copied to a GPU (staging.h) */
};

enum hf_peer_state {
    HF_PEER_ALIVE,
    HF_PEER_CONDEMNED, /* declared dead, but some of what it sent may not be delivered yet */
    HF_PEER_FAILED,
    HF_PEER_LEFT, /* it finalized; frames to it are dropped */
};

struct hf_peer {
    uint32_t proc;
    enum hf_peer_state state;
    const struct hf_transport *transport;
    void *link; /* the transport's state for this peer */
    struct hf_list queue;
    bool remote, pushing, watched, was_sent_to, has_verdict;
    bool finalizing; /* the peer waits in MPI_Finalize, but still answers frames */
    bool broken;     /* the connection to the peer has failed, and the daemon was told */
    uint32_t farewell_seen, farewell_due;
    struct hf_intake intake;
    struct hf_cursor spare_cursor; /* storage for `intake.into`, if the frame's handler has none of its own */
    char *stage;
    /* For flow control. `eager_unreturned` counts the eager bytes sent to the peer that it has not yet acknowledged
     * with a CREDIT frame. `eager_owed` counts the peer's eager bytes that this process has consumed but not yet
     * acknowledged. */
    uint64_t eager_unreturned, eager_owed;
    /* The peer's latest offer of a single-copy transfer (a PULL_OFFER frame). `offered_cookie` identifies the send, and
     * `offer` says where in the peer's memory this process can read its data (message/pull.h). */
    uint32_t offered_cookie, offer_size;
    char offer[104];
};

struct hf_transport {
    /* Optional: sends a whole frame now, or else sends nothing and returns false. It is called only when the peer's
     * queue is empty. */
    bool (*try_send)(struct hf_peer *peer, const struct hf_frame *frame, const void *payload);
    /* Sends as much of the peer's queue as possible now. The transport sends the rest during later polls. */
    void (*push)(struct hf_peer *peer);
    /* Optional: spins on this peer alone for about as long as a quick reply takes, and delivers what arrives. */
    void (*listen)(struct hf_peer *peer);
    /* Delivers what a dead peer sent, and then, now or later, calls hf_peer_drained. */
    void (*drain)(struct hf_peer *peer, bool node_lost);
    /* Optional, for a transport that may still buffer frames after reporting them sent. `flush` waits until the peer
     * has received every frame, or is gone. `check_in_flight` returns whether some frame may not have arrived yet, and
     * if so starts a flush. */
    void (*flush)(struct hf_peer *peer);
    bool (*check_in_flight)(struct hf_peer *peer);
    /* Optional, for snapshots. `balance` returns how much has been sent to the peer less how much has come from it, in
     * units of the transport's own. `forget` frees the link in a restored process, whose connections no longer exist.
     */
    uint64_t (*balance)(const struct hf_peer *peer);
    void (*forget)(struct hf_peer *peer);
};

enum hf_shortcut {
    HF_SHORTCUT_DECLINED,
    HF_SHORTCUT_TAKEN,
    HF_SHORTCUT_SATED, /* the frame was handled and no other is expected now, so the transport may stop reading */
};

/* The callbacks for one kind of incoming frame. None may block. `begin` runs when the header arrives, and sets `into`
 * and `owner` in `peer->intake` to say where the payload goes. `end` runs when the whole payload has arrived, or `cut`
 * runs if the peer dies first. A frame that arrives in one piece is first offered to `shortcut`, which may handle it in
 * place of `begin` and `end`. */
struct hf_frame_handler {
    void (*begin)(struct hf_peer *peer);
    void (*end)(struct hf_peer *peer);
    void (*cut)(struct hf_peer *peer);
    enum hf_shortcut (*shortcut)(struct hf_peer *peer, const struct hf_frame *frame, const void *payload);
};

extern struct hf_frame_handler hf_frame_handlers[HF_FRAME_KINDS] __attribute__((visibility("hidden")));

/* Initialises this module. `attach` will be called on each new peer, to choose its transport. */
void hf_peers_start(void (*attach)(struct hf_peer *peer));

struct hf_peer_table {
    struct hf_peer **by_proc;
    uint32_t size;
    /* The ids of the dead processes, in the order in which they were declared dead. */
    uint32_t *dead;
    size_t dead_count;
};

extern struct hf_peer_table hf_peers __attribute__((visibility("hidden")));

struct hf_peer *hf_peer_create(uint32_t proc);

/* Returns the peer for `proc`, which is created on first use and never freed. */
static inline struct hf_peer *hf_peer_of(uint32_t proc)
{
    struct hf_peer *peer = proc < hf_peers.size ? hf_peers.by_proc[proc] : NULL;
    return HF_LIKELY(peer) ? peer : hf_peer_create(proc);
}

static inline bool hf_peer_is_dead(const struct hf_peer *peer)
{
    return peer->state == HF_PEER_CONDEMNED || peer->state == HF_PEER_FAILED;
}

static inline bool hf_peer_try_send(struct hf_peer *peer, const struct hf_frame *frame, const void *payload)
{
    return peer->transport->try_send && !peer->state && hf_list_empty(&peer->queue) &&
           peer->transport->try_send(peer, frame, payload);
}

/* Queues a frame and starts sending it. `outgoing->sent` may be called before this returns. */
void hf_peer_send(struct hf_peer *peer, struct hf_outgoing *outgoing);

/* Sends a copy of the frame and its payload, for callers that need not know when the frame has been sent. */
void hf_peer_post(struct hf_peer *peer, const struct hf_frame *frame, const void *payload);

/* Queues a frame before `place` in a peer's queue, and returns its payload for the caller to fill. Sends nothing. */
char *hf_peer_post_before(struct hf_list *place, const struct hf_frame *frame);

/* Removes a queued frame without calling `sent`. If it is partly sent, the remainder is sent from a copy. */
void hf_peer_withdraw(struct hf_peer *peer, struct hf_outgoing *outgoing);

/* Asks the daemon for a notice when the peer finalizes. Call it before a wait that would hang if the peer finalized. */
void hf_peer_watch(struct hf_peer *peer);

/* Registers `listener` to be called whenever a peer's state becomes HF_PEER_FAILED or HF_PEER_LEFT. */
void hf_peers_listen(void (*listener)(struct hf_peer *peer));

/* Whether anything that was sent to the peer is still queued here, or buffered by its transport. */
bool hf_peer_has_unsent(struct hf_peer *peer);

/* Nothing is in flight in a job if the sum of this number over its processes is 0. `*has_unsent` says whether a frame
 * is queued here, or has partly arrived. */
uint64_t hf_peers_balance(struct hf_runs running, bool *has_unsent);

/* Gives each peer a new link, in a restored process. */
void hf_peers_attach_again(void);

/* Waits until every queued frame has been sent, or its peer has failed or finalized. */
void hf_peers_flush(void);

/* Sends a farewell frame to each live peer on another node that this process has sent to, so that the peer knows that
 * nothing more will come. Adds those peers to `told`, and returns the farewell's serial number. */
uint32_t hf_peers_say_farewell(struct hf_runs *told);

static inline bool hf_peer_has_finalized(const struct hf_peer *peer)
{
    return peer->finalizing || peer->state == HF_PEER_LEFT;
}

/* Whether the peer has finalized and all that it sent has arrived. Call it only after a poll that found nothing: a peer
 * on this node sends no farewell frame, so only such a poll shows that its frames have all been read. */
bool hf_peer_is_spent(const struct hf_peer *peer);

/* Ends the operations that still wait for a finalized peer. With `state` HF_PEER_LEFT, the sends to the peer succeed.
 * With HF_PEER_FAILED, all operations with it fail as if it had died. */
void hf_peer_give_up(struct hf_peer *peer, enum hf_peer_state state);

/* The functions below are for transports to call. */

void hf_peer_push(struct hf_peer *peer);
void hf_peer_drained(struct hf_peer *peer);

/* Marks the connection to the peer as broken, and reports that to the daemon the first time. The daemons then either
 * declare one of the two processes failed, or answer that the peer has finalized. */
void hf_peer_report_broken(struct hf_peer *peer, const char *cause);

/* Copies the next `size` bytes of the frame's payload to `to`. The caller then takes them off `payload_left`. */
static inline void hf_outgoing_pack(struct hf_outgoing *outgoing, void *to, size_t size)
{
    if (HF_UNLIKELY(outgoing->packed))
        hf_copy_data(to, outgoing->packed + outgoing->frame.size - outgoing->payload_left, size);
    else
        hf_cursor_pack(outgoing->data, to, size);
}

/* Takes the frame off the queue, and calls its `sent` callback. */
void hf_outgoing_finish(struct hf_outgoing *outgoing, int error);

static inline enum hf_shortcut hf_intake_shortcut(struct hf_peer *peer, const struct hf_frame *frame, const void *bytes,
                                                  size_t size)
{
    const struct hf_frame_handler *handler = &hf_frame_handlers[frame->kind % HF_FRAME_KINDS];
    return handler->shortcut && frame->size == size ? handler->shortcut(peer, frame, bytes) : HF_SHORTCUT_DECLINED;
}

static inline void hf_intake_begin(struct hf_peer *peer, const struct hf_frame *frame)
{
    peer->intake = (struct hf_intake){*frame, hf_frame_payload(frame), NULL, NULL, 0};
    peer->intake.frame.kind %= HF_FRAME_KINDS;
    if (hf_frame_handlers[peer->intake.frame.kind].begin)
        hf_frame_handlers[peer->intake.frame.kind].begin(peer);
}

/* Counts `size` payload bytes that are already in their buffer. After the last, calls the frame's `end` handler. */
static inline void hf_intake_advance(struct hf_peer *peer, size_t size)
{
    peer->intake.payload_left -= size;
    if (!peer->intake.payload_left && hf_frame_handlers[peer->intake.frame.kind].end)
        hf_frame_handlers[peer->intake.frame.kind].end(peer);
}

/* A `begin` handler that collects a short payload in `peer->intake.owner`, which is NULL if there is none or it is too
 * long. hf_intake_drop_collected frees that, and is the `cut` handler. */
void hf_intake_collect(struct hf_peer *peer);
void hf_intake_drop_collected(struct hf_peer *peer);

void hf_intake_add_typed(struct hf_peer *peer, const char *bytes, size_t size);

static inline void hf_intake_add(struct hf_peer *peer, const void *bytes, size_t size)
{
    if (HF_UNLIKELY(hf_gpu_supported) && peer->intake.into && peer->intake.into->type) {
        hf_intake_add_typed(peer, bytes, size);
        return;
    }
    if (peer->intake.into)
        hf_cursor_unpack(peer->intake.into, bytes, size);
    hf_intake_advance(peer, size);
}
