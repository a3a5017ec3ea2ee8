/* Reliable broadcast of facts, along the view's tree. A daemon logs each fact until it knows that every member has it
 * (rounds.h). New neighbours exchange summaries of what they have had, and each then sends what the other lacks, so a
 * fact that any surviving member has seen reaches every member. Each gets it once, and after the facts that its origin
 * had seen. A daemon that joins gets a snapshot of each older topic instead. */
#pragma once

#include "daemon/protocol/cluster.h"

struct hf_broadcast *hf_broadcast_new(void);
void hf_broadcast_free(struct hf_broadcast *broadcast);

/* Fills in the fact's origin and number. It is delivered here too, by hf_cluster_settle. */
void hf_broadcast_publish(struct hf_cluster *cluster, Hf__Fact *fact);

/* Sends a message to this daemon or to a neighbour in the tree, to arrive after every fact that has been delivered
 * here. If a new view makes `to` no longer a neighbour first, the message is sent without waiting for the facts, and
 * arrives in that view or a later one. */
void hf_broadcast_send_after_facts(struct hf_cluster *cluster, uint64_t to, Hf__NodeMessage *node_message);

/* Forgets all but the newest `count` of a topic's expendable facts, which are those that no snapshot covers. */
void hf_broadcast_trim(struct hf_cluster *cluster, uint64_t topic, size_t count);

/* The position of the log's end. Truncating to a position drops the facts up to it, except those that are marked
 * `expendable` or `last`. */
uint64_t hf_broadcast_position(const struct hf_cluster *cluster);
void hf_broadcast_truncate(struct hf_cluster *cluster, uint64_t position);

/* The bytes that one topic's logged facts take, and the bytes that truncating the whole log would free. */
size_t hf_broadcast_bytes(const struct hf_cluster *cluster, uint64_t topic);
size_t hf_broadcast_untruncated_bytes(const struct hf_cluster *cluster);

void hf_broadcast_receive_summary(struct hf_cluster *cluster, uint64_t from, const Hf__Summary *summary);
void hf_broadcast_receive_snapshot(struct hf_cluster *cluster, uint64_t from, const Hf__SnapshotPiece *piece);
void hf_broadcast_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Fact *fact);
void hf_broadcast_view_changed(struct hf_cluster *cluster);
