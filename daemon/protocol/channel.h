/* Reliable, ordered delivery between two daemons over packets that may be lost: go-back-N. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Takes over the bytes. */
void hf_channel_send(struct hf_cluster *cluster, uint64_t to, ProtobufCBinaryData node_message);

/* Facts are still to be replayed to that daemon. This holds until the replay's end is marked, or the view changes. */
void hf_channel_expect_replay(struct hf_cluster *cluster, uint64_t to);

/* What has been sent to that daemon so far may exist nowhere else, so this one should stay until it has arrived. */
void hf_channel_mark_replay_end(struct hf_cluster *cluster, uint64_t to);
bool hf_channels_are_replaying(const struct hf_cluster *cluster);

/* Returns whether the packet holds the next message from that daemon. */
bool hf_channel_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Packet *packet);

/* Sends again, at once, all that has not been acknowledged. */
void hf_channels_resend(struct hf_cluster *cluster);

void hf_channels_tick(struct hf_cluster *cluster);
void hf_channels_view_changed(struct hf_cluster *cluster);
void hf_channels_free(struct hf_cluster *cluster);
