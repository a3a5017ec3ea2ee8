#include "daemon/protocol/channel.h"

#include <stdlib.h>

#include "daemon/protocol/membership.h"
#include "proto/base/crash_point.h"

enum { ACKNOWLEDGE_EVERY = 64, RESEND_AFTER_TICKS = 3 };

struct unacknowledged {
    struct hf_list link;
    uint64_t sequence;
    ProtobufCBinaryData node_message;
};

struct channel {
    uint64_t peer;
    uint64_t sent, received, replay_end;
    unsigned acknowledgements_owed, quiet_ticks;
    uint64_t waiting_since_ms;
    struct hf_list unacknowledged;
};

static struct channel *channel_to(struct hf_cluster *cluster, uint64_t peer)
{
    struct channel *channel = hf_map_get(&cluster->channels, peer);
    if (!channel) {
        channel = hf_allocate(sizeof *channel);
        channel->peer = peer;
        hf_list_init(&channel->unacknowledged);
        hf_map_put(&cluster->channels, peer, channel);
    }
    return channel;
}

static void transmit(struct hf_cluster *cluster, struct channel *channel, const struct unacknowledged *item,
                     bool repeat)
{
    if (hf_view_is_absent(cluster->view, channel->peer))
        return;
    Hf__Packet *packet = HF_MESSAGE(Packet, packet, .acknowledged = channel->received);
    if (item) {
        packet->sequence = item->sequence;
        packet->node_message = item->node_message;
    }
    channel->acknowledgements_owed = 0;
    hf_membership_transmit(cluster->membership, channel->peer, packet, repeat);
}

static void restart_wait(const struct hf_cluster *cluster, struct channel *channel)
{
    channel->waiting_since_ms = cluster->now_ms;
    channel->quiet_ticks = 0;
}

void hf_channel_send(struct hf_cluster *cluster, uint64_t to, ProtobufCBinaryData node_message)
{
    struct channel *channel = channel_to(cluster, to);
    struct unacknowledged *item = hf_allocate(sizeof *item);
    *item = (struct unacknowledged){.sequence = ++channel->sent, .node_message = node_message};
    if (hf_list_empty(&channel->unacknowledged))
        restart_wait(cluster, channel);
    hf_list_append(&channel->unacknowledged, &item->link);
    HF_CRASH_POINT("channel.sending");
    transmit(cluster, channel, item, false);
}

void hf_channel_mark_replay_end(struct hf_cluster *cluster, uint64_t to)
{
    struct channel *channel = channel_to(cluster, to);
    channel->replay_end = channel->sent;
}

bool hf_channels_are_replaying(const struct hf_cluster *cluster)
{
    HF_MAP_EACH (channel, &cluster->channels, struct channel) {
        const struct unacknowledged *first = HF_LIST_FIRST(&channel->unacknowledged, struct unacknowledged, link);
        if (first && first->sequence <= channel->replay_end)
            return true;
    }
    return false;
}

/* Frees the messages up to `sequence`, which need no resending. Returns whether there were any. */
static bool forget_through(struct channel *channel, uint64_t sequence)
{
    bool any = false;
    HF_LIST_EACH (item, &channel->unacknowledged, struct unacknowledged, link) {
        if (item->sequence > sequence)
            break;
        hf_list_remove(&item->link);
        free(item->node_message.data);
        free(item);
        any = true;
    }
    return any;
}

bool hf_channel_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Packet *packet)
{
    if (!packet->sequence && !packet->acknowledged)
        return false;
    struct channel *channel = channel_to(cluster, from);
    if (forget_through(channel, packet->acknowledged))
        restart_wait(cluster, channel);
    bool next = packet->sequence == channel->received + 1;
    channel->received += next;
    if (packet->sequence && ++channel->acknowledgements_owed >= ACKNOWLEDGE_EVERY)
        transmit(cluster, channel, NULL, false);
    return next;
}

static void resend(struct hf_cluster *cluster, struct channel *channel, bool repeat)
{
    HF_LIST_EACH (item, &channel->unacknowledged, struct unacknowledged, link)
        transmit(cluster, channel, item, repeat);
}

void hf_channels_resend(struct hf_cluster *cluster)
{
    HF_MAP_EACH (channel, &cluster->channels, struct channel)
        resend(cluster, channel, false);
}

void hf_channel_resend(struct hf_cluster *cluster, uint64_t to)
{
    struct channel *channel = hf_map_get(&cluster->channels, to);
    if (channel)
        resend(cluster, channel, false);
}

void hf_channels_tick(struct hf_cluster *cluster)
{
    HF_MAP_EACH (channel, &cluster->channels, struct channel) {
        if (channel->acknowledgements_owed)
            transmit(cluster, channel, NULL, false);
        if (hf_list_empty(&channel->unacknowledged))
            continue;
        if (hf_view_is_absent(cluster->view, channel->peer))
            restart_wait(cluster, channel);
        hf_membership_awaiting(cluster->membership, channel->peer, channel->waiting_since_ms);
        if (++channel->quiet_ticks % RESEND_AFTER_TICKS == 0)
            resend(cluster, channel, true);
    }
}

static void keep_only(struct hf_cluster *cluster, const struct hf_view *view)
{
    struct hf_map all = cluster->channels;
    cluster->channels = (struct hf_map){0};
    HF_MAP_EACH (channel, &all, struct channel) {
        if (hf_view_has(view, channel->peer)) {
            hf_map_put(&cluster->channels, channel->peer, channel);
        } else {
            forget_through(channel, UINT64_MAX);
            free(channel);
        }
    }
    hf_map_clear(&all);
}

void hf_channels_view_changed(struct hf_cluster *cluster)
{
    keep_only(cluster, cluster->view);
}

void hf_channels_free(struct hf_cluster *cluster)
{
    keep_only(cluster, NULL);
}

void hf_channels_serialize(struct hf_archive *archive, struct hf_cluster *cluster)
{
    HF_ARCHIVE_MAP (archive, channel, cluster->channels, struct channel) {
        HF_ARCHIVE(archive, channel->peer, channel->sent, channel->received, channel->replay_end,
                   channel->acknowledgements_owed, channel->quiet_ticks, channel->waiting_since_ms);
        HF_ARCHIVE_LIST (archive, item, channel->unacknowledged, struct unacknowledged, link)
            HF_ARCHIVE(archive, item->sequence, item->node_message);
    }
}
