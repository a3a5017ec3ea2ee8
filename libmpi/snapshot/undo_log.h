/* Finds or loads the library that logs this process's changes to files (proto/layout/undo.h). */
#pragma once

#include "libmpi/client/snapshots.h"
#include "proto/layout/undo.h"

/* The undo library's functions, or NULL if this process has not loaded it. */
extern const struct hf_undo_calls *hf_undo_log;

/* Sets hf_undo_log if the library was preloaded. */
void hf_undo_log_find(void);

/* Loads the undo library if necessary, and starts logging if `call` names a directory for the log. Returns NULL on
 * success, or else what went wrong. */
const char *hf_undo_log_prepare(const struct hf_snapshot_call *call);

static inline bool hf_logs_files(void)
{
    return hf_undo_log && hf_undo_log->is_logging();
}
