/* Distributed graph topologies, in which each rank knows only its own edges. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "libmpi/comm/construct.h"
#include "libmpi/comm/topologies.h"

/* One end of an edge: `owner` is the rank at this end, and `neighbor` the rank at the other. MPI_Dist_graph_create lets
 * any rank specify any edge, so each end must be sent to its owner. */
struct edge_end {
    int owner, outgoing, neighbor, weight;
};

struct edge_ends {
    struct edge_end *items;
    size_t count;
    int error; /* set if some ends were lost for lack of memory */
};

static const size_t LOST = SIZE_MAX;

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

/* Fills `neighbors` with copies of `ranks` and `weights`, or with zeroes for an array that is NULL. */
static int make_neighbors(struct hf_neighbors *neighbors, int count, const int ranks[], const int weights[],
                          bool weighted)
{
    neighbors->count = count;
    HF_TRY(hf_duplicate_ints(&neighbors->ranks, ranks, count));
    return weighted ? hf_duplicate_ints(&neighbors->weights, weights, count) : MPI_SUCCESS;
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
    HF_TRY(hf_keep_unless(make_neighbors(&topology->in, in_count, sources, in_weights, weighted), graph));
    HF_TRY(hf_keep_unless(make_neighbors(&topology->out, out_count, destinations, out_weights, weighted), graph));
    return hf_comm_set_info(*graph, info);
}

static int pass_along(struct hf_comm *comm, int distance, const void *out, size_t out_size, void *in, size_t in_size)
{
    struct hf_team team = hf_schedule_begin(comm, HF_BLOCKING);
    hf_team_send(&team, hf_team_after(&team, distance), HF_BYTES(out, (MPI_Count)out_size));
    hf_team_receive(&team, hf_team_before(&team, distance), HF_BYTES(in, (MPI_Count)in_size));
    return hf_schedule_finish(team.schedule);
}

static void grow(struct edge_ends *ends, size_t count)
{
    struct edge_end *items = reallocarray(ends->items, count + 1, sizeof *items);
    if (items)
        ends->items = items;
    else
        ends->error = hf_out_of_memory(count * sizeof *items);
}

/* Moves to the back of `ends` the edge ends to send in this round: those whose distance in ranks to their owner has
 * `bit` set. Returns how many stay at this rank. */
static size_t set_apart(const struct hf_comm *comm, struct edge_ends *ends, int bit)
{
    size_t kept = 0;
    for (size_t i = 0; i < ends->count; i++) {
        struct edge_end end = ends->items[i];
        if (!((end.owner - comm->rank + comm->size) % comm->size & bit)) {
            ends->items[i] = ends->items[kept];
            ends->items[kept++] = end;
        }
    }
    return kept;
}

/* Runs one routing round: an edge end is forwarded `bit` ranks ahead if its distance to its owner has `bit` set. A rank
 * that is out of memory accepts no edges, but still takes part and passes the error on, so that no peer hangs. */
static int route_by(struct hf_comm *comm, struct edge_ends *ends, int bit)
{
    size_t kept = set_apart(comm, ends, bit), leaving = ends->error ? LOST : ends->count - kept, arriving = 0;
    HF_TRY(pass_along(comm, bit, &leaving, sizeof leaving, &arriving, sizeof arriving));
    if (arriving == LOST && !ends->error)
        ends->error = hf_fail(MPI_ERR_NO_MEM, "another rank has no memory for the edges");
    if (!ends->error)
        grow(ends, ends->count + arriving);
    int next_error = MPI_SUCCESS;
    HF_TRY(pass_along(comm, comm->size - bit, &ends->error, sizeof ends->error, &next_error, sizeof next_error));
    size_t sent = next_error ? 0 : leaving * sizeof *ends->items, taken = ends->error ? 0 : arriving;
    struct edge_end *out = sent ? ends->items + kept : NULL, *in = taken ? ends->items + ends->count : NULL;
    HF_TRY(pass_along(comm, bit, out, sent, in, taken * sizeof *in));
    if (taken)
        memmove(ends->items + kept, in, taken * sizeof *in);
    ends->count = kept + taken;
    return MPI_SUCCESS;
}

/* Delivers every edge end to its owner in ceil(log p) rounds: one hop for each set bit of the distance in ranks. */
static int route(struct hf_comm *comm, struct edge_ends *ends)
{
    for (int bit = 1; bit < comm->size; bit *= 2)
        HF_TRY(route_by(comm, ends, bit));
    return MPI_SUCCESS;
}

/* Orders edge ends by direction, neighbour and then weight. The weight is included so that two ranks with several edges
 * between them both list those edges in the same order. */
static int compare_ends(const void *left, const void *right)
{
    const struct edge_end *a = left, *b = right;
    return a->outgoing != b->outgoing   ? a->outgoing - b->outgoing
           : a->neighbor != b->neighbor ? a->neighbor - b->neighbor
                                        : a->weight - b->weight;
}

static int take_neighbors(struct hf_neighbors *neighbors, const struct edge_end *ends, size_t count, bool weighted)
{
    HF_TRY(make_neighbors(neighbors, (int)count, NULL, NULL, weighted));
    for (size_t i = 0; i < count; i++) {
        neighbors->ranks[i] = ends[i].neighbor;
        if (weighted)
            neighbors->weights[i] = ends[i].weight;
    }
    return MPI_SUCCESS;
}

static int attach_ends(struct hf_comm *graph, struct edge_ends ends, bool weighted)
{
    HF_TRY(ends.error);
    qsort(ends.items, ends.count, sizeof *ends.items, compare_ends);
    size_t incoming = 0;
    while (incoming < ends.count && !ends.items[incoming].outgoing)
        incoming++;
    struct hf_topology *topology = hf_topology_attach(graph, MPI_DIST_GRAPH);
    HF_TRY(take_neighbors(&topology->in, ends.items, incoming, weighted));
    return take_neighbors(&topology->out, ends.items + incoming, ends.count - incoming, weighted);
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
    struct edge_ends ends = {0};
    grow(&ends, 2 * (size_t)edge_count);
    for (int i = 0, edge = 0; ends.items && i < count; i++) {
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
        error = hf_keep_unless(attach_ends(*graph, ends, weights != MPI_UNWEIGHTED), graph);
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
