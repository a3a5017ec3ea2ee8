/* Where a running job's new processes go: into free slots in the order of the hosts, and then to the live host that has
 * the fewest for its slots. A process that is lost or has finalized holds no slot.
 *
 * On a standing cluster, other jobs' slots are not free. A spawn is refused when none is, but a repair or a restart
 * doubles up, and uses a drained node if no other is left.
 *
 * Each hf_slots_for_ function adds launches to `decision`. Or it adds none, and returns a reason that the caller frees.
 */
#pragma once

#include "daemon/record/job.h"

/* In the order in which they were given. The caller frees the array. */
uint64_t *hf_slots_live_hosts(const struct hf_job *job, size_t *count);

char *hf_slots_for_spawn(const struct hf_job *job, const Hf__Spawn *spawn, Hf__Decision *decision);

/* One launch for each. A replacement stays on its predecessor's node if that has a free slot. */
char *hf_slots_for_repair(const struct hf_job *job, const Hf__Repair *repair, Hf__Decision *decision);

/* A rank stays on its node if that lives, since its files may be there. */
char *hf_slots_for_restart(const struct hf_job *job, Hf__Decision *decision);
