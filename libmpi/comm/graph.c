/* Graph topologies, as made by MPI_Graph_create. Every rank holds the whole graph. */
#include "libmpi/comm/construct.h"
#include "libmpi/comm/topologies.h"

static int first_edge(const int index[], int node)
{
    return node ? index[node - 1] : 0;
}

int hf_graph_map(struct hf_comm *comm, int nodes, const int index[], const int edges[], int *rank)
{
    if (nodes > comm->size)
        return hf_bad_value(MPI_ERR_ARG, "nnodes", nodes, "at most the communicator's size");
    for (int node = 0; node < nodes; node++)
        if (index[node] < first_edge(index, node))
            return hf_fail(MPI_ERR_ARG, "index[%d] is %d, but must be at least %d", node, index[node],
                           first_edge(index, node));
    HF_TRY(hf_check_ranks("edges", edges, first_edge(index, nodes), nodes));
    *rank = comm->rank < nodes ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

static int attach_graph(struct hf_comm *comm, const int index[], const int edges[])
{
    struct hf_topology *graph = hf_topology_attach(comm, MPI_GRAPH);
    int first = first_edge(index, comm->rank);
    graph->in.count = graph->out.count = index[comm->rank] - first;
    HF_TRY(hf_duplicate_ints(&graph->index, index, comm->size));
    HF_TRY(hf_duplicate_ints(&graph->edges, edges, first_edge(index, comm->size)));
    HF_TRY(hf_duplicate_ints(&graph->in.ranks, graph->edges + first, graph->in.count));
    return hf_duplicate_ints(&graph->out.ranks, graph->in.ranks, graph->out.count);
}

int hf_graph_create(struct hf_comm *comm, int nodes, const int index[], const int edges[], struct hf_comm **graph)
{
    int rank = MPI_UNDEFINED;
    HF_TRY(hf_graph_map(comm, nodes, index, edges, &rank));
    HF_TRY(hf_comm_split(comm, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, rank, graph));
    return *graph ? hf_keep_unless(attach_graph(*graph, index, edges), graph) : MPI_SUCCESS;
}

int hf_graphdims_get(struct hf_comm *comm, int *nodes, int *edges)
{
    const struct hf_topology *graph;
    HF_TRY(hf_topology_require(comm, MPI_GRAPH, &graph));
    *nodes = comm->size;
    *edges = first_edge(graph->index, comm->size);
    return MPI_SUCCESS;
}

int hf_graph_get(struct hf_comm *comm, int index_room, int edge_room, int index[], int edges[])
{
    const struct hf_topology *graph;
    HF_TRY(hf_topology_require(comm, MPI_GRAPH, &graph));
    hf_copy_ints(index, graph->index, HF_MIN(index_room, comm->size));
    hf_copy_ints(edges, graph->edges, HF_MIN(edge_room, first_edge(graph->index, comm->size)));
    return MPI_SUCCESS;
}

int hf_graph_neighbors_count(struct hf_comm *comm, int rank, int *count)
{
    const struct hf_topology *graph;
    HF_TRY(hf_topology_require(comm, MPI_GRAPH, &graph));
    *count = graph->index[rank] - first_edge(graph->index, rank);
    return MPI_SUCCESS;
}

int hf_graph_neighbors(struct hf_comm *comm, int rank, int room, int neighbors[])
{
    int count;
    HF_TRY(hf_graph_neighbors_count(comm, rank, &count));
    const struct hf_topology *graph = hf_topology_of(comm);
    hf_copy_ints(neighbors, graph->edges + first_edge(graph->index, rank), HF_MIN(room, count));
    return MPI_SUCCESS;
}
