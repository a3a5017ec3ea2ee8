/* Reliable, ordered delivery between two daemons over packets that may be lost: go-back-N. */
#pragma once

#include "daemon/protocol/cluster.h"
#include "proto/wire/archive.h"

/* Sends an encoded NodeMessage, and takes ownership of its bytes. */
void hf_channel_send(struct hf_cluster *cluster, uint64_t to, ProtobufCBinaryData node_message);

/* hf_channel_mark_replay_end notes that a new neighbour, `to`, has just been sent the facts that it lacked.
 * hf_channels_are_replaying then returns true until `to` has acknowledged them all. This daemon should not exit before
 * then, since it may have the only copy of those facts. */
void hf_channel_mark_replay_end(struct hf_cluster *cluster, uint64_t to);
bool hf_channels_are_replaying(const struct hf_cluster *cluster);

/* Handles a packet's sequence number and ack. Returns whether it holds the next message in order from `from`. */
bool hf_channel_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Packet *packet);

/* These send again, at once, all that one daemon, or any, has not acknowledged. */
void hf_channel_resend(struct hf_cluster *cluster, uint64_t to);
void hf_channels_resend(struct hf_cluster *cluster);

void hf_channels_tick(struct hf_cluster *cluster);
void hf_channels_view_changed(struct hf_cluster *cluster);
void hf_channels_free(struct hf_cluster *cluster);

void hf_channels_serialize(struct hf_archive *archive, struct hf_cluster *cluster);
