#include "libmpi/base/settings.h"
#include "libmpi/coll/chain.h"
#include "libmpi/coll/coll.h"
#include "libmpi/coll/slices.h"
#include "libmpi/coll/tree.h"

/* Broadcasts from rank 0 down a tree, in at most ceil(log p) rounds. Each message carries all the data. */
static void send_down_tree(const struct hf_team *team, struct hf_data data)
{
    struct hf_tree tree;
    hf_tree_make(&tree, team, hf_bytes(data));
    if (team->rank) {
        hf_team_receive(team, tree.parent, data);
        hf_schedule_fence(team->schedule);
    }
    for (int i = tree.child_count; i--;)
        hf_team_send(team, tree.children[i], data);
    hf_schedule_fence(team->schedule);
}

/* Long data is divided by bytes, not elements, because ranks may describe it with different datatypes. Returns the
 * bytes, which the root has packed if need be. */
static struct hf_data as_bytes(const struct hf_team *team, struct hf_data data, bool is_root)
{
    if (data.type->dense)
        return HF_BYTES(hf_offset(data.buffer, data.type->true_lower_bound), hf_bytes(data));
    struct hf_data bytes = hf_schedule_scratch_bytes(team->schedule, hf_bytes(data));
    if (is_root)
        hf_schedule_copy(team->schedule, data, bytes);
    return bytes;
}

/* Broadcasts with a scatter and then an allgather: 2 ceil(log p) rounds, in which no rank sends more than twice the
 * data. */
static void scatter_then_share(const struct hf_team *team, struct hf_data bytes)
{
    struct hf_slices slices = hf_slices_of(bytes, team->size);
    struct hf_tree tree;
    hf_tree_make(&tree, team, bytes.count);
    if (team->rank)
        hf_team_receive(team, tree.parent, hf_slices_between(&slices, team->rank, tree.end));
    hf_schedule_fence(team->schedule);
    for (int i = tree.child_count; i--;)
        hf_team_send(team, tree.children[i], hf_slices_between(&slices, tree.children[i], tree.children[i + 1]));
    hf_schedule_fence(team->schedule);
    hf_plan_allgather_slices_of_root(team, &slices);
}

static void pass_down_chain(const struct hf_chain *chain, struct hf_data bytes)
{
    const struct hf_team *links = &chain->links;
    for (MPI_Count done = 0; done < bytes.count; done += chain->segment_bytes) {
        struct hf_data segment = hf_data_part(bytes, done, HF_MIN(chain->segment_bytes, bytes.count - done));
        if (chain->leads && links->rank) {
            hf_team_receive(links, links->rank - 1, segment);
            hf_schedule_fence(links->schedule);
        }
        if (chain->leads && links->rank + 1 < links->size)
            hf_team_send(links, links->rank + 1, segment);
        struct hf_team node = hf_team_rooted(&chain->node, chain->node_root);
        send_down_tree(&node, segment);
    }
}

void hf_plan_bcast(const struct hf_team *team, struct hf_data data, int root)
{
    struct hf_tiers tiers;
    struct hf_chain chain;
    struct hf_team rooted = hf_team_rooted(team, root);
    bool is_long = hf_bytes(data) >= hf_settings.bcast_long && team->size > 2;
    bool has_chain = is_long && hf_chain_of(team, root, hf_bytes(data), &chain);
    if (!has_chain && hf_tiers_of(team, root, HF_ANY_ORDER, &tiers)) {
        if (tiers.leads)
            hf_plan_bcast(&tiers.leaders, data, tiers.leaders_root);
        hf_plan_bcast(&tiers.node, data, tiers.node_root);
        return;
    }
    if (!has_chain && (!is_long || hf_team_is_oversubscribed(team))) {
        send_down_tree(&rooted, data);
        return;
    }
    struct hf_data bytes = as_bytes(team, data, !rooted.rank);
    if (has_chain)
        pass_down_chain(&chain, bytes);
    else
        scatter_then_share(&rooted, bytes);
    if (rooted.rank && !data.type->dense)
        hf_schedule_copy(team->schedule, bytes, data);
}

static void bcast_across(const struct hf_team *team, struct hf_data data, int root)
{
    struct hf_team remote = hf_schedule_peers(team->schedule);
    if (root == MPI_ROOT) {
        hf_team_send(&remote, 0, data);
    } else if (root != MPI_PROC_NULL) {
        if (team->rank == 0)
            hf_team_receive(&remote, root, data);
        hf_schedule_fence(team->schedule);
        hf_plan_bcast(team, data, 0);
    }
}

int hf_bcast(void *buffer, MPI_Count count, struct hf_datatype *type, int root, struct hf_comm *comm,
             struct hf_form form)
{
    if (root != MPI_PROC_NULL && !type)
        return hf_bad_handle(MPI_ERR_TYPE, "datatype", "MPI_DATATYPE_NULL");
    if (root != MPI_PROC_NULL && hf_buffer_is_bad(buffer, count, type))
        return hf_bad_buffer("buffer", buffer);
    struct hf_team team = hf_schedule_begin(comm, form);
    struct hf_call call = {.collective = HF_CALL_BCAST, .root = root, .data = {buffer, count, type}};
    if (!hf_schedule_reuse(team.schedule, &call))
        (comm->inter ? bcast_across : hf_plan_bcast)(&team, call.data, root);
    return hf_schedule_finish(team.schedule);
}
