/* Moving parts between nodes. The node that is to have a part always asks for it, and asks again, or elsewhere, until
 * it has the part or gives up. So no transfer waits on a node beyond its eviction. */
#pragma once

#include "daemon/checkpoint/store.h"

/* Has a new part copied from its rank's node to the next hosts. */
void hf_copies_spread(struct hf_job *job, struct hf_part *part);

/* Starts to fetch a part, unless that has been done. It comes from `origin`, or with 0 from a version's holders. */
struct hf_part *hf_copies_fetch(struct hf_job *job, uint64_t id, uint32_t rank, uint64_t origin);

void hf_copies_view_changed(struct hf_job *job);
