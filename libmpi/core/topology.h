/* A communicator's virtual topology. It never changes, so duplicates share it. The calls that make one are in comm/. */
#pragma once

#include "libmpi/core/communicator.h"

/* Ranks in the order that neighbourhood collectives use. One may be repeated, or be MPI_PROC_NULL. */
struct hf_neighbors {
    int count;
    int *ranks;
    int *weights; /* NULL unless it is a weighted distributed graph */
};

struct hf_topology {
    struct hf_comm_part part;
    int references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    /* In a Cartesian topology both lists hold, for each dimension, the lower neighbour and then the upper. What is sent
     * to entry i arrives as the neighbour's entry i ^ 1, which matters when both are the same process. */
    struct hf_neighbors in, out;
    /* For MPI_CART. */
    int dimension_count;
    int *extents, *periodic;
    /* A graph, as MPI_Graph_create takes it. */
    int *index, *edges;
};

/* NULL if `comm` has no topology. */
static inline struct hf_topology *hf_topology_of(const struct hf_comm *comm)
{
    return (struct hf_topology *)comm->parts[HF_PART_TOPOLOGY];
}

/* Gives `comm` an empty topology for the caller to fill with heap arrays. */
struct hf_topology *hf_topology_attach(struct hf_comm *comm, int kind);

void hf_topology_share(const struct hf_comm *from, struct hf_comm *to);
