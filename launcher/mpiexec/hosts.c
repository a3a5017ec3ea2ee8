#include "launcher/mpiexec/hosts.h"

#include <ifaddrs.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "launcher/mpiexec/allocation.h"
#include "launcher/mpiexec/programs.h"
#include "launcher/mpiexec/slurm.h"
#include "proto/base/map.h"
#include "proto/base/procs.h"
#include "proto/layout/control_block.h"
#include "proto/loop/agent.h"
#include "proto/loop/machine.h"
#include "proto/wire/socket.h"

/* A host list from which one or more programs take slots. `used[i]` counts the slots taken from entry i. */
struct pool {
    struct hf_host_list *list;
    uint32_t *used;
    size_t next;
};

/* The job's slots, listed in the order in which ranks fill them. */
struct plan {
    struct hf_host_list list;
    struct hf_map slots_by_name; /* each host's number of slots so far, cast to a pointer */
};

const char *hf_host_own_name(void)
{
    static char name[HOST_NAME_MAX + 1] = "localhost";
    gethostname(name, sizeof name - 1);
    return name;
}

static bool is_own_address(const char *name)
{
    union hf_address address;
    struct ifaddrs *interfaces;
    if (!hf_address_parse(&address, name, 0) || getifaddrs(&interfaces))
        return false;
    char wanted[INET6_ADDRSTRLEN], own[INET6_ADDRSTRLEN];
    hf_address_format(&address, wanted);
    bool found = !strcmp(wanted, "127.0.0.1") || !strcmp(wanted, "::1");
    for (const struct ifaddrs *each = interfaces; each && !found; each = each->ifa_next) {
        if (each->ifa_addr && each->ifa_addr->sa_family == address.any.sa_family) {
            hf_address_format((const void *)each->ifa_addr, own);
            found = !strcmp(own, wanted);
        }
    }
    freeifaddrs(interfaces);
    return found;
}

bool hf_host_is_local(const char *name)
{
    const char *own = hf_host_own_name(), *in_slurm = hf_slurm_own_name();
    size_t length = strcspn(own, ".");
    bool same_short_name =
        strcspn(name, ".") == length && !strncasecmp(name, own, length) && (!name[length] || !own[length]);
    return same_short_name || !strcasecmp(name, own) || !strcasecmp(name, "localhost") ||
           (in_slurm && !strcasecmp(name, in_slurm)) || is_own_address(name);
}

static bool has_own_hosts(const struct hf_options *options, size_t program)
{
    return program && options->programs[program].hosts.count;
}

static bool is_pinned(const struct hf_options *options)
{
    for (size_t i = 0; i < options->spec.n_apps; i++)
        if (has_own_hosts(options, i))
            return true;
    return options->rank_file;
}

static bool has_limits(const struct hf_options *options)
{
    for (size_t i = 0; i < options->spec.n_apps; i++)
        for (size_t k = 0; k < options->programs[i].hosts.count; k++)
            if (options->programs[i].hosts.hosts[k]->max_slots)
                return true;
    return false;
}

static void choose_hosts(struct hf_options *options)
{
    struct hf_host_list *common = &options->programs[0].hosts, allocation = {0};
    for (uint32_t i = 0; i < options->virtual_nodes; i++) {
        char *name = hf_format("node%u", i);
        hf_host_list_append(common, name, 0);
        free(name);
    }
    if (!options->virtual_nodes)
        allocation = hf_slurm_allocation();
    if (allocation.count && !options->agent)
        options->agent = HF_SLURM_AGENT;
    if (!allocation.count && !common->count)
        allocation = hf_batch_allocation();
    if (allocation.count && !common->count) {
        *common = allocation;
        return;
    }
    hf_host_list_clear(&allocation);
    if (!common->count)
        hf_host_list_append(common, hf_host_own_name(),
                            HF_MAX(hf_processor_count() / HF_MAX(options->affinity.width, 1), 1));
}

/* Merges the entries for each host into one, adding up their slots. */
static void merge_mentions(struct hf_host_list *list)
{
    struct hf_map first = {0};
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        Hf__Host *host = list->hosts[i], *earlier = hf_map_get(&first, (uintptr_t)host->name);
        if (earlier) {
            earlier->slots += host->slots;
            free(host);
        } else {
            hf_map_put(&first, (uintptr_t)host->name, list->hosts[kept++] = host);
        }
    }
    list->count = kept;
    hf_map_clear(&first);
}

/* Sets and returns the program's number of ranks. Without -n, a program gets all `room` slots if it is the job's only
 * program (`alone`), and otherwise one rank. */
static uint64_t count_ranks(const struct hf_program *program, uint64_t room, bool alone)
{
    Hf__App *app = program->app;
    uint32_t most = (uint32_t)HF_MIN(room, HF_PROC_LIMIT);
    if (program->soft_counts &&
        !(app->ranks = hf_soft_count(program->soft_counts, app->ranks ? HF_MIN(app->ranks, most) : most)))
        hf_usage_error("none of the counts %s fits the %u slots", program->soft_counts, most);
    if (!app->ranks)
        app->ranks = alone ? most : 1;
    return app->ranks;
}

/* Decides the number of slots of each host in the host list of program number `owner`, and the number of ranks of each
 * program that uses this list. Returns the total number of those ranks. */
static uint64_t settle(struct hf_options *options, size_t owner)
{
    struct hf_host_list *list = &options->programs[owner].hosts;
    if (options->no_oversubscribe)
        hf_host_list_limit_to_slots(list, HF_MAX(options->ranks_per_node, 1));
    if (options->ranks_per_node)
        merge_mentions(list);
    uint64_t slots = 0, uncounted = 0, ranks = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->hosts[i]->max_slots && options->ranks_per_node > list->hosts[i]->max_slots)
            hf_usage_error("%u ranks are to go on each host, but %s takes at most %u", options->ranks_per_node,
                           list->hosts[i]->name, list->hosts[i]->max_slots);
        if (options->ranks_per_node)
            list->hosts[i]->slots = options->ranks_per_node;
        slots += list->hosts[i]->slots;
        uncounted += !list->hosts[i]->slots;
    }
    for (size_t i = 0; i < options->spec.n_apps; i++)
        if (owner ? i == owner : !has_own_hosts(options, i))
            ranks += count_ranks(&options->programs[i], slots + uncounted - HF_MIN(ranks, slots + uncounted),
                                 options->spec.n_apps == 1);
    uint64_t unplaced = ranks > slots ? ranks - slots : 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->hosts[i]->slots)
            continue;
        uint64_t share = (unplaced + uncounted - 1) / uncounted;
        list->hosts[i]->slots = (uint32_t)HF_MAX(share, 1);
        unplaced -= share;
        uncounted--;
    }
    return ranks;
}

/* Appends up to `slots` slots of `host` to the plan, within its max_slots. Returns how many were added. */
static uint32_t add_slots(struct plan *plan, const Hf__Host *host, uint32_t slots)
{
    struct hf_host_list *list = &plan->list;
    uintptr_t before = (uintptr_t)hf_map_get(&plan->slots_by_name, (uintptr_t)host->name);
    if (host->max_slots)
        slots = HF_MIN(slots, host->max_slots - (uint32_t)HF_MIN(before, host->max_slots));
    if (!slots)
        return 0;
    hf_map_put(&plan->slots_by_name, (uintptr_t)host->name, (void *)(before + slots));
    if (list->count && list->hosts[list->count - 1]->name == host->name)
        list->hosts[list->count - 1]->slots += slots;
    else
        hf_host_list_append(list, host->name, slots)->max_slots = host->max_slots;
    return slots;
}

/* Takes a free slot from `pool` for each of `ranks` ranks, and appends those slots to `plan`. Returns how many ranks
 * found no slot. */
static uint32_t deal(struct pool *pool, uint32_t ranks, bool by_node, struct plan *plan)
{
    for (size_t full = 0; ranks && full < pool->list->count;) {
        const Hf__Host *host = pool->list->hosts[pool->next];
        uint32_t count = add_slots(plan, host, HF_MIN(by_node ? 1 : ranks, host->slots - pool->used[pool->next]));
        ranks -= count;
        pool->used[pool->next] += count;
        full = count ? 0 : full + 1;
        if (!count || by_node)
            pool->next = (pool->next + 1) % pool->list->count;
    }
    return ranks;
}

/* Assigns all of a program's ranks, oversubscribing from the first host again whenever the slots run out. */
static void deal_all(const struct hf_options *options, struct pool *pool, const Hf__App *app, struct plan *plan)
{
    for (uint32_t left = deal(pool, app->ranks, options->by_node, plan); left;) {
        memset(pool->used, 0, pool->list->count * sizeof *pool->used);
        pool->next = 0;
        uint32_t before = left;
        left = deal(pool, left, options->by_node, plan);
        if (left == before)
            hf_usage_error("not enough slots: %s for %u of the %u ranks of %s",
                           options->no_oversubscribe ? "with NOOVERSUBSCRIBE, the hosts have room"
                                                     : "the hosts' max_slots leave room",
                           app->ranks - left, app->ranks, app->argv[0]);
    }
}

/* Builds the host list that is sent to the daemons. The daemons always fill a list's slots in order, so the order of
 * the entries has to express the requested mapping: a,b,a,b for a mapping by node. Unused slots come last. */
static struct hf_host_list write_out(struct hf_options *options)
{
    size_t count = options->spec.n_apps;
    struct pool *pools = hf_allocate(count * sizeof *pools);
    struct plan plan = {0};
    for (size_t i = 0; i < count; i++) {
        struct hf_host_list *list = pools[i].list = &options->programs[i].hosts;
        if (options->by_node)
            merge_mentions(list);
        pools[i].used = hf_allocate(list->count * sizeof *pools[i].used);
        deal_all(options, &pools[list->count ? i : 0], options->programs[i].app, &plan);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < pools[i].list->count; k++)
            add_slots(&plan, pools[i].list->hosts[k], pools[i].list->hosts[k]->slots - pools[i].used[k]);
        free(pools[i].used);
    }
    free(pools);
    hf_map_clear(&plan.slots_by_name);
    return plan.list;
}

static void check_index(const char *option, const char *what, uint32_t index, uint64_t count)
{
    if (index >= count)
        hf_usage_error("%s names %s %u, but the last %s is %llu", option, what, index, what,
                       (unsigned long long)count - 1);
}

/* Converts the node number of --inject, which counts through the host lists as the user gave them, to the index in
 * spec.hosts by which the daemons know that host. */
static uint32_t find_in_plan(const struct hf_options *options, uint32_t index)
{
    uint64_t listed = 0;
    for (size_t i = 0; i < options->spec.n_apps; i++) {
        const struct hf_host_list *list = &options->programs[i].hosts;
        for (uint32_t at = 0; index - listed < list->count && at < options->spec.n_hosts; at++)
            if (options->spec.hosts[at]->name == list->hosts[index - listed]->name)
                return at;
        listed += list->count;
    }
    check_index("--inject", "node", index, listed);
    return index;
}

void hf_hosts_plan(struct hf_options *options)
{
    Hf__JobSpec *spec = &options->spec;
    choose_hosts(options);
    uint64_t ranks = 0;
    for (size_t i = 0; i < spec->n_apps; i++)
        ranks += options->programs[i].hosts.count ? settle(options, i) : 0;
    if (ranks > HF_PROC_LIMIT)
        hf_usage_error("a job has at most %d ranks", HF_PROC_LIMIT);
    bool in_order = !options->by_node && !is_pinned(options) && !has_limits(options);
    struct hf_host_list plan = in_order ? options->programs[0].hosts : write_out(options);
    spec->hosts = plan.hosts;
    spec->n_hosts = plan.count;
    check_index("--stdin", "rank", spec->input_rank, ranks);
    for (size_t i = 0; i < spec->n_injections; i++) {
        Hf__Injection *injection = spec->injections[i];
        if (injection->node)
            injection->index = find_in_plan(options, injection->index);
        else
            check_index("--inject", "rank", injection->index, ranks);
    }
}

bool hf_hosts_can_spare(const struct hf_options *options, bool (*is_missing)(const char *name))
{
    int64_t spare = 0;
    for (size_t i = 0; i < options->spec.n_hosts; i++)
        spare += is_missing(options->spec.hosts[i]->name) ? 0 : options->spec.hosts[i]->slots;
    for (size_t i = 0; i < options->spec.n_apps; i++)
        spare -= options->spec.apps[i]->ranks;
    return spare >= 0 && !is_pinned(options);
}

void hf_hosts_drop(struct hf_options *options, bool (*is_missing)(const char *name))
{
    Hf__JobSpec *spec = &options->spec;
    size_t kept = 0;
    for (size_t i = 0; i < spec->n_hosts; i++) {
        bool missing = is_missing(spec->hosts[i]->name);
        for (size_t k = spec->n_injections; missing && k--;) {
            Hf__Injection *injection = spec->injections[k];
            if (injection->node && injection->index == kept)
                spec->injections[k] = spec->injections[--spec->n_injections];
            else
                injection->index -= injection->node && injection->index > kept;
        }
        if (!missing)
            spec->hosts[kept++] = spec->hosts[i];
    }
    spec->n_hosts = kept;
}
