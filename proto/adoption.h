/* What the library and its steward share beside adoption.proto. */
#pragma once

#include "adoption.pb-c.h"

#define HF_STEWARD_OPTION "--internal-steward"
#define HF_POLICY_VARIABLE "HOLDFAST_ON_FAILURE"

/* How long a rank waits for the others to reach MPI_Init. */
enum { HF_MUSTER_LIMIT_S = 300 };

/* On several nodes: for the key, for the addresses, and to know that all daemons have their leases. */
enum { HF_EXCHANGE_COUNT = 3 };
