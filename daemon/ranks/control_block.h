/* The daemon's side of a job's control block. The block is a memfd, so no file can be left behind. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"
#include "rank.pb-c.h"

/* Makes or grows the control block, with a mailbox for each of the job's ranks here. Sets errno on failure. */
bool hf_control_block_prepare(struct hf_job *job, bool oversubscribed);
void hf_control_block_release(struct hf_job *job);

/* Resets a mailbox for a new process, and frees the shared-memory rings that carried messages to its previous owner. */
void hf_mailbox_clear(struct hf_job *job, uint32_t mailbox);

struct hf_mailbox *hf_mailbox_of(const struct hf_rank *rank);

/* The descriptors that are passed to a rank with its Welcome message. */
const int *hf_control_block_fds(const struct hf_job *job, size_t *count);

/* Queues a notice for the rank. What does not fit in its mailbox is held back until the rank has made room. */
void hf_notify(struct hf_rank *rank, const Hf__Notice *notice);
void hf_mailbox_flush(struct hf_rank *rank);

/* Queues a notice for the job's ranks on this node: those in `group`, or all if it is NULL. */
void hf_notify_all(struct hf_job *job, const Hf__Notice *notice, const struct hf_runs *group);

/* Writes the queued notices, and wakes their ranks. Returns whether that has brought votes to light (votes.h). */
bool hf_mailboxes_deliver(void);

/* Copies the lease's end to the control block, and resets the timer that stops the ranks if the lease runs out
 * (lease_timer.h). If that timer has stopped the ranks and the lease is valid again, sends them SIGCONT. */
void hf_control_block_renew_lease(struct hf_job *job);
void hf_control_block_continue_ranks(struct hf_job *job);

void hf_control_block_serialize(struct hf_archive *archive, struct hf_job *job);
