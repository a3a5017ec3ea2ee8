/* What follows for a job when its processes and nodes end: whether the others go on, restart or are killed. Every
 * daemon draws the same conclusions from the same facts, so none has to lead. */
#pragma once

#include "daemon/record/job.h"

/* A process that is known to be dead, although its own daemon may not have said so yet. */
void hf_policy_lose(struct hf_job *job, struct hf_proc *proc);

/* These apply the facts of the same names. */
void hf_policy_mpi_used(struct hf_job *job);
void hf_policy_proc_lost(struct hf_job *job, struct hf_proc *proc, const char *cause);
void hf_policy_proc_exited(struct hf_job *job, struct hf_proc *proc, const Hf__ProcExited *exited);
void hf_policy_proc_aborted(struct hf_job *job, struct hf_proc *proc, const Hf__ProcAborted *aborted);
void hf_policy_node_drained(struct hf_job *job, uint64_t node);
