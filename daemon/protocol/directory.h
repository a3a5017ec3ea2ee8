/* The directory has an entry, a *listing*, for each scope (scope.h), which names the scope's members. The directory is
 * broadcast to the whole cluster, so every daemon knows which scopes exist, but gets facts only from those it is in. A
 * scope's members leave it only by leaving the cluster.
 *
 * Members are named by their serial numbers (view.h), as sorted runs of consecutive numbers. */
#pragma once

#include "daemon/protocol/scope.h"
#include "proto/base/procs.h"

/* The broadcast topic for changes to the directory. No job has this id. */
enum { HF_DIRECTORY_TOPIC = 0xd12ec7 };

/* hf_directory_open makes a scope, and publishes `first` in it. `founders` are the first members, and must include this
 * daemon. They get every fact of the scope, whereas members that are added later may get a snapshot. `label` is stored
 * in the listing for the caller's use.
 *
 * Call the functions that change the directory only once this daemon has the directory: it has a listing, or
 * hf_rounds_have_informed is true for `cluster->whole`. After an earlier change, the daemon would seem to have the
 * directory's topic already, and would never load the snapshot of the existing listings. */
void hf_directory_open(struct hf_cluster *cluster, uint64_t label, struct hf_runs founders, const Hf__Fact *first);
/* Adds those of `members` that the scope lacks. */
void hf_directory_add(struct hf_cluster *cluster, uint64_t id, struct hf_runs members);
void hf_directory_close(struct hf_cluster *cluster, uint64_t id);

/* These add this daemon to one scope, or to every scope, where it is not yet a member. */
void hf_directory_join(struct hf_cluster *cluster, uint64_t id);
void hf_directory_join_all(struct hf_cluster *cluster);

/* Whether the daemon is in the view, present or absent, and among the listing's members. */
bool hf_listing_has(const struct hf_cluster *cluster, const Hf__Listing *listing, uint64_t node);

/* Returns the scope that a message's `tag` names, or NULL. With NULL, `*is_closed` is true if the scope has been
 * closed, and false if the message must wait for a directory change that this daemon has not received yet. */
struct hf_scope *hf_directory_scope_for(const struct hf_cluster *cluster, const Hf__ScopeTag *tag, bool *is_closed);

void hf_directory_apply(struct hf_cluster *cluster, const Hf__Fact *fact);
ProtobufCBinaryData hf_directory_save(const struct hf_cluster *cluster);
void hf_directory_load(struct hf_cluster *cluster, ProtobufCBinaryData saved);
void hf_directory_free(struct hf_cluster *cluster);
