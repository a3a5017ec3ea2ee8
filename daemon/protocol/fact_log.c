#include "daemon/protocol/fact_log.h"

#include <assert.h>
#include <stdlib.h>

struct entry {
    struct hf_list in_stream;
    struct hf_list in_order; /* links the entry into `log->untruncated`, or `topic->expendable` */
    struct topic *topic;
    bool can_be_truncated;
    uint64_t position, number;
    ProtobufCBinaryData fact;
};

/* The facts that one daemon (`origin`) published on one topic, sorted by number. Dropped facts leave gaps. */
struct stream {
    uint64_t origin, latest;
    uint64_t summarized; /* the last fact number that a neighbour has; 0 outside hf_fact_log_each_missing */
    struct hf_list entries;
};

struct topic {
    uint64_t id, published;
    uint64_t first_view, first_position; /* the view and log position of the topic's first fact, or 0 */
    struct hf_map streams;               /* by origin */
    struct hf_list expendable;
    size_t expendable_count, bytes;
};

struct hf_fact_log {
    struct hf_map topics;
    struct hf_list untruncated;
    size_t untruncated_bytes;
    uint64_t added;
};

struct hf_fact_log *hf_fact_log_new(void)
{
    struct hf_fact_log *log = hf_allocate(sizeof *log);
    hf_list_init(&log->untruncated);
    return log;
}

static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + entry->fact.len;
}

static void drop_entry(struct hf_fact_log *log, struct entry *entry)
{
    entry->topic->bytes -= size_of(entry);
    log->untruncated_bytes -= entry->can_be_truncated ? size_of(entry) : 0;
    hf_list_remove(&entry->in_stream);
    hf_list_remove(&entry->in_order);
    free(entry->fact.data);
    free(entry);
}

static void free_topic(struct hf_fact_log *log, struct topic *topic)
{
    HF_MAP_EACH (stream, &topic->streams, struct stream) {
        HF_LIST_EACH (entry, &stream->entries, struct entry, in_stream)
            drop_entry(log, entry);
        free(stream);
    }
    assert(!topic->bytes);
    hf_map_clear(&topic->streams);
    free(topic);
}

void hf_fact_log_free(struct hf_fact_log *log)
{
    HF_MAP_EACH (topic, &log->topics, struct topic)
        free_topic(log, topic);
    hf_map_clear(&log->topics);
    free(log);
}

uint64_t hf_fact_log_position(const struct hf_fact_log *log)
{
    return log->added;
}

size_t hf_fact_log_untruncated_bytes(const struct hf_fact_log *log)
{
    return log->untruncated_bytes;
}

static struct topic *topic_of(struct hf_fact_log *log, uint64_t id)
{
    struct topic *topic = hf_map_get(&log->topics, id);
    if (!topic) {
        hf_map_put(&log->topics, id, topic = hf_allocate(sizeof *topic));
        topic->id = id;
        hf_list_init(&topic->expendable);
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

bool hf_fact_log_has(const struct hf_fact_log *log, uint64_t id, uint64_t origin, uint64_t number)
{
    const struct topic *topic = hf_map_get(&log->topics, id);
    const struct stream *stream = topic ? hf_map_get(&topic->streams, origin) : NULL;
    return stream && stream->latest >= number;
}

static void begin_topic(struct hf_fact_log *log, struct topic *topic, uint64_t view)
{
    topic->first_view = view;
    topic->first_position = ++log->added;
}

static void enter(struct hf_fact_log *log, struct entry *entry)
{
    entry->topic->bytes += size_of(entry);
    entry->topic->expendable_count += !entry->can_be_truncated;
    log->untruncated_bytes += entry->can_be_truncated ? size_of(entry) : 0;
    hf_list_append(entry->can_be_truncated ? &log->untruncated : &entry->topic->expendable, &entry->in_order);
}

bool hf_fact_log_add(struct hf_fact_log *log, const Hf__Fact *fact)
{
    struct topic *topic = topic_of(log, fact->topic);
    struct stream *stream = stream_of(topic, fact->origin);
    if (fact->number <= stream->latest)
        return false;
    if (!topic->first_position)
        begin_topic(log, topic, fact->view);
    struct entry *entry = hf_allocate(sizeof *entry);
    *entry = (struct entry){.topic = topic,
                            .can_be_truncated = !fact->expendable,
                            .position = ++log->added,
                            .number = fact->number,
                            .fact = hf_message_encode(fact)};
    stream->latest = fact->number;
    hf_list_append(&stream->entries, &entry->in_stream);
    enter(log, entry);
    return true;
}

void hf_fact_log_truncate(struct hf_fact_log *log, uint64_t position)
{
    HF_LIST_EACH (entry, &log->untruncated, struct entry, in_order) {
        if (entry->position > position)
            break;
        drop_entry(log, entry);
    }
}

void hf_fact_log_trim(struct hf_fact_log *log, uint64_t id, size_t count)
{
    struct topic *topic = hf_map_get(&log->topics, id);
    if (!topic)
        return;
    HF_LIST_EACH (entry, &topic->expendable, struct entry, in_order) {
        if (topic->expendable_count <= count)
            break;
        topic->expendable_count--;
        drop_entry(log, entry);
    }
}

size_t hf_fact_log_bytes(const struct hf_fact_log *log, uint64_t id)
{
    const struct topic *topic = hf_map_get(&log->topics, id);
    return topic ? topic->bytes : 0;
}

void hf_summary_add(struct hf_summary *summary, uint64_t topic, uint64_t origin, uint64_t latest)
{
    *HF_APPEND(summary->values, summary->count) = topic;
    *HF_APPEND(summary->values, summary->count) = origin;
    *HF_APPEND(summary->values, summary->count) = latest;
}

struct hf_summary hf_fact_log_summarize(const struct hf_fact_log *log)
{
    struct hf_summary summary = {0};
    HF_MAP_EACH (topic, &log->topics, struct topic)
        HF_MAP_EACH (stream, &topic->streams, struct stream)
            hf_summary_add(&summary, topic->id, stream->origin, stream->latest);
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

static void sort_by_position(struct selection selection)
{
    if (selection.count)
        qsort(selection.entries, selection.count, sizeof *selection.entries, by_position);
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
    sort_by_position(missing);
    for (size_t i = 0; i < missing.count; i++) {
        Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, missing.entries[i]->fact);
        visit(context, fact);
        hf_message_free(fact);
    }
    free(missing.entries);
}

static int oldest_first(const void *one, const void *other, void *topics)
{
    const struct topic *first = hf_map_get(topics, *(const uint64_t *)one);
    const struct topic *second = hf_map_get(topics, *(const uint64_t *)other);
    return (first->first_position > second->first_position) - (first->first_position < second->first_position);
}

uint64_t *hf_fact_log_older_topics(const struct hf_fact_log *log, struct hf_summary summary, size_t *count)
{
    struct hf_map known = {0};
    for (size_t i = 0; i + HF_SUMMARY_STRIDE <= summary.count; i += HF_SUMMARY_STRIDE)
        hf_map_put(&known, summary.values[i], &known);
    uint64_t *ids = NULL;
    *count = 0;
    HF_MAP_EACH (topic, &log->topics, struct topic)
        if (topic->first_position && topic->first_view < summary.first_view && !hf_map_get(&known, topic->id))
            *HF_APPEND(ids, *count) = topic->id;
    hf_map_clear(&known);
    if (*count)
        qsort_r(ids, *count, sizeof *ids, oldest_first, (void *)&log->topics);
    return ids;
}

ProtobufCBinaryData hf_fact_log_snapshot(const struct hf_fact_log *log, uint64_t id, ProtobufCBinaryData state)
{
    const struct topic *topic = hf_map_get(&log->topics, id);
    Hf__Snapshot *snapshot =
        HF_MESSAGE(Snapshot, snapshot, .topic = id, .first_view = topic->first_view, .state = state);
    struct selection logged = {0};
    HF_MAP_EACH (stream, &topic->streams, struct stream) {
        *HF_APPEND(snapshot->latest, snapshot->n_latest) = stream->origin;
        *HF_APPEND(snapshot->latest, snapshot->n_latest) = stream->latest;
        select_missing(stream, &logged);
    }
    sort_by_position(logged);
    for (size_t i = 0; i < logged.count; i++)
        *HF_APPEND(snapshot->facts, snapshot->n_facts) = logged.entries[i]->fact;
    ProtobufCBinaryData encoded = hf_message_encode(snapshot);
    free(logged.entries);
    free(snapshot->latest);
    free(snapshot->facts);
    return encoded;
}

bool hf_fact_log_begin(struct hf_fact_log *log, const Hf__Snapshot *snapshot)
{
    struct topic *topic = topic_of(log, snapshot->topic);
    if (topic->first_position)
        return false;
    begin_topic(log, topic, snapshot->first_view);
    return true;
}

void hf_fact_log_cover(struct hf_fact_log *log, const Hf__Snapshot *snapshot)
{
    struct topic *topic = topic_of(log, snapshot->topic);
    for (size_t i = 0; i + 1 < snapshot->n_latest; i += 2) {
        struct stream *stream = stream_of(topic, snapshot->latest[i]);
        stream->latest = HF_MAX(stream->latest, snapshot->latest[i + 1]);
    }
}

/* Puts the loaded entries into the lists that are in the order of arrival. */
static void order_loaded(struct hf_fact_log *log)
{
    struct selection all = {0};
    HF_MAP_EACH (topic, &log->topics, struct topic) {
        hf_list_init(&topic->expendable);
        HF_MAP_EACH (stream, &topic->streams, struct stream)
            select_missing(stream, &all);
    }
    sort_by_position(all);
    for (size_t i = 0; i < all.count; i++)
        enter(log, (struct entry *)all.entries[i]);
    free(all.entries);
}

void hf_fact_log_serialize(struct hf_archive *archive, struct hf_fact_log *log)
{
    HF_ARCHIVE(archive, log->added);
    HF_ARCHIVE_MAP (archive, topic, log->topics, struct topic) {
        HF_ARCHIVE(archive, topic->id, topic->published, topic->first_view, topic->first_position);
        HF_ARCHIVE_MAP (archive, stream, topic->streams, struct stream) {
            HF_ARCHIVE(archive, stream->origin, stream->latest);
            HF_ARCHIVE_LIST (archive, entry, stream->entries, struct entry, in_stream) {
                HF_ARCHIVE(archive, entry->can_be_truncated, entry->position, entry->number, entry->fact);
                entry->topic = topic;
            }
        }
    }
    if (hf_archive_loads(archive))
        order_loaded(log);
}
