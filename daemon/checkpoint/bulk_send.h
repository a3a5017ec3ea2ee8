/* Sends checkpoint images to other daemons, one at a time over one TLS connection to each daemon. A thread at either
 * end does the work, so that a transfer delays neither the event loop nor a heartbeat. */
#pragma once

#include "daemon/checkpoint/bulk_wire.h"
#include "daemon/checkpoint/image.h"

struct hf_shipment {
    struct hf_bulk_header header;
    struct hf_image *image;
    /* `shard` is the number of the shard to compute from `image` and send, or 0 to send `image` as it is. `needed` is
     * how many shards it takes to rebuild the part. */
    uint32_t shard, needed;
    /* Called on the event loop if the image could not be sent. */
    void (*failed)(struct hf_bulk_label label, uint64_t node, const char *problem);
};

/* Queues the image for sending, and holds a reference to it until the transfer ends. If `address` is NULL, calls
 * `shipment.failed` at once. */
void hf_bulk_send(struct hf_shipment shipment, uint64_t node, const char *address, uint16_t port);
