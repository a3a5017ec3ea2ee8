/* The directory lists each scope (scope.h) and its members. It is a topic of the whole cluster, so every daemon knows
 * which scopes exist, but gets the facts of only its own. A scope's members leave it only by leaving the cluster.
 *
 * Members are named by their serial numbers (view.h), as sorted runs. */
#pragma once

#include "daemon/protocol/scope.h"
#include "proto/base/procs.h"

/* No job has this id. */
enum { HF_DIRECTORY_TOPIC = 0xd12ec7 };

/* The functions that publish a change may be called once this daemon has a listing, or hf_rounds_have_informed is true
 * of the whole cluster. An earlier change would take the place of the directory's snapshot.
 *
 * hf_directory_open makes a scope, and publishes `first` in it. `founders` must include this daemon. They get every
 * fact of the scope, whereas members that are added later may get a snapshot. `label` is the caller's own. */
void hf_directory_open(struct hf_cluster *cluster, uint64_t label, struct hf_runs founders, const Hf__Fact *first);
/* Adds those of `members` that the scope lacks. */
void hf_directory_add(struct hf_cluster *cluster, uint64_t id, struct hf_runs members);
void hf_directory_close(struct hf_cluster *cluster, uint64_t id);

/* Adds this daemon to one scope, or to all, unless it is a member. */
void hf_directory_join(struct hf_cluster *cluster, uint64_t id);
void hf_directory_join_all(struct hf_cluster *cluster);

/* Whether the daemon is in the view, present or absent, and among the listing's members. */
bool hf_listing_has(const struct hf_cluster *cluster, const Hf__Listing *listing, uint64_t node);

/* The scope that a message is for. NULL if the message must wait, or if the scope `*is_closed`. */
struct hf_scope *hf_directory_scope_for(const struct hf_cluster *cluster, const Hf__ScopeTag *tag, bool *is_closed);

void hf_directory_apply(struct hf_cluster *cluster, const Hf__Fact *fact);
ProtobufCBinaryData hf_directory_save(const struct hf_cluster *cluster);
void hf_directory_load(struct hf_cluster *cluster, ProtobufCBinaryData saved);
void hf_directory_free(struct hf_cluster *cluster);
