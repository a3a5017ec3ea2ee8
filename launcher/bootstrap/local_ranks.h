/* The ranks that another launcher has started on this node, as they report to the node agent
 * (proto/wire/bootstrap.proto). */
#pragma once

#include "control.pb-c.h"
#include "proto/base/util.h"
#include "proto/wire/bootstrap.h"

struct hf_local_ranks_listener {
    /* Every rank of this node has reported. */
    void (*complete)(void);
    /* A rank has exited. Called only after hf_local_ranks_admit. The code and signal are 0 if unknown. */
    void (*ended)(uint32_t rank, uint32_t code, uint32_t signal_number);
    /* The launcher has cancelled the job, by killing the parent process that stands in for each rank
     * (libmpi/client/bootstrap.h). */
    void (*cancelled)(void);
};

/* Listens for this node's ranks. Fails with errno. */
bool hf_local_ranks_start(const Hf__NodeLayout *node_layout, const struct hf_local_ranks_listener *listener);

/* Each rank's report, in the order of node_layout->ranks. NULL for a rank that has not reported. */
Hf__Enlistment **hf_local_ranks(void);

/* Sets this process's CPU affinity, which its children inherit, to the union of the ranks' affinities. */
void hf_local_ranks_share_processors(void);

/* Tells each rank its job and its daemon. */
void hf_local_ranks_admit(uint64_t job, const char *daemon_socket);

/* Tells each rank the job's exit status. */
void hf_local_ranks_finish(uint32_t status);

/* Fills in the programs and hosts from the ranks of every node. Returns false if a rank is missing. */
bool hf_local_ranks_plan(Hf__JobSpec *spec, Hf__NodeRanks *const *nodes, size_t node_count, uint32_t size);
