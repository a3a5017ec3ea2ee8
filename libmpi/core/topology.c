#include "libmpi/core/topology.h"

#include <stdlib.h>

static void release(struct hf_comm_part *part)
{
    struct hf_topology *topology = (struct hf_topology *)part;
    if (--topology->references)
        return;
    free(topology->in.ranks);
    free(topology->in.weights);
    free(topology->out.ranks);
    free(topology->out.weights);
    free(topology->extents);
    free(topology->periodic);
    free(topology->index);
    free(topology->edges);
    free(topology);
}

struct hf_topology *hf_topology_attach(struct hf_comm *comm, int kind)
{
    struct hf_topology *topology = hf_allocate(sizeof *topology);
    *topology = (struct hf_topology){.part = {release}, .references = 1, .kind = kind};
    comm->parts[HF_PART_TOPOLOGY] = &topology->part;
    return topology;
}

void hf_topology_share(const struct hf_comm *from, struct hf_comm *to)
{
    struct hf_topology *topology = hf_topology_of(from);
    if (!topology)
        return;
    topology->references++;
    to->parts[HF_PART_TOPOLOGY] = &topology->part;
}
