/* What follows for a job when its processes and nodes end: whether the others go on, restart or are killed. Every
 * daemon draws the same conclusions from the same facts, so none has to lead. */
#pragma once

#include "daemon/record/step.h"

/* These apply the facts of the same names. */
void hf_policy_ending(struct hf_step *step, const Hf__JobEnding *ending);
void hf_policy_uses_mpi(struct hf_step *step);
void hf_policy_node_lost(struct hf_step *step, struct hf_runs procs, const char *verdict);
void hf_policy_lost(struct hf_step *step, struct hf_proc proc, const char *cause);
void hf_policy_exited(struct hf_step *step, struct hf_proc proc, const Hf__Exited *exited);
void hf_policy_aborted(struct hf_step *step, struct hf_proc proc, const Hf__Aborted *aborted);
void hf_policy_drained(struct hf_step *step, struct hf_proc proc);
