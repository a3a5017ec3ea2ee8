#include "daemon/protocol/agreement.h"

#include <stdlib.h>

#include "daemon/protocol/tally.h"
#include "proto/base/crash_point.h"

/* This daemon's place among those that host the group, in one view. */
struct tree {
    bool known;
    uint64_t parent; /* 0 at the root */
    uint64_t children[HF_TREE_ARITY];
    int child_count;
};

/* What one view has seen of an agreement. */
struct round {
    struct tree tree;
    struct hf_map reported, asked, done, informed; /* sets of daemons */
    struct hf_tally below;
    bool report_sent, decision_sent, done_sent;
};

struct agreement {
    struct hf_list link, changed;
    struct agreement *same_hash;
    uint64_t job, context, sequence;
    struct hf_runs group;
    struct hf_procs local, contributors; /* the members on this node, and those of them that have contributed */
    struct hf_tally own;
    bool decided, delivered;
    struct hf_tally decision;
    struct round round;
};

struct hf_agreements {
    struct hf_list all, changed;
    struct hf_map by_hash;
    size_t count;
};

static uint64_t hash_of(uint64_t job, uint64_t context, uint64_t sequence)
{
    return job + context * 0x9e3779b97f4a7c15u + sequence;
}

static void mark_changed(struct hf_agreements *agreements, struct agreement *agreement)
{
    if (hf_list_empty(&agreement->changed))
        hf_list_append(&agreements->changed, &agreement->changed);
}

static struct agreement *find(struct hf_agreements *agreements, uint64_t job, const Hf__Vote *vote)
{
    struct agreement *agreement = hf_map_get(&agreements->by_hash, hash_of(job, vote->context, vote->sequence));
    while (agreement &&
           (agreement->job != job || agreement->context != vote->context || agreement->sequence != vote->sequence))
        agreement = agreement->same_hash;
    return agreement;
}

static struct agreement *find_or_add(struct hf_agreements *agreements, uint64_t job, const Hf__Vote *vote)
{
    struct agreement *agreement = find(agreements, job, vote);
    if (!agreement) {
        uint64_t hash = hash_of(job, vote->context, vote->sequence);
        agreement = hf_allocate(sizeof *agreement);
        *agreement = (struct agreement){.same_hash = hf_map_get(&agreements->by_hash, hash),
                                        .job = job,
                                        .context = vote->context,
                                        .sequence = vote->sequence};
        agreement->group =
            (struct hf_runs){hf_duplicate(vote->group, vote->n_group * sizeof *vote->group), vote->n_group};
        hf_list_init(&agreement->changed);
        hf_list_append(&agreements->all, &agreement->link);
        hf_map_put(&agreements->by_hash, hash, agreement);
        agreements->count++;
    }
    mark_changed(agreements, agreement);
    return agreement;
}

static void clear_round(struct round *round)
{
    hf_map_clear(&round->reported);
    hf_map_clear(&round->asked);
    hf_map_clear(&round->done);
    hf_map_clear(&round->informed);
    hf_tally_clear(&round->below);
    *round = (struct round){0};
}

static void discard(struct hf_agreements *agreements, struct agreement *agreement)
{
    uint64_t hash = hash_of(agreement->job, agreement->context, agreement->sequence);
    struct agreement *first = hf_map_remove(&agreements->by_hash, hash), **place = &first;
    while (*place != agreement)
        place = &(*place)->same_hash;
    *place = agreement->same_hash;
    if (first)
        hf_map_put(&agreements->by_hash, hash, first);
    agreements->count--;
    hf_list_remove(&agreement->link);
    hf_list_remove(&agreement->changed);
    clear_round(&agreement->round);
    hf_tally_clear(&agreement->own);
    hf_tally_clear(&agreement->decision);
    hf_procs_clear(&agreement->local);
    hf_procs_clear(&agreement->contributors);
    free(agreement->group.values);
    free(agreement);
}

/* Adds a daemon to a set, and returns whether it was new there. */
static bool note(struct hf_map *set, uint64_t node)
{
    size_t before = set->count;
    hf_map_put(set, node, set);
    return set->count != before;
}

static Hf__Vote vote_of(const struct agreement *agreement, Hf__Tally *tally)
{
    return *HF_MESSAGE(Vote, vote, .context = agreement->context, .sequence = agreement->sequence,
                       .n_group = agreement->group.count, .group = agreement->group.values, .tally = tally);
}

static void send_step(struct hf_cluster *cluster, const struct agreement *agreement, uint64_t to,
                      Hf__AgreementStep__Kind kind, const struct hf_tally *tally)
{
    Hf__Tally message = hf_tally_message(tally ? tally : &(struct hf_tally){0});
    Hf__Vote vote = vote_of(agreement, &message);
    Hf__AgreementStep *step =
        HF_MESSAGE(AgreementStep, agreement_step, .kind = kind, .job = agreement->job, .vote = &vote);
    hf_cluster_send(cluster, to, HF_NODE_MESSAGE(AGREEMENT, .agreement = step));
}

struct member_walk {
    size_t run;
    uint32_t offset, proc;
    uint64_t node;
    enum hf_fate fate;
};

static bool next_member(struct hf_cluster *cluster, const struct agreement *agreement, struct member_walk *walk)
{
    for (; walk->run + 1 < agreement->group.count; walk->run += 2, walk->offset = 0) {
        if (walk->offset < agreement->group.values[walk->run + 1]) {
            walk->proc = agreement->group.values[walk->run] + walk->offset++;
            walk->node = cluster->actions->find_proc(cluster->context, agreement->job, walk->proc, &walk->fate);
            return true;
        }
    }
    return false;
}

/* Fails while the job's record lacks some member, or one is on an absent node. */
static bool find_place(struct hf_cluster *cluster, struct agreement *agreement)
{
    struct hf_procs hosts = {0}; /* indexes in the view */
    struct member_walk walk = {.node = cluster->self};
    while (walk.node && next_member(cluster, agreement, &walk)) {
        if (hf_view_is_absent(cluster->view, walk.node))
            walk.node = 0;
        int index = hf_view_index(cluster->view, walk.node);
        if (index != HF_NOT_A_MEMBER)
            hf_procs_add(&hosts, (uint32_t)index);
        if (walk.node == cluster->self)
            hf_procs_add(&agreement->local, walk.proc);
    }
    struct tree *tree = &agreement->round.tree;
    Hf__Member **members = cluster->view->members;
    for (int place = 0; walk.node && place < (int)hosts.count; place++) {
        if (members[hosts.ids[place]]->id != cluster->self)
            continue;
        tree->known = true;
        tree->parent = place ? members[hosts.ids[hf_tree_parent(place)]]->id : 0;
        tree->child_count = hf_tree_child_count(place, (int)hosts.count);
        for (int child = 0; child < tree->child_count; child++)
            tree->children[child] = members[hosts.ids[hf_tree_first_child(place) + child]]->id;
    }
    hf_procs_clear(&hosts);
    return tree->known;
}

static bool all_children_in(const struct agreement *agreement, const struct hf_map *set)
{
    for (int child = 0; child < agreement->round.tree.child_count; child++)
        if (!hf_map_get(set, agreement->round.tree.children[child]))
            return false;
    return true;
}

/* A child whose members are all gone hears of the agreement from no process, so its parent asks it. */
static void ask_deserted_children(struct hf_cluster *cluster, struct agreement *agreement)
{
    struct round *round = &agreement->round;
    for (int i = 0; i < round->tree.child_count; i++) {
        uint64_t child = round->tree.children[i];
        if (hf_map_get(&round->reported, child) || hf_map_get(&round->asked, child))
            continue;
        bool deserted = true;
        for (struct member_walk walk = {0}; deserted && next_member(cluster, agreement, &walk);)
            deserted = walk.node != child || walk.fate != HF_FATE_ALIVE;
        if (deserted && note(&round->asked, child))
            send_step(cluster, agreement, child, HF__AGREEMENT_STEP__KIND__ASK, NULL);
    }
}

/* Adds this node's members that will never contribute. Returns false while one still may. */
static bool add_missing(struct hf_cluster *cluster, const struct agreement *agreement, struct hf_tally *tally)
{
    for (size_t i = 0; i < agreement->local.count; i++) {
        uint32_t proc = agreement->local.ids[i];
        enum hf_fate fate;
        cluster->actions->find_proc(cluster->context, agreement->job, proc, &fate);
        if (fate == HF_FATE_LOST)
            hf_procs_add(&tally->failed, proc);
        if (hf_procs_contain(agreement->contributors, proc))
            continue;
        if (fate == HF_FATE_ALIVE)
            return false;
        hf_procs_add(fate == HF_FATE_LOST ? &tally->absent : &tally->departed, proc);
    }
    return true;
}

/* The root accounts for the nodes that are gone, and for deaths since their reports. */
static void add_lost_elsewhere(struct hf_cluster *cluster, const struct agreement *agreement, struct hf_tally *tally)
{
    for (struct member_walk walk = {0}; next_member(cluster, agreement, &walk);) {
        bool evicted = !hf_view_has(cluster->view, walk.node);
        if (evicted)
            hf_procs_add(walk.fate == HF_FATE_FINALIZED ? &tally->departed : &tally->absent, walk.proc);
        if (walk.fate == HF_FATE_LOST)
            hf_procs_add(&tally->failed, walk.proc);
    }
    hf_procs_unite(&tally->failed, tally->absent);
}

static void report_or_decide(struct hf_cluster *cluster, struct agreement *agreement)
{
    struct round *round = &agreement->round;
    struct hf_tally tally = {0};
    bool complete = add_missing(cluster, agreement, &tally);
    if (complete)
        ask_deserted_children(cluster, agreement);
    if (!complete || !all_children_in(agreement, &round->reported)) {
        hf_tally_clear(&tally);
        return;
    }
    Hf__Tally own = hf_tally_message(&agreement->own), below = hf_tally_message(&round->below);
    hf_tally_add(&tally, &own);
    hf_tally_add(&tally, &below);
    round->report_sent = true;
    if (round->tree.parent) {
        send_step(cluster, agreement, round->tree.parent, HF__AGREEMENT_STEP__KIND__REPORT, &tally);
        HF_CRASH_POINT("agreement.reported");
        hf_tally_clear(&tally);
    } else {
        add_lost_elsewhere(cluster, agreement, &tally);
        agreement->decision = tally;
        HF_CRASH_POINT("agreement.decided");
        agreement->decided = true;
    }
}

static void spread_decision(struct hf_cluster *cluster, struct agreement *agreement)
{
    struct round *round = &agreement->round;
    for (int i = -1; i < round->tree.child_count; i++) {
        uint64_t neighbour = i < 0 ? round->tree.parent : round->tree.children[i];
        if (neighbour && !hf_map_get(&round->informed, neighbour))
            send_step(cluster, agreement, neighbour, HF__AGREEMENT_STEP__KIND__DECIDE, &agreement->decision);
    }
    round->decision_sent = true;
    if (agreement->delivered)
        return;
    agreement->delivered = true;
    Hf__Tally tally = hf_tally_message(&agreement->decision);
    Hf__Vote decision = vote_of(agreement, &tally);
    cluster->actions->decided(cluster->context, agreement->job, &decision);
    HF_CRASH_POINT("agreement.delivered");
}

static void forget(struct hf_cluster *cluster, struct agreement *agreement)
{
    for (int child = 0; child < agreement->round.tree.child_count; child++)
        send_step(cluster, agreement, agreement->round.tree.children[child], HF__AGREEMENT_STEP__KIND__FORGET, NULL);
    HF_CRASH_POINT("agreement.forgetting");
    discard(cluster->agreements, agreement);
}

static void advance(struct hf_cluster *cluster, struct agreement *agreement)
{
    struct round *round = &agreement->round;
    if (!round->tree.known && !find_place(cluster, agreement))
        return;
    if (!agreement->decided && !round->report_sent)
        report_or_decide(cluster, agreement);
    if (agreement->decided && !round->decision_sent)
        spread_decision(cluster, agreement);
    if (agreement->decided && !round->tree.parent && !round->tree.child_count)
        forget(cluster, agreement);
}

bool hf_agreements_advance(struct hf_cluster *cluster)
{
    struct agreement *agreement = HF_LIST_FIRST(&cluster->agreements->changed, struct agreement, changed);
    if (!agreement)
        return false;
    hf_list_remove(&agreement->changed);
    advance(cluster, agreement);
    return true;
}

void hf_agreements_contribute(struct hf_cluster *cluster, uint64_t job, uint32_t proc, const Hf__Vote *vote)
{
    struct agreement *agreement = find_or_add(cluster->agreements, job, vote);
    hf_procs_add(&agreement->contributors, proc);
    hf_tally_add(&agreement->own, vote->tally);
    HF_CRASH_POINT("agreement.contribution_taken");
}

void hf_agreements_receive(struct hf_cluster *cluster, uint64_t from, const Hf__AgreementStep *step)
{
    if (!step->vote || !step->vote->tally)
        return;
    bool closing = step->kind == HF__AGREEMENT_STEP__KIND__DONE || step->kind == HF__AGREEMENT_STEP__KIND__FORGET;
    struct agreement *agreement = (closing ? find : find_or_add)(cluster->agreements, step->job, step->vote);
    if (!agreement)
        return;
    struct round *round = &agreement->round;
    if (step->kind == HF__AGREEMENT_STEP__KIND__REPORT && note(&round->reported, from)) {
        hf_tally_add(&round->below, step->vote->tally);
    } else if (step->kind == HF__AGREEMENT_STEP__KIND__DECIDE) {
        note(&round->informed, from);
        if (!agreement->decided)
            hf_tally_add(&agreement->decision, step->vote->tally);
        agreement->decided = true;
    } else if (step->kind == HF__AGREEMENT_STEP__KIND__DONE) {
        note(&round->done, from);
    } else if (step->kind == HF__AGREEMENT_STEP__KIND__FORGET) {
        forget(cluster, agreement);
    }
}

void hf_agreements_tick(struct hf_cluster *cluster)
{
    HF_LIST_EACH (agreement, &cluster->agreements->all, struct agreement, link) {
        struct round *round = &agreement->round;
        if (!round->decision_sent || round->done_sent || !all_children_in(agreement, &round->done))
            continue;
        round->done_sent = true;
        if (round->tree.parent)
            send_step(cluster, agreement, round->tree.parent, HF__AGREEMENT_STEP__KIND__DONE, NULL);
        else
            forget(cluster, agreement);
    }
}

void hf_agreements_reconsider(struct hf_cluster *cluster)
{
    HF_LIST_EACH (agreement, &cluster->agreements->all, struct agreement, link)
        if (!agreement->round.decision_sent)
            mark_changed(cluster->agreements, agreement);
}

void hf_agreements_view_changed(struct hf_cluster *cluster)
{
    HF_LIST_EACH (agreement, &cluster->agreements->all, struct agreement, link)
        clear_round(&agreement->round);
    hf_agreements_reconsider(cluster);
}

void hf_agreements_forget_job(struct hf_cluster *cluster, uint64_t job)
{
    HF_LIST_EACH (agreement, &cluster->agreements->all, struct agreement, link)
        if (agreement->job == job)
            discard(cluster->agreements, agreement);
}

size_t hf_agreements_count(const struct hf_cluster *cluster)
{
    return cluster->agreements->count;
}

struct hf_agreements *hf_agreements_new(void)
{
    struct hf_agreements *agreements = hf_allocate(sizeof *agreements);
    hf_list_init(&agreements->all);
    hf_list_init(&agreements->changed);
    return agreements;
}

void hf_agreements_free(struct hf_agreements *agreements)
{
    HF_LIST_EACH (agreement, &agreements->all, struct agreement, link)
        discard(agreements, agreement);
    hf_map_clear(&agreements->by_hash);
    free(agreements);
}
