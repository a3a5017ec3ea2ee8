/* The daemon's side of a job's control block. Its memory has no name, so nothing can be left behind. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* Makes the control block if need be, with a mailbox for each of the job's ranks here. Fails with errno. */
bool hf_control_block_prepare(struct hf_job *job, bool oversubscribed);
void hf_control_block_release(struct hf_job *job);

/* For a mailbox that passes to a new process. Frees the rings to its last one. */
void hf_mailbox_clear(struct hf_job *job, uint32_t mailbox);

struct hf_mailbox *hf_mailbox_of(const struct hf_rank *rank);

/* The descriptors that go with a welcome. */
const int *hf_control_block_fds(const struct hf_job *job, size_t *count);

/* What does not fit on a rank's mailbox is held back until it has made room. */
void hf_notify(struct hf_rank *rank, const Hf__Notice *notice);
void hf_mailbox_flush(struct hf_rank *rank);

/* To the job's ranks here, or those of them in `group`. */
void hf_notify_all(struct hf_job *job, const Hf__Notice *notice, const struct hf_runs *group);

void hf_mailboxes_deliver(void);

/* Also sets the timer that stops the ranks (daemon/ranks/lease_timer.h), and continues those that it has stopped. */
void hf_control_block_renew_lease(struct hf_job *job);
void hf_control_block_continue_ranks(struct hf_job *job);
