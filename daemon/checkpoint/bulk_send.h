/* Sends images to other daemons. One TLS connection to each carries them in turn, with a thread at either end, so that
 * they delay neither the event loop nor a heartbeat. */
#pragma once

#include "daemon/checkpoint/bulk_wire.h"
#include "daemon/checkpoint/image.h"

struct hf_shipment {
    struct hf_bulk_header header;
    struct hf_image *image;
    uint32_t shard, needed; /* as in hf_source */
    /* Called on the loop after any error. */
    void (*failed)(struct hf_bulk_label label, uint64_t node, const char *problem);
};

/* Takes a reference to the image for as long as it needs it. A NULL `address` is an error. */
void hf_bulk_send(struct hf_shipment shipment, uint64_t node, const char *address, uint16_t port);
