#include "daemon/stdio/input.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/stdio/sink.h"
#include "proto/wire/input.h"
#include "proto/wire/policy.h"

/* The most input that is buffered for the rank. A client normally waits for each piece to be acknowledged, so only one
 * that does not wait can reach this limit. */
enum { UNWRITTEN_LIMIT = HF_KEPT_INPUT_BYTES + 4 * HF_MIB };

/* The state of a job's standard input, on the node of the rank that reads it. A restart resets this state. */
struct hf_job_input {
    uv_poll_t *poll;
    int fd; /* the pipe's write end; -1 before the rank starts, and after the input ends */
    uint64_t received;
    bool ended, owes_answer, is_held;
    bool baited; /* no client can send input, so a newline was piped in to test whether the rank still reads */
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
    /* Close the poll handle together with the descriptor. If the handle were closed later, the descriptor's number
     * might have been reused, and libuv would stop polling the wrong file. */
    if (input->fd >= 0) {
        uv_close((uv_handle_t *)input->poll, free_poll);
        close(input->fd);
    }
    input->fd = -1;
    input->ended = true;
    hf_buffer_clear(&input->unwritten);
}

static void flush(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    struct hf_job *job = poll->data;
    struct hf_job_input *input = job->input;
    if (input->is_held) {
        uv_poll_stop(poll);
        return;
    }
    size_t size = input->unwritten.size;
    ssize_t written = size ? write(input->fd, hf_buffer_data(&input->unwritten), size) : 0;
    /* A failed write means that the rank has closed its input. Do not acknowledge this piece, so that the client sends
     * no more. */
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        close_pipe(input);
        return;
    }
    hf_buffer_consume(&input->unwritten, (size_t)HF_MAX(written, 0));
    uv_poll_start(poll, input->unwritten.size ? UV_WRITABLE : 0, flush);
    if (input->unwritten.size)
        return;
    if (input->ended)
        close_pipe(input);
    else if (input->owes_answer)
        hf_job_send(job, job->record->sink->node, HF_JOB_MESSAGE(INPUT_WANTED, .input_wanted = input->received));
    input->owes_answer = false;
}

/* Appends to `buffer` the bytes of `data` that have not been received before, and returns how many there are. `data`
 * begins at `offset` in the input stream, whose first `length` bytes have been received. */
static size_t extend(struct hf_buffer *buffer, uint64_t length, uint64_t offset, ProtobufCBinaryData data)
{
    if (offset > length || length - offset >= data.len)
        return 0;
    hf_buffer_append(buffer, data.data + (length - offset), data.len - (length - offset));
    return data.len - (length - offset);
}

static void catch_up_with_kept(struct hf_job *job)
{
    struct hf_job_input *input = input_of(job);
    if (!input->ended)
        input->received += extend(&input->unwritten, input->received, 0, job->record->kept_input);
    input->ended |= job->record->kept_input_is_whole;
}

void hf_input_ask_client(struct hf_job *job, uint64_t offset)
{
    hf_sink_send(job, HF_REPLY(INPUT_TAKEN, .input_taken = HF_MESSAGE(InputTaken, input_taken, .offset = offset)));
}

void hf_input_from_client(struct hf_job *job, Hf__Input *piece)
{
    if (job->record->finished || job->record->kept_input_is_whole || job->spec->adopted || job->spec->detach)
        return;
    if (!hf_spec_keeps_input(job->spec) || job->record->kept_input.len >= HF_KEPT_INPUT_BYTES) {
        hf_job_send(job, hf_proc_node(hf_job_proc(job, hf_record_reader(job->record))),
                    HF_JOB_MESSAGE(INPUT, .input = piece));
    } else if (!piece->position_case ||
               (piece->position_case == HF__INPUT__POSITION_OFFSET && piece->offset == job->record->kept_input.len)) {
        Hf__Input kept = *piece;
        kept.position_case = HF__INPUT__POSITION_OFFSET;
        kept.offset = job->record->kept_input.len;
        hf_job_publish(job, HF_JOB_FACT(INPUT, .input = &kept));
    } else {
        hf_input_ask_client(job, job->record->kept_input.len);
    }
}

void hf_input_kept(struct hf_job *job, uint64_t origin)
{
    if (origin == hf_daemon.self->id && !job->record->kept_input_is_whole)
        hf_input_ask_client(job, job->record->kept_input.len);
    if (job->input && job->input->fd >= 0) {
        catch_up_with_kept(job);
        flush(job->input->poll, 0, 0);
    }
}

static uv_poll_t *make_poll(struct hf_job *job)
{
    uv_poll_t *poll = job->input->poll = hf_allocate(sizeof *poll);
    uv_poll_init(hf_daemon.loop, poll, job->input->fd);
    poll->data = job;
    return poll;
}

void hf_input_set_pipe(struct hf_job *job, int fd)
{
    struct hf_job_input *input = input_of(job);
    catch_up_with_kept(job);
    input->fd = fd;
    flush(make_poll(job), 0, 0);
}

void hf_input_receive(struct hf_job *job, const Hf__Input *piece)
{
    if (job->record->finished || input_of(job)->ended || job->input->baited)
        return;
    struct hf_job_input *input = job->input;
    if (!piece->position_case && job->record->restarts) {
        hf_job_end(job, 1, "its client cannot send the standard input again after a restart", 0);
        return;
    }
    catch_up_with_kept(job);
    uint64_t offset = piece->position_case ? piece->offset : input->received;
    if (piece->position_case != HF__INPUT__POSITION_QUESTION && input->unwritten.size < UNWRITTEN_LIMIT) {
        input->ended |= !piece->data.len && offset == input->received;
        input->received += extend(&input->unwritten, input->received, offset, piece->data);
    }
    input->owes_answer = true;
    if (input->fd >= 0)
        flush(input->poll, 0, 0);
}

/* Whether a client can still supply input. A job that another launcher started (`adopted`) never has such a client:
 * that launcher gives input only to the ranks that it started itself, and not to restarted ones. */
static bool has_source(const struct hf_job *job)
{
    return job->record->sink->node && !job->record->sink->to_log && !job->spec->adopted && !job->spec->detach;
}

static const char *why_no_source(const Hf__JobSpec *spec)
{
    if (spec->detach)
        return "it reads its standard input, which was an unfinished pipe; give a detached job a file, or --stdin none";
    return spec->adopted ? "it reads its standard input, which only Holdfast's mpiexec can give it again"
                         : "the rest of its standard input was lost with mpiexec";
}

void hf_input_check(struct hf_job *job)
{
    struct hf_job_input *input = job->input;
    int unread = 0;
    if (!input || input->fd < 0 || input->ended || input->is_held || input->unwritten.size ||
        (has_source(job) && !input->baited) || ioctl(input->fd, FIONREAD, &unread) || unread)
        return;
    if (!input->baited) {
        input->baited = write(input->fd, "\n", 1) == 1;
        return;
    }
    input->ended = true;
    hf_job_end(job, 1, why_no_source(job->spec), 0);
}

uint64_t hf_input_hold(struct hf_job *job, bool holds)
{
    struct hf_job_input *input = input_of(job);
    bool goes_on = input->is_held && !holds;
    input->is_held = holds;
    if (goes_on && input->fd >= 0)
        flush(input->poll, 0, 0);
    return input->received - input->unwritten.size + input->baited;
}

bool hf_input_can_be_repeated(struct hf_job *job)
{
    return hf_spec_keeps_input(job->spec) || job->spec->input_is_repeatable || job->spec->detach ||
           !input_of(job)->received;
}

void hf_input_release(struct hf_job *job)
{
    struct hf_job_input *input = job->input;
    job->input = NULL;
    if (input)
        close_pipe(input);
    free(input);
}

void hf_input_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->input) {
        struct hf_job_input *input = job->input;
        HF_ARCHIVE_FD(archive, input->fd);
        HF_ARCHIVE(archive, input->received, input->ended, input->owes_answer, input->is_held, input->baited,
                   input->unwritten);
        if (hf_archive_resumes(archive) && input->fd >= 0)
            uv_poll_start(make_poll(job), input->unwritten.size ? UV_WRITABLE : 0, flush);
    }
}
