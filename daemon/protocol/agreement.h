/* Agreement among a group's processes, run by the daemons that host them.
 *
 * Those daemons form a tree, in view order. Each reports its subtree's contributions to its parent, and the root
 * decides. In a new view the tree is made anew: an undecided daemon reports again, and a decided one passes its
 * decision on instead. The root therefore decides only if no member holds an earlier decision, and all daemons that
 * stay members deliver the same one. Later, off the critical path, the daemons confirm that all have the decision, and
 * then discard the agreement. */
#pragma once

#include "daemon/protocol/cluster.h"

struct hf_agreements *hf_agreements_new(void);
void hf_agreements_free(struct hf_agreements *agreements);

/* Adds the contribution of a process on this node. */
void hf_agreements_contribute(struct hf_cluster *cluster, uint64_t job, uint32_t proc, const Hf__Vote *vote);

/* Marks the open agreements to be advanced again. Call when a process has been launched, has failed or has finalized,
 * which changes the answers of the `find_procs` callback. */
void hf_agreements_reconsider(struct hf_cluster *cluster);

/* Call instead of hf_agreements_reconsider when a job's record has forgotten processes. Their nodes leave the tree, so
 * their agreements start over, as in a new view. Every daemon must forget processes in the same order. */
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
