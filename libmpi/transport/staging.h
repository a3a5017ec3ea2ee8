/* Stages the payloads of frames whose data is on a GPU through host memory, a megabyte at a time. A transport moves
 * pieces of a few kilobytes, and a call to the GPU's driver for each would take far longer than the piece. */
#pragma once

#include "libmpi/transport/peer.h"

/* If the frame's payload is on a GPU, copies it to `outgoing->packed`. */
void hf_staging_fetch(struct hf_outgoing *outgoing);

/* The room that is left in the buffer that collects the payload now arriving, if one does. */
struct iovec hf_staging_room(const struct hf_peer *peer);

/* Counts `size` bytes that were written to that room, and copies the buffer to the GPU if it is complete. */
void hf_staging_filled(struct hf_peer *peer, size_t size);

/* Frees what is left of a frame that was cut short. */
void hf_staging_drop(struct hf_peer *peer);
