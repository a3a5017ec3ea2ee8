/* The ranks that another launcher has started on this node, as they report to the node agent
 * (proto/wire/bootstrap.proto). */
#pragma once

#include "control.pb-c.h"
#include "proto/base/util.h"
#include "proto/wire/bootstrap.h"

struct hf_local_ranks_listener {
    /* Every rank of this node has reported. */
    void (*complete)(void);
    /* After hf_local_ranks_admit. Code and signal are 0 if they are not known. */
    void (*ended)(uint32_t rank, uint32_t code, uint32_t signal_number);
    /* The launcher has cancelled the job, by killing each rank's stand-in (libmpi/client/bootstrap.h). */
    void (*cancelled)(void);
};

/* Fails with errno. */
bool hf_local_ranks_start(const Hf__NodeLayout *node_layout, const struct hf_local_ranks_listener *listener);

/* In the order of the layout's ranks. One that has not reported is NULL. */
Hf__Enlistment **hf_local_ranks(void);

/* Lets this process, and those that it starts, run wherever one of the ranks may. */
void hf_local_ranks_share_processors(void);

/* Tells each rank its job and its daemon. */
void hf_local_ranks_admit(uint64_t job, const char *daemon_socket);

/* Tells each rank the job's exit status. */
void hf_local_ranks_finish(uint32_t status);

/* Fills in the programs and hosts from the ranks of every node. Returns false if a rank is missing. */
bool hf_local_ranks_plan(Hf__JobSpec *spec, Hf__NodeRanks *const *nodes, size_t node_count, uint32_t size);
