/* The port on which this process accepts its peers. The progress thread serves it too, so a peer gets its answer while
 * the program computes. A connection that has not shown the job's secret never gets past this file.
 *
 * The connecting end sends a greeting, and nothing more until it has read one byte, the welcome. Until then no data can
 * have been lost, so it can always connect again. */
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

/* Returns the socket of a welcomed connection, or -1. Sets `*from` to the peer's id, as hf_proc_export gives it. */
int hf_listener_take(uint32_t *from);
