/* Sends and receives length-prefixed messages on a libuv loop, over a Unix socket or a pair of pipes. libmpi must not
 * use this file, since it has no libuv loop. */
#pragma once

#include <uv.h>

#include "proto/wire/archive.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"

struct hf_stream;

struct hf_stream_handler {
    const ProtobufCMessageDescriptor *type;
    /* Called with each message. The stream frees the message afterwards. */
    void (*received)(void *owner, const void *message);
    /* Called when the other end is gone (`problem` is NULL), or has broken the protocol as `problem` says. The owner
     * must close the stream. */
    void (*ended)(void *owner, const char *problem);
};

/* Callbacks by which a program limits how much memory, and which descriptors, its streams accept from their peers. */
struct hf_stream_guard {
    /* Asked whether a large message may use this much memory. If not, the stream ends, and the handler's `ended` gets
     * `hf_stream_no_memory` as its `problem`. */
    bool (*can_take)(size_t bytes);
    /* Called for each received descriptor. If it returns false, the message is delivered without its descriptor. */
    bool (*can_keep)(int fd);
};

extern const char hf_stream_no_memory[];
void hf_streams_set_guard(const struct hf_stream_guard *guard);

/* Opens a stream that owns `in` and `out`, which may be the same descriptor. Returns NULL if they cannot be polled. */
struct hf_stream *hf_stream_open(uv_loop_t *loop, int in, int out, const struct hf_stream_handler *handler,
                                 void *owner);
void hf_stream_hand_over(struct hf_stream *stream, const struct hf_stream_handler *handler, void *owner);

/* Makes the stream pass any text before the first message to `skipped`, which must not close the stream. Use it for a
 * peer that is started through a shell, whose start-up files may print something. The first message must be shorter
 * than 64 KiB. */
void hf_stream_skip_text(struct hf_stream *stream, void (*skipped)(void *owner, const uint8_t *text, size_t size));

/* These send a message, or queue it if the peer is not ready. They never block, and never call the handler. The caller
 * still owns `fds` afterwards. */
void hf_stream_send(struct hf_stream *stream, const void *message);
void hf_stream_send_fds(struct hf_stream *stream, const void *message, const int *fds, size_t fd_count);

/* While a stream is paused, nothing is read or delivered. Resuming may call the handler. */
void hf_stream_pause(struct hf_stream *stream);
void hf_stream_resume(struct hf_stream *stream);

/* These return how many bytes are received but not yet delivered, and how many are queued but not yet sent. */
size_t hf_stream_undelivered(const struct hf_stream *stream);
size_t hf_stream_unsent(const struct hf_stream *stream);

/* Reads and delivers at once all messages that have arrived, even if the stream is paused. */
void hf_stream_drain(struct hf_stream *stream);

/* Removes and returns the oldest descriptor that came with the messages so far, or -1. */
int hf_stream_take_fd(struct hf_stream *stream);

/* Closes the stream and its descriptors. The handler may call this, and is never called afterwards. */
void hf_stream_close(struct hf_stream *stream);

/* For a stream on one socket, or NULL. */
void hf_stream_serialize(struct hf_archive *archive, struct hf_stream **place, uv_loop_t *loop,
                         const struct hf_stream_handler *handler, void *owner);
