/* How a rank that another launcher started talks to its node agent (proto/wire/bootstrap.proto). */
#pragma once

#include "libmpi/client/singleton.h"

/* Registers this rank, and gets its `identity`. Returns once every rank has registered and the daemons have the job. */
int hf_node_agent_register(bool as_stand_in, char identity[HF_IDENTITY_BYTES]);

/* Reports this rank's exit, and waits for the job to end, because a launcher kills everything on a node once its own
 * processes there have exited. Returns the job's status, or -1 if it is not known. */
int hf_node_agent_leave(int code, int signal_number);
