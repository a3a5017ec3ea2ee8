/* Accepts TCP connections from peers. Both the program's polls and the progress thread do this, so that a peer gets an
 * answer even while the program computes. A connection is used only after it has passed the challenge. */
#pragma once

#include "libmpi/transport/tcp/challenge.h"

/* Starts listening, sets `*port`, and adds the listener's descriptors to `epoll_fd` with a NULL `data.ptr`. When one of
 * them is readable, call hf_listener_poll and then hf_listener_take. */
int hf_listener_start(int epoll_fd, uint16_t *port);
void hf_listener_poll(void);

/* Returns the socket of the next connection that has passed the challenge, or -1 if there is none. */
int hf_listener_take(struct hf_challenge *passed);
