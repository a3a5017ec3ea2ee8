/* Which daemons of a standing cluster have a job's record. They make up the job's scope (daemon/protocol/scope.h):
 *
 * - the nodes of its processes, its named hosts, and the node that it was submitted at;
 * - its keepers, so that the record survives the loss of all those nodes. They are the oldest members (the coordinator
 *   and its successors), and a few others chosen by a hash of the job's id, since the oldest may share a rack;
 * - any daemon that has joined the scope by itself, to answer a client or for a connected job. */
#pragma once

#include "daemon/coordinator/replica.h"

/* The serial numbers of the first members of a new job's scope, as runs that the caller frees. */
struct hf_runs hf_keepers_found(const struct hf_replicas *set, uint64_t job, const Hf__JobSpec *spec,
                                const Hf__Launch *launch);

/* The serial numbers of the members where the job's processes, their children or their output are not yet done
 * ("drained"). The caller frees the runs. */
struct hf_runs hf_keepers_with_procs(const struct hf_replica *replica);

/* At the coordinator: adds the daemons that the job's scope lacks. Call when the view or the job's processes have
 * changed. */
void hf_keepers_replenish(const struct hf_replica *replica);

/* Adds this daemon to every job's scope if it is the coordinator or the leader. The leader needs the records to decide
 * whether to wait for a silent node. */
void hf_keepers_take_office(const struct hf_replicas *set);
