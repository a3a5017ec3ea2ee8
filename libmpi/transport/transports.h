/* The transports behind peer.h. */
#pragma once

#include "libmpi/transport/framing.h"

extern const struct hf_transport hf_self_transport;

void hf_shm_start(void);
void hf_shm_attach(struct hf_peer *peer, uint32_t mailbox);

int hf_tcp_start(uint16_t *port);
void hf_tcp_attach(struct hf_peer *peer);

/* What TCP does for UCX, which takes over its streams. */
struct hf_framing *hf_tcp_framing(struct hf_peer *peer);
void hf_tcp_drain(struct hf_peer *peer, bool node_lost);
void hf_tcp_report(struct hf_peer *peer, const char *cause);
int hf_tcp_sleep_also_on(int fd);

/* UCX now carries the stream to the peer. Sockets are looked at only now and then, so a poll costs no system call. */
void hf_tcp_relieve(struct hf_peer *peer);

/* Starts UCX if it is wanted. The others do nothing without it. */
int hf_ucx_start(void);
bool hf_ucx_offer(struct hf_peer *peer); /* returns whether UCX is in use */

/* Delivers what has come from a dead peer. */
void hf_ucx_drain(struct hf_peer *peer);

/* Waits until the peer has all that was sent to it, or is gone. */
void hf_ucx_flush(struct hf_peer *peer);

/* Whether some of what UCX took for the peer is not known to have arrived. If so, it begins to find out. */
bool hf_ucx_check_in_flight(struct hf_peer *peer);
