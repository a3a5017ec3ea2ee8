#include "daemon/place/slots.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/cluster/nodes.h"
#include "daemon/place/allotment.h"
#include "daemon/ranks/shutdown.h"
#include "proto/base/procs.h"

struct host {
    Hf__Member *node;
    uint64_t slots, used;
    uint64_t room; /* the slots that other jobs leave it */
    uint32_t mailboxes, max_slots;
    bool drained;
};

/* The job's live hosts, in the order in which they were given. */
struct hosts {
    struct host *all;
    size_t count;
    struct hf_map by_node;
};

static struct host *add_slots(struct hosts *hosts, Hf__Member *node, uint32_t slots)
{
    struct host *host = hf_map_get(&hosts->by_node, node->id);
    if (!host) {
        host = &hosts->all[hosts->count++];
        host->node = node;
        hf_map_put(&hosts->by_node, node->id, host);
    }
    host->slots += slots;
    return host;
}

static struct hosts empty_hosts(const struct hf_job *job)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    struct hosts hosts = {.all = hf_allocate((size_t)view->count * sizeof *hosts.all)};
    if (!job->spec->n_hosts)
        add_slots(&hosts, view->members[0], 1);
    for (size_t i = 0; i < job->spec->n_hosts; i++)
        for (int k = 0; k < view->count; k++)
            if (!strcmp(view->members[k]->name, job->spec->hosts[i]->name))
                add_slots(&hosts, view->members[k], job->spec->hosts[i]->slots)->max_slots =
                    job->spec->hosts[i]->max_slots;
    for (int k = 0; job->spec->any_host && k < view->count; k++)
        add_slots(&hosts, view->members[k], 0);
    return hosts;
}

static struct hosts offered_hosts(const struct hf_job *job)
{
    struct hosts hosts = empty_hosts(job);
    uint32_t *used = hf_daemon.is_standing ? hf_slots_in_use(job) : NULL;
    for (struct host *host = hosts.all; host < hosts.all + hosts.count; host++) {
        uint32_t slots = host->node->slots, place = (uint32_t)hf_view_index(hf_daemon.cluster->view, host->node->id);
        host->drained = hf_nodes_is_drained(host->node) || hf_shutdown_is_noted(host->node->id);
        host->room = host->drained ? 0 : used ? slots - HF_MIN(used[place], slots) : UINT32_MAX;
        host->slots = HF_MIN(job->spec->any_host ? slots : host->slots, host->room);
    }
    free(used);
    return hosts;
}

static struct hosts occupied_hosts(const struct hf_job *job)
{
    struct hosts hosts = offered_hosts(job);
    for (uint32_t id = job->world->first; id < job->proc_count; id++) {
        const struct hf_proc *proc = job->procs[id];
        struct host *host = hf_map_get(&hosts.by_node, hf_proc_node(proc));
        if (host) {
            host->mailboxes += !proc->exited;
            host->used += hf_proc_holds_slot(proc);
        }
    }
    return hosts;
}

static void free_hosts(struct hosts *hosts)
{
    hf_map_clear(&hosts->by_node);
    free(hosts->all);
}

uint64_t *hf_slots_live_hosts(const struct hf_job *job, size_t *count)
{
    struct hosts hosts = empty_hosts(job);
    uint64_t *nodes = NULL;
    for (*count = 0; *count < hosts.count;) {
        uint64_t node = hosts.all[*count].node->id;
        *HF_APPEND(nodes, *count) = node;
    }
    free_hosts(&hosts);
    return nodes;
}

static bool is_allowed(const struct host *host, const Hf__App *app)
{
    for (size_t i = 0; i < app->n_hosts; i++)
        if (!strcasecmp(app->hosts[i], host->node->name))
            return true;
    return !app->n_hosts;
}

static struct host *occupy(struct host *host)
{
    host->used++;
    host->mailboxes++;
    return host;
}

static bool is_better(const struct host *host, const struct host *other)
{
    if (host->drained != other->drained)
        return other->drained;
    if ((host->used < host->room) != (other->used < other->room))
        return host->used < host->room;
    return host->slots || other->slots ? (host->used + 1) * other->slots < (other->used + 1) * host->slots
                                       : host->used < other->used;
}

static struct host *choose(struct hosts *hosts, const Hf__App *app, char **problem)
{
    struct host *best = NULL;
    bool any = false, limited = false;
    for (struct host *host = hosts->all; host < hosts->all + hosts->count; host++) {
        if (!is_allowed(host, app))
            continue;
        any = true;
        bool is_at_limit = host->max_slots && host->used >= host->max_slots;
        limited |= is_at_limit;
        if (is_at_limit || host->mailboxes >= HF_MAILBOX_LIMIT)
            continue;
        if (host->used < host->slots)
            return occupy(host);
        if (!best || is_better(host, best))
            best = host;
    }
    if (best)
        return occupy(best);
    if (limited)
        *problem = hf_format("the job's hosts have as many processes as max_slots or NOOVERSUBSCRIBE allows");
    else if (any)
        *problem = hf_format("a job can have at most %d processes on a node", HF_MAILBOX_LIMIT);
    else if (app->n_hosts)
        *problem = hf_format("%s is not a live host of this job", app->hosts[0]);
    else
        *problem = hf_format("none of the job's hosts is left");
    return NULL;
}

static Hf__Launch *add_launch(Hf__Decision *decision)
{
    return *HF_APPEND(decision->launches, decision->n_launches) = HF_NEW_MESSAGE(Launch, launch, );
}

static void add_process(Hf__Launch *launch, const struct host *host, uint32_t app)
{
    Hf__Placement *last = launch->n_placements ? launch->placements[launch->n_placements - 1] : NULL;
    if (last && last->node->id == host->node->id && last->app == app)
        last->count++;
    else
        *HF_APPEND(launch->placements, launch->n_placements) =
            hf_message_copy(HF_MESSAGE(Placement, placement, .node = host->node, .app = app, .count = 1));
}

static char *conclude(const struct hf_job *job, struct hosts *hosts, Hf__Decision *decision, uint64_t count,
                      char *problem)
{
    if (!problem && job->proc_count + count > HF_PROC_LIMIT)
        problem = hf_format("a job can start at most %d processes in its life", HF_PROC_LIMIT);
    while (problem && decision->n_launches)
        hf_message_free(decision->launches[--decision->n_launches]);
    free_hosts(hosts);
    return problem;
}

char *hf_slots_for_spawn(const struct hf_job *job, const Hf__Spawn *spawn, Hf__Decision *decision)
{
    struct hosts hosts = occupied_hosts(job);
    Hf__Launch *launch = add_launch(decision);
    char *problem = NULL;
    uint64_t count = 0;
    for (uint32_t app = 0; app < spawn->n_apps; app++) {
        for (uint32_t rank = 0; rank < spawn->apps[app]->ranks && !problem; rank++, count++) {
            const struct host *host = choose(&hosts, spawn->apps[app], &problem);
            if (host && host->used > host->room && (host->drained || !job->spec->oversubscribe))
                problem =
                    hf_format("not enough free slots on nodes that are not drained: the spawn found only %" PRIu64 "%s",
                              count, job->spec->oversubscribe ? "" : "; see --oversubscribe");
            else if (host)
                add_process(launch, host, app);
        }
    }
    return conclude(job, &hosts, decision, count, problem);
}

/* Those that can stay are placed first, so that no other takes their slots. */
static char *replace(const struct hf_job *job, struct hf_proc *const *procs, size_t count, bool restart,
                     Hf__Decision *decision)
{
    struct hosts hosts = restart ? offered_hosts(job) : occupied_hosts(job);
    const struct host **chosen = hf_allocate(count * sizeof *chosen);
    for (size_t i = 0; i < count; i++) {
        struct host *own = hf_map_get(&hosts.by_node, hf_proc_node(procs[i]));
        if (own && !own->drained && own->mailboxes < HF_MAILBOX_LIMIT && (restart || own->used < own->slots))
            chosen[i] = occupy(own);
    }
    char *problem = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!chosen[i] && !(chosen[i] = choose(&hosts, HF_MESSAGE(App, app, ), &problem)))
            break;
        add_process(restart && i ? decision->launches[0] : add_launch(decision), chosen[i], procs[i]->placement->app);
    }
    free(chosen);
    return conclude(job, &hosts, decision, count, problem);
}

char *hf_slots_for_repair(const struct hf_job *job, const Hf__Repair *repair, Hf__Decision *decision)
{
    struct hf_proc **procs = hf_allocate(repair->n_gone * sizeof *procs);
    for (size_t i = 0; i < repair->n_gone; i++)
        procs[i] = job->procs[repair->gone[i]];
    char *problem = replace(job, procs, repair->n_gone, false, decision);
    free(procs);
    return problem;
}

char *hf_slots_for_restart(const struct hf_job *job, Hf__Decision *decision)
{
    return replace(job, job->procs + job->world->first, job->world->size, true, decision);
}
