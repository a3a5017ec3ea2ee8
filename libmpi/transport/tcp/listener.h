/* Accepts TCP connections from peers. The progress thread accepts them too, so that a peer gets an answer while the
 * program computes. A connection is passed on to the caller only after it has presented the job's secret.
 *
 * The connecting process sends a greeting, and nothing more until it has read a one-byte reply, the "welcome". Before
 * the welcome no data can have been lost, so that process can always connect again. */
#pragma once

#include "proto/layout/control_block.h"

struct hf_greeting {
    uint8_t secret[HF_SECRET_BYTES];
    uint32_t from, to;
};

/* Starts listening, and adds descriptors to `epoll_fd` with NULL as their data. When one is readable, call
 * hf_listener_poll and then hf_listener_take. */
int hf_listener_start(int epoll_fd, uint16_t *port);
void hf_listener_poll(void);

/* Returns the socket of the next connection whose greeting was accepted, or -1 if there is none. Sets `*from` to the
 * peer's full name (see hf_proc_export). */
int hf_listener_take(uint32_t *from);
