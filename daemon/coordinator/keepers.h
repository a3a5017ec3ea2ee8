/* Which daemons of a standing cluster have a job's record. They make up the job's scope (daemon/protocol/scope.h):
 *
 * - the nodes of its processes, its named hosts, and the node that it was submitted at;
 * - its keepers, so that it outlives all of those: the oldest members, of which one coordinates and the others would
 *   next, and a few that the job's id picks from the rest, since the oldest may share a rack;
 * - any daemon that has joined the scope by itself, to answer a client or for a connected job. */
#pragma once

#include "daemon/coordinator/replica.h"

/* The serial numbers of a new job's first members, as runs that the caller frees. */
struct hf_runs hf_keepers_found(const struct hf_replicas *set, uint64_t job, const Hf__JobSpec *spec,
                                const Hf__Launch *launch);

/* The serial numbers of the members that have undrained processes of the job, as runs that the caller frees. */
struct hf_runs hf_keepers_with_procs(const struct hf_replica *replica);

/* At the coordinator: adds the daemons that the job's scope lacks. Call when the view or its processes have changed. */
void hf_keepers_replenish(const struct hf_replica *replica);

/* Has this daemon join every scope if it coordinates, or if it leads, and so must know which jobs need a silent
 * node. */
void hf_keepers_take_office(const struct hf_replicas *set);
