#include "daemon/stdio/log_sink.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/base/background.h"
#include "daemon/job/owner.h"
#include "daemon/stdio/log_file.h"
#include "daemon/stdio/sink.h"
#include "proto/base/text.h"
#include "proto/cli/labels.h"
#include "proto/cli/replay.h"

#define COMPLAINT "cannot write the job's output to "

enum {
    /* The log tracks how far it has got with each source of text: a node, known by its id; the job's events, known by
     * the job's attempt; and a stream that a rollback may repeat. Streams get only some of the places in the mark. */
    STREAM_SOURCE_LIMIT = HF_LOG_MARK_SOURCES * 3 / 4,
    /* If the daemon has no thread or descriptor to spare, a write is retried every RETRY_MS, up to RETRY_LIMIT
     * times. */
    RETRY_MS = 100,
    RETRY_LIMIT = 100,
};

struct receipt {
    uint64_t node, sequence;
};

struct batch {
    struct hf_buffer text;
    struct receipt *receipts;
    size_t receipt_count;
    bool last;
};

struct log {
    struct hf_sink sink;
    struct hf_list link;
    uint64_t job; /* an id, not a pointer, since a write may outlast the job's record */
    enum { RESUMING, OPEN } stage;
    Hf__Reply **early; /* replies held until the file shows what earlier sinks have written */
    size_t early_count;
    struct hf_log_progress *sources;
    size_t source_count;
    struct hf_map number_by_source;
    uint64_t event_count, open_line, missing_bytes;
    struct hf_replay replay;
    struct batch waiting;
    bool busy, closed, complained;
    unsigned retries;
    struct hf_timer *retry_timer, *pause_timer;
    uv_work_t work;

    /* While `busy` is set, only the thread that writes the file may touch the fields below. */
    struct hf_log_file file;
    struct batch writing;
    int problem;
};

static struct hf_list logs = HF_LIST_INIT(logs);

static struct hf_log_progress *progress_of(struct log *log, uint64_t source)
{
    if (!hf_map_get(&log->number_by_source, source)) {
        *HF_APPEND(log->sources, log->source_count) = (struct hf_log_progress){.source = source};
        hf_map_put(&log->number_by_source, source, (void *)log->source_count);
    }
    return &log->sources[(uintptr_t)hf_map_get(&log->number_by_source, source) - 1];
}

/* Records that the log has the source's text up to number `sequence`. Returns false if it had that text already. */
static bool advance(struct log *log, uint64_t source, uint64_t sequence)
{
    struct hf_log_progress *progress = progress_of(log, source);
    bool fresh = sequence > progress->after;
    progress->after = HF_MAX(progress->after, sequence);
    return fresh;
}

/* Notes how much of the stream the file has, so that a later writer does not add that again after a rollback. */
static void follow_stream(struct log *log, const Hf__Output *output)
{
    uint64_t source = hf_hash_add(hf_replay_key(output), log->job);
    if (!output->may_repeat || !output->data.len ||
        (!hf_map_get(&log->number_by_source, source) && log->source_count >= STREAM_SOURCE_LIMIT))
        return;
    hf_replay_assume_shown(&log->replay, output, progress_of(log, source)->after);
    advance(log, source, output->offset + output->data.len);
}

static void add(struct log *log, const struct hf_job *job, const Hf__Reply *reply)
{
    struct batch *batch = &log->waiting;
    if (reply->body_case == HF__REPLY__BODY_OUTPUT) {
        const Hf__Output *output = reply->output;
        if (advance(log, output->node, output->sequence)) {
            bool differs;
            follow_stream(log, output);
            Hf__Output fresh = hf_replay_filter(&log->replay, output, &differs);
            if (differs)
                hf_buffer_print(&batch->text, "holdfast: " HF_REPLAY_DIFFERS "\n", output->rank);
            hf_labels_apply(job->spec->labels, &fresh, &log->open_line, &batch->text);
        }
        *HF_APPEND(batch->receipts, batch->receipt_count) = (struct receipt){output->node, output->sequence};
    } else if (reply->body_case == HF__REPLY__BODY_EVENT) {
        /* Number the job's events, to skip those that are already in the file: every new sink is sent all of them. An
         * event without a job id is about this daemon. Log such an event only on a private daemon, since on a standing
         * one it may have nothing to do with the job. */
        if (reply->event->job ? advance(log, job->spec->attempt, ++log->event_count) : !hf_daemon.is_standing)
            hf_buffer_print(&batch->text, "holdfast: %s\n", reply->event->text);
    } else if (reply->body_case == HF__REPLY__BODY_FINISHED) {
        hf_buffer_print(&batch->text, "holdfast: the job ended with exit status %u\n", reply->finished->status);
        batch->last = true;
    }
}

static void clear(struct batch *batch)
{
    hf_buffer_clear(&batch->text);
    free(batch->receipts);
    *batch = (struct batch){0};
}

static void destroy(struct log *log)
{
    hf_list_remove(&log->link);
    clear(&log->waiting);
    hf_map_clear(&log->number_by_source);
    hf_replay_clear(&log->replay);
    free(log->sources);
    free(log->file.path);
    free(log);
}

static void do_disk_work(void *data, int problem)
{
    struct log *log = data;
    log->problem = problem                  ? problem
                   : log->stage == RESUMING ? hf_log_file_resume(&log->file)
                                            : hf_log_file_append(&log->file, &log->writing.text);
}

static void on_disk_work_done(void *data);

static void do_in_pool(uv_work_t *work)
{
    do_disk_work(work->data, 0);
}

static void on_done_in_pool(uv_work_t *work, HF_UNUSED int status)
{
    on_disk_work_done(work->data);
}

static void start_disk_work(void *data)
{
    struct log *log = data;
    const struct hf_job *job = hf_job_find(log->job);
    log->busy = true;
    /* A private daemon writes in libuv's existing thread pool. It might not be able to start a new thread, since the
     * ranks may have used up the user's limit on threads. */
    if (!hf_daemon.is_standing) {
        uv_queue_work(hf_daemon.loop, &log->work, do_in_pool, on_done_in_pool);
    } else if (job) {
        hf_owner_run(job, do_disk_work, on_disk_work_done, log);
    } else {
        log->problem = ESRCH;
        on_disk_work_done(log);
    }
}

static void write_waiting(void *data)
{
    struct log *log = data;
    if (log->busy || log->pause_timer)
        return;
    /* When the sink is closed before the job's end, drop the unwritten output. That output was not acknowledged, so it
     * will be sent to the next sink. */
    if (log->closed && !log->waiting.last) {
        destroy(log);
        return;
    }
    if (!log->waiting.text.size && !log->waiting.receipt_count)
        return;
    log->writing = log->waiting;
    log->waiting = (struct batch){0};
    log->file.mark.count = log->source_count;
    for (size_t i = 0; i < HF_MIN(log->source_count, HF_LOG_MARK_SOURCES); i++) {
        log->file.mark.sources[i] = log->sources[i];
        log->sources[i].before = log->sources[i].after;
    }
    start_disk_work(log);
}

static void on_resumed(struct log *log, const struct hf_job *job)
{
    log->stage = OPEN;
    for (size_t i = 0; i < log->file.mark.count; i++)
        *progress_of(log, log->file.mark.sources[i].source) = log->file.mark.sources[i];
    for (size_t i = 0; i < log->early_count; i++) {
        if (job)
            add(log, job, log->early[i]);
        hf_message_free(log->early[i]);
    }
    free(log->early);
}

static void complain(struct log *log, const struct hf_job *job)
{
    char *text = hf_format(COMPLAINT "%.1000s on %s: %s", log->file.path, hf_daemon.self->name, strerror(log->problem));
    hf_make_printable(text);
    if ((hf_daemon.is_standing || job->spec->detach) && !job->record->finished)
        hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
    else
        hf_log("%s", text);
    free(text);
    log->complained = true;
}

static void on_disk_work_done(void *data)
{
    struct log *log = data;
    int problem = log->problem;
    if ((problem == EAGAIN || problem == EMFILE || problem == ENFILE) && log->retries++ < RETRY_LIMIT) {
        hf_timer_start(&log->retry_timer, RETRY_MS, start_disk_work, log);
        return;
    }
    /* ECANCELED means that a newer sink has taken over the file. This one must then neither acknowledge output nor
     * warn, so it acts as if the job were gone. */
    struct hf_job *job = problem == ECANCELED ? NULL : hf_job_find(log->job);
    if (log->stage == RESUMING)
        on_resumed(log, job);
    if (problem && !log->complained && job)
        complain(log, job);
    if (!problem && log->missing_bytes)
        hf_buffer_print(&log->waiting.text, "holdfast: %" PRIu64 " bytes of earlier output could not be written\n",
                        log->missing_bytes);
    log->missing_bytes = problem ? log->missing_bytes + log->writing.text.size : 0;
    log->retries = problem ? log->retries : 0;
    for (size_t i = 0; job && i < log->writing.receipt_count; i++)
        hf_sink_took(job, log->writing.receipts[i].node, log->writing.receipts[i].sequence);
    clear(&log->writing);
    log->busy = false;
    if (hf_background_winds_down())
        hf_timer_start(&log->pause_timer, hf_background_pause_ms(), write_waiting, log);
    else
        write_waiting(log);
}

static void send_to_log(struct hf_sink *sink, const Hf__Reply *reply)
{
    struct log *log = (struct log *)sink;
    if (log->stage == RESUMING) {
        *HF_APPEND(log->early, log->early_count) = hf_message_copy(reply);
        return;
    }
    add(log, hf_job_find(log->job), reply);
    write_waiting(log);
}

char *hf_log_sink_path(const struct hf_job *job)
{
    const char *directory = job->spec->apps[0]->directory;
    const char *pattern = *job->spec->output_file ? job->spec->output_file : "holdfast-%j.log";
    struct hf_buffer path = {0};
    if (*pattern != '/')
        hf_buffer_print(&path, "%s/", *directory ? directory : ".");
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] == 'j')
            hf_buffer_print(&path, "%" PRIx64, job->id);
        else
            hf_buffer_append(&path, at, 1);
        at += at[0] == '%' && (at[1] == 'j' || at[1] == '%');
    }
    return hf_buffer_to_text(&path);
}

bool hf_log_sink_has_all(const struct hf_job *job)
{
    for (size_t i = 0; i < job->record->n_events; i++)
        if (!strncmp(job->record->events[i]->text, COMPLAINT, strlen(COMPLAINT)))
            return false;
    return job->spec->detach && job->record->sink->to_log;
}

static void init(struct log *log)
{
    log->sink = (struct hf_sink){.send = send_to_log, .is_log = true};
    log->work.data = log;
}

struct hf_sink *hf_log_sink_open(struct hf_job *job)
{
    const Hf__Owner *owner = job->owner;
    struct log *log = hf_allocate(sizeof *log);
    init(log);
    log->job = log->file.mark.job = job->id;
    log->file.mark.generation = ((uint64_t)job->spec->attempt << 32) + job->record->sink->generation + 1;
    log->file.path = hf_log_sink_path(job);
    /* Empty the file only for a detached job's first sink. A sink that takes over later must append to it. */
    log->file.anew = job->spec->detach && !job->spec->attempt && !job->record->sink->generation &&
                     job->record->sink->node == hf_daemon.self->id;
    log->file.size_limit = owner->n_soft_limits > RLIMIT_FSIZE ? owner->soft_limits[RLIMIT_FSIZE] : RLIM_INFINITY;
    hf_list_append(&logs, &log->link);
    start_disk_work(log);
    return &log->sink;
}

void hf_log_sink_close(struct hf_sink *sink)
{
    struct log *log = (struct log *)sink;
    log->closed = true;
    write_waiting(log);
}

bool hf_log_sinks_busy(void)
{
    HF_LIST_EACH (log, &logs, struct log, link)
        if (log->busy)
            return true;
    return false;
}

void hf_log_sinks_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE_LIST (archive, log, logs, struct log, link) {
        init(log);
        HF_ARCHIVE(archive, log->job, log->stage, log->event_count, log->open_line, log->missing_bytes, log->closed,
                   log->complained, log->retries, log->waiting.text, log->waiting.last);
        HF_ARCHIVE(archive, log->file.path, log->file.size_limit, log->file.anew, log->file.mark.job,
                   log->file.mark.generation);
        HF_ARCHIVE_ARRAY (archive, receipt, log->waiting.receipts, log->waiting.receipt_count)
            HF_ARCHIVE(archive, receipt->node, receipt->sequence);
        HF_ARCHIVE_ARRAY (archive, progress, log->sources, log->source_count) {
            HF_ARCHIVE(archive, progress->source, progress->before, progress->after);
            if (hf_archive_loads(archive))
                hf_map_put(&log->number_by_source, progress->source, (void *)log->source_count);
        }
        hf_replay_serialize(archive, &log->replay);
        hf_timer_serialize(archive, "pause", &log->pause_timer, write_waiting, log);
        hf_sink_serialize_use(archive, log->job, &log->sink);
    }
}
