/* The daemon's orders for the steps of a snapshot or a restore, and this process's reports on them. */
#pragma once

#include <sys/uio.h>

#include "proto/base/procs.h"
#include "proto/layout/snapshot.h"

/* This process's result for one step of a snapshot or a restore. SnapshotReport in proto/wire/snapshot.proto says which
 * step sets each field. `may_pass` means that the problem is temporary, so the snapshot should be retried soon. */
struct hf_step_report {
    const char *problem; /* why the step failed, as words to follow "rank N" in a message; or NULL */
    bool may_pass, has_unsent;
    uint64_t balance, bytes, changed_bytes, version, output_offset, error_offset;
};

/* These test for the daemon's next order, wait for that order, and report the result of an order's step. None allocates
 * memory, since a stopped thread may hold malloc's lock. hf_daemon_await_order stores the new order in `*order`, and
 * kills this process if the daemon dies during the wait. */
bool hf_daemon_has_new_order(const struct hf_snapshot_order *order);
void hf_daemon_await_order(struct hf_snapshot_order *order);
void hf_daemon_report_step(const struct hf_snapshot_order *order, const struct hf_step_report *report);

/* The parameters of the daemon's request for a snapshot. */
struct hf_snapshot_call {
    uint64_t newest_version;
    struct iovec saved_job; /* the encoded JobSpec, which only rank 0 gets and saves in its image */
    struct hf_runs procs;   /* the ids of all the processes in the snapshot, in ascending order */
    const char *undo_library;
    const char *undo_directory; /* empty if changes to files need no log */
};

/* Sets the function that takes a snapshot, which the progress thread calls. */
void hf_daemon_on_snapshot(void (*take)(const struct hf_snapshot_call *call));

/* Makes the progress thread take the snapshot that `inquiry`, a message from the daemon, asks for. Takes ownership of
 * `inquiry`. */
void hf_daemon_snapshot_was_ordered(void *inquiry);
