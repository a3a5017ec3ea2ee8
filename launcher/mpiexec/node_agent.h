/* The node agent: a copy of mpiexec that runs on each node of a job that another launcher, such as srun, has started
 * (proto/wire/bootstrap.proto). It starts the node's daemon and tells the ranks how to reach it. It also reports the
 * ranks' exits, since they are not the daemon's children. On the first node it submits the job too, and prints the
 * job's failures and the output of processes that the daemons start later. */
#pragma once

_Noreturn void hf_node_agent_run(void);
