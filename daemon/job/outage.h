/* Decides when to wait for a silent node instead of evicting it: when the eviction would only end jobs that run under
 * --on-failure abort. The node is then absent (daemon/protocol/absence.c), and jobs that do not use it go on. */
#pragma once

#include "daemon/job/job.h"

/* Turns waiting for silent nodes on or off. It is on only with the default node timeout: if the user sets a timeout, a
 * silent node is always evicted. */
void hf_outage_allow_waiting(bool allowed);

/* Tells the users and the log which nodes have become absent or returned. Call before the jobs get the view. */
void hf_outage_view_changed(const struct hf_view *before, const struct hf_view *now);

/* Whether the job should wait for a network outage to end, for up to --pause-limit. True for a job that the loss of a
 * rank would abort. */
bool hf_outage_is_waited_out(const struct hf_job *job);

/* Whether to keep waiting for a rank's connection to `peer`, which has delivered nothing for `stalled_ms`. The
 * alternative is to declare one of the two ranks failed. Warns the user of the wait. */
bool hf_outage_spares_connection(struct hf_job *job, struct hf_proc peer, uint64_t stalled_ms);
