/* Reliable broadcast of facts, along a scope's tree. A daemon logs each fact until it knows that every member has it
 * (rounds.h). New neighbours exchange summaries of what they have had, and each then sends what the other lacks, so a
 * fact that any surviving member has seen reaches every member. Each member gets a fact once, and after all the scope's
 * facts that the publisher had seen. For a topic that began before it joined, a daemon gets a snapshot instead of the
 * old facts. */
#pragma once

#include "daemon/protocol/scope.h"
#include "proto/wire/archive.h"

struct hf_broadcast *hf_broadcast_new(void);
void hf_broadcast_free(struct hf_broadcast *broadcast);

/* Broadcasts a fact, after filling in its origin, view and number. hf_cluster_settle delivers it to this daemon too. */
void hf_broadcast_publish(struct hf_scope *scope, Hf__Fact *fact);

/* Sends a message to this daemon or to a neighbour in the tree, so that it arrives after every fact that has been
 * delivered here. A message to a new neighbour is therefore held until the neighbour has been sent the facts that it
 * lacks. If a change of tree ends that wait, the message is sent anyway, and `to` queues it until it has the new
 * tree. */
void hf_broadcast_send_after_facts(struct hf_scope *scope, uint64_t to, Hf__NodeMessage *node_message);

/* Drops all but the newest `count` of a topic's `expendable` facts from the log. An expendable fact, such as a piece of
 * a job's output, is one that may be lost: it changes none of the state that a snapshot saves. */
void hf_broadcast_trim(struct hf_scope *scope, uint64_t topic, size_t count);

/* hf_broadcast_position returns the position of the fact log's end. hf_broadcast_truncate drops the facts up to such a
 * position, except those that are marked `expendable`. */
uint64_t hf_broadcast_position(const struct hf_scope *scope);
void hf_broadcast_truncate(struct hf_scope *scope, uint64_t position);

/* The bytes that one topic's logged facts take, and the bytes that truncating the whole log would free. */
size_t hf_broadcast_bytes(const struct hf_scope *scope, uint64_t topic);
size_t hf_broadcast_untruncated_bytes(const struct hf_scope *scope);

/* Whether this daemon has been given the fact, or a snapshot that covers it. */
bool hf_broadcast_has(const struct hf_scope *scope, uint64_t topic, uint64_t origin, uint64_t number);

/* Whether a new neighbour has yet to be sent the facts that it lacks. */
bool hf_broadcast_owes_replay(const struct hf_scope *scope);

void hf_broadcast_receive_summary(struct hf_scope *scope, uint64_t from, const Hf__Summary *summary);
void hf_broadcast_receive_snapshot(struct hf_scope *scope, uint64_t from, const Hf__SnapshotPiece *piece);
void hf_broadcast_receive(struct hf_scope *scope, uint64_t from, const Hf__Fact *fact);
void hf_broadcast_tree_changed(struct hf_scope *scope);

void hf_broadcast_serialize(struct hf_archive *archive, struct hf_broadcast *broadcast);
