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

/* Adds descriptors to the epoll set, with NULL as their data. When one is readable, call the two functions below. */
int hf_listener_start(int epoll_fd, uint16_t *port);
void hf_listener_poll(void);

/* Returns a connection that has been welcomed, and the name of the process at its other end; or -1. */
int hf_listener_take(uint32_t *from);
