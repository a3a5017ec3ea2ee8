#include "daemon/place/hosts.h"

#include <stdlib.h>
#include <strings.h>

#include "proto/layout/control_block.h"
#include "proto/wire/policy.h"

static struct hf_host *add_slots(struct hf_hosts *hosts, const Hf__Member *node, uint32_t slots)
{
    struct hf_host *host = hf_map_get(&hosts->by_node, node->id);
    if (!host) {
        host = &hosts->all[hosts->count++];
        host->node = node;
        hf_map_put(&hosts->by_node, node->id, host);
    }
    host->slots += slots;
    return host;
}

struct hf_host *hf_hosts_named(const struct hf_hosts *hosts, const char *name)
{
    const Hf__Member *member = hf_view_named(hosts->view, name);
    return member ? hf_map_get(&hosts->by_node, member->id) : NULL;
}

void hf_hosts_init(struct hf_hosts *hosts, const struct hf_placing *placing)
{
    const struct hf_view *view = placing->view;
    const Hf__HostList *given = placing->hosts;
    *hosts = (struct hf_hosts){.view = view, .all = hf_allocate((size_t)view->count * sizeof *hosts->all)};
    if (!given->n_hosts)
        add_slots(hosts, view->members[0], 1);
    for (size_t i = 0; i < given->n_hosts; i++) {
        const Hf__Member *node = hf_view_named(view, given->hosts[i]->name);
        if (node && !hf_spec_excludes(placing->spec, node->name))
            add_slots(hosts, node, given->hosts[i]->slots)->max_slots = given->hosts[i]->max_slots;
    }
    for (int i = 0; placing->spec->any_host && i < view->count; i++)
        if (!hf_spec_excludes(placing->spec, view->members[i]->name))
            add_slots(hosts, view->members[i], 0);
    for (struct hf_host *host = hosts->all; placing->rooms && host < hosts->all + hosts->count; host++) {
        struct hf_node_room room = placing->rooms[hf_view_index(view, host->node->id)];
        host->drained = room.drained;
        host->room = room.drained ? 0 : room.slots;
        host->slots = HF_MIN(placing->spec->any_host ? host->node->slots : host->slots, host->room);
    }
}

void hf_hosts_clear(struct hf_hosts *hosts)
{
    hf_map_clear(&hosts->by_node);
    free(hosts->all);
    free(hosts->candidates);
}

void hf_hosts_count_procs(struct hf_hosts *hosts, const Hf__Record *record)
{
    HF_EACH_PLACEMENT (placement, record, record->world_first) {
        struct hf_host *host = hf_map_get(&hosts->by_node, placement.node);
        HF_EACH_RUN (proc, record, placement.first, host ? placement.end : 0) {
            host->mailboxes += proc.state->exited ? 0 : proc.count;
            host->used += hf_proc_holds_slot(proc) ? proc.count : 0;
        }
    }
}

void hf_host_occupy(struct hf_host *host, uint32_t count)
{
    host->used += count;
    host->mailboxes += count;
}

static bool is_allowed(const struct hf_host *host, const Hf__App *app)
{
    for (size_t i = 0; i < app->n_hosts; i++)
        if (!strcasecmp(app->hosts[i], host->node->name))
            return true;
    return !app->n_hosts;
}

static bool is_at_max_slots(const struct hf_host *host)
{
    return host->max_slots && host->used >= host->max_slots;
}

static bool is_full(const struct hf_host *host)
{
    return is_at_max_slots(host) || host->mailboxes >= HF_MAILBOX_LIMIT;
}

static bool is_better(const struct hf_host *host, const struct hf_host *other)
{
    if (host->used < host->slots || other->used < other->slots)
        return host->used < host->slots && (other->used >= other->slots || host < other);
    if (host->drained != other->drained)
        return other->drained;
    if ((host->used < host->room) != (other->used < other->room))
        return host->used < host->room;
    /* Compare the loads, (used + 1) / slots, by cross-multiplying. */
    bool has_slots = host->slots || other->slots;
    uint64_t own = has_slots ? (host->used + 1) * other->slots : host->used;
    uint64_t theirs = has_slots ? (other->used + 1) * host->slots : other->used;
    return own != theirs ? own < theirs : host < other;
}

static void sift_down(struct hf_hosts *hosts, size_t at)
{
    struct hf_host **heap = hosts->candidates;
    for (size_t child; (child = 2 * at + 1) < hosts->candidate_count; at = child) {
        child += child + 1 < hosts->candidate_count && is_better(heap[child + 1], heap[child]);
        if (!is_better(heap[child], heap[at]))
            break;
        struct hf_host *worse = heap[at];
        heap[at] = heap[child];
        heap[child] = worse;
    }
}

static void list_candidates(struct hf_hosts *hosts, const Hf__App *app)
{
    hosts->app = app;
    hosts->candidates = hf_reallocate(hosts->candidates, hosts->count, sizeof *hosts->candidates);
    hosts->candidate_count = 0;
    for (struct hf_host *host = hosts->all; host < hosts->all + hosts->count; host++)
        if (is_allowed(host, app) && !is_full(host))
            hosts->candidates[hosts->candidate_count++] = host;
    for (size_t at = hosts->candidate_count / 2; at--;)
        sift_down(hosts, at);
}

static char *describe_shortage(const struct hf_hosts *hosts, const Hf__App *app)
{
    bool any = false;
    for (const struct hf_host *host = hosts->all; host < hosts->all + hosts->count; host++) {
        if (is_allowed(host, app) && is_at_max_slots(host))
            return hf_format("the job's hosts have as many processes as max_slots or NOOVERSUBSCRIBE allows");
        any |= is_allowed(host, app);
    }
    if (any)
        return hf_format("a job can have at most %d processes on a node", HF_MAILBOX_LIMIT);
    return app->n_hosts ? hf_format("%s is not a live host of this job", app->hosts[0])
                        : hf_format("none of the job's hosts is left");
}

const struct hf_host *hf_hosts_choose(struct hf_hosts *hosts, const Hf__App *app, char **problem)
{
    if (app != hosts->app)
        list_candidates(hosts, app);
    if (!hosts->candidate_count) {
        *problem = describe_shortage(hosts, app);
        return NULL;
    }
    struct hf_host *best = hosts->candidates[0];
    hf_host_occupy(best, 1);
    if (is_full(best))
        hosts->candidates[0] = hosts->candidates[--hosts->candidate_count];
    sift_down(hosts, 0);
    return best;
}
