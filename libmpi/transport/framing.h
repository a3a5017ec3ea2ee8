/* Converts frames to and from a stream of bytes, for the transports between nodes. */
#pragma once

#include <sys/uio.h>

#include "libmpi/transport/peer.h"

/* The state of the byte stream to and from one peer. */
struct hf_framing {
    uint64_t sent, received;
    struct hf_frame frame; /* the header that is arriving */
    size_t header_got;
    /* Set while the frames come by another network. It takes what arrives on this one, and returns how much of that. */
    size_t (*detour)(struct hf_peer *peer, const char *bytes, size_t size);
};

void hf_framing_deliver(struct hf_framing *framing, struct hf_peer *peer, const char *bytes, size_t size);

/* Returns the buffer that the next payload bytes from `peer` belong in, so that the caller can read straight into it
 * and then call `hf_framing_placed`. The result is empty if there is no such contiguous buffer. */
struct iovec hf_framing_place(const struct hf_peer *peer);
void hf_framing_placed(struct hf_framing *framing, struct hf_peer *peer, size_t size);

/* Points `vectors` at the next unsent bytes of the peer's queue of frames, and returns the number of bytes. It stops
 * adding frames once it has `enough` bytes. `*count` is the number of vectors available on entry (at least 2), and the
 * number used on return. */
size_t hf_framing_gather(struct hf_peer *peer, struct iovec *vectors, size_t *count, size_t enough);

/* Marks the next `sent` bytes of the peer's queue as sent, and moves each frame that is now fully sent to
 * `finished`. */
void hf_framing_account(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished);

/* hf_framing_flatten copies the peer's whole queue into `flat` and returns its size. It returns 0 if the queue exceeds
 * `room` or is already partly sent. Once all those bytes are sent, hf_framing_account_all marks them as sent and moves
 * the frames to `finished`. */
size_t hf_framing_flatten(struct hf_peer *peer, char *flat, size_t room);
void hf_framing_account_all(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished);

/* Calls the `sent` callback of each frame in `finished`, and empties the list. A callback may remove other frames from
 * the list, with hf_peer_withdraw. */
void hf_framing_finish(struct hf_list *finished, int error);
