/* Joining a job whose processes another launcher has started, such as srun, prterun or Hydra.
 *
 * Such a launcher may end a job, or all that runs on a node, when one of its processes dies. So if the job is to
 * outlive failures, the process forks as the library is loaded. The child is the rank. The parent is a stand-in: the
 * launcher sees it alive until the job ends, and it exits with the job's status. */
#pragma once

#include "libmpi/client/singleton.h"

bool hf_bootstrap_applies(void);

/* Joins the job, and sets `identity` to what mpiexec would have put in HF_RANK_VARIABLE. */
int hf_bootstrap_start(char identity[HF_IDENTITY_BYTES]);

/* Call when the rank exits normally. Reports the exit to the node agent and waits for the job to end. Does nothing if
 * the rank has a stand-in parent, which does both instead. */
void hf_bootstrap_end(void);
