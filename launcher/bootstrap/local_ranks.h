/* Tracks the ranks that another launcher, such as srun, has started on this node. Each connects to the node agent (the
 * copy of mpiexec on this node) to report its start and its exit; see proto/wire/bootstrap.proto. */
#pragma once

#include "control.pb-c.h"
#include "proto/base/util.h"
#include "proto/wire/bootstrap.h"

struct hf_local_ranks_listener {
    /* Called when every rank of this node has reported its start. */
    void (*complete)(void);
    /* Called when a rank has exited, but never before hf_local_ranks_admit. The code and signal are 0 if unknown. */
    void (*ended)(uint32_t rank, uint32_t code, uint32_t signal_number);
    /* Called when the launcher has cancelled the job. That shows as the death of every rank's stand-in on this node:
     * the parent process that the launcher started and takes for the rank (libmpi/client/bootstrap.h). */
    void (*cancelled)(void);
};

/* Starts listening for this node's ranks. On failure, returns false and sets errno. */
bool hf_local_ranks_start(const Hf__NodeLayout *node_layout, const struct hf_local_ranks_listener *listener);

/* Returns the ranks' start-up reports, in the order of node_layout->ranks. An entry is NULL until its rank reports. */
Hf__Enlistment **hf_local_ranks(void);

/* Sets this process's CPU affinity, which its children inherit, to the union of the ranks' affinities. */
void hf_local_ranks_share_processors(void);

/* Tells each rank its job's id and its daemon's socket. */
void hf_local_ranks_admit(uint64_t job, const char *daemon_socket);

/* Tells each rank the job's exit status. */
void hf_local_ranks_finish(uint32_t status);

/* Fills in the spec's programs and hosts from what every node's ranks reported. Returns false if any of the job's
 * `size` ranks is missing. */
bool hf_local_ranks_plan(Hf__JobSpec *spec, Hf__NodeRanks *const *nodes, size_t node_count, uint32_t size);
