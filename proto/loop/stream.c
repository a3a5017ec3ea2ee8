#include "proto/loop/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/base/list.h"

/* If more bytes, or more messages with descriptors, than these limits are waiting to be sent, the peer counts as
 * stalled and the stream is shut down. */
enum { BACKLOG_LIMIT = 256 * HF_MIB, ATTACHMENT_LIMIT = 16 };

/* These apply if the program limits its streams' memory with a guard (hf_streams_set_guard). The guard is asked only
 * about a message that exceeds SMALL_MESSAGE_BYTES encoded, or SMALL_DECODED_BYTES decoded. At most WAITING_FD_LIMIT
 * received descriptors are kept: each message carries at most one, which is taken when the message is delivered. */
enum { SMALL_MESSAGE_BYTES = 96 * HF_KIB, SMALL_DECODED_BYTES = HF_MIB, WAITING_FD_LIMIT = 2 };

/* Descriptors that are to be sent together with the byte at `position` of the output. */
struct attachment {
    struct hf_list link;
    uint64_t position;
    struct hf_passed_fds passed;
    bool borrowed; /* the descriptors still belong to the caller of hf_stream_send_fds; do not close them */
};

struct hf_stream {
    const struct hf_stream_handler *handler;
    void *owner;
    /* Called with any text that precedes the first message. It is NULL once a message has arrived. */
    void (*skipped)(void *owner, const uint8_t *text, size_t size);
    int in, out;
    uv_poll_t reader, writer; /* `writer` is used only when `out` differs from `in` */
    uv_timer_t retry;         /* initialised on first use */
    int open_handles;
    bool closed, ended, unwritable, awaiting_room, paused;
    bool admitted; /* the program has agreed to spend memory on the large message that is arriving */
    struct hf_buffer input, output;
    uint64_t written, read;
    struct hf_list attachments;
    size_t attachment_count;
    struct hf_passed_fds passed;
};

const char hf_stream_no_memory[] = "a message that there is no memory for";
static const struct hf_stream_guard *guard;

static void on_poll(uv_poll_t *poll, int status, int events);
static void flush(struct hf_stream *stream);

void hf_streams_set_guard(const struct hf_stream_guard *given)
{
    guard = given;
}

static void close_fds(struct hf_passed_fds *passed)
{
    while (passed->count)
        if (passed->fds[--passed->count] >= 0)
            close(passed->fds[passed->count]);
}

static void drop_attachment(struct attachment *attachment)
{
    if (!attachment->borrowed)
        close_fds(&attachment->passed);
    hf_list_remove(&attachment->link);
    free(attachment);
}

static void poll_reader(struct hf_stream *stream)
{
    bool for_room = stream->awaiting_room && stream->in == stream->out;
    if (!stream->closed && !stream->ended)
        uv_poll_start(&stream->reader, (stream->paused ? 0 : UV_READABLE) | (for_room ? UV_WRITABLE : 0), on_poll);
}

static void await_room(struct hf_stream *stream, bool wanted)
{
    if (wanted == stream->awaiting_room)
        return;
    stream->awaiting_room = wanted;
    if (stream->in == stream->out)
        poll_reader(stream);
    else
        uv_poll_start(&stream->writer, wanted ? UV_WRITABLE : 0, on_poll);
}

static void on_retry(uv_timer_t *timer)
{
    flush(timer->data);
}

static void flush_later(struct hf_stream *stream)
{
    if (!stream->retry.loop) {
        uv_timer_init(stream->reader.loop, &stream->retry);
        stream->retry.data = stream;
        stream->open_handles++;
    }
    uv_timer_start(&stream->retry, on_retry, HF_PASSING_RETRY_MS, 0);
    await_room(stream, false);
}

static void flush(struct hf_stream *stream)
{
    while (stream->output.size && !stream->unwritable) {
        struct attachment *next = HF_LIST_FIRST(&stream->attachments, struct attachment, link);
        bool attach = next && next->position == stream->written;
        size_t size = attach ? 1 : next ? next->position - stream->written : stream->output.size;
        ssize_t sent = hf_unix_send(stream->out, hf_buffer_data(&stream->output), size,
                                    attach ? next->passed.fds : NULL, attach ? next->passed.count : 0);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (sent < 0 && errno == ETOOMANYREFS) {
            flush_later(stream);
            return;
        }
        if (sent < 0) {
            /* Stop writing, but leave it to the reading side to report the end, after it delivers what the peer had
             * sent. */
            stream->unwritable = true;
            shutdown(stream->out, SHUT_RDWR);
            break;
        }
        if (attach)
            drop_attachment(next);
        stream->attachment_count -= attach;
        stream->written += (size_t)sent;
        hf_buffer_consume(&stream->output, (size_t)sent);
    }
    if (stream->unwritable)
        hf_buffer_clear(&stream->output);
    await_room(stream, stream->output.size > 0);
}

static void end(struct hf_stream *stream, const char *problem)
{
    stream->ended = true;
    uv_poll_stop(&stream->reader);
    stream->handler->ended(stream->owner, problem);
}

/* Returns whether there is memory for the message that is arriving. For a large message, asks the program's `guard`,
 * and allocates the whole buffer at once, so that several streams cannot count on the same free memory. */
static bool admit(struct hf_stream *stream)
{
    size_t length = hf_message_length(&stream->input);
    if (!guard || stream->admitted || length <= SMALL_MESSAGE_BYTES || length > HF_MESSAGE_LIMIT)
        return true;
    if ((stream->admitted = guard->can_take(length)))
        hf_buffer_reserve(&stream->input, length + SMALL_MESSAGE_BYTES);
    return stream->admitted;
}

/* Skips any text before the first message, and returns whether the message's start was found. Text has no zero bytes,
 * whereas the 4-byte, little-endian length of a message under 64 KiB ends with at least two. */
static bool skip_text(struct hf_stream *stream)
{
    const uint8_t *data = hf_buffer_data(&stream->input);
    size_t size = stream->input.size, body = sizeof(uint32_t);
    while (body < size && (data[body - 2] || data[body - 1] || !data[body]))
        body++;
    size_t text = body - sizeof(uint32_t);
    if (text) {
        stream->skipped(stream->owner, data, text);
        hf_buffer_consume(&stream->input, text);
    }
    if (body < size)
        stream->skipped = NULL;
    return body < size;
}

static void deliver(struct hf_stream *stream, bool draining)
{
    if (stream->skipped && !skip_text(stream))
        return;
    while (!stream->closed && !stream->ended && (draining || !stream->paused)) {
        struct hf_allowance allowance = {guard ? guard->can_take : NULL, SMALL_DECODED_BYTES, 0, !admit(stream)};
        bool malformed = allowance.refused;
        void *message = malformed ? NULL
                                  : hf_message_take_within(&stream->input, stream->handler->type, &malformed,
                                                           guard ? &allowance : NULL);
        if (malformed)
            end(stream, allowance.refused ? hf_stream_no_memory : "a malformed or oversized message");
        if (!message)
            return;
        stream->admitted = false;
        stream->handler->received(stream->owner, message);
        hf_message_free(message);
    }
}

/* Closes each newly received descriptor that the program's `guard` refuses, or that exceeds WAITING_FD_LIMIT. Its entry
 * becomes -1 instead of being removed, so that later descriptors still match their messages. */
static void screen_fds(struct hf_passed_fds *passed, size_t first)
{
    for (size_t i = first; guard && i < passed->count; i++) {
        if (i >= WAITING_FD_LIMIT || !guard->can_keep(passed->fds[i])) {
            close(passed->fds[i]);
            passed->fds[i] = -1;
        }
    }
}

/* Reads once, and delivers the complete messages. Returns whether there may be more to read. */
static bool read_once(struct hf_stream *stream, bool draining)
{
    if (stream->closed || stream->ended)
        return false;
    size_t waiting_fds = stream->passed.count;
    ssize_t got = hf_unix_receive(stream->in, &stream->input, &stream->passed);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got <= 0) {
        if (stream->skipped && stream->input.size)
            stream->skipped(stream->owner, hf_buffer_data(&stream->input), stream->input.size);
        end(stream, NULL);
        return false;
    }
    stream->read += (size_t)got;
    screen_fds(&stream->passed, waiting_fds);
    deliver(stream, draining);
    return true;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct hf_stream *stream = poll->data;
    if (status < 0 || events & UV_WRITABLE)
        flush(stream);
    if (poll != &stream->reader)
        return;
    if (status < 0) {
        hf_stream_drain(stream);
        if (!stream->closed && !stream->ended)
            end(stream, NULL);
    } else if (events & UV_READABLE) {
        read_once(stream, false);
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct hf_stream *stream = handle->data;
    if (--stream->open_handles)
        return;
    HF_LIST_EACH (attachment, &stream->attachments, struct attachment, link)
        drop_attachment(attachment);
    close_fds(&stream->passed);
    hf_buffer_clear(&stream->input);
    hf_buffer_clear(&stream->output);
    free(stream);
}

struct hf_stream *hf_stream_open(uv_loop_t *loop, int in, int out, const struct hf_stream_handler *handler, void *owner)
{
    struct hf_stream *stream = hf_allocate(sizeof *stream);
    *stream = (struct hf_stream){.handler = handler, .owner = owner, .in = in, .out = in, .open_handles = 1};
    hf_list_init(&stream->attachments);
    if (uv_poll_init(loop, &stream->reader, in)) {
        free(stream);
        return NULL;
    }
    stream->reader.data = stream;
    if (out != in) {
        if (uv_poll_init(loop, &stream->writer, out)) {
            hf_stream_close(stream);
            return NULL;
        }
        stream->writer.data = stream;
        stream->out = out;
        stream->open_handles++;
    }
    uv_poll_start(&stream->reader, UV_READABLE, on_poll);
    return stream;
}

void hf_stream_hand_over(struct hf_stream *stream, const struct hf_stream_handler *handler, void *owner)
{
    stream->handler = handler;
    stream->owner = owner;
}

void hf_stream_skip_text(struct hf_stream *stream, void (*skipped)(void *owner, const uint8_t *text, size_t size))
{
    stream->skipped = skipped;
}

void hf_stream_send_fds(struct hf_stream *stream, const void *message, const int *fds, size_t fd_count)
{
    if (stream->closed || stream->unwritable)
        return;
    if (stream->output.size > BACKLOG_LIMIT || stream->attachment_count > ATTACHMENT_LIMIT) {
        stream->unwritable = true;
        shutdown(stream->out, SHUT_RDWR);
        return;
    }
    if (fd_count) {
        struct attachment *attachment = hf_allocate(sizeof *attachment);
        attachment->position = stream->written + stream->output.size;
        attachment->borrowed = true;
        attachment->passed.count = fd_count;
        memcpy(attachment->passed.fds, fds, fd_count * sizeof *fds);
        hf_list_append(&stream->attachments, &attachment->link);
        stream->attachment_count++;
    }
    hf_message_frame(&stream->output, message);
    if (!stream->awaiting_room)
        flush(stream);
    /* If the descriptors could not be sent at once, duplicate them, since the caller may close its own. Duplicating
     * them always would fail in a program that is near its limit of open files. */
    struct attachment *last = HF_CONTAINER(stream->attachments.previous, struct attachment, link);
    if (stream->attachment_count && last->borrowed) {
        last->borrowed = false;
        for (size_t i = 0; i < fd_count; i++)
            last->passed.fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
    }
}

void hf_stream_send(struct hf_stream *stream, const void *message)
{
    hf_stream_send_fds(stream, message, NULL, 0);
}

void hf_stream_pause(struct hf_stream *stream)
{
    stream->paused = true;
    poll_reader(stream);
}

void hf_stream_resume(struct hf_stream *stream)
{
    if (!stream->paused)
        return;
    stream->paused = false;
    poll_reader(stream);
    deliver(stream, false);
}

size_t hf_stream_undelivered(const struct hf_stream *stream)
{
    return stream->input.size;
}

size_t hf_stream_unsent(const struct hf_stream *stream)
{
    return stream->output.size;
}

void hf_stream_drain(struct hf_stream *stream)
{
    /* Stop after the bytes that have arrived by now, since the peer may never stop writing. One further read finds the
     * end of file, if it has come. */
    int waiting = 0;
    ioctl(stream->in, FIONREAD, &waiting);
    deliver(stream, true);
    for (uint64_t until = stream->read + (uint64_t)waiting; stream->read <= until && read_once(stream, true);)
        continue;
}

int hf_stream_take_fd(struct hf_stream *stream)
{
    return hf_passed_fds_take(&stream->passed);
}

void hf_stream_close(struct hf_stream *stream)
{
    stream->closed = true;
    uv_close((uv_handle_t *)&stream->reader, on_handle_closed);
    close(stream->in);
    if (stream->retry.loop)
        uv_close((uv_handle_t *)&stream->retry, on_handle_closed);
    if (stream->out != stream->in) {
        uv_close((uv_handle_t *)&stream->writer, on_handle_closed);
        close(stream->out);
    }
}

static void serialize_fds(struct hf_archive *archive, struct hf_passed_fds *passed)
{
    HF_ARCHIVE(archive, passed->count);
    HF_ARCHIVE_SLOTS (archive, fd, passed->fds, passed->count)
        hf_archive_fd(archive, "fd", fd);
}

void hf_stream_serialize(struct hf_archive *archive, struct hf_stream **place, uv_loop_t *loop,
                         const struct hf_stream_handler *handler, void *owner)
{
    HF_ARCHIVE_IF (archive, "stream", *place) {
        int fd = *place ? (*place)->in : -1;
        HF_ARCHIVE_FD(archive, fd);
        if (hf_archive_resumes(archive) && !(*place = hf_stream_open(loop, fd, fd, handler, owner)))
            hf_archive_fail(archive, "a socket cannot be polled");
        struct hf_stream *stream = *place = *place ? *place : hf_allocate(sizeof *stream);
        HF_ARCHIVE(archive, stream->unwritable, stream->paused, stream->admitted, stream->input, stream->output,
                   stream->written, stream->read, stream->attachment_count);
        serialize_fds(archive, &stream->passed);
        HF_ARCHIVE_LIST (archive, attachment, stream->attachments, struct attachment, link) {
            HF_ARCHIVE(archive, attachment->position);
            serialize_fds(archive, &attachment->passed);
        }
        if (hf_archive_loads(archive) && stream->handler) {
            stream->awaiting_room = stream->output.size;
            poll_reader(stream);
        }
    }
}
