/* Finds or loads the library that logs this process's changes to files (proto/layout/undo.h). */
#pragma once

#include "libmpi/client/snapshots.h"
#include "proto/layout/undo.h"

/* That library, or NULL if this process has none. */
extern const struct hf_undo_calls *hf_undo_log;

/* Sets hf_undo_log if the library was preloaded. */
void hf_undo_log_find(void);

/* Loads the library if it was not, and makes it log if the snapshot needs that. Returns NULL, or what went wrong. */
const char *hf_undo_log_prepare(const struct hf_snapshot_call *call);

static inline bool hf_logs_files(void)
{
    return hf_undo_log && hf_undo_log->is_logging();
}
