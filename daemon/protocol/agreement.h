/* Agreement among a group's processes, run by the daemons that host them.
 *
 * Those daemons form a tree, in view order. Each reports its subtree's contributions to its parent, and the root
 * decides. When the view changes, the tree is rebuilt. A daemon that lacks the decision then reports again, and one
 * that has the decision sends it to its neighbours instead of reporting. The root needs every report, so it decides
 * only if no member has an earlier decision, and all surviving daemons deliver the same one. Later, off the critical
 * path, the daemons confirm that all have the decision, and then discard the agreement. */
#pragma once

#include "daemon/protocol/cluster.h"
#include "proto/wire/archive.h"

struct hf_agreements *hf_agreements_new(void);
void hf_agreements_free(struct hf_agreements *agreements);

/* Adds the contribution of a process on this node. A settled one is the decision: that process never contributes in any
 * other way, so the root cannot have decided otherwise. */
void hf_agreements_contribute(struct hf_cluster *cluster, uint64_t job, uint32_t proc, const Hf__Vote *vote);

/* Has hf_agreements_advance look at every open agreement again. Call when a process has been launched, has failed or
 * has finalized, since an agreement may be waiting for that process. */
void hf_agreements_reconsider(struct hf_cluster *cluster);

/* Restarts the agreements whose groups include processes that a job's record has just dropped, since those processes'
 * nodes may leave the tree. Also calls hf_agreements_reconsider. Every daemon must drop processes in the same order. */
void hf_agreements_procs_forgotten(struct hf_cluster *cluster);

/* Discards the agreements of a job that has finished on every node. */
void hf_agreements_forget_job(struct hf_cluster *cluster, uint64_t job);

/* How many agreements this daemon still holds. */
size_t hf_agreements_count(const struct hf_cluster *cluster);

void hf_agreements_receive(struct hf_cluster *cluster, uint64_t from, const Hf__AgreementStep *step);
void hf_agreements_view_changed(struct hf_cluster *cluster);
void hf_agreements_tick(struct hf_cluster *cluster);

/* Advances one agreement whose state has changed. Returns false if there was none. */
bool hf_agreements_advance(struct hf_cluster *cluster);

void hf_agreements_serialize(struct hf_archive *archive, struct hf_agreements *agreements);
