#include "daemon/stdio/transcript.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/protocol/broadcast.h"
#include "daemon/record/outcome.h"
#include "daemon/stdio/log_sink.h"

enum {
    KEPT_BYTES = 4 * HF_MIB,
    BATCH_DELAY_MS = 100,
    /* Old output is dropped a whole batch at a time, so batches are kept small. */
    BATCH_BYTES = 128 * HF_KIB,
    BATCH_COST = 128,
    /* After a first burst of KEPT_BYTES, a job's nodes together publish output at no more than this rate. */
    BYTES_PER_MS = 4 * HF_KIB,
    LEAST_ALLOWANCE = 16 * HF_KIB,
    /* A finished job's output stays in memory if it is no longer than this. The daemon can afford that much for every
     * finished job that it remembers. */
    SHORT_BYTES = 32 * HF_KIB,
};

struct batch {
    struct hf_list link;
    uint64_t node;
    size_t size;
    uint8_t *records;
};

struct hf_transcript {
    struct hf_list batches;
    size_t batch_count, bytes;
    bool cut;

    /* Output from this node's ranks that has not yet been broadcast to the job's daemons. */
    struct hf_buffer waiting;
    bool gap;
    struct hf_timer *timer;

    /* How many more bytes of output may be broadcast under the rate limit. Every node's batches count against this, so
     * the limit is for the whole job. */
    int64_t allowance;
    uint64_t allowed_at_ms;
};

struct records {
    Hf__Output **all;
    size_t count;
};

static struct hf_transcript *transcript_of(struct hf_job *job)
{
    if (!job->transcript) {
        job->transcript = hf_allocate(sizeof *job->transcript);
        job->transcript->allowance = KEPT_BYTES;
        hf_list_init(&job->transcript->batches);
    }
    return job->transcript;
}

static size_t framed_size(const uint8_t *record)
{
    uint32_t length;
    memcpy(&length, record, sizeof length);
    return sizeof length + le32toh(length);
}

/* Drops the oldest unpublished output until at most `bytes` remain, but always keeps the newest message. */
static void keep_end(struct hf_transcript *transcript, size_t bytes)
{
    struct hf_buffer *waiting = &transcript->waiting;
    while (waiting->size > bytes && framed_size(hf_buffer_data(waiting)) < waiting->size) {
        hf_buffer_consume(waiting, framed_size(hf_buffer_data(waiting)));
        transcript->gap = true;
    }
}

void hf_transcript_flush(struct hf_job *job)
{
    struct hf_transcript *transcript = job->transcript;
    if (!transcript)
        return;
    hf_timer_stop(&transcript->timer);
    keep_end(transcript, KEPT_BYTES);
    for (struct hf_buffer *waiting = &transcript->waiting; waiting->size; transcript->gap = false) {
        size_t size = 0;
        while (size < waiting->size && size < BATCH_BYTES)
            size += framed_size(hf_buffer_data(waiting) + size);
        Hf__Transcript *batch = HF_MESSAGE(Transcript, transcript, .records = {size, hf_buffer_data(waiting)},
                                           .cut = transcript->cut, .gap = transcript->gap);
        hf_job_publish(job, HF_JOB_FACT(TRANSCRIPT, .transcript = batch));
        hf_buffer_consume(waiting, size);
    }
    hf_buffer_clear(&transcript->waiting);
}

static int64_t allowance_of(struct hf_transcript *transcript)
{
    uint64_t now_ms = hf_now_ms();
    transcript->allowance += (int64_t)(now_ms - transcript->allowed_at_ms) * BYTES_PER_MS;
    transcript->allowed_at_ms = now_ms;
    return transcript->allowance = HF_MIN(transcript->allowance, KEPT_BYTES);
}

static void on_batch_due(void *data)
{
    struct hf_job *job = data;
    struct hf_transcript *transcript = job->transcript;
    int64_t allowance = allowance_of(transcript);
    if (allowance < 0) {
        hf_timer_start(&transcript->timer, BATCH_DELAY_MS, on_batch_due, job);
        return;
    }
    keep_end(transcript, (size_t)HF_MAX(allowance, LEAST_ALLOWANCE));
    hf_transcript_flush(job);
}

void hf_transcript_add(struct hf_job *job, const Hf__Output *output)
{
    struct hf_transcript *transcript = transcript_of(job);
    Hf__Output record = *output;
    record.job = record.node = 0;
    hf_message_frame(&transcript->waiting, &record);
    if (transcript->waiting.size > (size_t)2 * KEPT_BYTES)
        keep_end(transcript, KEPT_BYTES);
    if (!transcript->timer)
        hf_timer_start(&transcript->timer, BATCH_DELAY_MS, on_batch_due, job);
}

static void unpack(const struct hf_job *job, const struct batch *batch, struct records *records)
{
    struct hf_buffer bytes = {0};
    hf_buffer_append(&bytes, batch->records, batch->size);
    bool malformed;
    for (Hf__Output *output; (output = hf_message_take(&bytes, &hf__output__descriptor, &malformed));) {
        output->job = job->id;
        output->node = batch->node;
        *HF_APPEND(records->all, records->count) = output;
    }
    hf_buffer_clear(&bytes);
}

static void drop_batch(struct hf_transcript *transcript, struct batch *batch)
{
    transcript->batch_count--;
    transcript->bytes -= batch->size + BATCH_COST;
    hf_list_remove(&batch->link);
    free(batch->records);
    free(batch);
}

/* Sends the warning `what`, which says that some output is missing. It goes to `sink` or, if `sink` is NULL, to the
 * clients that follow the job's output, such as `holdfast logs -f`. */
static void tell_of_gap(const struct hf_job *job, struct hf_sink *sink, const char *what)
{
    char *path = hf_log_sink_path(job);
    char *text = job->record->has_log ? hf_format("%s; see %s", what, path) : hf_format("%s", what);
    hf_make_printable(text);
    const Hf__Reply *reply = HF_REPLY(EVENT, .event = HF_MESSAGE(Event, event, .job = job->id, .text = text));
    if (sink)
        sink->send(sink, reply);
    else
        hf_job_upcalls.tell_followers(job, reply);
    free(text);
    free(path);
}

static void tell_followers(const struct hf_job *job, const struct batch *batch, bool gap)
{
    if (gap)
        tell_of_gap(job, NULL, "some output came too fast to be kept");
    struct records records = {0};
    unpack(job, batch, &records);
    for (size_t i = 0; i < records.count; i++) {
        hf_job_upcalls.tell_followers(job, HF_REPLY(OUTPUT, .output = records.all[i]));
        hf_message_free(records.all[i]);
    }
    free(records.all);
}

void hf_transcript_apply(struct hf_job *job, uint64_t node, const Hf__Transcript *message)
{
    struct hf_transcript *transcript = transcript_of(job);
    struct batch *batch = hf_allocate(sizeof *batch);
    *batch = (struct batch){.node = node, .size = message->records.len};
    batch->records = batch->size ? hf_duplicate(message->records.data, batch->size) : NULL;
    if (hf_job_upcalls.is_followed(job))
        tell_followers(job, batch, message->gap);
    hf_list_append(&transcript->batches, &batch->link);
    transcript->batch_count++;
    transcript->bytes += batch->size + BATCH_COST;
    transcript->allowance = allowance_of(transcript) - (int64_t)batch->size - BATCH_COST;
    transcript->cut |= message->cut || message->gap;
    HF_LIST_EACH (oldest, &transcript->batches, struct batch, link) {
        if (transcript->bytes - oldest->size - BATCH_COST < KEPT_BYTES)
            break;
        drop_batch(transcript, oldest);
        transcript->cut = true;
    }
    hf_broadcast_trim(job->replica->scope, job->id, transcript->batch_count);
}

static int earliest_first(const void *left, const void *right)
{
    const Hf__Output *a = *(Hf__Output *const *)left, *b = *(Hf__Output *const *)right;
    if (a->time_us != b->time_us)
        return a->time_us < b->time_us ? -1 : 1;
    return a->node != b->node ? (a->node < b->node ? -1 : 1)
                              : (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static void show_event(struct hf_sink *sink, Hf__Event *event)
{
    if (hf_event_is_shown_with_output(event))
        sink->send(sink, HF_REPLY(EVENT, .event = event));
}

void hf_transcript_replay(const struct hf_job *job, struct hf_sink *sink)
{
    struct records records = {0};
    if (hf_transcript_is_cut(job))
        tell_of_gap(job, sink,
                    job->transcript->bytes > SHORT_BYTES ? "only the last 4 MiB of the output are kept"
                                                         : "the daemons no longer keep the output");
    if (job->transcript)
        HF_LIST_EACH (batch, &job->transcript->batches, struct batch, link)
            unpack(job, batch, &records);
    if (records.count)
        qsort(records.all, records.count, sizeof *records.all, earliest_first);
    size_t told = 0;
    for (size_t i = 0; i < records.count; i++) {
        while (told < job->record->n_events && job->record->events[told]->time_ms < records.all[i]->time_us / 1000)
            show_event(sink, job->record->events[told++]);
        sink->send(sink, HF_REPLY(OUTPUT, .output = records.all[i]));
        hf_message_free(records.all[i]);
    }
    while (told < job->record->n_events)
        show_event(sink, job->record->events[told++]);
    free(records.all);
}

bool hf_transcript_is_cut(const struct hf_job *job)
{
    return job->transcript && job->transcript->cut;
}

void hf_transcript_shed(struct hf_job *job)
{
    struct hf_transcript *transcript = job->transcript;
    if (!transcript || transcript->bytes <= SHORT_BYTES)
        return;
    HF_LIST_EACH (batch, &transcript->batches, struct batch, link)
        drop_batch(transcript, batch);
    transcript->cut = true;
    hf_broadcast_trim(job->replica->scope, job->id, 0);
    /* The facts that carried the output are now dropped. Publish an empty batch in their place, so that a daemon that
     * joins later knows that output is missing. */
    if (hf_is_coordinator())
        hf_job_publish(job, HF_JOB_FACT(TRANSCRIPT, .transcript = HF_MESSAGE(Transcript, transcript, .cut = true)));
}

void hf_transcript_free(struct hf_job *job)
{
    struct hf_transcript *transcript = job->transcript;
    if (!transcript)
        return;
    HF_LIST_EACH (batch, &transcript->batches, struct batch, link)
        drop_batch(transcript, batch);
    hf_timer_stop(&transcript->timer);
    hf_buffer_clear(&transcript->waiting);
    free(transcript);
}

void hf_transcript_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->transcript) {
        struct hf_transcript *transcript = job->transcript;
        HF_ARCHIVE(archive, transcript->batch_count, transcript->bytes, transcript->cut, transcript->waiting,
                   transcript->gap, transcript->allowance, transcript->allowed_at_ms);
        hf_timer_serialize(archive, "batch", &transcript->timer, on_batch_due, job);
        HF_ARCHIVE_LIST (archive, batch, transcript->batches, struct batch, link) {
            HF_ARCHIVE(archive, batch->node);
            HF_ARCHIVE_VALUES(archive, batch->records, batch->size);
        }
    }
}
