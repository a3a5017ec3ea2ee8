/* Waiting for a node that is silent, where evicting it would only end jobs: those under `abort`. Membership makes such
 * a node absent (daemon/protocol/absence.c), so the jobs that have nothing there go on without it. */
#pragma once

#include "daemon/job/job.h"

/* Waiting is allowed only if the node timeout is the default. A timeout that the user set always leads to eviction. */
void hf_outage_allow_waiting(bool allowed);

/* Tells the users and the log which nodes have become absent or returned. Call before the jobs get the view. */
void hf_outage_view_changed(const struct hf_view *before, const struct hf_view *now);

/* Whether the job is better off waiting for a silent network, up to the pause limit, than losing a rank. */
bool hf_outage_is_waited_out(const struct hf_job *job);

/* Whether to keep waiting on a rank's connection to `peer` that has delivered nothing for `stalled_ms`, rather than
 * fail one end. Warns the user. */
bool hf_outage_spares_connection(struct hf_job *job, struct hf_proc peer, uint64_t stalled_ms);
