/* Graphs of which each member knows only its own edges. */
#include <limits.h>
#include <stdlib.h>

#include "libmpi/comm/construct.h"
#include "libmpi/comm/topologies.h"

/* One end of an edge, on its way to the rank that it touches. */
struct edge_end {
    int owner, outgoing, neighbor, weight;
};

struct edge_ends {
    struct edge_end *items;
    size_t count;
};

static bool is_array(const int weights[])
{
    return weights && weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY;
}

static int check_edges(const struct hf_comm *comm, int count, const char *name, const int ranks[], const int weights[])
{
    HF_TRY(hf_check_ranks(name, ranks, count, comm->size));
    if (count && weights != MPI_UNWEIGHTED && !is_array(weights))
        return hf_fail(MPI_ERR_ARG, "the weights of %s are missing", name);
    for (int i = 0; is_array(weights) && i < count; i++)
        if (weights[i] < 0)
            return hf_fail(MPI_ERR_ARG, "the weight of %s[%d] is %d, but must be at least 0", name, i, weights[i]);
    return MPI_SUCCESS;
}

/* NULL arrays leave zeroes. */
static struct hf_neighbors make_neighbors(int count, const int ranks[], const int weights[], bool weighted)
{
    return (struct hf_neighbors){count, hf_duplicate_ints(ranks, count),
                                 weighted ? hf_duplicate_ints(weights, count) : NULL};
}

int hf_dist_graph_create_adjacent(struct hf_comm *comm, int in_count, const int sources[], const int in_weights[],
                                  int out_count, const int destinations[], const int out_weights[],
                                  const struct hf_info *info, struct hf_comm **graph)
{
    HF_TRY(check_edges(comm, in_count, "sources", sources, in_weights));
    HF_TRY(check_edges(comm, out_count, "destinations", destinations, out_weights));
    bool weighted = in_weights != MPI_UNWEIGHTED && out_weights != MPI_UNWEIGHTED;
    if (!weighted && ((in_count && is_array(in_weights)) || (out_count && is_array(out_weights))))
        return hf_fail(MPI_ERR_ARG, "only one of sourceweights and destweights is MPI_UNWEIGHTED");
    HF_TRY(hf_clone(comm, graph));
    struct hf_topology *topology = hf_topology_attach(*graph, MPI_DIST_GRAPH);
    topology->in = make_neighbors(in_count, sources, in_weights, weighted);
    topology->out = make_neighbors(out_count, destinations, out_weights, weighted);
    return hf_comm_set_info(*graph, info);
}

static int pass_along(struct hf_comm *comm, int distance, const void *out, size_t out_size, void *in, size_t in_size)
{
    struct hf_team team = hf_schedule_begin(comm, HF_BLOCKING);
    hf_team_send(&team, hf_team_after(&team, distance), HF_BYTES(out, (MPI_Count)out_size));
    hf_team_receive(&team, hf_team_before(&team, distance), HF_BYTES(in, (MPI_Count)in_size));
    return hf_schedule_finish(team.schedule);
}

/* Brings every end to its owner in ceil(log p) rounds, each of which covers one bit of the distance. */
static int route(struct hf_comm *comm, struct edge_ends *ends)
{
    int error = MPI_SUCCESS;
    for (int bit = 1; !error && bit < comm->size; bit *= 2) {
        struct edge_ends leaving = {0};
        size_t kept = 0, arriving = 0;
        for (size_t i = 0; i < ends->count; i++) {
            if ((ends->items[i].owner - comm->rank + comm->size) % comm->size & bit)
                *HF_APPEND(leaving.items, leaving.count) = ends->items[i];
            else
                ends->items[kept++] = ends->items[i];
        }
        error = pass_along(comm, bit, &leaving.count, sizeof leaving.count, &arriving, sizeof arriving);
        if (!error) {
            ends->count = kept + arriving;
            ends->items = hf_reallocate(ends->items, ends->count + 1, sizeof *ends->items);
            error = pass_along(comm, bit, leaving.items, leaving.count * sizeof *leaving.items, ends->items + kept,
                               arriving * sizeof *ends->items);
        }
        free(leaving.items);
    }
    return error;
}

/* Both ends of parallel edges come out in the same order. */
static int compare_ends(const void *left, const void *right)
{
    const struct edge_end *a = left, *b = right;
    return a->outgoing != b->outgoing   ? a->outgoing - b->outgoing
           : a->neighbor != b->neighbor ? a->neighbor - b->neighbor
                                        : a->weight - b->weight;
}

static struct hf_neighbors neighbors_of_ends(const struct edge_end *ends, size_t count, bool weighted)
{
    struct hf_neighbors neighbors = make_neighbors((int)count, NULL, NULL, weighted);
    for (size_t i = 0; i < count; i++) {
        neighbors.ranks[i] = ends[i].neighbor;
        if (weighted)
            neighbors.weights[i] = ends[i].weight;
    }
    return neighbors;
}

static void attach_ends(struct hf_comm *graph, struct edge_ends ends, bool weighted)
{
    qsort(ends.items, ends.count, sizeof *ends.items, compare_ends);
    size_t incoming = 0;
    while (incoming < ends.count && !ends.items[incoming].outgoing)
        incoming++;
    struct hf_topology *topology = hf_topology_attach(graph, MPI_DIST_GRAPH);
    topology->in = neighbors_of_ends(ends.items, incoming, weighted);
    topology->out = neighbors_of_ends(ends.items + incoming, ends.count - incoming, weighted);
}

int hf_dist_graph_create(struct hf_comm *comm, int count, const int sources[], const int degrees[],
                         const int destinations[], const int weights[], const struct hf_info *info,
                         struct hf_comm **graph)
{
    int edge_count = 0;
    for (int i = 0; i < count; i++) {
        if (degrees[i] < 0 || degrees[i] > INT_MAX - edge_count)
            return hf_bad_value(MPI_ERR_ARG, "an element of degrees", degrees[i],
                                "at least 0, with a sum that fits an int");
        edge_count += degrees[i];
    }
    HF_TRY(hf_check_ranks("sources", sources, count, comm->size));
    HF_TRY(check_edges(comm, edge_count, "destinations", destinations, weights));
    struct edge_ends ends = {hf_reallocate(NULL, 2 * (size_t)edge_count + 1, sizeof *ends.items), 0};
    for (int i = 0, edge = 0; i < count; i++) {
        for (int last = edge + degrees[i]; edge < last; edge++) {
            int weight = is_array(weights) ? weights[edge] : 1;
            ends.items[ends.count++] = (struct edge_end){sources[i], true, destinations[edge], weight};
            ends.items[ends.count++] = (struct edge_end){destinations[edge], false, sources[i], weight};
        }
    }
    int error = route(comm, &ends);
    if (!error)
        error = hf_clone(comm, graph);
    if (!error)
        attach_ends(*graph, ends, weights != MPI_UNWEIGHTED);
    free(ends.items);
    return error ? error : hf_comm_set_info(*graph, info);
}

int hf_dist_graph_neighbors_count(struct hf_comm *comm, int *in_count, int *out_count, int *weighted)
{
    const struct hf_topology *graph;
    HF_TRY(hf_topology_require(comm, MPI_DIST_GRAPH, &graph));
    *in_count = graph->in.count;
    *out_count = graph->out.count;
    *weighted = graph->in.weights != NULL;
    return MPI_SUCCESS;
}

static int give_neighbors(const struct hf_neighbors *neighbors, int room, const char *name, int ranks[], int weights[])
{
    int count = HF_MIN(room, neighbors->count);
    if (count && !ranks)
        return hf_null_argument(MPI_ERR_ARG, name);
    hf_copy_ints(ranks, neighbors->ranks, count);
    if (neighbors->weights && is_array(weights))
        hf_copy_ints(weights, neighbors->weights, count);
    return MPI_SUCCESS;
}

int hf_dist_graph_neighbors(struct hf_comm *comm, int in_room, int sources[], int in_weights[], int out_room,
                            int destinations[], int out_weights[])
{
    const struct hf_topology *graph;
    HF_TRY(hf_topology_require(comm, MPI_DIST_GRAPH, &graph));
    HF_TRY(give_neighbors(&graph->in, in_room, "sources", sources, in_weights));
    return give_neighbors(&graph->out, out_room, "destinations", destinations, out_weights);
}
