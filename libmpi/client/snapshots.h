/* The daemon's orders for the steps of a snapshot or a restore, and this process's reports on them. */
#pragma once

#include <sys/uio.h>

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

/* Sets the function that takes a snapshot. The progress thread calls it with the newest version that the job has, and
 * with what rank 0 is to save about the job. */
void hf_daemon_on_snapshot(void (*take)(uint64_t newest, struct iovec saved_job));

/* For inquiries.c. */
void hf_daemon_snapshot_was_ordered(uint64_t newest, struct iovec saved_job);
