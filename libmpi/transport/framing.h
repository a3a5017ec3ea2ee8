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

/* The destination of the next bytes, if it is contiguous. After reading into it, call `hf_framing_placed`. */
struct iovec hf_framing_place(const struct hf_peer *peer);
void hf_framing_placed(struct hf_framing *framing, struct hf_peer *peer, size_t size);

/* Lists the next bytes of the peer's queue, until there are `enough` or the vectors are used up. Returns how many
 * bytes, and sets `*count`, which must be at least 2, to how many vectors. */
size_t hf_framing_gather(struct hf_peer *peer, struct iovec *vectors, size_t *count, size_t enough);

/* Takes that many of those bytes as sent, and moves the frames that they complete to `finished`. */
void hf_framing_account(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished);

/* Like the two above, but by copying, for a queue that fits in `room` and of which nothing has been sent. The first
 * returns 0 for any other queue. */
size_t hf_framing_flatten(struct hf_peer *peer, char *flat, size_t room);
void hf_framing_account_all(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished);

/* Runs the frames' completion callbacks, which may withdraw other frames. */
void hf_framing_finish(struct hf_list *finished, int error);
