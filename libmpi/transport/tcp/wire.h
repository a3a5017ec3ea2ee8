/* Reads and writes frames on one TCP connection, without blocking. `cipher` is NULL unless it is encrypted. */
#pragma once

#include "libmpi/transport/framing.h"
#include "libmpi/transport/tcp/cipher.h"

enum hf_wire_result { HF_WIRE_IDLE, HF_WIRE_MOVED, HF_WIRE_BROKEN };

/* Reads from the socket once, and delivers the data to the message layer. If it returns HF_WIRE_BROKEN, errno is the
 * cause, or 0 if the peer closed the connection. EBADMSG means that a record was damaged. */
enum hf_wire_result hf_wire_read(int fd, struct hf_cipher *cipher, struct hf_framing *framing, struct hf_peer *peer);

/* Writes the frames that are queued for the peer, until none is left or the socket is full. */
enum hf_wire_result hf_wire_write(int fd, struct hf_cipher *cipher, struct hf_framing *framing, struct hf_peer *peer);
