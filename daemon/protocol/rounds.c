#include "daemon/protocol/rounds.h"

#include <assert.h>

#include "daemon/protocol/broadcast.h"
#include "proto/base/crash_point.h"

enum { LOG_BYTES_FOR_A_ROUND = 16 * HF_KIB };

struct hf_rounds {
    uint64_t number; /* of the newest round to have reached this daemon */
    bool is_open;    /* this daemon has not acknowledged that round yet */
    int awaited;     /* how many children have yet to acknowledge it */
    /* The fact log's end when each of the previous two rounds arrived, the older first. 0 for a round of another
     * view. */
    uint64_t marks[2];
    bool informed;

    /* At the coordinator. */
    uint64_t wanted, completed;
    bool gathered, has_absent_members;
};

struct hf_rounds *hf_rounds_new(void)
{
    return hf_allocate(sizeof(struct hf_rounds));
}

uint64_t hf_rounds_request(struct hf_cluster *cluster)
{
    assert(hf_cluster_is_coordinator(cluster));
    return cluster->rounds->wanted = cluster->rounds->number + 1;
}

bool hf_rounds_have_reached(const struct hf_cluster *cluster, uint64_t number)
{
    return cluster->rounds->completed && cluster->rounds->completed >= number;
}

bool hf_rounds_have_gathered(const struct hf_cluster *cluster)
{
    return cluster->rounds->gathered;
}

bool hf_rounds_have_informed(const struct hf_cluster *cluster)
{
    return cluster->rounds->informed;
}

/* Drops the facts that this daemon had logged two rounds ago. Every member has them now: that round carried them to the
 * coordinator, and the next to all members. Nothing is dropped while a member is absent, since it missed both
 * rounds. */
static void shorten_log(struct hf_cluster *cluster)
{
    uint64_t *marks = cluster->rounds->marks;
    if (!cluster->view->absent_count)
        hf_broadcast_truncate(cluster, marks[0]);
    marks[0] = marks[1];
    marks[1] = hf_broadcast_position(cluster);
}

static void open_round(struct hf_cluster *cluster, uint64_t number)
{
    struct hf_rounds *rounds = cluster->rounds;
    const struct hf_view *view = cluster->view;
    int place = hf_view_index(view, cluster->self);
    rounds->number = number;
    rounds->is_open = true;
    rounds->awaited = hf_tree_child_count(place, view->count);
    shorten_log(cluster);
    Hf__Round *round = HF_MESSAGE(Round, round, .view = view->number, .number = number);
    for (int child = 0; child < rounds->awaited; child++)
        hf_broadcast_send_after_facts(cluster, view->members[hf_tree_first_child(place) + child]->id,
                                      HF_NODE_MESSAGE(ROUND, .round = round));
    HF_CRASH_POINT("round.passed_on");
}

void hf_rounds_receive(struct hf_cluster *cluster, const Hf__Round *round)
{
    if (round->view != cluster->view->number || hf_cluster_is_coordinator(cluster))
        return;
    open_round(cluster, round->number);
    if (cluster->rounds->informed)
        return;
    cluster->rounds->informed = true;
    cluster->actions->synchronized(cluster->context);
}

void hf_rounds_receive_ack(struct hf_cluster *cluster, const Hf__Round *round)
{
    struct hf_rounds *rounds = cluster->rounds;
    if (round->view == cluster->view->number && round->number == rounds->number && rounds->awaited)
        rounds->awaited--;
}

void hf_rounds_view_changed(struct hf_cluster *cluster)
{
    struct hf_rounds *rounds = cluster->rounds;
    bool returned = hf_cluster_has_returned(cluster), coordinates = hf_cluster_is_coordinator(cluster);
    /* The coordinator is always `informed`, since no member is older. It loses `gathered` if it or another member was
     * absent, since a member that returns may bring a decision that no other has seen. */
    *rounds =
        (struct hf_rounds){.number = rounds->number,
                           .informed = coordinates || (rounds->informed && !returned),
                           .wanted = rounds->number + 1,
                           .gathered = coordinates && rounds->gathered && !returned && !rounds->has_absent_members,
                           .has_absent_members = cluster->view->absent_count};
}

static void close_round(struct hf_cluster *cluster)
{
    struct hf_rounds *rounds = cluster->rounds;
    const struct hf_view *view = cluster->view;
    int place = hf_view_index(view, cluster->self);
    rounds->is_open = false;
    if (place) {
        Hf__Round *ack = HF_MESSAGE(Round, round, .view = view->number, .number = rounds->number);
        hf_broadcast_send_after_facts(cluster, view->members[hf_tree_parent(place)]->id,
                                      HF_NODE_MESSAGE(ROUND_ACK, .round_ack = ack));
        return;
    }
    rounds->completed = rounds->number;
    rounds->gathered = true;
    cluster->actions->synchronized(cluster->context);
}

static bool is_round_due(const struct hf_cluster *cluster)
{
    return hf_cluster_is_coordinator(cluster) &&
           (cluster->rounds->wanted > cluster->rounds->number ||
            (!cluster->view->absent_count && hf_broadcast_untruncated_bytes(cluster) > LOG_BYTES_FOR_A_ROUND));
}

bool hf_rounds_advance(struct hf_cluster *cluster)
{
    const struct hf_rounds *rounds = cluster->rounds;
    if (rounds->is_open ? rounds->awaited : !is_round_due(cluster))
        return false;
    if (rounds->is_open)
        close_round(cluster);
    else
        open_round(cluster, rounds->number + 1);
    return true;
}
