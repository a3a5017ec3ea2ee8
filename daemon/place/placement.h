/* Chooses the nodes for a job's new processes: at its launch, and for a spawn, a repair or a restart. This code does no
 * I/O and has no state.
 *
 * A launch fills the hosts' slots in the order of the host list, and wraps around to the first host when all are full.
 * Later processes go into free slots in the same order or, if there are none, to the live host with the fewest
 * processes per slot. A process that is lost or has finalized holds no slot. At a restart, a rank stays on its node if
 * the node is alive, since the rank's files may be there. At a repair, a replacement stays on the dead rank's node if
 * that node has a free slot.
 *
 * On a standing cluster, other jobs' slots are not free. A spawn is refused when no slot is free, unless the job has
 * --oversubscribe. A repair or a restart oversubscribes instead, and as a last resort uses a node that an administrator
 * has drained. */
#pragma once

#include "daemon/protocol/view.h"
#include "daemon/record/record.h"

/* What a node can offer a job, apart from the limits in the job's own list of hosts. */
struct hf_node_room {
    uint32_t slots; /* the node's slots that other jobs do not use; UINT32_MAX in a private cluster */
    bool drained;
};

struct hf_placing {
    const struct hf_view *view;
    const Hf__JobSpec *spec;
    const Hf__HostList *hosts;

    /* The fields below are NULL for a job's first launch. */
    const Hf__Record *record;
    const struct hf_node_room *rooms; /* one for each member of the view, in the same order */
    const Hf__JobRequest *request;    /* a spawn or a repair; NULL for a restart */
};

/* Chooses the nodes. Returns a Launch that the caller frees, or NULL and a `*problem` that the caller frees. */
Hf__Launch *hf_place(const struct hf_placing *placing, char **problem);

/* Returns the node ids of the job's live hosts, in the order of the job's host list. The caller frees the array. */
uint64_t *hf_place_live_hosts(const Hf__Record *record, const struct hf_view *view, size_t *count);
