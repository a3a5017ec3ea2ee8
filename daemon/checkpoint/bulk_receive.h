/* Receives the images that other daemons send (bulk_send.h). */
#pragma once

#include "daemon/checkpoint/bulk_wire.h"
#include "daemon/checkpoint/image.h"
#include "proto/wire/archive.h"

/* Both callbacks run on the event loop. */
struct hf_bulk_receiver {
    /* Returns an image to fill, or NULL to refuse the transfer. If it returns NULL with errno EAGAIN, the transfer
     * waits, and hf_bulk_retry calls `begin` again. */
    struct hf_image *(*begin)(struct hf_bulk_header header);
    /* Called when the transfer into `image` has ended. `cause` is 0, or an errno: ECONNRESET for a broken
     * connection. */
    void (*received)(struct hf_bulk_header header, struct hf_image *image, int cause);
};

/* Starts listening for images, unless the daemon is listening already. On failure, returns false and sets errno. */
bool hf_bulk_listen(const struct hf_bulk_receiver *receiver);
uint16_t hf_bulk_port(void);

void hf_bulk_retry(void);

/* The port stays open across an upgrade, but the connections are closed. */
void hf_bulk_serialize(struct hf_archive *archive, const struct hf_bulk_receiver *given);
