#include "daemon/protocol/broadcast.h"

#include <stdlib.h>

struct topic {
    uint64_t published;
    struct hf_map latest_by_origin; /* the numbers, as pointers */
};

struct hf_broadcast {
    struct hf_map topics;
    ProtobufCBinaryData *log;
    size_t log_count;
    uint64_t neighbours[HF_TREE_ARITY + 1];
    size_t neighbour_count;
};

struct hf_broadcast *hf_broadcast_new(void)
{
    return hf_allocate(sizeof(struct hf_broadcast));
}

void hf_broadcast_free(struct hf_broadcast *broadcast)
{
    HF_MAP_EACH (topic, &broadcast->topics, struct topic) {
        hf_map_clear(&topic->latest_by_origin);
        free(topic);
    }
    hf_map_clear(&broadcast->topics);
    for (size_t i = 0; i < broadcast->log_count; i++)
        free(broadcast->log[i].data);
    free(broadcast->log);
    free(broadcast);
}

static struct topic *topic_of(struct hf_broadcast *broadcast, const Hf__Fact *fact)
{
    struct topic *topic = hf_map_get(&broadcast->topics, fact->topic);
    if (!topic)
        hf_map_put(&broadcast->topics, fact->topic, topic = hf_allocate(sizeof *topic));
    return topic;
}

static void send_fact(struct hf_cluster *cluster, uint64_t to, const Hf__Fact *fact)
{
    hf_cluster_send(cluster, to, HF_PARCEL(FACT, .fact = (Hf__Fact *)fact));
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
    if (fact->number <= (uintptr_t)hf_map_get(&topic->latest_by_origin, fact->origin))
        return;
    hf_map_put(&topic->latest_by_origin, fact->origin, (void *)(uintptr_t)fact->number);
    *HF_APPEND(broadcast->log, broadcast->log_count) = hf_message_encode(fact);
    for (size_t i = 0; i < broadcast->neighbour_count; i++)
        if (broadcast->neighbours[i] != from)
            send_fact(cluster, broadcast->neighbours[i], fact);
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
    for (size_t i = 0; i < broadcast->log_count; i++) {
        Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, broadcast->log[i]);
        send_fact(cluster, id, fact);
        hf_message_free(fact);
    }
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
}
