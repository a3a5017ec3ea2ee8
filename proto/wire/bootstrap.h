/* Constants that the library shares with the node agent: the copy of mpiexec that runs on each node when another
 * launcher has started the ranks. The messages between the two are in bootstrap.proto. */
#pragma once

#include "bootstrap.pb-c.h"

#define HF_NODE_AGENT_OPTION "--internal-node-agent"
#define HF_POLICY_VARIABLE "HOLDFAST_ON_FAILURE"

/* How long a rank waits for the others to reach MPI_Init. */
enum { HF_LOCAL_RANKS_LIMIT_S = 300 };

/* The number of allgathers that the node agents do to start a job on several nodes. The first shares the cluster's key,
 * the second the daemons' addresses, and the third confirms that every daemon has its lease, and so can run ranks. */
enum { HF_EXCHANGE_COUNT = 3 };
