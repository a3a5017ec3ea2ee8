#include "daemon/protocol/fact_log.h"

#include <assert.h>
#include <stdlib.h>

/* A topic's last fact is kept for neighbours that lag, until this many more topics have been closed. */
enum { CLOSED_LIMIT = 1024 };

struct entry {
    struct hf_list in_stream;
    struct hf_list peers; /* the topic's other expendable entries, or a ring of those with the same handle */
    uint64_t position, number;
    ProtobufCBinaryData fact;
};

/* One origin's facts on one topic, by rising number. Those that were dropped leave gaps. */
struct stream {
    uint64_t origin, latest;
    uint64_t summarized; /* within hf_fact_log_each_missing, the last that the other log has had; otherwise 0 */
    struct hf_list entries;
};

struct topic {
    uint64_t id, published;
    struct hf_map streams;   /* by origin */
    struct hf_map by_handle; /* the first entry with each */
    struct hf_list expendable;
    size_t expendable_count, bytes;
    struct hf_list closed;
};

struct hf_fact_log {
    struct hf_map topics;
    struct hf_list closed;
    size_t closed_count;
    uint64_t added;
};

struct hf_fact_log *hf_fact_log_new(void)
{
    struct hf_fact_log *log = hf_allocate(sizeof *log);
    hf_list_init(&log->closed);
    return log;
}

static void drop_entry(struct topic *topic, struct entry *entry)
{
    topic->bytes -= sizeof *entry + entry->fact.len;
    hf_list_remove(&entry->in_stream);
    hf_list_remove(&entry->peers);
    free(entry->fact.data);
    free(entry);
}

static void empty_topic(struct topic *topic)
{
    HF_MAP_EACH (stream, &topic->streams, struct stream) {
        HF_LIST_EACH (entry, &stream->entries, struct entry, in_stream)
            drop_entry(topic, entry);
        free(stream);
    }
    assert(!topic->bytes);
    topic->expendable_count = 0;
    hf_map_clear(&topic->streams);
    hf_map_clear(&topic->by_handle);
}

static void free_topic(struct topic *topic)
{
    empty_topic(topic);
    hf_list_remove(&topic->closed);
    free(topic);
}

void hf_fact_log_free(struct hf_fact_log *log)
{
    HF_MAP_EACH (topic, &log->topics, struct topic)
        free_topic(topic);
    hf_map_clear(&log->topics);
    free(log);
}

bool hf_fact_log_is_empty(const struct hf_fact_log *log)
{
    return !log->added;
}

static struct topic *topic_of(struct hf_fact_log *log, uint64_t id)
{
    struct topic *topic = hf_map_get(&log->topics, id);
    if (!topic) {
        hf_map_put(&log->topics, id, topic = hf_allocate(sizeof *topic));
        topic->id = id;
        hf_list_init(&topic->expendable);
        hf_list_init(&topic->closed);
    }
    return topic;
}

static struct stream *stream_of(struct topic *topic, uint64_t origin)
{
    struct stream *stream = hf_map_get(&topic->streams, origin);
    if (!stream) {
        hf_map_put(&topic->streams, origin, stream = hf_allocate(sizeof *stream));
        stream->origin = origin;
        hf_list_init(&stream->entries);
    }
    return stream;
}

uint64_t hf_fact_log_next_number(struct hf_fact_log *log, uint64_t topic)
{
    return ++topic_of(log, topic)->published;
}

static bool is_closed(const struct topic *topic)
{
    return !hf_list_empty(&topic->closed);
}

static void close_topic(struct hf_fact_log *log, struct topic *topic, bool keep_closed)
{
    if (log->closed_count >= CLOSED_LIMIT && !keep_closed)
        free_topic(hf_map_remove(&log->topics, HF_CONTAINER(log->closed.next, struct topic, closed)->id));
    else
        log->closed_count++;
    empty_topic(topic);
    hf_list_append(&log->closed, &topic->closed);
}

bool hf_fact_log_add(struct hf_fact_log *log, const Hf__Fact *fact, bool keep_closed)
{
    struct topic *topic = topic_of(log, fact->topic);
    if (is_closed(topic) || fact->number <= stream_of(topic, fact->origin)->latest)
        return false;
    if (fact->last)
        close_topic(log, topic, keep_closed);
    struct stream *stream = stream_of(topic, fact->origin);
    struct entry *entry = hf_allocate(sizeof *entry), *first;
    *entry = (struct entry){.position = ++log->added, .number = fact->number, .fact = hf_message_encode(fact)};
    stream->latest = fact->number;
    topic->bytes += sizeof *entry + entry->fact.len;
    topic->expendable_count += fact->expendable;
    hf_list_append(&stream->entries, &entry->in_stream);
    hf_list_init(&entry->peers);
    if (fact->expendable)
        hf_list_append(&topic->expendable, &entry->peers);
    else if (fact->handle && (first = hf_map_add(&topic->by_handle, fact->handle, entry)))
        hf_list_append(&first->peers, &entry->peers);
    return true;
}

void hf_fact_log_amend(struct hf_fact_log *log, uint64_t id, uint64_t handle, Hf__JobFact *body)
{
    struct topic *topic = hf_map_get(&log->topics, id);
    struct entry *entry = topic ? hf_map_get(&topic->by_handle, handle) : NULL;
    if (!entry)
        return;
    Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, entry->fact), amended = *fact;
    amended.job = body;
    topic->bytes -= entry->fact.len;
    free(entry->fact.data);
    entry->fact = hf_message_encode(&amended);
    topic->bytes += entry->fact.len;
    hf_message_free(fact);
}

void hf_fact_log_forget(struct hf_fact_log *log, uint64_t id, uint64_t handle)
{
    struct topic *topic = hf_map_get(&log->topics, id);
    struct entry *first = topic ? hf_map_remove(&topic->by_handle, handle) : NULL;
    if (!first)
        return;
    HF_LIST_EACH (entry, &first->peers, struct entry, peers)
        drop_entry(topic, entry);
    drop_entry(topic, first);
}

void hf_fact_log_trim(struct hf_fact_log *log, uint64_t id, size_t count)
{
    struct topic *topic = hf_map_get(&log->topics, id);
    if (!topic)
        return;
    HF_LIST_EACH (entry, &topic->expendable, struct entry, peers) {
        if (topic->expendable_count <= count)
            break;
        topic->expendable_count--;
        drop_entry(topic, entry);
    }
}

size_t hf_fact_log_bytes(const struct hf_fact_log *log, uint64_t id)
{
    const struct topic *topic = hf_map_get(&log->topics, id);
    return topic ? topic->bytes : 0;
}

struct hf_summary hf_fact_log_summarize(const struct hf_fact_log *log)
{
    struct hf_summary summary = {0};
    HF_MAP_EACH (topic, &log->topics, struct topic) {
        HF_MAP_EACH (stream, &topic->streams, struct stream) {
            *HF_APPEND(summary.values, summary.count) = topic->id;
            *HF_APPEND(summary.values, summary.count) = is_closed(topic) ? 0 : stream->origin;
            *HF_APPEND(summary.values, summary.count) = stream->latest;
        }
    }
    return summary;
}

static void mark_summarized(struct topic *topic, uint64_t origin, uint64_t latest)
{
    struct stream *named = hf_map_get(&topic->streams, origin);
    if (named)
        named->summarized = latest;
    if (origin)
        return;
    HF_MAP_EACH (stream, &topic->streams, struct stream)
        stream->summarized = UINT64_MAX;
}

struct selection {
    const struct entry **entries;
    size_t count;
};

static void select_missing(struct stream *stream, struct selection *missing)
{
    for (struct hf_list *link = stream->entries.previous; link != &stream->entries; link = link->previous) {
        const struct entry *entry = HF_CONTAINER(link, struct entry, in_stream);
        if (entry->number <= stream->summarized)
            break;
        *HF_APPEND(missing->entries, missing->count) = entry;
    }
    stream->summarized = 0;
}

static int by_position(const void *one, const void *other)
{
    const struct entry *const *first = one, *const *second = other;
    return ((*first)->position > (*second)->position) - ((*first)->position < (*second)->position);
}

void hf_fact_log_each_missing(struct hf_fact_log *log, struct hf_summary summary,
                              void (*visit)(void *context, const Hf__Fact *fact), void *context)
{
    for (size_t i = 0; i + HF_SUMMARY_STRIDE <= summary.count; i += HF_SUMMARY_STRIDE) {
        struct topic *topic = hf_map_get(&log->topics, summary.values[i]);
        if (topic)
            mark_summarized(topic, summary.values[i + 1], summary.values[i + 2]);
    }
    struct selection missing = {0};
    HF_MAP_EACH (topic, &log->topics, struct topic)
        HF_MAP_EACH (stream, &topic->streams, struct stream)
            select_missing(stream, &missing);
    if (missing.count)
        qsort(missing.entries, missing.count, sizeof *missing.entries, by_position);
    for (size_t i = 0; i < missing.count; i++) {
        Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, missing.entries[i]->fact);
        visit(context, fact);
        hf_message_free(fact);
    }
    free(missing.entries);
}
