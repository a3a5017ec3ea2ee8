/* The directory has an entry, a *listing*, for each scope (scope.h), which names the scope's members. The directory is
 * broadcast to the whole cluster, so every daemon knows which scopes exist, but gets facts only from those it is in. A
 * scope's members leave it only by leaving the cluster.
 *
 * Members are named by their serial numbers (view.h), as sorted runs of consecutive numbers. */
#pragma once

#include "daemon/protocol/scope.h"
#include "proto/base/procs.h"

/* No job has this id. */
enum { HF_DIRECTORY_TOPIC = 0xd12ec7 };

/* Call the functions that publish a change only once this daemon has a listing, or hf_rounds_have_informed is true for
 * the whole cluster's scope. An earlier change would put the directory's topic in this daemon's fact log, and the
 * daemon would then never load the directory's snapshot.
 *
 * hf_directory_open makes a scope, and publishes `first` in it. `founders`, the first members, must include this
 * daemon. The founders get every fact of the scope, whereas members that are added later may get a snapshot. `label` is
 * stored in the listing for the caller's use. */
void hf_directory_open(struct hf_cluster *cluster, uint64_t label, struct hf_runs founders, const Hf__Fact *first);
/* Adds those of `members` that the scope lacks. */
void hf_directory_add(struct hf_cluster *cluster, uint64_t id, struct hf_runs members);
void hf_directory_close(struct hf_cluster *cluster, uint64_t id);

/* These add this daemon to one scope, or to every scope, where it is not yet a member. */
void hf_directory_join(struct hf_cluster *cluster, uint64_t id);
void hf_directory_join_all(struct hf_cluster *cluster);

/* Whether the daemon is in the view, present or absent, and among the listing's members. */
bool hf_listing_has(const struct hf_cluster *cluster, const Hf__Listing *listing, uint64_t node);

/* Returns the scope that a message is for. Returns NULL if the message must wait for a change to the directory, or if
 * the scope has been closed, which `*is_closed` then says. */
struct hf_scope *hf_directory_scope_for(const struct hf_cluster *cluster, const Hf__ScopeTag *tag, bool *is_closed);

void hf_directory_apply(struct hf_cluster *cluster, const Hf__Fact *fact);
ProtobufCBinaryData hf_directory_save(const struct hf_cluster *cluster);
void hf_directory_load(struct hf_cluster *cluster, ProtobufCBinaryData saved);
void hf_directory_free(struct hf_cluster *cluster);
