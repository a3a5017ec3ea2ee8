/* Receives the images that other daemons send (bulk_send.h). */
#pragma once

#include "daemon/checkpoint/bulk_wire.h"
#include "daemon/checkpoint/image.h"

/* Both callbacks run on the event loop. */
struct hf_bulk_receiver {
    /* Returns an image to fill, or NULL to refuse. After NULL with errno EAGAIN, hf_bulk_retry calls it again. */
    struct hf_image *(*begin)(struct hf_bulk_header header);
    /* Gets the image back, with 0 or an errno as from hf_bulk_read. */
    void (*received)(struct hf_bulk_header header, struct hf_image *image, int cause);
};

/* Starts listening, unless it already has. On failure, returns false and sets errno. */
bool hf_bulk_listen(const struct hf_bulk_receiver *receiver);
uint16_t hf_bulk_port(void);

void hf_bulk_retry(void);
