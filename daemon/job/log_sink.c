#include "daemon/job/log_sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job/sink.h"
#include "proto/text.h"

struct receipt {
    uint64_t node, sequence;
};

struct batch {
    struct hf_buffer text;
    struct receipt *receipts;
    size_t receipt_count;
};

struct log {
    struct hf_sink sink;
    struct hf_list link;
    struct hf_job *job;
    char *path;
    struct hf_map latest_by_node; /* sequence numbers, as pointers */
    struct batch waiting, writing;
    uv_work_t work;
    bool busy, complained;
    int problem;
};

static struct hf_list logs = HF_LIST_INIT(logs);

static void write_batch(uv_work_t *work)
{
    struct log *log = work->data;
    struct hf_buffer *text = &log->writing.text;
    int fd = open(log->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    for (ssize_t written; fd >= 0 && text->size && (written = write(fd, hf_buffer_data(text), text->size)) > 0;)
        hf_buffer_consume(text, (size_t)written);
    log->problem = text->size ? errno : 0;
    if (fd >= 0)
        close(fd);
}

static void start_writing(struct log *log);

static void on_written(uv_work_t *work, HF_UNUSED int status)
{
    struct log *log = work->data;
    if (log->problem && !log->complained)
        hf_log("cannot write %s: %s", log->path, strerror(log->problem));
    log->complained |= log->problem != 0;
    for (size_t i = 0; i < log->writing.receipt_count; i++)
        hf_sink_took(log->job, log->writing.receipts[i].node, log->writing.receipts[i].sequence);
    hf_buffer_clear(&log->writing.text);
    free(log->writing.receipts);
    log->busy = false;
    start_writing(log);
}

static void start_writing(struct log *log)
{
    if (log->busy || !log->waiting.text.size)
        return;
    log->busy = true;
    log->writing = log->waiting;
    log->waiting = (struct batch){0};
    uv_queue_work(hf_daemon.loop, &log->work, write_batch, on_written);
}

/* Takes over the text. */
static void add_line(struct log *log, char *text)
{
    hf_buffer_append(&log->waiting.text, text, strlen(text));
    free(text);
}

static void send_to_log(struct hf_sink *sink, const Hf__Reply *reply)
{
    struct log *log = (struct log *)sink;
    const Hf__Output *output = reply->body_case == HF__REPLY__BODY_OUTPUT ? reply->output : NULL;
    if (output && output->sequence > (uintptr_t)hf_map_get(&log->latest_by_node, output->node)) {
        hf_map_put(&log->latest_by_node, output->node, (void *)(uintptr_t)output->sequence);
        hf_buffer_append(&log->waiting.text, output->data.data, output->data.len);
        *HF_APPEND(log->waiting.receipts, log->waiting.receipt_count) =
            (struct receipt){output->node, output->sequence};
    } else if (reply->body_case == HF__REPLY__BODY_EVENT) {
        add_line(log, hf_format("holdfast: %s\n", reply->event->text));
    } else if (reply->body_case == HF__REPLY__BODY_FINISHED) {
        add_line(log, hf_format("holdfast: the job ended with exit status %u\n", reply->finished->status));
    }
    start_writing(log);
}

char *hf_log_sink_path(const struct hf_job *job)
{
    const char *directory = job->world->apps[0]->directory;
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

struct hf_sink *hf_log_sink_open(struct hf_job *job)
{
    struct log *log = hf_allocate(sizeof *log);
    *log = (struct log){.sink = {.send = send_to_log, .is_log = true}, .job = job, .work.data = log};
    const char *directory = job->world->apps[0]->directory;
    log->path = hf_format("%s/holdfast-%" PRIx64 ".log", *directory ? directory : ".", job->id);
    hf_list_append(&logs, &log->link);
    return &log->sink;
}

bool hf_log_sinks_busy(void)
{
    HF_LIST_EACH (log, &logs, struct log, link)
        if (log->busy)
            return true;
    return false;
}
