/* The neighbourhood collectives. All transfers start at once, so those with the same peer match in posting order. */
#include "libmpi/coll/coll.h"
#include "libmpi/core/topology.h"

/* With `one_block`, as for an allgather, every neighbour gets block 0 of `sent`. */
static int exchange(struct hf_blocks *sent, bool one_block, struct hf_blocks *received, struct hf_comm *comm,
                    struct hf_form form)
{
    const struct hf_topology *topology = hf_topology_of(comm);
    if (!topology)
        return hf_fail(MPI_ERR_TOPOLOGY, "comm has no topology");
    HF_TRY(hf_blocks_check(sent, "send", topology->out.count));
    HF_TRY(hf_blocks_check(received, "recv", topology->in.count));
    struct hf_team team = hf_schedule_begin(comm, form);
    for (int i = 0; i < topology->in.count; i++)
        if (topology->in.ranks[i] != MPI_PROC_NULL)
            hf_team_receive_any(&team, topology->in.ranks[i], hf_block(received, i));
    for (int i = 0; i < topology->out.count; i++) {
        /* On a Cartesian grid, send in the positive direction first. Both neighbours in a periodic dimension may be the
         * same rank, whose first receive is for its negative direction and so must match this rank's positive send. */
        int edge = topology->kind == MPI_CART ? i ^ 1 : i;
        if (topology->out.ranks[edge] != MPI_PROC_NULL)
            hf_team_send_any(&team, topology->out.ranks[edge], hf_block(sent, one_block ? 0 : edge));
    }
    return hf_schedule_finish(team.schedule);
}

int hf_neighbor_allgather(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm, struct hf_form form)
{
    return exchange(sent, true, received, comm, form);
}

int hf_neighbor_alltoall(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm, struct hf_form form)
{
    return exchange(sent, false, received, comm, form);
}
