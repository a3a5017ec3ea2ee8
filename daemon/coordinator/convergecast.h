/* Merges the facts that all of a job's nodes publish: that their ranks have finalized or exited, that a communicator is
 * revoked, and so on. If each node of a large job broadcast those, every daemon's traffic would grow with the job.
 * Instead they are *convergecast*: they go up the tree of the job's daemons and are merged on the way, and the
 * coordinator broadcasts the result.
 *
 * A daemon sends a fact about processes to its parent once the merged fact names all of one world's processes in the
 * daemon's subtree, or after a short wait. It sends a fact about the whole job at once, unless it has seen an equal
 * one.
 *
 * A daemon keeps the facts that it sent up until they come back and are in its record, and resends them whenever the
 * tree changes. Before it broadcasts any other fact, it broadcasts the kept ones, so that the new fact cannot overtake
 * them. A convergecast fact may therefore arrive twice, and applying it again must be harmless. */
#pragma once

#include "daemon/coordinator/replica.h"
#include "proto/wire/archive.h"

struct hf_convergecast *hf_convergecast_new(void);
void hf_convergecast_free(struct hf_convergecast *convergecast);

/* Offers one of this daemon's facts for convergecast. If this returns false, the caller must broadcast the fact. */
bool hf_convergecast_take(struct hf_replica *replica, const Hf__JobFact *fact);

/* Broadcasts the facts that this daemon has sent up the tree and that are not in its record yet. Call before the daemon
 * stops, since it could not resend them afterwards. */
void hf_convergecast_publish_own(struct hf_replica *replica);

/* Whether the communicator with this context has been revoked. Only the job's recent revokes are remembered. */
bool hf_convergecast_show_revoked(const struct hf_replica *replica, uint64_t context);

void hf_convergecast_receive(struct hf_replica *replica, const Hf__Convergecast *message);
void hf_convergecast_note_applied(struct hf_replica *replica, const Hf__JobFact *fact);

/* Broadcasts the facts that are waiting to be merged. Call when the job has finished on this daemon. */
void hf_convergecast_flush(struct hf_replica *replica);

void hf_convergecast_tree_changed(struct hf_replica *replica);
void hf_convergecast_tick(struct hf_replica *replica);

void hf_convergecast_serialize(struct hf_archive *archive, struct hf_convergecast *gathering);
