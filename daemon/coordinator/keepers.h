/* Chooses which daemons of a standing cluster have a job's record. These daemons are the job's scope:
 *
 * - the nodes of the job's processes, the hosts that the job names, and the node where it was submitted;
 * - the job's keepers, so that the record survives the loss of all those nodes. The keepers are the oldest members
 *   (the coordinator and those next in line) and, since those may share a rack, a few picked by a hash of the job's id;
 * - any daemon that has added itself, to answer a client or because one of its own jobs has connected to this one. */
#pragma once

#include "daemon/coordinator/replica.h"

/* Chooses the first daemons of a new job's scope. Returns ranges of their serial numbers, which the caller frees. */
struct hf_runs hf_keepers_found(const struct hf_replicas *set, uint64_t job, const Hf__JobSpec *spec,
                                const Hf__JobCreated *created);

/* Finds the nodes where the job still has processes, children of processes, or undelivered output. Returns ranges of
 * their serial numbers, which the caller frees. */
struct hf_runs hf_keepers_with_procs(const struct hf_replica *replica);

/* At the coordinator: adds to the job's scope the nodes of new processes, named hosts that have joined, and keepers to
 * replace lost ones. Call when the view or the job's processes have changed. */
void hf_keepers_replenish(const struct hf_replica *replica);

/* Adds this daemon to every job's scope if it is the coordinator or the leader. The leader needs the records to decide
 * whether to wait for a silent node. */
void hf_keepers_take_office(const struct hf_replicas *set);
