#include "daemon/database/sync.h"

#include <stdlib.h>

#include "daemon/base/daemon.h"

#define KIND(NAME) HF__DATABASE_MESSAGE__KIND__##NAME

enum { MESSAGE_BYTES = HF_MIB, HISTORY_PAGE = 500 };

struct neighbour {
    uint64_t id;
    Hf__DatabaseMessage *news; /* the entries that have yet to be sent, or NULL */
    size_t news_bytes;
    bool is_in_step; /* the two have compared their unfinished jobs, and have been neighbours ever since */
    bool is_done;    /* a child has sent DONE in this view */
    bool owes_history;
};

/* The parent comes first, if there is one. */
static struct neighbour *neighbours;
static size_t neighbour_count;
static bool has_parent, has_reported, is_synchronized;
static uint64_t last_view;
static void (*synchronized_listener)(void);

static struct neighbour *find(uint64_t id)
{
    for (size_t i = 0; i < neighbour_count; i++)
        if (neighbours[i].id == id)
            return &neighbours[i];
    return NULL;
}

static void send_to(uint64_t id, Hf__DatabaseMessage *message)
{
    message->view = hf_daemon.cluster->view->number;
    hf_cluster_send(hf_daemon_cluster(), id, HF_NODE_MESSAGE(DATABASE, .database = message));
}

static void flush(struct neighbour *neighbour)
{
    if (neighbour->news)
        send_to(neighbour->id, neighbour->news);
    hf_message_free(neighbour->news);
    neighbour->news = NULL;
    neighbour->news_bytes = 0;
}

static void tell(struct neighbour *neighbour, const Hf__Entry *entry)
{
    if (!neighbour->news)
        neighbour->news = HF_NEW_MESSAGE(DatabaseMessage, database_message, );
    *HF_APPEND(neighbour->news->entries, neighbour->news->n_entries) = hf_message_copy(entry);
    if ((neighbour->news_bytes += hf__entry__get_packed_size(entry)) > MESSAGE_BYTES)
        flush(neighbour);
}

static void send_after_news(struct neighbour *neighbour, Hf__DatabaseMessage *message)
{
    flush(neighbour);
    send_to(neighbour->id, message);
}

void hf_database_send_news(void)
{
    for (size_t i = 0; i < neighbour_count; i++)
        flush(&neighbours[i]);
}

static void pass_on(const Hf__Entry *entry, uint64_t from)
{
    for (size_t i = 0; i < neighbour_count; i++)
        if (neighbours[i].id != from)
            tell(&neighbours[i], entry);
}

/* Sends this daemon's copy of the job's entry, if that is newer than `version`. Returns the copy's version, or 0. */
static uint64_t tell_if_newer(struct neighbour *neighbour, uint64_t id, uint64_t version)
{
    const struct hf_entry *unfinished = hf_entry_find(id);
    Hf__Entry *ended = unfinished ? NULL : hf_history_find(id), *own = unfinished ? unfinished->stored : ended;
    uint64_t own_version = own ? hf_entry_version(own) + 1 : 0;
    if (own_version > version)
        tell(neighbour, own);
    hf_message_free(ended);
    return own_version;
}

#define EACH_UNFINISHED(entry)                                            \
    for (struct hf_list *list = hf_entries_started(); list;               \
         list = list == hf_entries_queued() ? NULL : hf_entries_queued()) \
        HF_LIST_EACH (entry, list, struct hf_entry, link)

static void report_done(void)
{
    send_after_news(neighbours, HF_MESSAGE(DatabaseMessage, database_message, .kind = KIND(DONE)));
}

static void go_up_if_children_are_done(void)
{
    for (size_t i = has_parent; i < neighbour_count; i++)
        if (!neighbours[i].is_done)
            return;
    if (has_reported)
        return;
    has_reported = true;
    if (!has_parent) {
        is_synchronized = true;
        synchronized_listener();
    } else if (neighbours->is_in_step) {
        report_done();
    } else {
        Hf__DatabaseMessage *offer = HF_MESSAGE(DatabaseMessage, database_message, .kind = KIND(OFFER));
        EACH_UNFINISHED (entry) {
            *HF_APPEND(offer->stamps, offer->n_stamps) = entry->stored->info->id;
            *HF_APPEND(offer->stamps, offer->n_stamps) = hf_entry_version(entry->stored) + 1;
        }
        send_after_news(neighbours, offer);
        free(offer->stamps);
    }
}

static void on_offer(struct neighbour *child, const Hf__DatabaseMessage *offer)
{
    Hf__DatabaseMessage *answer = HF_MESSAGE(DatabaseMessage, database_message, .kind = KIND(ANSWER));
    struct hf_map offered = {0};
    for (size_t i = 0; i + 1 < offer->n_stamps; i += 2) {
        hf_map_put(&offered, offer->stamps[i], &offered);
        if (tell_if_newer(child, offer->stamps[i], offer->stamps[i + 1]) < offer->stamps[i + 1])
            *HF_APPEND(answer->stamps, answer->n_stamps) = offer->stamps[i];
    }
    EACH_UNFINISHED (entry)
        if (!hf_map_get(&offered, entry->stored->info->id))
            tell(child, entry->stored);
    send_after_news(child, answer);
    free(answer->stamps);
    hf_map_clear(&offered);
}

static void on_answer(struct neighbour *parent, const Hf__DatabaseMessage *answer)
{
    for (size_t i = 0; i < answer->n_stamps; i++)
        tell_if_newer(parent, answer->stamps[i], 0);
    parent->is_in_step = true;
    report_done();
}

static void ask_for_history(struct neighbour *neighbour, Hf__HistoryPlace *place)
{
    neighbour->owes_history = place;
    if (place)
        send_to(neighbour->id,
                HF_MESSAGE(DatabaseMessage, database_message, .kind = KIND(HISTORY_WANTED), .place = place));
    bool is_whole = true;
    for (size_t i = 0; i < neighbour_count; i++)
        is_whole &= !neighbours[i].owes_history;
    hf_history_set_whole(is_whole);
}

static void add_to_page(void *data, Hf__Entry *entry)
{
    Hf__DatabaseMessage *page = data;
    *HF_APPEND(page->entries, page->n_entries) = entry;
}

static void send_history(uint64_t to, const Hf__HistoryPlace *after)
{
    Hf__DatabaseMessage *page = HF_NEW_MESSAGE(DatabaseMessage, database_message, .kind = KIND(HISTORY));
    hf_history_read(after, false, HF_ANY_USER, HISTORY_PAGE, add_to_page, page);
    const Hf__JobInfo *last = page->n_entries == HISTORY_PAGE ? page->entries[HISTORY_PAGE - 1]->info : NULL;
    page->place = last ? HF_NEW_MESSAGE(HistoryPlace, history_place, .ended_ms = last->ended_ms, .id = last->id) : NULL;
    send_to(to, page);
    hf_message_free(page);
}

void hf_database_receive(uint64_t from, const Hf__DatabaseMessage *message)
{
    if (!hf_daemon.is_standing)
        return;
    struct neighbour *sender = find(from);
    for (size_t i = 0; i < message->n_entries; i++) {
        const Hf__Entry *entry = message->entries[i];
        if (!hf_entries_merge(entry, from) && sender && entry->info)
            tell_if_newer(sender, entry->info->id, hf_entry_version(entry) + 1);
    }
    if (message->kind == KIND(HISTORY_WANTED) && message->place)
        send_history(from, message->place);
    else if (message->kind == KIND(HISTORY) && sender)
        ask_for_history(sender, message->place);
    if (!sender || message->view != hf_daemon.cluster->view->number)
        return;
    if (message->kind == KIND(OFFER)) {
        on_offer(sender, message);
    } else if (message->kind == KIND(ANSWER) && has_parent && sender == neighbours) {
        on_answer(sender, message);
    } else if (message->kind == KIND(DONE)) {
        sender->is_done = true;
        go_up_if_children_are_done();
    }
}

void hf_database_view_changed(void)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    int place = hf_view_index(view, hf_daemon.self->id);
    /* A daemon that has missed a view may have been dropped by its neighbours meanwhile. */
    bool keeps_neighbours = view->number == last_view + 1 && !hf_cluster_has_returned(hf_daemon.cluster);
    last_view = view->number;
    hf_database_send_news();
    struct neighbour *now = NULL;
    size_t count = 0;
    has_parent = place > 0;
    for (int child = -has_parent; place != HF_NOT_A_MEMBER && child < hf_tree_child_count(place, view->count);
         child++) {
        uint64_t id = view->members[child < 0 ? hf_tree_parent(place) : hf_tree_first_child(place) + child]->id;
        const struct neighbour *before = keeps_neighbours ? find(id) : NULL;
        *HF_APPEND(now, count) = (struct neighbour){id, .is_in_step = before && before->is_in_step && child < 0,
                                                    .owes_history = !before || before->owes_history};
    }
    free(neighbours);
    neighbours = now;
    neighbour_count = count;
    has_reported = is_synchronized = false;
    hf_history_set_whole(!count);
    for (size_t i = 0; i < count; i++)
        ask_for_history(&neighbours[i], neighbours[i].owes_history ? HF_MESSAGE(HistoryPlace, history_place,
                                                                                .ended_ms = hf_history_whole_until_ms())
                                                                   : NULL);
    if (place != HF_NOT_A_MEMBER)
        go_up_if_children_are_done();
}

bool hf_database_is_synchronized(void)
{
    return is_synchronized && hf_daemon.cluster->standing == HF_RUNNING;
}

void hf_database_sync_start(void (*on_synchronized)(void))
{
    synchronized_listener = on_synchronized;
    hf_entries_listen(pass_on);
}

void hf_database_serialize(struct hf_archive *archive)
{
    hf_database_file_serialize(archive, hf_entries_merge);
    HF_ARCHIVE(archive, has_parent, has_reported, is_synchronized, last_view);
    HF_ARCHIVE_ARRAY (archive, neighbour, neighbours, neighbour_count)
        HF_ARCHIVE(archive, neighbour->id, neighbour->is_in_step, neighbour->is_done, neighbour->owes_history);
}
