#include "daemon/protocol/rounds.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/protocol/broadcast.h"
#include "proto/base/crash_point.h"

enum { LOG_BYTES_FOR_A_ROUND = 16 * HF_KIB };

struct hf_rounds {
    struct hf_scope *scope;
    struct hf_list link; /* in `cluster->due_rounds` while a round may need starting or acknowledging */
    uint64_t view, members;

    uint64_t number; /* the number of the newest round that has reached this daemon */
    bool is_open;    /* this daemon has not acknowledged that round yet */
    int awaited;     /* how many children have yet to acknowledge it */
    /* Where the fact log ended when each of the previous two rounds arrived, the older first. A change of tree resets
     * both to 0. */
    uint64_t marks[2];
    bool informed;

    /* The fields below are used only at the coordinator. */
    uint64_t wanted, completed;
    bool gathered, has_absent_members;
};

struct hf_rounds *hf_rounds_new(struct hf_scope *scope)
{
    struct hf_rounds *rounds = hf_duplicate(&(struct hf_rounds){.scope = scope}, sizeof *rounds);
    hf_list_init(&rounds->link);
    return rounds;
}

void hf_rounds_free(struct hf_rounds *rounds)
{
    hf_list_remove(&rounds->link);
    free(rounds);
}

void hf_rounds_reconsider(struct hf_scope *scope)
{
    if (hf_list_empty(&scope->rounds->link))
        hf_list_append(&scope->cluster->due_rounds, &scope->rounds->link);
}

uint64_t hf_rounds_request(struct hf_scope *scope)
{
    assert(hf_cluster_is_coordinator(scope->cluster));
    hf_rounds_reconsider(scope);
    return scope->rounds->wanted = scope->rounds->number + 1;
}

bool hf_rounds_have_reached(const struct hf_scope *scope, uint64_t number)
{
    return scope->rounds->completed && scope->rounds->completed >= number;
}

bool hf_rounds_are_pending(const struct hf_scope *scope)
{
    return scope->rounds->wanted > scope->rounds->completed;
}

bool hf_rounds_have_gathered(const struct hf_scope *scope)
{
    return scope->rounds->gathered;
}

bool hf_rounds_have_informed(const struct hf_scope *scope)
{
    return scope->rounds->informed;
}

void hf_rounds_begin_afresh(struct hf_scope *scope)
{
    scope->rounds->wanted = 0;
    scope->rounds->informed = true;
    scope->rounds->gathered = hf_cluster_is_coordinator(scope->cluster);
}

/* Drops the facts that this daemon had logged two rounds ago. Every member has them now: that round carried them to the
 * coordinator, and the next carried them to all members. Drops nothing while any daemon of the cluster is absent, since
 * that daemon missed both rounds, and may have joined this scope without the members' knowledge. */
static void shorten_log(struct hf_scope *scope)
{
    uint64_t *marks = scope->rounds->marks;
    if (!scope->cluster->view->absent_count)
        hf_broadcast_truncate(scope, marks[0]);
    marks[0] = marks[1];
    marks[1] = hf_broadcast_position(scope);
}

static void open_round(struct hf_scope *scope, uint64_t number)
{
    struct hf_rounds *rounds = scope->rounds;
    rounds->number = number;
    rounds->is_open = true;
    rounds->awaited = hf_tree_child_count(scope->place, scope->count);
    shorten_log(scope);
    Hf__Round *round = HF_MESSAGE(Round, round, .tree = scope->tree, .number = number);
    for (int child = 0; child < rounds->awaited; child++)
        hf_broadcast_send_after_facts(scope, hf_scope_member(scope, hf_tree_first_child(scope->place) + child),
                                      HF_NODE_MESSAGE(ROUND, .round = round));
    hf_rounds_reconsider(scope);
    HF_CRASH_POINT("round.passed_on");
}

void hf_rounds_receive(struct hf_scope *scope, const Hf__Round *round)
{
    if (round->tree != scope->tree || !scope->place)
        return;
    open_round(scope, round->number);
    if (scope->rounds->informed)
        return;
    scope->rounds->informed = true;
    scope->cluster->actions->synchronized(scope->cluster->context, scope);
}

void hf_rounds_receive_ack(struct hf_scope *scope, const Hf__Round *round)
{
    struct hf_rounds *rounds = scope->rounds;
    if (round->tree == scope->tree && round->number == rounds->number && rounds->awaited && !--rounds->awaited)
        hf_rounds_reconsider(scope);
}

void hf_rounds_tree_changed(struct hf_scope *scope, uint64_t members)
{
    const struct hf_cluster *cluster = scope->cluster;
    struct hf_rounds *rounds = scope->rounds;
    bool returned = hf_cluster_has_returned(cluster) && rounds->view != cluster->view->number;
    bool coordinates = hf_cluster_is_coordinator(cluster);
    /* After this daemon or another has been absent, the coordinator must collect earlier decisions again: the daemon
     * that returns may bring a decision that no other has seen. */
    rounds->gathered &= coordinates && !returned && !rounds->has_absent_members;
    bool can_rest = scope->is_idle && members == rounds->members && rounds->gathered && !hf_rounds_are_pending(scope);
    /* A daemon that returns from absence needs a round to catch up on facts. The coordinator of the whole cluster's
     * scope needs none: it is the oldest member, so no other has facts from before it joined. */
    rounds->informed = (coordinates && !scope->listing) || (rounds->informed && !returned);
    rounds->wanted = can_rest ? 0 : rounds->number + 1;
    rounds->has_absent_members = cluster->view->absent_count;
    rounds->view = cluster->view->number;
    rounds->members = members;
    rounds->is_open = false;
    rounds->awaited = 0;
    rounds->completed = rounds->marks[0] = rounds->marks[1] = 0;
    hf_rounds_reconsider(scope);
}

static void close_round(struct hf_scope *scope)
{
    struct hf_rounds *rounds = scope->rounds;
    rounds->is_open = false;
    if (scope->place) {
        Hf__Round *ack = HF_MESSAGE(Round, round, .tree = scope->tree, .number = rounds->number);
        hf_broadcast_send_after_facts(scope, hf_scope_parent(scope), HF_NODE_MESSAGE(ROUND_ACK, .round_ack = ack));
        return;
    }
    rounds->completed = rounds->number;
    rounds->gathered = rounds->informed = true;
    scope->cluster->actions->synchronized(scope->cluster->context, scope);
}

static bool is_round_due(const struct hf_scope *scope)
{
    return hf_cluster_is_coordinator(scope->cluster) &&
           (scope->rounds->wanted > scope->rounds->number ||
            (!scope->cluster->view->absent_count && hf_broadcast_untruncated_bytes(scope) > LOG_BYTES_FOR_A_ROUND));
}

bool hf_rounds_advance(struct hf_cluster *cluster)
{
    HF_LIST_EACH (rounds, &cluster->due_rounds, struct hf_rounds, link) {
        struct hf_scope *scope = rounds->scope;
        if (rounds->is_open ? rounds->awaited : !is_round_due(scope)) {
            hf_list_remove(&rounds->link);
        } else if (rounds->is_open) {
            close_round(scope);
            return true;
        } else if (!scope->listing || cluster->whole->rounds->completed) {
            open_round(scope, rounds->number + 1);
            return true;
        }
    }
    return false;
}

void hf_rounds_serialize(struct hf_archive *archive, struct hf_rounds *rounds)
{
    HF_ARCHIVE(archive, rounds->view, rounds->members, rounds->number, rounds->is_open, rounds->awaited,
               rounds->informed, rounds->wanted, rounds->completed, rounds->gathered, rounds->has_absent_members);
    HF_ARCHIVE_RAW(archive, rounds->marks);
    if (hf_archive_loads(archive) && rounds->view)
        hf_rounds_reconsider(rounds->scope);
}
