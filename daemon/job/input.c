#include "daemon/job/input.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNWRITTEN_LIMIT = 4 * HF_MIB };

struct hf_job_input {
    uv_poll_t *poll;
    int fd; /* -1 before the rank starts, and after the end */
    bool polled, ended;
    struct hf_buffer unwritten;
};

static struct hf_job_input *input_of(struct hf_job *job)
{
    if (!job->input) {
        job->input = hf_allocate(sizeof *job->input);
        job->input->fd = -1;
    }
    return job->input;
}

static void free_poll(uv_handle_t *handle)
{
    free(handle);
}

static void close_pipe(struct hf_job_input *input)
{
    /* Together, since closing the handle later would stop the polling of whatever had the descriptor's number then. */
    if (input->fd >= 0) {
        uv_close((uv_handle_t *)input->poll, free_poll);
        close(input->fd);
    }
    input->fd = -1;
    hf_buffer_clear(&input->unwritten);
}

static void flush(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    struct hf_job *job = poll->data;
    struct hf_job_input *input = job->input;
    bool had_data = input->unwritten.size;
    ssize_t written = had_data ? write(input->fd, hf_buffer_data(&input->unwritten), input->unwritten.size) : 0;
    /* A rank that has closed its input is sent no more, since this piece is never taken. */
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        close_pipe(input);
        return;
    }
    hf_buffer_consume(&input->unwritten, (size_t)HF_MAX(written, 0));
    uv_poll_start(poll, input->unwritten.size ? UV_WRITABLE : 0, flush);
    if (!input->unwritten.size && input->ended)
        close_pipe(input);
    else if (!input->unwritten.size && had_data)
        hf_job_send(job, job->sink_node, HF_JOB_MESSAGE(INPUT_TAKEN, .input_taken = HF_EMPTY));
}

void hf_input_set_pipe(struct hf_job *job, int fd)
{
    struct hf_job_input *input = input_of(job);
    input->fd = fd;
    input->polled = true;
    input->ended |= !job->sink_node || job->sink_is_log;
    input->poll = hf_allocate(sizeof *input->poll);
    uv_poll_init(hf_daemon.loop, input->poll, fd);
    input->poll->data = job;
    flush(input->poll, 0, 0);
}

void hf_input_write(struct hf_job *job, ProtobufCBinaryData data)
{
    if (job->finished)
        return;
    struct hf_job_input *input = input_of(job);
    input->ended |= !data.len;
    /* Only a client that does not wait for `input_taken` can pass the limit. */
    if ((input->fd >= 0 || !input->polled) && input->unwritten.size < UNWRITTEN_LIMIT)
        hf_buffer_append(&input->unwritten, data.data, data.len);
    if (input->fd >= 0)
        flush(input->poll, 0, 0);
}

void hf_input_release(struct hf_job *job)
{
    struct hf_job_input *input = job->input;
    job->input = NULL;
    if (input)
        close_pipe(input);
    free(input);
}
