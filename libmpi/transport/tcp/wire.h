/* Reads and writes frames on one TCP connection, without blocking. */
#pragma once

#include "libmpi/transport/framing.h"

enum hf_wire_result { HF_WIRE_IDLE, HF_WIRE_MOVED, HF_WIRE_BROKEN };

/* Reads once, and delivers what came. After HF_WIRE_BROKEN, errno is the cause, or 0 at the end of the stream. */
enum hf_wire_result hf_wire_read(int fd, struct hf_framing *framing, struct hf_peer *peer);

/* Writes the peer's queue until it is empty or the socket is full. */
enum hf_wire_result hf_wire_write(int fd, struct hf_framing *framing, struct hf_peer *peer);
