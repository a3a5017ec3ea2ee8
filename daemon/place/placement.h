/* Where a job's new processes go, at its launch and for a spawn, a repair or a restart. This does no I/O and has no
 * state.
 *
 * A launch takes the hosts' slots in their order, and starts over when they run out. Later processes go into free slots
 * in the order of the hosts, and then to the live host that has the fewest processes per slot. A process that is lost
 * or has finalized holds no slot. At a restart, a rank stays on its node if the node is alive, since the rank's files
 * may be there. At a repair, a replacement stays on the dead rank's node if that node has a free slot.
 *
 * On a standing cluster, other jobs' slots are not free. A spawn is refused when no slot is free, but a repair or a
 * restart oversubscribes, and uses a node that an administrator has drained if no other is left. */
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
    const struct hf_node_room *rooms; /* indexed as the view's members */
    const Hf__JobRequest *request;    /* a spawn or a repair; NULL for a restart */
};

/* Chooses the nodes. Returns a Launch that the caller frees, or NULL and a `*problem` that the caller frees. */
Hf__Launch *hf_place(const struct hf_placing *placing, char **problem);

/* The job's live hosts, in the order in which they were given. The caller frees the array. */
uint64_t *hf_place_live_hosts(const Hf__Record *record, const struct hf_view *view, size_t *count);
