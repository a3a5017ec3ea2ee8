/* Frames as a stream of bytes, for the transports between nodes. A stream may move from TCP to UCX at any byte. */
#pragma once

#include <sys/uio.h>

#include "libmpi/transport/peer.h"

/* Both directions of the stream with one peer. */
struct hf_framing {
    uint64_t sent, received;
    struct hf_frame frame; /* the header that is arriving */
    size_t header_got;
};

void hf_framing_deliver(struct hf_framing *framing, struct hf_peer *peer, const char *bytes, size_t size);

/* The buffer that the next payload bytes belong in, or an empty one if that is not contiguous. After reading into it,
 * call `hf_framing_placed`. */
struct iovec hf_framing_place(const struct hf_peer *peer);
void hf_framing_placed(struct hf_framing *framing, struct hf_peer *peer, size_t size);

/* Fills `vectors` with the next unsent bytes of the peer's queue, until there are `enough`. `*count` is the number of
 * vectors: available on entry (at least 2), and used on return. Returns the number of bytes. */
size_t hf_framing_gather(struct hf_peer *peer, struct iovec *vectors, size_t *count, size_t enough);

/* Marks the next `sent` bytes of the queue as sent, and moves the frames that they complete to `finished`. */
void hf_framing_account(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished);

/* hf_framing_flatten copies the whole queue into `flat` and returns its size, or 0 if it exceeds `room` or is partly
 * sent. hf_framing_account_all then marks all of it as sent. */
size_t hf_framing_flatten(struct hf_peer *peer, char *flat, size_t room);
void hf_framing_account_all(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished);

/* Runs the frames' completion callbacks, which may withdraw other frames. */
void hf_framing_finish(struct hf_list *finished, int error);
