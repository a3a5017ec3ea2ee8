#include "daemon/protocol/broadcast.h"

#include <stdlib.h>

#include "daemon/protocol/channel.h"
#include "proto/base/crash_point.h"

/* A topic's last fact is kept for neighbours that lag, until this many more topics have been closed. */
enum { CLOSED_LIMIT = 1024 };

struct entry {
    struct hf_list in_log, in_topic;
    ProtobufCBinaryData fact;
};

struct topic {
    uint64_t id, published;
    struct hf_map latest_by_origin; /* the numbers, as pointers */
    struct hf_list lasting, expendable;
    struct hf_map by_handle; /* lasting entries */
    size_t expendable_count, bytes;
    struct hf_list closed;
};

struct hf_broadcast {
    struct hf_map topics;
    struct hf_list log, closed;
    size_t closed_count;
    uint64_t neighbours[HF_TREE_ARITY + 1];
    size_t neighbour_count;
    bool informed;
};

struct hf_broadcast *hf_broadcast_new(void)
{
    struct hf_broadcast *broadcast = hf_allocate(sizeof *broadcast);
    hf_list_init(&broadcast->log);
    hf_list_init(&broadcast->closed);
    return broadcast;
}

static void drop_entry(struct topic *topic, struct entry *entry)
{
    topic->bytes -= sizeof *entry + entry->fact.len;
    hf_list_remove(&entry->in_log);
    hf_list_remove(&entry->in_topic);
    free(entry->fact.data);
    free(entry);
}

static void empty_topic(struct topic *topic)
{
    HF_LIST_EACH (entry, &topic->lasting, struct entry, in_topic)
        drop_entry(topic, entry);
    HF_LIST_EACH (entry, &topic->expendable, struct entry, in_topic)
        drop_entry(topic, entry);
    topic->expendable_count = 0;
    hf_map_clear(&topic->latest_by_origin);
    hf_map_clear(&topic->by_handle);
}

static void free_topic(struct topic *topic)
{
    empty_topic(topic);
    hf_list_remove(&topic->closed);
    free(topic);
}

void hf_broadcast_free(struct hf_broadcast *broadcast)
{
    HF_MAP_EACH (topic, &broadcast->topics, struct topic)
        free_topic(topic);
    hf_map_clear(&broadcast->topics);
    free(broadcast);
}

static struct topic *topic_of(struct hf_broadcast *broadcast, const Hf__Fact *fact)
{
    struct topic *topic = hf_map_get(&broadcast->topics, fact->topic);
    if (!topic) {
        hf_map_put(&broadcast->topics, fact->topic, topic = hf_allocate(sizeof *topic));
        topic->id = fact->topic;
        hf_list_init(&topic->lasting);
        hf_list_init(&topic->expendable);
        hf_list_init(&topic->closed);
    }
    return topic;
}

static void close_topic(const struct hf_cluster *cluster, struct topic *topic)
{
    struct hf_broadcast *broadcast = cluster->broadcast;
    /* A member that returns replays facts from before its absence, which must not open their topics again. */
    if (broadcast->closed_count >= CLOSED_LIMIT && !cluster->view->absent_count)
        free_topic(hf_map_remove(&broadcast->topics, HF_CONTAINER(broadcast->closed.next, struct topic, closed)->id));
    else
        broadcast->closed_count++;
    empty_topic(topic);
    hf_list_append(&broadcast->closed, &topic->closed);
}

static void keep(struct hf_broadcast *broadcast, struct topic *topic, const Hf__Fact *fact)
{
    struct entry *entry = hf_allocate(sizeof *entry);
    entry->fact = hf_message_encode(fact);
    hf_list_append(&broadcast->log, &entry->in_log);
    hf_list_append(fact->expendable ? &topic->expendable : &topic->lasting, &entry->in_topic);
    topic->expendable_count += fact->expendable;
    topic->bytes += sizeof *entry + entry->fact.len;
    if (fact->handle && !fact->expendable)
        hf_map_put(&topic->by_handle, fact->handle, entry);
}

void hf_broadcast_amend(struct hf_cluster *cluster, uint64_t id, uint64_t handle, Hf__JobFact *body)
{
    struct topic *topic = hf_map_get(&cluster->broadcast->topics, id);
    struct entry *entry = topic ? hf_map_remove(&topic->by_handle, handle) : NULL;
    if (!entry)
        return;
    Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, entry->fact), amended = *fact;
    amended.job = body;
    amended.handle = 0;
    topic->bytes -= entry->fact.len;
    free(entry->fact.data);
    entry->fact = hf_message_encode(&amended);
    topic->bytes += entry->fact.len;
    hf_message_free(fact);
}

void hf_broadcast_trim(struct hf_cluster *cluster, uint64_t id, size_t count)
{
    struct topic *topic = hf_map_get(&cluster->broadcast->topics, id);
    if (!topic)
        return;
    HF_LIST_EACH (entry, &topic->expendable, struct entry, in_topic) {
        if (topic->expendable_count <= count)
            break;
        topic->expendable_count--;
        drop_entry(topic, entry);
    }
}

size_t hf_broadcast_bytes(const struct hf_cluster *cluster, uint64_t id)
{
    const struct topic *topic = hf_map_get(&cluster->broadcast->topics, id);
    return topic ? topic->bytes : 0;
}

static void send_fact(struct hf_cluster *cluster, uint64_t to, const Hf__Fact *fact)
{
    hf_cluster_send(cluster, to, HF_NODE_MESSAGE(FACT, .fact = (Hf__Fact *)fact));
}

void hf_broadcast_publish(struct hf_cluster *cluster, Hf__Fact *fact)
{
    fact->origin = cluster->self;
    fact->number = ++topic_of(cluster->broadcast, fact)->published;
    send_fact(cluster, cluster->self, fact);
}

void hf_broadcast_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Fact *fact)
{
    struct hf_broadcast *broadcast = cluster->broadcast;
    struct topic *topic = topic_of(broadcast, fact);
    if (!hf_list_empty(&topic->closed) || fact->number <= (uintptr_t)hf_map_get(&topic->latest_by_origin, fact->origin))
        return;
    if (fact->last)
        close_topic(cluster, topic);
    else
        hf_map_put(&topic->latest_by_origin, fact->origin, (void *)(uintptr_t)fact->number);
    keep(broadcast, topic, fact);
    for (size_t i = 0; i < broadcast->neighbour_count; i++)
        if (broadcast->neighbours[i] != from)
            send_fact(cluster, broadcast->neighbours[i], fact);
    HF_CRASH_POINT("broadcast.passed_on");
    cluster->actions->fact(cluster->context, fact);
}

static void add_neighbour(struct hf_cluster *cluster, const struct hf_broadcast *before, int place)
{
    struct hf_broadcast *broadcast = cluster->broadcast;
    uint64_t id = cluster->view->members[place]->id;
    broadcast->neighbours[broadcast->neighbour_count++] = id;
    for (size_t i = 0; i < before->neighbour_count; i++)
        if (before->neighbours[i] == id)
            return;
    HF_LIST_EACH (entry, &broadcast->log, struct entry, in_log) {
        Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, entry->fact);
        send_fact(cluster, id, fact);
        HF_CRASH_POINT("broadcast.replaying");
        hf_message_free(fact);
    }
    if (!hf_list_empty(&broadcast->log))
        hf_channel_mark_replay_end(cluster, id);
    if (broadcast->informed)
        hf_cluster_send(cluster, id, HF_NODE_MESSAGE(REPLAYED, .replayed = HF_EMPTY));
}

void hf_broadcast_note_replayed(struct hf_cluster *cluster)
{
    struct hf_broadcast *broadcast = cluster->broadcast;
    for (size_t i = 0; !broadcast->informed && i < broadcast->neighbour_count; i++)
        hf_cluster_send(cluster, broadcast->neighbours[i], HF_NODE_MESSAGE(REPLAYED, .replayed = HF_EMPTY));
    broadcast->informed = true;
}

bool hf_broadcast_is_informed(const struct hf_cluster *cluster)
{
    return cluster->broadcast->informed;
}

void hf_broadcast_view_changed(struct hf_cluster *cluster)
{
    struct hf_broadcast before = *cluster->broadcast;
    int place = hf_view_index(cluster->view, cluster->self);
    cluster->broadcast->neighbour_count = 0;
    if (place)
        add_neighbour(cluster, &before, hf_tree_parent(place));
    for (int child = 0; child < hf_tree_child_count(place, cluster->view->count); child++)
        add_neighbour(cluster, &before, hf_tree_first_child(place) + child);
    /* No one joined before the oldest member. */
    if (!place)
        hf_broadcast_note_replayed(cluster);
}
