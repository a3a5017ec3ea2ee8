/* Constants that the library shares with the node agent: the copy of mpiexec that runs on each node when another
 * launcher has started the ranks. The messages between the two are in bootstrap.proto. */
#pragma once

#include "bootstrap.pb-c.h"

#define HF_NODE_AGENT_OPTION "--internal-node-agent"
#define HF_POLICY_VARIABLE "HOLDFAST_ON_FAILURE"

/* How long a rank waits for the others to reach MPI_Init. */
enum { HF_LOCAL_RANKS_LIMIT_S = 300 };

/* The number of allgathers among the node agents when a job on several nodes starts: one for the cluster's key, one for
 * the daemons' addresses, and one to confirm that all daemons have leases. */
enum { HF_EXCHANGE_COUNT = 3 };
