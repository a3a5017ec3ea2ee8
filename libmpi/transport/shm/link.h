/* The state of the shared-memory transport for one peer on this node. A sender creates its ring to a peer on first use.
 * On a node with many ranks, it instead takes a small ring (a slot) in memory that all the peer's senders share (the
 * receive pool, pool.h), and creates full-size rings only to its busiest peers. */
#pragma once

#include "libmpi/transport/shm/pool.h"

struct hf_shm_link {
    struct hf_ring out, in;
    struct hf_peer *peer;
    uint32_t mailbox;
    uint32_t in_place;      /* the location of `in` in the node's ring file; 0 if `in` is a slot or absent */
    struct hf_list blocked; /* in hf_shm_blocked while frames to the peer wait for room in `out` */
    struct hf_pool pool;    /* the peer's receive pool, if this process has had a slot there */
    int out_slot;           /* the index of `out` among the slots of `pool`, or -1 if `out` is not a slot */
    uint32_t recent_frames, counted_since;
    uint32_t earlier_balance; /* the cells sent less those received, through slots that rings have replaced */
};

extern const struct hf_transport hf_shm_by_ring, hf_shm_by_slot;

/* The links that have frames queued because their outgoing ring is full. */
extern struct hf_list hf_shm_blocked __attribute__((visibility("hidden")));

bool hf_shm_try_send(struct hf_peer *peer, const struct hf_frame *frame, const void *payload);
void hf_shm_push(struct hf_peer *peer);
bool hf_shm_push_blocked(void);
void hf_shm_ask_for_room(void);

/* Unmaps the ring to the peer, and the peer's receive pool. The daemon frees their memory later, when it gives the
 * peer's mailbox to another process. */
void hf_shm_close_out(struct hf_shm_link *link);

bool hf_shm_poll(void);
void hf_shm_listen(struct hf_peer *peer);

/* Delivers everything that the peer has sent, and then frees the ring from that peer. */
void hf_shm_close_in(struct hf_shm_link *link);

/* These forget all rings, which a restored process no longer has. */
void hf_shm_forget_in(void);
void hf_shm_forget_out(void);
