#include "daemon/stdio/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/record/snapshots.h"
#include "daemon/stdio/transcript.h"

enum {
    READ_BYTES = 64 * HF_KIB,
    UNTAKEN_LIMIT = 512 * HF_KIB,
    RECORD_COST = 128,
    /* An unfinished line is sent when it reaches LINE_LIMIT bytes, or has not grown for PROMPT_DELAY_MS. */
    LINE_LIMIT = HF_MIB,
    PROMPT_DELAY_MS = 250,
};

struct pipe {
    uv_poll_t poll;
    struct hf_list link;
    struct hf_job *job;
    uint32_t proc, rank, world;
    int descriptor, fd;
    struct hf_buffer unfinished;
    struct hf_timer *prompt_timer;
    /* Where the stream stands: at `unfinished`, at the snapshot that is being taken, and at the last whole one. */
    uint64_t offset, cut, settled;
    bool may_repeat;
    /* The process runs the program's start again before it is restored, and what it writes meanwhile has been shown. */
    bool is_muted;
};

struct record {
    struct hf_list link;
    Hf__Output message;
};

struct hf_job_output {
    struct hf_list pipes, untaken;
    uint64_t last_sequence, whole_snapshot;
    size_t untaken_bytes;
    bool held_back;
    bool is_routed; /* output is relayed along the tree of daemons; set once, as a switch could reorder output */
};

static void on_readable(uv_poll_t *poll, int status, int events);

static void free_record(struct record *record)
{
    free(record->message.data.data);
    free(record->message.profile.data);
    free(record);
}

static void send_record(struct hf_job *job, struct record *record)
{
    Hf__JobMessage *message = HF_JOB_MESSAGE(OUTPUT, .output = &record->message);
    (job->output->is_routed ? hf_job_route : hf_job_send)(job, job->record->sink->node, message);
}

static uint32_t world_number(struct hf_proc proc)
{
    return hf_proc_is_spawned(proc) ? hf_proc_original(proc).world->first - proc.record->world_first + 1 : 1;
}

static void send_and_keep(struct hf_job *job, struct record *record)
{
    if (!job->record->sink->node) {
        free_record(record);
        return;
    }
    hf_list_append(&job->output->untaken, &record->link);
    job->output->untaken_bytes += record->message.data.len + RECORD_COST;
    send_record(job, record);
}

void hf_output_add_profile(struct hf_job *job, uint32_t id, ProtobufCBinaryData profile)
{
    if (!job->output || !profile.len)
        return;
    struct hf_proc proc = hf_job_proc(job, id);
    struct record *record = hf_allocate(sizeof *record);
    record->message = *HF_MESSAGE(Output, output, .job = job->id, .node = hf_daemon.self->id,
                                  .sequence = ++job->output->last_sequence, .proc = id, .descriptor = STDERR_FILENO,
                                  .rank = hf_proc_known_rank(proc), .world = world_number(proc),
                                  .profile = {profile.len, hf_duplicate(profile.data, profile.len)});
    send_and_keep(job, record);
}

static void emit(struct pipe *pipe, size_t size)
{
    if (pipe->is_muted)
        hf_buffer_consume(&pipe->unfinished, HF_MAX(pipe->unfinished.size, READ_BYTES) - READ_BYTES);
    if (!size || pipe->is_muted)
        return;
    struct hf_job_output *output = pipe->job->output;
    struct record *record = hf_allocate(sizeof *record);
    uint8_t *data = hf_duplicate(hf_buffer_data(&pipe->unfinished), size);
    hf_buffer_consume(&pipe->unfinished, size);
    record->message =
        *HF_MESSAGE(Output, output, .job = pipe->job->id, .node = hf_daemon.self->id,
                    .sequence = ++output->last_sequence, .proc = pipe->proc, .descriptor = (uint32_t)pipe->descriptor,
                    .data = {size, data}, .rank = pipe->rank, .world = pipe->world);
    if ((record->message.may_repeat = pipe->may_repeat)) {
        record->message.offset = pipe->offset;
        record->message.settled = pipe->settled;
        record->message.begun_snapshot = pipe->job->record->snapshots->last_version;
        record->message.whole_snapshot = output->whole_snapshot;
    }
    pipe->offset += size;
    record->message.time_us = hf_wall_clock_us();
    hf_transcript_add(pipe->job, &record->message);
    send_and_keep(pipe->job, record);
}

static void on_prompt_due(void *data)
{
    struct pipe *pipe = data;
    /* Put off sending the unfinished line. The pipe is not read while too much output is unacknowledged, so the rest of
     * the line may be waiting in the pipe. */
    if (pipe->job->output->held_back)
        hf_timer_start(&pipe->prompt_timer, PROMPT_DELAY_MS, on_prompt_due, pipe);
    else
        on_readable(&pipe->poll, 0, 0);
}

static void apply_back_pressure(struct hf_job_output *output)
{
    bool full = output->untaken_bytes > UNTAKEN_LIMIT;
    if (full == output->held_back)
        return;
    output->held_back = full;
    HF_LIST_EACH (pipe, &output->pipes, struct pipe, link) {
        uv_poll_start(&pipe->poll, full ? 0 : UV_READABLE, on_readable);
    }
}

static void free_pipe(uv_handle_t *handle)
{
    free(handle);
}

static void close_pipe(struct pipe *pipe)
{
    /* If the process has failed before it could be restored, its last words say why. */
    if (pipe->is_muted && pipe->descriptor == STDERR_FILENO && !pipe->job->record->restarting &&
        !pipe->job->record->ending)
        pipe->is_muted = pipe->may_repeat = false;
    emit(pipe, pipe->unfinished.size);
    hf_buffer_clear(&pipe->unfinished);
    hf_timer_stop(&pipe->prompt_timer);
    hf_list_remove(&pipe->link);
    uv_close((uv_handle_t *)&pipe->poll, free_pipe);
    close(pipe->fd);
}

/* Reads once from the pipe, and sends the complete lines to the sink. Returns the result of read(2). */
static ssize_t read_lines(struct pipe *pipe)
{
    static uint8_t bytes[READ_BYTES];
    ssize_t got = read(pipe->fd, bytes, sizeof bytes);
    if (got <= 0)
        return got;
    const uint8_t *newline = memrchr(bytes, '\n', (size_t)got);
    hf_buffer_append(&pipe->unfinished, bytes, (size_t)got);
    if (newline)
        emit(pipe, pipe->unfinished.size - (size_t)(bytes + got - newline - 1));
    else if (pipe->unfinished.size >= LINE_LIMIT)
        emit(pipe, pipe->unfinished.size);
    return got;
}

/* Reads from a rank's pipe. The prompt timer also calls this, with `events` 0: if nothing more has arrived, the
 * unfinished line is then sent as it is, since it may be a prompt. */
static void on_readable(uv_poll_t *poll, HF_UNUSED int status, int events)
{
    struct pipe *pipe = (struct pipe *)poll;
    struct hf_job_output *output = pipe->job->output;
    ssize_t got = read_lines(pipe);
    if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
        close_pipe(pipe);
    else if (got < 0 && !events)
        emit(pipe, pipe->unfinished.size);
    else if (pipe->unfinished.size)
        hf_timer_start(&pipe->prompt_timer, PROMPT_DELAY_MS, on_prompt_due, pipe);
    apply_back_pressure(output);
}

static void watch(struct pipe *pipe)
{
    uv_poll_init(hf_daemon.loop, &pipe->poll, pipe->fd);
    uv_poll_start(&pipe->poll, pipe->job->output->held_back ? 0 : UV_READABLE, on_readable);
}

void hf_output_add_pipe(struct hf_job *job, uint32_t proc, int descriptor, int fd)
{
    if (!job->output) {
        job->output = hf_allocate(sizeof *job->output);
        job->output->is_routed = job->replica->is_large;
        hf_list_init(&job->output->pipes);
        hf_list_init(&job->output->untaken);
    }
    struct pipe *pipe = hf_allocate(sizeof *pipe);
    *pipe = (struct pipe){.job = job,
                          .proc = proc,
                          .rank = hf_proc_known_rank(hf_job_proc(job, proc)),
                          .world = world_number(hf_job_proc(job, proc)),
                          .descriptor = descriptor,
                          .fd = fd,
                          .is_muted = hf_record_is_restoring(job->record)};
    pipe->may_repeat = job->spec->policy == HF__POLICY__POLICY_ROLLBACK;
    watch(pipe);
    hf_list_append(&job->output->pipes, &pipe->link);
}

/* Reads at most the pipe's capacity, or a descendant that is still writing could keep this loop going. */
static void read_rest(struct pipe *pipe)
{
    ssize_t got;
    for (ssize_t left = fcntl(pipe->fd, F_GETPIPE_SZ); left > 0 && (got = read_lines(pipe)) > 0;)
        left -= got;
}

void hf_output_close_pipes(struct hf_job *job, uint32_t proc)
{
    if (!job->output)
        return;
    HF_LIST_EACH (pipe, &job->output->pipes, struct pipe, link) {
        if (pipe->proc != proc && proc != HF_EVERY_PROC)
            continue;
        read_rest(pipe);
        close_pipe(pipe);
    }
}

uint64_t hf_output_cut(struct hf_job *job, uint32_t proc, int descriptor, uint64_t *last_sequence)
{
    HF_LIST_EACH (pipe, &job->output->pipes, struct pipe, link) {
        if (pipe->proc == proc && pipe->descriptor == descriptor) {
            read_rest(pipe);
            emit(pipe, pipe->unfinished.size);
            *last_sequence = job->output->last_sequence;
            return pipe->cut = pipe->offset;
        }
    }
    return 0;
}

void hf_output_settle(struct hf_job *job, uint64_t version)
{
    job->output->whole_snapshot = version;
    HF_LIST_EACH (pipe, &job->output->pipes, struct pipe, link)
        pipe->settled = pipe->cut;
}

void hf_output_resume(struct hf_job *job, uint32_t proc, const uint64_t offsets[3])
{
    HF_LIST_EACH (pipe, &job->output->pipes, struct pipe, link) {
        if (pipe->proc == proc && pipe->is_muted) {
            read_rest(pipe);
            hf_buffer_clear(&pipe->unfinished);
            pipe->offset = pipe->cut = pipe->settled = offsets[pipe->descriptor];
            pipe->is_muted = false;
        }
    }
}

bool hf_output_is_taken(const struct hf_job *job, uint64_t sequence)
{
    const struct record *oldest = HF_LIST_FIRST(&job->output->untaken, struct record, link);
    return !oldest || oldest->message.sequence > sequence;
}

static void forget_through(struct hf_job_output *output, uint64_t sequence)
{
    HF_LIST_EACH (record, &output->untaken, struct record, link) {
        if (record->message.sequence > sequence)
            break;
        output->untaken_bytes -= record->message.data.len + RECORD_COST;
        hf_list_remove(&record->link);
        free_record(record);
    }
}

void hf_output_taken(struct hf_job *job, uint64_t sequence)
{
    if (!job->output)
        return;
    forget_through(job->output, sequence);
    apply_back_pressure(job->output);
    hf_job_upcalls.work_done(job);
}

void hf_output_resend(struct hf_job *job)
{
    if (!job->record->sink->node)
        hf_output_taken(job, UINT64_MAX);
    if (job->output)
        HF_LIST_EACH (record, &job->output->untaken, struct record, link)
            send_record(job, record);
}

/* Resends the unacknowledged output of a job on many nodes. Such a job's output and acknowledgements travel along its
 * tree of daemons, and a new view can change that tree and drop whatever was on its way. */
void hf_output_view_changed(struct hf_job *job)
{
    if (job->replica->is_large)
        hf_output_resend(job);
}

bool hf_output_all_taken(const struct hf_job *job)
{
    return !job->output || hf_list_empty(&job->output->untaken);
}

void hf_output_release(struct hf_job *job)
{
    if (job->output)
        forget_through(job->output, UINT64_MAX);
    free(job->output);
    job->output = NULL;
}

static void serialize_pipe(struct hf_archive *archive, struct hf_job *job, struct pipe *pipe)
{
    pipe->job = job;
    HF_ARCHIVE_FD(archive, pipe->fd);
    HF_ARCHIVE(archive, pipe->proc, pipe->rank, pipe->world, pipe->descriptor, pipe->unfinished, pipe->offset,
               pipe->cut, pipe->settled, pipe->may_repeat, pipe->is_muted);
    hf_timer_serialize(archive, "prompt", &pipe->prompt_timer, on_prompt_due, pipe);
    if (hf_archive_resumes(archive))
        watch(pipe);
}

void hf_output_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->output) {
        struct hf_job_output *output = job->output;
        HF_ARCHIVE(archive, output->last_sequence, output->whole_snapshot, output->untaken_bytes, output->held_back,
                   output->is_routed);
        HF_ARCHIVE_LIST (archive, pipe, output->pipes, struct pipe, link)
            serialize_pipe(archive, job, pipe);
        HF_ARCHIVE_LIST (archive, record, output->untaken, struct record, link) {
            Hf__Output *message = &record->message;
            HF_ARCHIVE_MESSAGE(archive, message, output);
            if (hf_archive_loads(archive)) {
                record->message = *message;
                free(message);
            }
        }
    }
}
