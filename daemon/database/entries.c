#include "daemon/database/entries.h"

#include <stdlib.h>

#include "daemon/base/daemon.h"

static struct hf_map by_id, usage_by_user;
static struct hf_list queued = HF_LIST_INIT(queued), started = HF_LIST_INIT(started);
static void (**listeners)(const Hf__Entry *entry, uint64_t from);
static size_t listener_count;

struct hf_list *hf_entries_queued(void)
{
    return &queued;
}

struct hf_list *hf_entries_started(void)
{
    return &started;
}

struct hf_entry *hf_entry_find(uint64_t id)
{
    return hf_map_get(&by_id, id);
}

void hf_entries_listen(void (*listener)(const Hf__Entry *entry, uint64_t from))
{
    *HF_APPEND(listeners, listener_count) = listener;
}

uint64_t hf_entry_version(const Hf__Entry *entry)
{
    return (uint64_t)(entry->state == HF_ENTRY(ENDED)) << 48 | (uint64_t)entry->attempt << 8 | entry->state;
}

bool hf_entry_is_orphan(const Hf__Entry *entry)
{
    return entry->client_daemon && !hf_view_has(hf_daemon.cluster->view, entry->client_daemon);
}

bool hf_entry_goes_before(const Hf__Entry *one, const Hf__Entry *other)
{
    const Hf__JobInfo *a = one->info, *b = other->info;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->submitted_ms != b->submitted_ms ? a->submitted_ms < b->submitted_ms : a->id < b->id;
}

struct hf_usage hf_entries_usage(int64_t uid)
{
    const struct hf_usage *usage = hf_map_get(&usage_by_user, (uint64_t)uid);
    return usage ? *usage : (struct hf_usage){0};
}

/* `sign` is 1 or -1. */
static void count(const Hf__Entry *entry, uint64_t sign)
{
    const uint64_t users[] = {entry->info->uid, (uint64_t)HF_ANY_USER};
    for (size_t i = 0; i < HF_COUNT_OF(users); i++) {
        struct hf_usage *usage = hf_map_get(&usage_by_user, users[i]);
        if (!usage)
            hf_map_put(&usage_by_user, users[i], usage = hf_allocate(sizeof *usage));
        bool waits = entry->state == HF_ENTRY(QUEUED);
        usage->queued_jobs += sign * waits;
        usage->queued_bytes += sign * waits * entry->spec.len;
        usage->started_ranks += sign * (entry->state >= HF_ENTRY(STARTING)) * entry->info->ranks;
    }
}

static void add(Hf__Entry *stored)
{
    struct hf_entry *entry = hf_duplicate(&(struct hf_entry){.stored = stored}, sizeof *entry);
    struct hf_list *next = stored->state == HF_ENTRY(QUEUED) ? &queued : &started;
    while (stored->state == HF_ENTRY(QUEUED) && next->previous != &queued &&
           hf_entry_goes_before(stored, HF_CONTAINER(next->previous, struct hf_entry, link)->stored))
        next = next->previous;
    hf_list_append(next, &entry->link);
    hf_map_put(&by_id, stored->info->id, entry);
    count(stored, 1);
}

static void drop(struct hf_entry *entry)
{
    count(entry->stored, -(uint64_t)1);
    hf_map_remove(&by_id, entry->stored->info->id);
    hf_list_remove(&entry->link);
    hf_message_free(entry->stored);
    free(entry);
}

static bool is_whole(const Hf__Entry *entry)
{
    return entry->info && entry->info->id && entry->info->id <= INT64_MAX &&
           (entry->state == HF_ENTRY(ENDED) ||
            ((unsigned)entry->state < HF_ENTRY(ENDED) && entry->settings && entry->owner));
}

static Hf__Entry **loaded;
static size_t loaded_count;

static void load(Hf__Entry *entry)
{
    if (is_whole(entry) && entry->state != HF_ENTRY(ENDED))
        *HF_APPEND(loaded, loaded_count) = entry;
    else
        hf_message_free(entry);
}

static int in_queue_order(const void *one, const void *other)
{
    return hf_entry_goes_before(*(Hf__Entry *const *)one, *(Hf__Entry *const *)other) ? -1 : 1;
}

char *hf_entries_open(const char *directory)
{
    char *problem = hf_database_file_open(directory, load);
    if (loaded_count)
        qsort(loaded, loaded_count, sizeof *loaded, in_queue_order);
    for (size_t i = 0; i < loaded_count; i++)
        add(loaded[i]);
    free(loaded);
    return problem;
}

bool hf_entries_merge(const Hf__Entry *given, uint64_t from)
{
    if (!is_whole(given))
        return false;
    struct hf_entry *own = hf_entry_find(given->info->id);
    Hf__Entry *ended = own ? NULL : hf_history_find(given->info->id);
    bool is_newer = !(own || ended) || hf_entry_version(given) > hf_entry_version(own ? own->stored : ended);
    hf_message_free(ended);
    if (!is_newer)
        return false;
    /* `given` may point into the entry that it replaces. */
    Hf__Entry *entry = hf_message_copy(given);
    if (own)
        drop(own);
    uint64_t ticket = hf_database_file_put(entry);
    if (entry->state != HF_ENTRY(ENDED)) {
        add(entry);
        hf_entry_find(entry->info->id)->ticket = ticket;
    }
    for (size_t i = 0; i < listener_count; i++)
        listeners[i](entry, from);
    if (entry->state == HF_ENTRY(ENDED))
        hf_message_free(entry);
    return true;
}

void hf_entry_set_state(const struct hf_entry *entry, Hf__Entry__State state)
{
    Hf__Entry changed = *entry->stored;
    changed.state = state;
    changed.attempt += state == HF_ENTRY(QUEUED);
    hf_entries_merge(&changed, 0);
}

void hf_entry_end(const struct hf_entry *entry, Hf__JobInfo__End end, uint32_t status, const char *why)
{
    Hf__JobInfo info = *entry->stored->info;
    info.state = HF__JOB_INFO__STATE__FINISHED;
    info.end = end;
    info.outcome_case = HF__JOB_INFO__OUTCOME_STATUS;
    info.status = status;
    info.reason = (char *)why;
    info.running = 0;
    info.ended_ms = hf_wall_clock_us() / 1000;
    hf_entries_merge(
        HF_MESSAGE(Entry, entry, .state = HF_ENTRY(ENDED), .attempt = entry->stored->attempt, .info = &info), 0);
}
