/* mpiexec on one node of a job that another launcher started (proto/wire/bootstrap.proto). It starts the daemon, lets
 * the ranks in, and reports their exits, since they are not the daemon's children. On the first node it also submits
 * the job, and shows its failures and the output of later processes. */
#pragma once

_Noreturn void hf_node_agent_run(void);
