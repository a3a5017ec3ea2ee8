/* Reliable broadcast of facts, along the view's tree. Every daemon keeps the facts it has seen. New neighbours exchange
 * summaries of theirs, and each then sends what the other lacks, so a fact that any lasting member has seen reaches
 * every one. Each gets it once, and after the facts that its origin had seen. */
#pragma once

#include "daemon/protocol/cluster.h"

struct hf_broadcast *hf_broadcast_new(void);
void hf_broadcast_free(struct hf_broadcast *broadcast);

/* Fills in the fact's origin and number. It is delivered here too, by hf_cluster_settle. */
void hf_broadcast_publish(struct hf_cluster *cluster, Hf__Fact *fact);

/* Sends to this daemon or a neighbour in the tree, behind every fact that has been delivered here. If a change of view
 * parts the two first, the message goes without the facts, and arrives in that view or a later one. */
void hf_broadcast_send_after_facts(struct hf_cluster *cluster, uint64_t to, Hf__NodeMessage *node_message);

/* Forgets all but the newest `count` of a topic's expendable facts. */
void hf_broadcast_trim(struct hf_cluster *cluster, uint64_t topic, size_t count);

/* Gives the first logged fact with this handle another body. Either must do for a daemon that joins. */
void hf_broadcast_amend(struct hf_cluster *cluster, uint64_t topic, uint64_t handle, Hf__JobFact *body);

/* Forgets the facts with this handle. A daemon that lacks them may still get any of them from another, even after facts
 * that they led to. */
void hf_broadcast_forget(struct hf_cluster *cluster, uint64_t topic, uint64_t handle);

/* The memory that a topic's facts take. */
size_t hf_broadcast_bytes(const struct hf_cluster *cluster, uint64_t topic);

/* Whether this daemon has been given the facts from before it joined. */
bool hf_broadcast_is_informed(const struct hf_cluster *cluster);

void hf_broadcast_receive_summary(struct hf_cluster *cluster, uint64_t from, const Hf__Summary *summary);
void hf_broadcast_note_replayed(struct hf_cluster *cluster);
void hf_broadcast_receive(struct hf_cluster *cluster, uint64_t from, const Hf__Fact *fact);
void hf_broadcast_view_changed(struct hf_cluster *cluster);
