/* The daemon's orders for the steps of a snapshot or a restore, and this process's reports on them. */
#pragma once

#include <sys/uio.h>

#include "proto/base/procs.h"
#include "proto/layout/snapshot.h"

/* The fields are those of SnapshotReport (proto/wire/snapshot.proto). */
struct hf_step_report {
    const char *problem; /* goes on from "rank N"; may be NULL */
    bool may_pass, has_unsent;
    uint64_t balance, bytes, changed_bytes, version, output_offset, error_offset;
};

/* These three allocate no memory. hf_daemon_await_order replaces `*order` with a later one, and kills this process if
 * the daemon dies meanwhile. */
bool hf_daemon_has_new_order(const struct hf_snapshot_order *order);
void hf_daemon_await_order(struct hf_snapshot_order *order);
void hf_daemon_report_step(const struct hf_snapshot_order *order, const struct hf_step_report *report);

/* What the daemon says when it asks for a snapshot. */
struct hf_snapshot_call {
    uint64_t newest_version;
    struct iovec saved_job; /* what rank 0 is to save about the job */
    struct hf_runs procs;   /* all that are to be saved, in ascending order */
    const char *undo_library;
    const char *undo_directory; /* empty if changes to files need no log */
};

/* Sets the function that takes a snapshot, which the progress thread calls. */
void hf_daemon_on_snapshot(void (*take)(const struct hf_snapshot_call *call));

/* For inquiries.c. Takes over the Inquiry. */
void hf_daemon_snapshot_was_ordered(void *inquiry);
