/* A communicator's virtual topology. It never changes, so duplicates share it. The calls that make one are in comm/. */
#pragma once

#include "libmpi/core/communicator.h"

/* The neighbours' ranks, in the order that neighbourhood collectives use. A rank may be repeated, or be
 * MPI_PROC_NULL. */
struct hf_neighbors {
    int count;
    int *ranks;
    int *weights; /* NULL unless it is a weighted distributed graph */
};

struct hf_topology {
    struct hf_comm_part part;
    int references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    /* The neighbours to receive from and to send to. In a Cartesian topology both lists hold, for each dimension, the
     * lower neighbour and then the upper. Block i of the send buffer arrives as block i ^ 1 of the receive buffer,
     * since a rank is its lower neighbour's upper neighbour. This holds even if both neighbours are the same
     * process. */
    struct hf_neighbors in, out;
    /* For MPI_CART. */
    int dimension_count;
    int *extents, *periodic;
    /* For MPI_GRAPH: copies of the arguments of MPI_Graph_create. */
    int *index, *edges;
};

/* Returns `comm`'s topology, or NULL if it has none. */
static inline struct hf_topology *hf_topology_of(const struct hf_comm *comm)
{
    return (struct hf_topology *)comm->parts[HF_PART_TOPOLOGY];
}

/* Gives `comm` an empty topology, and returns it. The caller fills in malloc'ed arrays, which the topology then
 * owns. */
struct hf_topology *hf_topology_attach(struct hf_comm *comm, int kind);

void hf_topology_share(const struct hf_comm *from, struct hf_comm *to);
