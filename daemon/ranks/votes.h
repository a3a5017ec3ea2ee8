/* What this node's ranks contribute to agreements. While nothing fails, ranks settle an agreement among themselves, and
 * only leave the result in their mailboxes (libmpi/ft/settled.h). */
#pragma once

#include "daemon/job/job.h"
#include "proto/layout/control_block.h"

/* Whether the rank has been sent the decision already. A contribution that crosses it must start no new agreement. */
bool hf_vote_is_late(const struct hf_mailbox *mailbox, const Hf__Vote *vote);
void hf_votes_note_decided(struct hf_mailbox *mailbox, const Hf__Vote *decision);

/* Takes the settled agreements out of the rank's mailbox, and makes them the daemons' decisions. Call it after writing
 * a notice, which may tell of a failure, and before the rank counts as finalized or lost. Returns whether there were
 * any. */
bool hf_votes_collect(const struct hf_job *job, uint32_t proc, struct hf_mailbox *mailbox);
