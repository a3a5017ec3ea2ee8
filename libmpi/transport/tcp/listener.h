/* Accepts TCP connections from peers. Both the program's polls and the progress thread do this, so that a peer gets an
 * answer even while the program computes. A connection is used only after it has presented the job's secret.
 *
 * The connecting process sends a greeting, and nothing more until it has read a one-byte reply, the "welcome". If the
 * connection fails before the welcome, no data is lost, and that process can simply connect again. */
#pragma once

#include "proto/layout/control_block.h"

struct hf_greeting {
    uint8_t secret[HF_SECRET_BYTES];
    uint32_t from, to;
};

/* Starts listening, sets `*port`, and adds the listener's descriptors to `epoll_fd` with a NULL `data.ptr`. When one of
 * them is readable, call hf_listener_poll and then hf_listener_take. */
int hf_listener_start(int epoll_fd, uint16_t *port);
void hf_listener_poll(void);

/* Returns the socket of the next connection whose greeting was accepted, or -1 if there is none. Sets `*from` to the
 * peer's full name, which combines its process id with its job's number. */
int hf_listener_take(uint32_t *from);
