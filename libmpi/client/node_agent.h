/* Lets a rank that another launcher started talk to its node agent, the copy of mpiexec on each node that reports such
 * ranks' exits to the daemon. The messages are in proto/wire/bootstrap.proto. */
#pragma once

#include "libmpi/client/singleton.h"

/* Registers this rank with the node agent, and sets `identity` to its "JOB:PROC:SOCKET". Returns once every rank has
 * registered and the daemons have created the job. */
int hf_node_agent_register(bool as_stand_in, char identity[HF_IDENTITY_BYTES]);

/* Reports this rank's exit, and waits for the job to end. Returns the job's status, or -1 if it is not known. The wait
 * keeps this node's daemon alive: a launcher kills everything on a node once the processes that it started there have
 * exited. */
int hf_node_agent_leave(int code, int signal_number);
