/* The neighbourhood collectives. All transfers start at once, so those with the same peer match in posting order. */
#include "libmpi/coll/coll.h"
#include "libmpi/core/topology.h"

/* Sends a block to each outgoing neighbour, and receives one from each incoming neighbour. With `one_block`, as for an
 * allgather, every neighbour is sent block 0 of `sent`. */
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
        /* On a Cartesian grid, send to each dimension's +1 neighbour before its -1 neighbour. In a periodic dimension
         * the two may be the same rank. That rank first receives from its -1 side, which must match the send to the +1
         * side. */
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
