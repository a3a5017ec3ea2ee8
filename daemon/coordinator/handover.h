/* A member that has just become coordinator may lack facts that came of its predecessor's decisions. Until it has them,
 * it must decide nothing that spans jobs: slots, and published names.
 *
 * In each view, a daemon says "present" to its parent once its children have. That follows the facts that it had, and
 * it takes no more from evicted daemons, so the coordinator has them all once its children are present. */
#pragma once

#include "daemon/record/job.h"

void hf_handover_view_changed(void);

/* Returns whether the message was one of this protocol's. */
bool hf_handover_receive(const Hf__JobMessage *message);

bool hf_handover_is_complete(void);
