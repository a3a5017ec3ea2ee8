#include "daemon/protocol/agreement.h"

#include <stdlib.h>

#include "daemon/protocol/tally.h"
#include "proto/base/crash_point.h"

/* This daemon's parent and children in the tree of the daemons that host the group, in one view. */
struct tree {
    bool known;
    uint64_t parent; /* 0 at the root */
    uint64_t children[HF_TREE_ARITY];
    int child_count;
};

/* An agreement message that is kept until this daemon's tree matches the sender's. Each daemon drops long-ended
 * processes from its record of the job at its own time, and dropping them can remove their nodes from the tree. */
struct early_step {
    uint64_t from;
    Hf__AgreementStep *step;
};

/* An agreement's progress over one tree. It is reset when the tree changes. */
struct round {
    struct tree tree;
    struct hf_map reported, asked, done, informed; /* sets of daemon ids */
    struct hf_tally below;
    bool children_checked, report_sent, decision_sent, done_sent;
};

struct agreement {
    struct hf_list link, changed;
    struct agreement *same_hash;
    uint64_t job, context, sequence;
    struct hf_runs group;
    struct hf_procs local, contributors; /* the group's processes here, and those that have contributed */
    struct hf_tally own;
    bool decided, delivered;
    struct hf_tally decision;
    struct round round;
    uint32_t forgotten; /* how many of the group's processes had been dropped from the record for this tree */
    struct early_step *early;
    size_t early_count;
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

static void index_agreement(struct hf_agreements *agreements, struct agreement *agreement)
{
    uint64_t hash = hash_of(agreement->job, agreement->context, agreement->sequence);
    agreement->same_hash = hf_map_get(&agreements->by_hash, hash);
    hf_map_put(&agreements->by_hash, hash, agreement);
    hf_list_init(&agreement->changed);
    agreements->count++;
}

static struct agreement *find_or_add(struct hf_agreements *agreements, uint64_t job, const Hf__Vote *vote)
{
    struct agreement *agreement = find(agreements, job, vote);
    if (!agreement) {
        agreement = hf_allocate(sizeof *agreement);
        *agreement = (struct agreement){.job = job, .context = vote->context, .sequence = vote->sequence};
        agreement->group =
            (struct hf_runs){hf_duplicate(vote->group, vote->n_group * sizeof *vote->group), vote->n_group};
        hf_list_append(&agreements->all, &agreement->link);
        index_agreement(agreements, agreement);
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

static void drop_early_steps(struct agreement *agreement)
{
    while (agreement->early_count)
        hf_message_free(agreement->early[--agreement->early_count].step);
    free(agreement->early);
    agreement->early = NULL;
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
    drop_early_steps(agreement);
    hf_tally_clear(&agreement->own);
    hf_tally_clear(&agreement->decision);
    hf_procs_clear(&agreement->local);
    hf_procs_clear(&agreement->contributors);
    free(agreement->group.values);
    free(agreement);
}

/* Adds a daemon to a set. Returns false if the set already had it. */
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
    Hf__AgreementStep *step = HF_MESSAGE(AgreementStep, agreement_step, .kind = kind, .job = agreement->job,
                                         .vote = &vote, .forgotten = agreement->forgotten);
    hf_cluster_send(cluster, to, HF_NODE_MESSAGE(AGREEMENT, .agreement = step));
}

/* An iterator over a group. Each step gives consecutive processes with the same node and state, such as alive. */
struct member_walk {
    struct hf_run run;
    uint32_t first;
    struct hf_whereabouts at;
    bool met_unknown; /* the iteration stopped at a process that the job's record lacks */
};

static bool next_members(struct hf_cluster *cluster, const struct agreement *agreement, struct member_walk *walk)
{
    for (walk->first += walk->at.count; walk->first >= walk->run.end; walk->first = walk->run.first)
        if (!hf_runs_next(agreement->group, &walk->run))
            return false;
    walk->at = cluster->actions->find_procs(cluster->context, agreement->job, walk->first);
    walk->at.count = HF_MIN(walk->at.count, walk->run.end - walk->first);
    walk->met_unknown = !walk->at.count;
    return walk->at.count;
}

static void add_members(struct hf_procs *set, const struct member_walk *walk)
{
    for (uint32_t i = 0; i < walk->at.count; i++)
        hf_procs_add(set, walk->first + i);
}

/* Finds this daemon's parent and children. `hosts[i]` says whether member i of the view hosts a process of the group.
 * Only those members are in the tree, in view order. */
static void make_tree(const struct hf_cluster *cluster, const bool *hosts, struct tree *tree)
{
    const struct hf_view *view = cluster->view;
    int own_index = hf_view_index(view, cluster->self), own_place = 0;
    for (int index = 0; index < own_index; index++)
        own_place += hosts[index];
    *tree = (struct tree){.known = true};
    for (int index = 0, place = 0; index < view->count; place += hosts[index++]) {
        if (hosts[index] && own_place && place == hf_tree_parent(own_place))
            tree->parent = view->members[index]->id;
        else if (hosts[index] && place && hf_tree_parent(place) == own_place)
            tree->children[tree->child_count++] = view->members[index]->id;
    }
}

enum placing { PLACED, NOT_YET, NOT_A_HOST };

/* Works out this daemon's position in the agreement's tree. Returns NOT_YET while a process of the group is missing
 * from the job's record, or is on an absent node. */
static enum placing find_place(struct hf_cluster *cluster, struct agreement *agreement)
{
    bool *hosts = hf_allocate((size_t)cluster->view->count * sizeof *hosts), has_absent = false;
    struct member_walk walk = {0};
    uint32_t forgotten = 0;
    hf_procs_clear(&agreement->local);
    while (next_members(cluster, agreement, &walk)) {
        int index = hf_view_index(cluster->view, walk.at.node);
        has_absent |= hf_view_is_absent(cluster->view, walk.at.node);
        forgotten += walk.at.fate == HF_FATE_FORGOTTEN ? walk.at.count : 0;
        if (index != HF_NOT_A_MEMBER)
            hosts[index] = true;
        if (walk.at.node == cluster->self)
            add_members(&agreement->local, &walk);
    }
    /* If more of the group's processes have been dropped from the job's record, the tree may have changed. Discard what
     * was received over the old tree. */
    if (forgotten != agreement->forgotten)
        clear_round(&agreement->round);
    agreement->forgotten = forgotten;
    enum placing placing = has_absent || walk.met_unknown ? NOT_YET : agreement->local.count ? PLACED : NOT_A_HOST;
    if (placing == PLACED)
        make_tree(cluster, hosts, &agreement->round.tree);
    free(hosts);
    return placing;
}

static bool all_children_in(const struct agreement *agreement, const struct hf_map *set)
{
    for (int child = 0; child < agreement->round.tree.child_count; child++)
        if (!hf_map_get(set, agreement->round.tree.children[child]))
            return false;
    return true;
}

/* Asks for a report from each child daemon that has no live process in the group. No process there will contribute, so
 * that child would otherwise never hear of the agreement. */
static void ask_deserted_children(struct hf_cluster *cluster, struct agreement *agreement)
{
    struct round *round = &agreement->round;
    if (round->children_checked || all_children_in(agreement, &round->reported))
        return;
    round->children_checked = true;
    bool has_live_member[HF_TREE_ARITY] = {0};
    for (struct member_walk walk = {0}; next_members(cluster, agreement, &walk);)
        for (int i = 0; walk.at.fate == HF_FATE_ALIVE && i < round->tree.child_count; i++)
            has_live_member[i] |= walk.at.node == round->tree.children[i];
    for (int i = 0; i < round->tree.child_count; i++) {
        uint64_t child = round->tree.children[i];
        if (!has_live_member[i] && !hf_map_get(&round->reported, child) && note(&round->asked, child))
            send_step(cluster, agreement, child, HF__AGREEMENT_STEP__KIND__ASK, NULL);
    }
}

/* Adds to `tally` this node's processes that have failed, or have finalized without contributing. Returns false while a
 * live one has yet to contribute. */
static bool add_missing(struct hf_cluster *cluster, const struct agreement *agreement, struct hf_tally *tally)
{
    for (size_t i = 0; i < agreement->local.count; i++) {
        uint32_t proc = agreement->local.ids[i];
        enum hf_fate fate = cluster->actions->find_procs(cluster->context, agreement->job, proc).fate;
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

/* At the root: adds to `tally` the processes of evicted nodes, and those that died after their daemons reported. */
static void add_lost_elsewhere(struct hf_cluster *cluster, const struct agreement *agreement, struct hf_tally *tally)
{
    for (struct member_walk walk = {0}; next_members(cluster, agreement, &walk);) {
        bool finalized = walk.at.fate == HF_FATE_FINALIZED || walk.at.fate == HF_FATE_FORGOTTEN;
        if (!hf_view_has(cluster->view, walk.at.node))
            add_members(finalized ? &tally->departed : &tally->absent, &walk);
        if (walk.at.fate == HF_FATE_LOST)
            add_members(&tally->failed, &walk);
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

/* Handles a message from a neighbour in the tree. Returns whether this daemon may now forget the agreement. */
static bool take_step(struct agreement *agreement, uint64_t from, const Hf__AgreementStep *step)
{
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
    }
    return step->kind == HF__AGREEMENT_STEP__KIND__FORGET;
}

/* Handles the queued messages whose senders had the same tree as this daemon has now. Messages for a later tree stay
 * queued. Those for an earlier tree are dropped, since their senders will start over on the new one. Returns whether to
 * discard the agreement. */
static bool take_early_steps(struct agreement *agreement)
{
    size_t kept = 0;
    bool is_over = false;
    for (size_t i = 0; i < agreement->early_count; i++) {
        struct early_step early = agreement->early[i];
        if (early.step->forgotten > agreement->forgotten) {
            agreement->early[kept++] = early;
            continue;
        }
        is_over |= early.step->forgotten == agreement->forgotten && take_step(agreement, early.from, early.step);
        hf_message_free(early.step);
    }
    agreement->early_count = kept;
    return is_over;
}

static void advance(struct hf_cluster *cluster, struct agreement *agreement)
{
    struct round *round = &agreement->round;
    enum placing placing = round->tree.known ? PLACED : find_place(cluster, agreement);
    if (placing == NOT_A_HOST)
        discard(cluster->agreements, agreement);
    if (placing != PLACED)
        return;
    if (take_early_steps(agreement)) {
        forget(cluster, agreement);
        return;
    }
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
    /* The daemons may have decided without a process that counts as lost or finalized, but not without a live one. */
    if (vote->is_settled && cluster->actions->find_procs(cluster->context, job, proc).fate != HF_FATE_ALIVE)
        return;
    struct agreement *agreement = find_or_add(cluster->agreements, job, vote);
    if (vote->is_settled && !agreement->decided)
        hf_tally_add(&agreement->decision, vote->tally);
    agreement->decided |= vote->is_settled;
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
    if (step->forgotten != agreement->forgotten)
        *HF_APPEND(agreement->early, agreement->early_count) = (struct early_step){from, hf_message_copy(step)};
    else if (take_step(agreement, from, step))
        forget(cluster, agreement);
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
    HF_LIST_EACH (agreement, &cluster->agreements->all, struct agreement, link) {
        agreement->round.children_checked = false;
        if (!agreement->round.decision_sent)
            mark_changed(cluster->agreements, agreement);
    }
}

void hf_agreements_view_changed(struct hf_cluster *cluster)
{
    HF_LIST_EACH (agreement, &cluster->agreements->all, struct agreement, link) {
        clear_round(&agreement->round);
        drop_early_steps(agreement);
    }
    hf_agreements_reconsider(cluster);
}

void hf_agreements_procs_forgotten(struct hf_cluster *cluster)
{
    HF_LIST_EACH (agreement, &cluster->agreements->all, struct agreement, link) {
        uint32_t forgotten = 0;
        for (struct member_walk walk = {0}; next_members(cluster, agreement, &walk);)
            forgotten += walk.at.fate == HF_FATE_FORGOTTEN ? walk.at.count : 0;
        if (forgotten != agreement->forgotten)
            clear_round(&agreement->round);
    }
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

static void serialize_round(struct hf_archive *archive, struct round *round)
{
    HF_ARCHIVE(archive, round->tree.known, round->tree.parent, round->tree.child_count, round->children_checked,
               round->report_sent, round->decision_sent, round->done_sent);
    HF_ARCHIVE_RAW(archive, round->tree.children);
    HF_ARCHIVE_SET(archive, round->reported);
    HF_ARCHIVE_SET(archive, round->asked);
    HF_ARCHIVE_SET(archive, round->done);
    HF_ARCHIVE_SET(archive, round->informed);
    hf_tally_serialize(archive, "below", &round->below);
}

void hf_agreements_serialize(struct hf_archive *archive, struct hf_agreements *agreements)
{
    HF_ARCHIVE_LIST (archive, agreement, agreements->all, struct agreement, link) {
        HF_ARCHIVE(archive, agreement->job, agreement->context, agreement->sequence, agreement->group, agreement->local,
                   agreement->contributors, agreement->decided, agreement->delivered, agreement->forgotten);
        hf_tally_serialize(archive, "own", &agreement->own);
        hf_tally_serialize(archive, "decision", &agreement->decision);
        serialize_round(archive, &agreement->round);
        HF_ARCHIVE_ARRAY (archive, early, agreement->early, agreement->early_count) {
            HF_ARCHIVE(archive, early->from);
            HF_ARCHIVE_MESSAGE(archive, early->step, agreement_step);
        }
        if (hf_archive_loads(archive)) {
            index_agreement(agreements, agreement);
            mark_changed(agreements, agreement);
        }
    }
}
