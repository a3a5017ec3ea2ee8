#include "daemon/admission/allotment.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/admission/submission.h"
#include "daemon/cluster/nodes.h"
#include "daemon/ranks/shutdown.h"
#include "proto/base/procs.h"
#include "proto/wire/policy.h"

enum { LISTED_NODE_LIMIT = 8 };

/* One entry in a job's list of hosts. A node may have several. */
struct offer {
    const struct hf_node *node;
    int place;               /* the node's index in the view; HF_NOT_A_MEMBER if it takes no ranks */
    uint32_t asked, granted; /* the slots that the job asks for on the node, and how many of them are free */
    uint32_t ranks, max_slots;
};

struct offers {
    struct offer *all;
    size_t count;
    uint32_t *used;
    uint64_t granted;
};

static int place_of(const struct hf_node *node)
{
    return node ? hf_view_index(hf_daemon.cluster->view, node->member->id) : HF_NOT_A_MEMBER;
}

static void count_reserved(void *data, HF_UNUSED const Hf__Claim *claim, const Hf__Grant *grant)
{
    uint32_t *used = data, left = grant->ranks;
    for (size_t i = 0; left && i < grant->n_hosts; i++) {
        uint32_t count = HF_MIN(left, grant->hosts[i]->slots);
        int place = place_of(hf_nodes_find(grant->hosts[i]->name));
        if (place != HF_NOT_A_MEMBER)
            used[place] += count;
        left -= count;
    }
}

/* Returns, for each member of the view, how many slots jobs use there or have been granted but do not use yet. Leaves
 * out the job `except` and those in `gone`, which may both be NULL. The caller frees the array. */
static uint32_t *count_slots_in_use(const struct hf_job *except, const struct hf_map *gone)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    uint32_t *used = hf_allocate((size_t)view->count * sizeof *used);
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        const Hf__Record *record = job->record;
        bool is_left_out = job == except || (gone && hf_map_get(gone, job->id));
        HF_EACH_PLACEMENT (placement, record, is_left_out ? UINT32_MAX : record->world_first) {
            int place = hf_view_index(view, placement.node);
            bool will_restart =
                record->restarting && !record->ending && !record->is_parked && !placement.world->request;
            HF_EACH_RUN (proc, record, placement.first, place == HF_NOT_A_MEMBER ? 0 : placement.end)
                used[place] += hf_proc_holds_slot(proc) || will_restart ? proc.count : 0;
        }
    }
    hf_submissions_each_grant(count_reserved, used);
    return used;
}

static struct hf_node_room *rooms_without(const struct hf_job *job, const struct hf_map *gone)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    struct hf_node_room *rooms = hf_allocate((size_t)view->count * sizeof *rooms);
    uint32_t *used = hf_daemon.is_standing ? count_slots_in_use(job, gone) : NULL;
    for (int place = 0; place < view->count; place++) {
        const Hf__Member *node = view->members[place];
        uint32_t slots = hf_nodes_slots(node);
        rooms[place].slots = used ? slots - HF_MIN(used[place], slots) : UINT32_MAX;
        rooms[place].drained = hf_nodes_is_drained(node) || hf_shutdown_is_noted(node->id);
    }
    free(used);
    return rooms;
}

struct hf_node_room *hf_rooms_for(const struct hf_job *job)
{
    return rooms_without(job, NULL);
}

bool hf_allot_has_room_to_restart(const struct hf_job *job, const struct hf_map *gone)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    Hf__HostList *hosts = hf_record_hosts(job->record);
    struct hf_node_room *rooms = rooms_without(job, gone);
    char *problem;
    Hf__Launch *launch = hf_place(&(struct hf_placing){view, job->spec, hosts, job->record, rooms, NULL}, &problem);
    bool fits = launch, is_idle = launch;
    for (int place = 0; place < view->count; place++)
        is_idle &= rooms[place].slots == hf_nodes_slots(view->members[place]);
    for (uint32_t i = 0, first = 0; fits && i < launch->n_ends; first = launch->ends[i++]) {
        struct hf_node_room *room = &rooms[hf_view_index(view, launch->nodes[i])];
        fits = !room->drained && launch->ends[i] - first <= room->slots;
        room->slots -= launch->ends[i] - first;
    }
    fits |= is_idle || (launch && job->spec->oversubscribe);
    hf_message_free(launch);
    hf_message_free(hosts);
    free(problem);
    free(rooms);
    return fits;
}

static bool takes_ranks(const struct hf_node *node)
{
    return node->state == HF_NODE_UP && !hf_shutdown_is_noted(node->member->id);
}

static uint32_t free_slots(const struct hf_node *node, const uint32_t *used)
{
    int place = takes_ranks(node) ? place_of(node) : HF_NOT_A_MEMBER;
    return place == HF_NOT_A_MEMBER ? 0 : node->member->slots - HF_MIN(used[place], node->member->slots);
}

static struct offer *add_offer(struct offers *offers, uint32_t *taken, const struct hf_node *node, uint32_t asked)
{
    struct offer offer = {node, takes_ranks(node) ? place_of(node) : HF_NOT_A_MEMBER, asked, 0, 0, 0};
    offers->granted += offer.granted = HF_MIN(asked, free_slots(node, taken));
    if (offer.granted)
        taken[offer.place] += offer.granted;
    *HF_APPEND(offers->all, offers->count) = offer;
    return &offers->all[offers->count - 1];
}

static void gather(struct offers *offers, const Hf__JobSpec *spec)
{
    uint32_t *taken = hf_duplicate(offers->used, (size_t)hf_daemon.cluster->view->count * sizeof *taken);
    for (size_t i = 0; !spec->n_hosts && i < hf_nodes_count(); i++) {
        const struct hf_node *node = hf_nodes_at(i);
        if (hf_spec_excludes(spec, node->member->name))
            continue;
        struct offer *offer =
            add_offer(offers, taken, node, spec->ranks_per_node ? spec->ranks_per_node : node->member->slots);
        /* --ppn asks for exactly that many ranks on each host, so a host with fewer free slots gets none. */
        if (spec->ranks_per_node && offer->granted < offer->asked) {
            offers->granted -= offer->granted;
            offer->granted = 0;
        }
    }
    for (size_t i = 0; i < spec->n_hosts; i++) {
        const struct hf_node *node = hf_nodes_find(spec->hosts[i]->name);
        if (!hf_spec_excludes(spec, node->member->name))
            add_offer(offers, taken, node, spec->hosts[i]->slots)->max_slots = spec->hosts[i]->max_slots;
    }
    free(taken);
}

char *hf_allot_check_names(const Hf__JobSpec *spec)
{
    for (size_t i = 0; i < spec->n_hosts + spec->n_excluded; i++) {
        const char *name = i < spec->n_hosts ? spec->hosts[i]->name : spec->excluded[i - spec->n_hosts];
        if (!hf_nodes_find(name))
            return hf_format("the cluster has no node called %.255s", name);
    }
    return NULL;
}

uint64_t hf_slots_free(void)
{
    uint32_t *used = count_slots_in_use(NULL, NULL);
    uint64_t slots = 0;
    for (size_t i = 0; i < hf_nodes_count(); i++)
        slots += free_slots(hf_nodes_at(i), used);
    free(used);
    return slots;
}

uint64_t hf_slots_on_offer(const Hf__JobSpec *spec, bool ever)
{
    struct hf_map asked = {0};
    uint64_t sum = 0;
    for (size_t i = 0; i < (spec->n_hosts ? spec->n_hosts : hf_nodes_count()); i++) {
        const struct hf_node *node = spec->n_hosts ? hf_nodes_find(spec->hosts[i]->name) : hf_nodes_at(i);
        if (!node || !(ever || takes_ranks(node)) || hf_spec_excludes(spec, node->member->name))
            continue;
        uint32_t slots = node->member->slots, each = spec->ranks_per_node;
        if (spec->n_hosts) {
            uintptr_t before = (uintptr_t)hf_map_get(&asked, (uintptr_t)node);
            slots = HF_MIN(slots - (uint32_t)before, spec->hosts[i]->slots);
            if (slots)
                hf_map_put(&asked, (uintptr_t)node, (void *)(before + slots));
        }
        sum += spec->n_hosts || !each ? slots : each * (each <= slots);
    }
    hf_map_clear(&asked);
    return sum;
}

struct user_slots {
    uint32_t uid;
    uint64_t slots;
};

static void add_if_users(void *data, const Hf__Claim *claim, const Hf__Grant *grant)
{
    struct user_slots *sum = data;
    sum->slots += claim->uid == sum->uid ? grant->ranks : 0;
}

uint64_t hf_slots_reserved_by(uint32_t uid)
{
    struct user_slots sum = {uid, 0};
    hf_submissions_each_grant(add_if_users, &sum);
    return sum.slots;
}

static bool is_first_mention(const struct offers *offers, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (offers->all[i].node == offers->all[index].node)
            return false;
    return true;
}

static char *describe_shortage(const struct offers *offers, const Hf__JobSpec *spec, uint32_t ranks)
{
    struct hf_buffer nodes = {0};
    uint64_t slots = 0, in_use = 0, out_of_service = 0, listed = 0;
    for (size_t i = 0; i < offers->count; i++) {
        const struct hf_node *node = offers->all[i].node;
        if (spec->n_hosts && !is_first_mention(offers, i))
            continue;
        uint32_t own = node->member->slots, free_here = free_slots(node, offers->used);
        slots += own;
        *(node->state == HF_NODE_UP ? &in_use : &out_of_service) += own - free_here;
        if (listed++ >= LISTED_NODE_LIMIT)
            continue;
        char *text = node->state == HF_NODE_UP ? hf_format("%u of %u free", free_here, own)
                                               : hf_format(node->state == HF_NODE_DRAINED ? "drained" : "down");
        char *entry = hf_format("%s%.64s %s", nodes.size ? ", " : "", node->member->name, text);
        hf_buffer_append(&nodes, entry, strlen(entry));
        free(entry);
        free(text);
    }
    char *text = hf_format("not enough free slots: the job needs %u and can have %" PRIu64 ". Of %s %" PRIu64
                           " slots, %" PRIu64 " are in use and %" PRIu64 " are on drained or down nodes (%.*s%s)%s",
                           HF_MAX(ranks, 1), offers->granted, spec->n_hosts ? "its hosts'" : "the cluster's", slots,
                           in_use, out_of_service, (int)nodes.size, nodes.size ? (char *)hf_buffer_data(&nodes) : "",
                           listed > LISTED_NODE_LIMIT ? ", ..." : "",
                           spec->oversubscribe ? "" : "; --oversubscribe puts more ranks on the nodes that are up");
    hf_buffer_clear(&nodes);
    return text;
}

/* Gives each listed host exactly the ranks asked for, or fails. This is for an MPMD job whose programs each have their
 * own hosts, so that no rank may spill over to the next host. */
static bool fill_exactly(struct offers *offers, const Hf__JobSpec *spec, uint32_t ranks)
{
    for (struct offer *offer = offers->all; offer < offers->all + offers->count; offer++) {
        ranks -= offer->ranks = HF_MIN(ranks, offer->asked);
        if (offer->ranks &&
            (offer->place == HF_NOT_A_MEMBER || (offer->ranks > offer->granted && !spec->oversubscribe)))
            return false;
    }
    return !ranks;
}

/* Assigns ranks to the hosts in `offers`, each up to its `limit`: round-robin if `one_by_one`, and otherwise filling
 * each host in turn. Returns how many ranks are left over. */
static uint32_t deal(struct offers *offers, uint32_t ranks, bool one_by_one, uint32_t (*limit)(const struct offer *))
{
    for (uint32_t before = 0; ranks && ranks != before;) {
        before = ranks;
        for (struct offer *offer = offers->all; ranks && offer < offers->all + offers->count; offer++) {
            uint32_t room = offer->place == HF_NOT_A_MEMBER ? 0 : limit(offer) - HF_MIN(offer->ranks, limit(offer));
            uint32_t count = HF_MIN(room, one_by_one ? 1 : ranks);
            offer->ranks += count;
            ranks -= count;
        }
    }
    return ranks;
}

static uint32_t granted_slots(const struct offer *offer)
{
    return offer->granted;
}

static uint32_t asked_slots(const struct offer *offer)
{
    return offer->asked;
}

static uint32_t all_mailboxes(const struct offer *offer)
{
    return offer->asked && !offer->max_slots ? HF_MAILBOX_LIMIT : offer->asked;
}

static bool fill(struct offers *offers, const Hf__JobSpec *spec, uint32_t ranks)
{
    if (spec->pinned)
        return fill_exactly(offers, spec, ranks);
    /* With --oversubscribe, the counts that the user gave for each host apply even if fewer slots are free. */
    bool as_asked = spec->oversubscribe && (spec->n_hosts || spec->ranks_per_node);
    ranks = deal(offers, ranks, spec->by_node, as_asked ? asked_slots : granted_slots);
    return !(spec->oversubscribe ? deal(offers, ranks, true, all_mailboxes) : ranks);
}

static void add_host(Hf__Grant *grant, const struct offer *offer, uint32_t slots)
{
    if (slots)
        *HF_APPEND(grant->hosts, grant->n_hosts) = hf_message_copy(
            HF_MESSAGE(Host, host, .name = offer->node->member->name, .slots = slots, .max_slots = offer->max_slots));
}

/* Fills in the grant's list of hosts: first the slots that get ranks, in rank order, and then the unused slots of the
 * hosts that the user named. If the user named none, the unused slots are only counted. */
static void write_out(Hf__Grant *grant, const struct offers *offers, const Hf__JobSpec *spec)
{
    const struct offer *end = offers->all + offers->count;
    for (uint32_t round = 0, left = grant->ranks; left; round++) {
        for (const struct offer *offer = offers->all; offer < end; offer++) {
            uint32_t count = spec->by_node ? offer->ranks > round : offer->ranks;
            add_host(grant, offer, count);
            left -= count;
        }
    }
    for (const struct offer *offer = offers->all; offer < end; offer++) {
        if (spec->n_hosts)
            add_host(grant, offer, offer->asked - HF_MIN(offer->ranks, offer->asked));
        else
            grant->spare_slots += offer->granted - HF_MIN(offer->ranks, offer->granted);
    }
}

struct directory_search {
    const char *path;
    bool found;
};

static void compare_directory(void *data, const Hf__Claim *claim, HF_UNUSED const Hf__Grant *grant)
{
    struct directory_search *search = data;
    search->found |= !strcmp(claim->spec->checkpoint_directory, search->path);
}

char *hf_allot_check_directory(const char *path)
{
    if (!*path)
        return NULL;
    struct directory_search search = {path, false};
    hf_submissions_each_grant(compare_directory, &search);
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        search.found |= !strcmp(job->spec->checkpoint_directory, path);
    return search.found ? hf_format("cannot keep checkpoints in %.512s: another job is using it", path) : NULL;
}

/* Takes ownership of `used` and of `problem`, an earlier reason to refuse or NULL. */
static Hf__Grant *allot(const Hf__JobSpec *spec, uint32_t ranks, uint32_t *used, char *problem)
{
    Hf__Grant *grant = hf_message_copy(HF_MESSAGE(Grant, grant, ));
    struct offers offers = {.used = used};
    /* An excluded node may have been forgotten since the job was submitted. */
    Hf__JobSpec named = {.n_hosts = spec->n_hosts, .hosts = spec->hosts};
    if (!problem && !(problem = hf_allot_check_names(&named)))
        gather(&offers, spec);
    uint64_t all = offers.granted;
    for (size_t i = 0; spec->oversubscribe && i < offers.count; i++)
        all += offers.all[i].place == HF_NOT_A_MEMBER ? 0 : offers.all[i].asked - offers.all[i].granted;
    grant->ranks = ranks ? ranks : (uint32_t)HF_MIN(all, HF_PROC_LIMIT);
    if (!problem && (!grant->ranks || !fill(&offers, spec, grant->ranks)))
        problem = describe_shortage(&offers, spec, grant->ranks);
    if (problem)
        grant->refusal = problem;
    else
        write_out(grant, &offers, spec);
    free(offers.all);
    free(offers.used);
    return grant;
}

Hf__Grant *hf_allot(const Hf__JobSpec *spec, uint32_t ranks, const struct hf_map *gone)
{
    return allot(spec, ranks, count_slots_in_use(NULL, gone), hf_allot_check_directory(spec->checkpoint_directory));
}

bool hf_allot_is_possible(const Hf__JobSpec *spec, uint32_t ranks)
{
    Hf__Grant *grant = allot(spec, ranks, hf_allocate((size_t)hf_daemon.cluster->view->count * sizeof(uint32_t)), NULL);
    bool is_granted = !*grant->refusal;
    hf_message_free(grant);
    return is_granted;
}
