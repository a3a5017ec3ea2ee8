/* Carries a file to another daemon over a TLS connection of its own, in a thread of its own at each end, so neither the
 * loop nor a heartbeat waits for it. The callbacks run on the loop. */
#pragma once

#include "proto/base/util.h"

struct hf_bulk_label {
    uint64_t job, id, rank;
};

/* Opens the port, the first time. `received` takes over `fd`, or gets -1 and an errno, which is ECONNRESET for any
 * trouble with the connection. Fails with errno. */
bool hf_bulk_listen(void (*received)(struct hf_bulk_label label, int fd, int cause));
uint16_t hf_bulk_port(void);

/* `fd` stays the caller's. `address` may be NULL, which fails. */
void hf_bulk_send(struct hf_bulk_label label, int fd, uint64_t node, const char *address, uint16_t port,
                  void (*failed)(struct hf_bulk_label label, uint64_t node, const char *problem));
