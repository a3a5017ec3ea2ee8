/* The failure policies, which decide whether a job's other ranks go on, restart or are killed when a process or a node
 * ends. Every daemon draws the same conclusions from the same facts, so no daemon has to decide for the others. */
#pragma once

#include "daemon/record/step.h"

/* Each function applies to the record the kind of JobFact (proto/wire/job.proto) that it is named after. */
void hf_policy_ending(struct hf_step *step, const Hf__JobEnding *ending);
void hf_policy_uses_mpi(struct hf_step *step);
void hf_policy_node_lost(struct hf_step *step, struct hf_runs procs, const char *verdict);
void hf_policy_lost(struct hf_step *step, struct hf_proc proc, const char *cause);
void hf_policy_exited(struct hf_step *step, struct hf_proc proc, const Hf__Exited *exited);
void hf_policy_aborted(struct hf_step *step, struct hf_proc proc, const Hf__Aborted *aborted);
void hf_policy_drained(struct hf_step *step, struct hf_proc proc);
