#include "daemon/place/placement.h"

#include <stdlib.h>

#include "daemon/place/hosts.h"
#include "daemon/place/logical_nodes.h"
#include "daemon/record/snapshots.h"
#include "proto/layout/control_block.h"

/* Each function below that returns text returns an error message, or NULL on success. */

static char *check_launch(const struct hf_placing *placing, const struct hf_hosts *hosts)
{
    uint64_t ranks = 0, slots = 0;
    for (size_t i = 0; i < placing->spec->n_apps; i++) {
        if (!placing->spec->apps[i]->n_argv)
            return hf_format("program %zu has no name", i + 1);
        ranks += placing->spec->apps[i]->ranks;
    }
    for (size_t i = 0; i < placing->hosts->n_hosts; i++) {
        if (!hf_hosts_named(hosts, placing->hosts->hosts[i]->name))
            return hf_format("the cluster has no node called %s", placing->hosts->hosts[i]->name);
        slots += placing->hosts->hosts[i]->slots;
    }
    if (placing->hosts->n_hosts && !slots)
        return hf_format("the hosts have no slots");
    return ranks && ranks <= HF_PROC_LIMIT ? NULL : hf_format("a job has from 1 to %d ranks", HF_PROC_LIMIT);
}

static char *place_launch(const struct hf_placing *placing, struct hf_hosts *hosts, Hf__Launch *launch)
{
    char *problem = check_launch(placing, hosts);
    Hf__Host *const *given = placing->hosts->hosts;
    size_t given_count = placing->hosts->n_hosts, at = 0;
    for (uint32_t app = 0, slots_used = 0; app < placing->spec->n_apps; app++) {
        for (uint32_t left = placing->spec->apps[app]->ranks, count; left && !problem; left -= count) {
            for (; given_count && slots_used == given[at]->slots; slots_used = 0)
                at = (at + 1) % given_count;
            struct hf_host *host = given_count ? hf_hosts_named(hosts, given[at]->name) : hosts->all;
            slots_used += count = given_count ? HF_MIN(left, given[at]->slots - slots_used) : left;
            hf_host_occupy(host, count);
            hf_launch_add(launch, host->node, app, count);
            if (host->mailboxes > HF_MAILBOX_LIMIT)
                problem = hf_format("%s would have more than %d ranks", host->node->name, HF_MAILBOX_LIMIT);
        }
    }
    return problem;
}

static char *place_spawn(const struct hf_placing *placing, struct hf_hosts *hosts, Hf__Launch *launch)
{
    const Hf__Spawn *spawn = placing->request->spawn;
    bool oversubscribes = placing->spec->oversubscribe;
    char *problem = NULL;
    for (uint32_t app = 0; app < spawn->n_apps; app++) {
        for (uint32_t rank = 0; rank < spawn->apps[app]->ranks; rank++) {
            const struct hf_host *host = hf_hosts_choose(hosts, spawn->apps[app], &problem);
            if (!host)
                return problem;
            if (host->used > host->room && (host->drained || !oversubscribes))
                return hf_format("not enough free slots on nodes that are not drained: the spawn found only %u%s",
                                 hf_launch_size(launch), oversubscribes ? "" : "; see --oversubscribe");
            hf_launch_add(launch, host->node, app, 1);
        }
    }
    return NULL;
}

/* The new processes that replace either consecutive ranks of one program on one node (at a restart), or one dead rank
 * (at a repair). */
struct successors {
    struct hf_host *own_host; /* where the old processes ran; NULL if that node is gone */
    uint32_t app, count, staying;
};

static struct successors *list_successors(const struct hf_placing *placing, const struct hf_hosts *hosts, size_t *count)
{
    const Hf__Record *record = placing->record;
    const Hf__Repair *repair = placing->request ? placing->request->repair : NULL;
    const Hf__World *world = hf_record_proc(record, record->world_first).world;
    *count = repair ? repair->n_gone : world->launch->n_ends;
    struct successors *all = hf_allocate(*count * sizeof *all);
    for (size_t i = 0; i < *count; i++) {
        uint32_t id = repair ? repair->gone[i] : world->first + world->launch->ends[i] - 1;
        struct hf_placement before = hf_proc_placement(hf_record_proc(record, id));
        all[i] = (struct successors){.own_host = hf_map_get(&hosts->by_node, before.node),
                                     .app = before.world->launch->apps[before.index],
                                     .count = repair ? 1 : before.end - before.first};
    }
    return all;
}

/* Places the processes of a repair or a restart. Processes that can stay on their old nodes get their slots first, so
 * that processes that must move do not take those slots. */
static char *place_successors(const struct hf_placing *placing, struct hf_hosts *hosts, Hf__Launch *launch)
{
    static const Hf__App anywhere = HF__APP__INIT;
    size_t count;
    struct successors *all = list_successors(placing, hosts, &count);
    for (struct successors *each = all; each < all + count; each++) {
        struct hf_host *own = each->own_host;
        if (!own || own->drained || own->mailboxes >= HF_MAILBOX_LIMIT || (placing->request && own->used >= own->slots))
            continue;
        hf_host_occupy(own, each->staying = HF_MIN(each->count, HF_MAILBOX_LIMIT - own->mailboxes));
    }
    char *problem = NULL;
    for (const struct successors *each = all; each < all + count; each++) {
        if (each->staying)
            hf_launch_add(launch, each->own_host->node, each->app, each->staying);
        for (uint32_t placed = each->staying; placed < each->count && !problem; placed++) {
            const struct hf_host *host = hf_hosts_choose(hosts, &anywhere, &problem);
            if (host)
                hf_launch_add(launch, host->node, each->app, 1);
        }
    }
    free(all);
    return problem;
}

static char *place_again(const struct hf_placing *placing, struct hf_hosts *hosts, Hf__Launch *launch)
{
    char *problem = placing->record ? NULL : check_launch(placing, hosts);
    return problem ? problem : hf_place_logical_nodes(placing, hosts, launch);
}

Hf__Launch *hf_place(const struct hf_placing *placing, char **problem)
{
    const Hf__Record *record = placing->record;
    Hf__Launch *launch = HF_NEW_MESSAGE(Launch, launch, );
    struct hf_hosts hosts;
    hf_hosts_init(&hosts, placing);
    if (placing->request)
        hf_hosts_count_procs(&hosts, record);
    if (record ? !placing->request && hf_snapshots_keep_layout(record) : placing->spec->resume_version)
        *problem = place_again(placing, &hosts, launch);
    else if (!record)
        *problem = place_launch(placing, &hosts, launch);
    else if (placing->request && placing->request->body_case == HF__JOB_REQUEST__BODY_SPAWN)
        *problem = place_spawn(placing, &hosts, launch);
    else
        *problem = place_successors(placing, &hosts, launch);
    if (!*problem && record && record->proc_count + hf_launch_size(launch) > HF_PROC_LIMIT)
        *problem = hf_format("a job can start at most %d processes in its life", HF_PROC_LIMIT);
    hf_hosts_clear(&hosts);
    if (*problem)
        hf_message_free(launch);
    return *problem ? NULL : launch;
}

uint64_t *hf_place_live_hosts(const Hf__Record *record, const struct hf_view *view, size_t *count)
{
    Hf__HostList *given = hf_record_hosts(record);
    struct hf_hosts hosts;
    hf_hosts_init(&hosts, &(struct hf_placing){.view = view, .spec = record->spec, .hosts = given});
    uint64_t *nodes = hf_reallocate(NULL, *count = hosts.count, sizeof *nodes);
    for (size_t i = 0; i < hosts.count; i++)
        nodes[i] = hosts.all[i].node->id;
    hf_hosts_clear(&hosts);
    hf_message_free(given);
    return nodes;
}
