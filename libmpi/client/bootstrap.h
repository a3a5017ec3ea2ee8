/* Joining a job whose processes another launcher has started, such as srun, prterun or Hydra.
 *
 * Such a launcher may end a job, or all that runs on a node, when one of its processes dies. So if the job is to
 * outlive failures, the process forks as the library is loaded. The child is the rank. The parent is a stand-in: the
 * launcher sees it alive until the job ends, and it exits with the job's status. */
#pragma once

#include "libmpi/client/singleton.h"

bool hf_bootstrap_applies(void);

/* Joins the job. Sets `identity` to "JOB:PROC:SOCKET", which a rank under mpiexec would find in HF_RANK_VARIABLE. */
int hf_bootstrap_start(char identity[HF_IDENTITY_BYTES]);

/* Reports the rank's normal exit to the node agent (the mpiexec that watches this node's ranks), and waits for the job
 * to end. Does nothing if the rank has a stand-in parent, which does both instead. */
void hf_bootstrap_end(void);
