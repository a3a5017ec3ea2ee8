/* A lane is this process's state on the fabric for one peer. What the files of this folder share is declared here. */
#pragma once

#include "libmpi/transport/fabric/fabric.h"
#include "proto/base/map.h"

/* The `flags` of an HF_FRAME_FABRIC frame. These frames travel in the stream, on whichever network carries it. */
enum hf_lane_signal {
    HF_LANE_OFFER,      /* `tag` is the sender's network, `context` its token, and the payload its address */
    HF_LANE_WITHDRAWAL, /* the last offer is void; if `tag` is set, the sender's puts may still be on their way */
    HF_LANE_ECHO,       /* the probe of attempt `context` has arrived */
    HF_LANE_QUESTION,   /* asks for an ANSWER, which shows that the peer is alive and that its offer stands */
    HF_LANE_ANSWER,
    HF_LANE_MOVED,   /* the last frame over TCP, until RESUMED */
    HF_LANE_RESUMED, /* the payload repeats the stream from position `context`, and then frames follow again */
    HF_LANE_ACK,     /* the stream has arrived up to `context` */
};

enum hf_lane_stage {
    HF_LANE_IDLE,
    HF_LANE_PROBING,
    HF_LANE_ECHOED,
    HF_LANE_CARRYING,
    HF_LANE_SUSPECT, /* there was trouble, which the peer's death or its withdrawal may yet explain */
    HF_LANE_GIVEN_UP,
};

struct hf_lane {
    struct hf_peer *peer;
    struct hf_list busy; /* in hf_fabric.busy while the next poll has work to do for it */

    /* The handshake (handshake.c). A token names the lane in messages to the process that chose it. */
    enum hf_lane_stage stage;
    uint64_t own_token, peer_token;
    uint64_t attempt;         /* changes whenever the endpoint does */
    void *address, *endpoint; /* the peer's standing offer, and the provider's connection to it */
    size_t address_bytes;
    unsigned answers, silent_ticks;
    bool is_offered, owes_probe, awaits_answer, has_carried, deserves_retry, is_hung_up;
    bool was_fenced, had_puts; /* the peer is yet to be told of a fence */
    const char *trouble;

    /* The stream (stream.c). */
    struct hf_framing framing;
    struct hf_outgoing marker; /* the MOVED frame */
    bool marker_is_queued, owes_ack, wants_ack, has_asked;
    struct hf_list kept;     /* the chunks that the peer has not acknowledged */
    struct hf_list early;    /* the chunks that have arrived before their turn */
    struct hf_chunk *unsent; /* the last of `kept`, if the provider has not taken it */
    unsigned kept_count, posted_count, chunks_since_ack;
    uint64_t moved_at, acked;   /* positions in the stream to the peer */
    uint64_t ack_sent, ack_due; /* and in the stream from it */
    struct hf_frame resumed;
    size_t resumed_got;

    /* Puts and gets (rdma.c). */
    struct hf_list keys, operations;
    unsigned failed_operations;
    bool has_unposted;
};

struct hf_fabric {
    const struct hf_base_network *base;
    const struct hf_provider *provider; /* NULL if this process has no fabric */
    struct hf_port port;
    bool is_open, has_card;
    struct hf_map by_proc, by_token;
    struct hf_list busy;
};

extern struct hf_fabric hf_fabric __attribute__((visibility("hidden")));

static inline struct hf_lane *hf_lane_find(const struct hf_peer *peer)
{
    return hf_map_get(&hf_fabric.by_proc, peer->proc);
}

static inline void hf_lane_mark_busy(struct hf_lane *lane)
{
    if (hf_list_empty(&lane->busy))
        hf_list_append(&hf_fabric.busy, &lane->busy);
}

static inline bool hf_lane_is_usable(const struct hf_lane *lane)
{
    return lane->stage == HF_LANE_CARRYING && lane->endpoint && !lane->trouble;
}

static inline void hf_lane_signal(const struct hf_lane *lane, enum hf_lane_signal signal, uint64_t context)
{
    hf_peer_post(lane->peer, &(struct hf_frame){HF_FRAME_FABRIC, signal, .context = context}, NULL);
}

/* fabric.c */

struct hf_lane *hf_lane_to(struct hf_peer *peer);

/* Takes back every buffer that the fabric has been given, by closing the port. That is the one way to stop a transfer
 * that every provider has. It calls nothing above the provider, so it may be called at any point. Later polls return
 * the streams to TCP, fail the puts and gets that were under way, and open a new port. */
void hf_fabric_fence(void);

/* handshake.c */

void hf_handshakes_start(void);
void hf_lane_offer(struct hf_lane *lane);

/* Does what the lane's state calls for. Returns whether anything happened. */
bool hf_lane_serve(struct hf_lane *lane);

/* Looks for a path that has fallen silent. Call it twice a second. */
void hf_lane_tick(struct hf_lane *lane);

/* Closes the endpoint, after a fence if puts or gets still use it. */
void hf_lane_disconnect(struct hf_lane *lane);

/* stream.c */

void hf_stream_prepare(void);
bool hf_stream_send_probe(struct hf_lane *lane);

/* These move the sending to the peer onto the fabric, which needs an empty queue, or back to TCP. */
void hf_stream_move(struct hf_lane *lane);
void hf_stream_return(struct hf_lane *lane);

void hf_stream_note_moved(struct hf_lane *lane);
void hf_stream_note_ack(struct hf_lane *lane, uint64_t position);
void hf_stream_ask_for_ack(struct hf_lane *lane);

/* Sends what is due. Returns false if the provider has asked for a later try. */
bool hf_stream_serve(struct hf_lane *lane);

/* Frees the lane's chunks. */
void hf_stream_drop(struct hf_lane *lane);

/* Frees the chunks that only the provider still had. Call after it has stopped. */
void hf_stream_note_stopped(void);

static inline bool hf_lane_is_waiting(const struct hf_lane *lane)
{
    return lane->stage == HF_LANE_CARRYING && (lane->acked != lane->framing.sent || !hf_list_empty(&lane->operations));
}

/* rdma.c */

void hf_rdma_close_keys(struct hf_lane *lane);

/* Fails the lane's operations, whose owners hear of it in hf_rdma_report. Part of a fence. */
void hf_rdma_fail_all(struct hf_lane *lane);
void hf_rdma_deregister_all(void);

/* Posts the operations that the provider has not taken yet. Returns false if some are left. */
bool hf_rdma_serve(struct hf_lane *lane);

/* Tells their owners of the operations that have ended. Returns whether there were any. */
bool hf_rdma_report(void);
