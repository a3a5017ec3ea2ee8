/* Frames over one TCP connection. Nothing here blocks. */
#pragma once

#include "libmpi/transport/peer.h"

enum hf_wire_result { HF_WIRE_IDLE, HF_WIRE_MOVED, HF_WIRE_BROKEN };

/* A frame's header, while it arrives. */
struct hf_wire_reader {
    struct hf_frame frame;
    size_t got;
};

/* Reads once, and delivers what came. When broken, errno is the cause, or 0 at the end of the stream. */
enum hf_wire_result hf_wire_read(int fd, struct hf_wire_reader *reader, struct hf_peer *peer);

/* Writes the peer's queue until it is empty or the socket is full. */
enum hf_wire_result hf_wire_write(int fd, struct hf_peer *peer);
