/* The daemon's share in a job's undo log (proto/layout/undo.h): it tells new processes of the log, and removes it. */
#pragma once

#include "daemon/job/job.h"

enum { HF_UNDO_VARIABLES = 3 };

/* Stores the settings that a process of `app` needs in `variables`, and returns how many. The caller frees each. */
size_t hf_undo_log_variables(const struct hf_job *job, const Hf__App *app, char *variables[HF_UNDO_VARIABLES]);

/* Removes the log of a job that has finished, unless a later job may resume it. After a success, the snapshots in the
 * checkpoint directory go too. */
void hf_undo_log_remove(const struct hf_job *job);

/* Gives those removals a little time to finish. A daemon that exits kills its children. */
void hf_undo_log_await_removals(void);
