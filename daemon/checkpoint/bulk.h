/* Sends a file to another daemon over a separate TLS connection, with a thread at each end, so that the transfer delays
 * neither the event loop nor a heartbeat. The callbacks run on the loop. */
#pragma once

#include "proto/base/util.h"

struct hf_bulk_label {
    uint64_t job, id, rank;
};

/* Starts listening for files, unless it already has. `received` gets each file's `fd` to own, or -1 and an errno, which
 * is ECONNRESET for any trouble with the connection. On failure, returns false and sets errno. */
bool hf_bulk_listen(void (*received)(struct hf_bulk_label label, int fd, int cause));
uint16_t hf_bulk_port(void);

/* Starts sending the file `fd`, which the caller still owns. `failed` is called on any error, or for a NULL
 * `address`. */
void hf_bulk_send(struct hf_bulk_label label, int fd, uint64_t node, const char *address, uint16_t port,
                  void (*failed)(struct hf_bulk_label label, uint64_t node, const char *problem));
