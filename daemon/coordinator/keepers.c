#include "daemon/coordinator/keepers.h"

#include "daemon/protocol/directory.h"
#include "daemon/protocol/membership.h"
#include "proto/layout/checkpoint_format.h"

static void add_node(struct hf_runs *members, const struct hf_view *view, uint64_t node)
{
    if (hf_view_has(view, node))
        hf_runs_insert(members, hf_view_serial(view, node), 1);
}

/* Returns a member's weight for rendezvous hashing. The job's keepers are the oldest members, plus those with the
 * highest weights. A weight does not depend on the view, so a new view seldom changes the keepers. */
static uint64_t weight_of(uint64_t job, uint32_t serial)
{
    uint64_t mixed = hf_hash_add(job ^ hf_hash_add(serial, 0), 0);
    return hf_hash_add(mixed ^ mixed >> 32, 0);
}

static void add_keepers(struct hf_runs *members, const struct hf_replicas *set, uint64_t job, const Hf__JobSpec *spec)
{
    const struct hf_view *view = set->cluster->view;
    int oldest = HF_MIN(set->keepers.oldest, view->count);
    for (int place = 0; place < oldest; place++)
        hf_runs_insert(members, view->serials[place], 1);
    /* Pick at least as many keepers as a checkpoint has copies or shards. Only daemons in the job's scope can store
     * those, and the job itself may run on too few nodes. */
    uint64_t holders =
        HF_MAX(spec->checkpoint_copies, (uint64_t)spec->checkpoint_data_shards + spec->checkpoint_parity_shards);
    int picks = HF_MAX(set->keepers.picked, (int)HF_MIN(holders, HF_HOLDER_LIMIT) - oldest);
    for (uint64_t ceiling = UINT64_MAX; picks--;) {
        uint64_t heaviest = 0;
        uint32_t chosen = 0;
        for (int place = oldest; place < view->count; place++) {
            uint64_t weight = weight_of(job, view->serials[place]);
            if (weight < ceiling && weight >= heaviest) {
                heaviest = weight;
                chosen = view->serials[place];
            }
        }
        hf_runs_insert(members, chosen, chosen > 0);
        ceiling = heaviest;
    }
}

static void add_hosts(struct hf_runs *members, const struct hf_view *view, Hf__Host *const *hosts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Hf__Member *node = hf_view_named(view, hosts[i]->name);
        if (node)
            add_node(members, view, node->id);
    }
}

struct hf_runs hf_keepers_found(const struct hf_replicas *set, uint64_t job, const Hf__JobSpec *spec,
                                const Hf__JobCreated *created)
{
    const struct hf_view *view = set->cluster->view;
    struct hf_runs members = {0};
    add_keepers(&members, set, job, spec);
    add_node(&members, view, set->cluster->self);
    add_hosts(&members, view, spec->hosts, spec->n_hosts);
    add_node(&members, view, created->sink);
    for (size_t i = 0; i < created->launch->n_nodes; i++)
        add_node(&members, view, created->launch->nodes[i]);
    return members;
}

struct hf_runs hf_keepers_with_procs(const struct hf_replica *replica)
{
    const Hf__Record *record = replica->record;
    struct hf_runs members = {0};
    HF_EACH_PLACEMENT (placement, record, record->undrained_count ? 0 : UINT32_MAX)
        HF_EACH_RUN (proc, record, placement.first, placement.end)
            if (!proc.state->drained)
                add_node(&members, replica->set->cluster->view, placement.node);
    return members;
}

void hf_keepers_replenish(const struct hf_replica *replica)
{
    struct hf_cluster *cluster = replica->set->cluster;
    const Hf__Record *record = replica->record;
    if (!replica->scope->listing || !hf_cluster_is_coordinator(cluster))
        return;
    struct hf_runs members = hf_keepers_with_procs(replica);
    add_keepers(&members, replica->set, record->id, record->spec);
    if (!record->finished && !record->spec->any_host) {
        Hf__HostList *named = hf_record_hosts(record);
        add_hosts(&members, cluster->view, named->hosts, named->n_hosts);
        hf_message_free(named);
    }
    hf_directory_add(cluster, record->id, members);
    hf_runs_clear(&members);
}

void hf_keepers_take_office(const struct hf_replicas *set)
{
    struct hf_cluster *cluster = set->cluster;
    if (cluster->view && cluster->standing == HF_RUNNING &&
        (hf_cluster_is_coordinator(cluster) || hf_membership_leads(cluster->membership)))
        hf_directory_join_all(cluster);
}
