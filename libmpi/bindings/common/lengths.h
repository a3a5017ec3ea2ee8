/* Computes the lengths of array arguments that depend on a communicator. Before including this file, define
 * HF_CALL(Name) to give the function that implements MPI_Name, such as PMPI_Name. */
#pragma once

#include <stdbool.h>

static inline int hf_peer_count(MPI_Comm comm)
{
    int inter = false, count = 0;
    if (!HF_CALL(Comm_test_inter)(comm, &inter))
        (inter ? HF_CALL(Comm_remote_size) : HF_CALL(Comm_size))(comm, &count);
    return count;
}

static inline bool hf_is_root(int root, MPI_Comm comm)
{
    int rank = 0;
    return !HF_CALL(Comm_rank)(comm, &rank) && rank == root;
}

static inline int hf_neighbor_count(MPI_Comm comm, bool outgoing)
{
    int topology = MPI_UNDEFINED, in = 0, out = 0, rank = 0, weighted = false;
    HF_CALL(Topo_test)(comm, &topology);
    if (topology == MPI_DIST_GRAPH) {
        HF_CALL(Dist_graph_neighbors_count)(comm, &in, &out, &weighted);
        return outgoing ? out : in;
    }
    if (topology == MPI_CART)
        HF_CALL(Cartdim_get)(comm, &in);
    if (topology == MPI_GRAPH && !HF_CALL(Comm_rank)(comm, &rank))
        HF_CALL(Graph_neighbors_count)(comm, rank, &in);
    return topology == MPI_CART ? 2 * in : in;
}
