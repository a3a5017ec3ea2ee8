/* The calls on virtual topologies. Ranks are never reordered. */
#pragma once

#include <stdlib.h>

#include "libmpi/core/info.h"
#include "libmpi/core/topology.h"

int hf_dims_create(int nodes, int count, int dims[]);

int hf_cart_create(struct hf_comm *comm, int count, const int dims[], const int periods[], struct hf_comm **grid);
int hf_cart_map(struct hf_comm *comm, int count, const int dims[], int *rank);
int hf_cart_sub(struct hf_comm *comm, const int remain[], struct hf_comm **part);
int hf_cartdim_get(struct hf_comm *comm, int *count);
int hf_cart_get(struct hf_comm *comm, int room, int dims[], int periods[], int coordinates[]);
int hf_cart_rank(struct hf_comm *comm, const int coordinates[], int *rank);
int hf_cart_coords(struct hf_comm *comm, int rank, int room, int coordinates[]);
int hf_cart_shift(struct hf_comm *comm, int direction, int distance, int *source, int *dest);

int hf_graph_create(struct hf_comm *comm, int nodes, const int index[], const int edges[], struct hf_comm **graph);
int hf_graph_map(struct hf_comm *comm, int nodes, const int index[], const int edges[], int *rank);
int hf_graphdims_get(struct hf_comm *comm, int *nodes, int *edges);
int hf_graph_get(struct hf_comm *comm, int index_room, int edge_room, int index[], int edges[]);
int hf_graph_neighbors_count(struct hf_comm *comm, int rank, int *count);
int hf_graph_neighbors(struct hf_comm *comm, int rank, int room, int neighbors[]);

int hf_dist_graph_create_adjacent(struct hf_comm *comm, int in_count, const int sources[], const int in_weights[],
                                  int out_count, const int destinations[], const int out_weights[],
                                  const struct hf_info *info, struct hf_comm **graph);
int hf_dist_graph_create(struct hf_comm *comm, int count, const int sources[], const int degrees[],
                         const int destinations[], const int weights[], const struct hf_info *info,
                         struct hf_comm **graph);
int hf_dist_graph_neighbors_count(struct hf_comm *comm, int *in_count, int *out_count, int *weighted);
int hf_dist_graph_neighbors(struct hf_comm *comm, int in_room, int sources[], int in_weights[], int out_room,
                            int destinations[], int out_weights[]);

/* Helpers that the Cartesian, graph and distributed graph topologies share. */

static inline int hf_topology_require(const struct hf_comm *comm, int kind, const struct hf_topology **topology)
{
    *topology = hf_topology_of(comm);
    if (*topology && (*topology)->kind == kind)
        return MPI_SUCCESS;
    return hf_fail(MPI_ERR_TOPOLOGY, "comm has no %s topology",
                   kind == MPI_CART    ? "Cartesian"
                   : kind == MPI_GRAPH ? "graph"
                                       : "distributed graph");
}

static inline void hf_copy_ints(int to[], const int from[], int count)
{
    for (int i = 0; i < count; i++)
        to[i] = from[i];
}

/* Allocates `count` ints in `*copy`. They are copied from `from`, or zeroed if `from` is NULL. */
static inline int hf_duplicate_ints(int **copy, const int from[], int count)
{
    if (!(*copy = calloc((size_t)count + 1, sizeof **copy)))
        return hf_out_of_memory((size_t)count * sizeof **copy);
    hf_copy_ints(*copy, from, from ? count : 0);
    return MPI_SUCCESS;
}

/* Frees the new communicator `*comm` if `error` is set, for when attaching its topology failed. Returns `error`. */
static inline int hf_keep_unless(int error, struct hf_comm **comm)
{
    if (error) {
        hf_release(*comm);
        *comm = NULL;
    }
    return error;
}

static inline int hf_check_ranks(const char *name, const int ranks[], int count, int size)
{
    if (count && !ranks)
        return hf_null_argument(MPI_ERR_ARG, name);
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            return hf_fail(MPI_ERR_RANK, "%s[%d] is %d, but must be from 0 to %d", name, i, ranks[i], size - 1);
    return MPI_SUCCESS;
}
