#include "proto/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/list.h"

/* A reader that falls this far behind has stalled. */
enum { BACKLOG_LIMIT = 256 * HF_MIB, ATTACHMENT_LIMIT = 16 };

/* Descriptors that go with the byte at `position` of the output. */
struct attachment {
    struct hf_list link;
    uint64_t position;
    struct hf_passed_fds passed;
};

struct hf_stream {
    const struct hf_stream_handler *handler;
    void *owner;
    int in, out;
    uv_poll_t reader, writer; /* the writer is used only when `out` is a descriptor of its own */
    int open_handles;
    bool closed, ended, unwritable, awaiting_room, paused;
    struct hf_buffer input, output;
    uint64_t written, read;
    struct hf_list attachments;
    size_t attachment_count;
    struct hf_passed_fds passed;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void close_fds(struct hf_passed_fds *passed)
{
    while (passed->count)
        close(passed->fds[--passed->count]);
}

static void drop_attachment(struct attachment *attachment)
{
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
        if (sent < 0) {
            /* The reader will see the end, after whatever the other side had sent. */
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

static void deliver(struct hf_stream *stream, bool draining)
{
    bool malformed = false;
    void *message;
    while (!stream->closed && !stream->ended && (draining || !stream->paused) &&
           (message = hf_message_take(&stream->input, stream->handler->type, &malformed))) {
        stream->handler->received(stream->owner, message);
        hf_message_free(message);
    }
    if (malformed)
        end(stream, "a malformed or oversized message");
}

/* Returns whether more may be waiting. */
static bool read_once(struct hf_stream *stream, bool draining)
{
    if (stream->closed || stream->ended)
        return false;
    ssize_t got = hf_unix_receive(stream->in, &stream->input, &stream->passed);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got <= 0) {
        end(stream, NULL);
        return false;
    }
    stream->read += (size_t)got;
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

void hf_stream_send_fds(struct hf_stream *stream, const void *message, const int *fds, size_t fd_count)
{
    if (stream->ended || stream->unwritable)
        return;
    if (stream->output.size > BACKLOG_LIMIT || stream->attachment_count > ATTACHMENT_LIMIT) {
        stream->unwritable = true;
        shutdown(stream->out, SHUT_RDWR);
        return;
    }
    if (fd_count) {
        struct attachment *attachment = hf_allocate(sizeof *attachment);
        attachment->position = stream->written + stream->output.size;
        for (size_t i = 0; i < fd_count; i++)
            attachment->passed.fds[attachment->passed.count++] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
        hf_list_append(&stream->attachments, &attachment->link);
        stream->attachment_count++;
    }
    hf_message_frame(&stream->output, message);
    if (!stream->awaiting_room)
        flush(stream);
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
    /* Only what is there now, and the end if that is next, since the other side may be writing without a break. */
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
    if (stream->out != stream->in) {
        uv_close((uv_handle_t *)&stream->writer, on_handle_closed);
        close(stream->out);
    }
}
