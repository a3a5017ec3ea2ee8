/* A rank that another launcher started, towards the node agent of its node (proto/wire/bootstrap.proto). */
#pragma once

#include "libmpi/client/singleton.h"

/* Returns when every rank of the job has called it, and the daemons have the job. */
int hf_node_agent_register(bool as_stand_in, char identity[HF_IDENTITY_BYTES]);

/* Reports the rank's end, and waits for the job's: a launcher kills all on a node once its processes there have
 * exited. Returns the job's status, or -1 if it is not known. */
int hf_node_agent_leave(int code, int signal_number);
