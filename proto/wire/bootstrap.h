/* Constants that the library shares with the node agent. Their messages are in bootstrap.proto. */
#pragma once

#include "bootstrap.pb-c.h"

#define HF_NODE_AGENT_OPTION "--internal-node-agent"
#define HF_POLICY_VARIABLE "HOLDFAST_ON_FAILURE"

/* How long a rank waits for the others to reach MPI_Init. */
enum { HF_LOCAL_RANKS_LIMIT_S = 300 };

/* The allgathers of a job on several nodes: for the key, for the addresses, and to confirm that all daemons have
 * leases. */
enum { HF_EXCHANGE_COUNT = 3 };
