#include "daemon/protocol/broadcast.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/protocol/channel.h"
#include "daemon/protocol/directory.h"
#include "daemon/protocol/fact_log.h"
#include "daemon/protocol/rounds.h"
#include "proto/base/crash_point.h"

enum { SUMMARY_VALUES_PER_MESSAGE = 1024 * HF_SUMMARY_STRIDE, SNAPSHOT_PIECE_BYTES = HF_MIB };

struct neighbour {
    uint64_t id;
    bool in_step; /* the neighbour has, or has been sent, every fact in this daemon's log */

    /* Used only until the neighbour has been sent the facts that it lacks. */
    struct hf_summary summary; /* the neighbour's list of the facts that it has, as far as received */
    Hf__NodeMessage **held;
    size_t held_count;
};

/* A snapshot that is being reassembled from one sender's pieces. */
struct inflow {
    struct hf_list link;
    uint64_t from;
    struct hf_buffer bytes;
};

struct hf_broadcast {
    struct hf_fact_log *log;
    struct neighbour neighbours[HF_TREE_ARITY + 1];
    size_t neighbour_count;
    struct hf_list inflows;
};

struct hf_broadcast *hf_broadcast_new(void)
{
    struct hf_broadcast *broadcast = hf_allocate(sizeof *broadcast);
    broadcast->log = hf_fact_log_new();
    hf_list_init(&broadcast->inflows);
    return broadcast;
}

static void clear_neighbour(struct neighbour *neighbour)
{
    for (size_t i = 0; i < neighbour->held_count; i++)
        hf_message_free(neighbour->held[i]);
    free(neighbour->held);
    free(neighbour->summary.values);
    *neighbour = (struct neighbour){.id = neighbour->id};
}

static void clear_neighbours(struct hf_broadcast *broadcast)
{
    while (broadcast->neighbour_count)
        clear_neighbour(&broadcast->neighbours[--broadcast->neighbour_count]);
}

static void drop_inflow(struct inflow *inflow)
{
    hf_list_remove(&inflow->link);
    hf_buffer_clear(&inflow->bytes);
    free(inflow);
}

void hf_broadcast_free(struct hf_broadcast *broadcast)
{
    HF_LIST_EACH (inflow, &broadcast->inflows, struct inflow, link)
        drop_inflow(inflow);
    clear_neighbours(broadcast);
    hf_fact_log_free(broadcast->log);
    free(broadcast);
}

static struct neighbour *find_neighbour(struct hf_broadcast *broadcast, uint64_t id)
{
    for (size_t i = 0; i < broadcast->neighbour_count; i++)
        if (broadcast->neighbours[i].id == id)
            return &broadcast->neighbours[i];
    return NULL;
}

uint64_t hf_broadcast_position(const struct hf_scope *scope)
{
    return hf_fact_log_position(scope->broadcast->log);
}

void hf_broadcast_truncate(struct hf_scope *scope, uint64_t position)
{
    hf_fact_log_truncate(scope->broadcast->log, position);
}

size_t hf_broadcast_untruncated_bytes(const struct hf_scope *scope)
{
    return hf_fact_log_untruncated_bytes(scope->broadcast->log);
}

void hf_broadcast_trim(struct hf_scope *scope, uint64_t topic, size_t count)
{
    hf_fact_log_trim(scope->broadcast->log, topic, count);
}

size_t hf_broadcast_bytes(const struct hf_scope *scope, uint64_t topic)
{
    return hf_fact_log_bytes(scope->broadcast->log, topic);
}

bool hf_broadcast_has(const struct hf_scope *scope, uint64_t topic, uint64_t origin, uint64_t number)
{
    return hf_fact_log_has(scope->broadcast->log, topic, origin, number);
}

bool hf_broadcast_owes_replay(const struct hf_scope *scope)
{
    for (size_t i = 0; i < scope->broadcast->neighbour_count; i++)
        if (!scope->broadcast->neighbours[i].in_step)
            return true;
    return false;
}

/* The directory's topic is handled in this folder. All other topics go to the cluster's callbacks. */

static void deliver(struct hf_cluster *cluster, const Hf__Fact *fact)
{
    if (fact->body_case == HF__FACT__BODY_DIRECTORY)
        hf_directory_apply(cluster, fact);
    else
        cluster->actions->fact(cluster->context, fact);
}

static ProtobufCBinaryData save(const struct hf_cluster *cluster, uint64_t topic)
{
    return topic == HF_DIRECTORY_TOPIC ? hf_directory_save(cluster) : cluster->actions->save(cluster->context, topic);
}

static void load(struct hf_cluster *cluster, uint64_t topic, ProtobufCBinaryData state)
{
    if (topic == HF_DIRECTORY_TOPIC)
        hf_directory_load(cluster, state);
    else
        cluster->actions->load(cluster->context, topic, state);
}

static void send_fact(struct hf_scope *scope, uint64_t to, const Hf__Fact *fact)
{
    hf_scope_send(scope, to, HF_NODE_MESSAGE(FACT, .fact = (Hf__Fact *)fact));
}

void hf_broadcast_publish(struct hf_scope *scope, Hf__Fact *fact)
{
    fact->origin = scope->cluster->self;
    fact->view = scope->cluster->view->number;
    fact->number = hf_fact_log_next_number(scope->broadcast->log, fact->topic);
    send_fact(scope, scope->cluster->self, fact);
}

void hf_broadcast_receive(struct hf_scope *scope, uint64_t from, const Hf__Fact *fact)
{
    struct hf_broadcast *broadcast = scope->broadcast;
    if (!hf_fact_log_add(broadcast->log, fact))
        return;
    for (size_t i = 0; i < broadcast->neighbour_count; i++)
        if (broadcast->neighbours[i].in_step && broadcast->neighbours[i].id != from)
            send_fact(scope, broadcast->neighbours[i].id, fact);
    HF_CRASH_POINT("broadcast.passed_on");
    hf_rounds_reconsider(scope);
    deliver(scope->cluster, fact);
}

void hf_broadcast_send_after_facts(struct hf_scope *scope, uint64_t to, Hf__NodeMessage *node_message)
{
    struct neighbour *neighbour = find_neighbour(scope->broadcast, to);
    assert(neighbour || to == scope->cluster->self);
    if (neighbour && !neighbour->in_step)
        *HF_APPEND(neighbour->held, neighbour->held_count) = hf_message_copy(node_message);
    else
        hf_scope_send(scope, to, node_message);
}

static void send_summary(struct hf_scope *scope, uint64_t to, bool wants_reply)
{
    struct hf_summary whole = hf_fact_log_summarize(scope->broadcast->log);
    Hf__Summary *piece = HF_MESSAGE(Summary, summary, .latest = whole.values, .wants_reply = wants_reply,
                                    .first_view = scope->first_view);
    for (size_t left = whole.count;; piece->latest += piece->n_latest) {
        left -= piece->n_latest = HF_MIN(left, SUMMARY_VALUES_PER_MESSAGE);
        piece->continued = left;
        hf_scope_send(scope, to, HF_NODE_MESSAGE(SUMMARY, .summary = piece));
        if (!left)
            break;
    }
    free(whole.values);
    HF_CRASH_POINT("broadcast.summary_sent");
}

static void send_snapshot(struct hf_scope *scope, uint64_t to, ProtobufCBinaryData snapshot)
{
    for (size_t sent = 0, size; sent < snapshot.len; sent += size) {
        size = HF_MIN(snapshot.len - sent, SNAPSHOT_PIECE_BYTES);
        Hf__SnapshotPiece *piece = HF_MESSAGE(SnapshotPiece, snapshot_piece, .data = {size, snapshot.data + sent},
                                              .continued = sent + size < snapshot.len);
        hf_scope_send(scope, to, HF_NODE_MESSAGE(SNAPSHOT, .snapshot = piece));
    }
}

/* Sends the neighbour a snapshot of each topic that it lacks and that began before it joined. Then marks those topics
 * as complete in the neighbour's summary, so that their facts are not also sent one by one. */
static void send_snapshots(struct hf_scope *scope, struct neighbour *neighbour)
{
    size_t count;
    uint64_t *topics = hf_fact_log_older_topics(scope->broadcast->log, neighbour->summary, &count);
    for (size_t i = 0; i < count; i++) {
        ProtobufCBinaryData state = save(scope->cluster, topics[i]);
        if (state.len) {
            ProtobufCBinaryData snapshot = hf_fact_log_snapshot(scope->broadcast->log, topics[i], state);
            send_snapshot(scope, neighbour->id, snapshot);
            hf_summary_add(&neighbour->summary, topics[i], 0, 0);
            free(snapshot.data);
        }
        free(state.data);
    }
    free(topics);
}

static void adopt_snapshot(struct hf_scope *scope, const Hf__Snapshot *snapshot)
{
    load(scope->cluster, snapshot->topic, snapshot->state);
    /* Log the snapshot's facts, since other members may still lack them. Deliver only those that the loaded state does
     * not reflect, such as output (`expendable`) and revokes (`transient`). */
    for (size_t i = 0; i < snapshot->n_facts; i++) {
        Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, snapshot->facts[i]);
        if (fact && hf_fact_log_add(scope->broadcast->log, fact) && (fact->expendable || fact->transient))
            deliver(scope->cluster, fact);
        hf_message_free(fact);
    }
    hf_fact_log_cover(scope->broadcast->log, snapshot);
}

static void take_snapshot(struct hf_scope *scope, uint64_t from, ProtobufCBinaryData encoded)
{
    struct hf_broadcast *broadcast = scope->broadcast;
    Hf__Snapshot *snapshot = hf_message_decode(&hf__snapshot__descriptor, encoded);
    if (!snapshot)
        return;
    if (snapshot->first_view < scope->first_view && hf_fact_log_begin(broadcast->log, snapshot)) {
        for (size_t i = 0; i < broadcast->neighbour_count; i++)
            if (broadcast->neighbours[i].in_step && broadcast->neighbours[i].id != from)
                send_snapshot(scope, broadcast->neighbours[i].id, encoded);
        adopt_snapshot(scope, snapshot);
    } else {
        /* This daemon already has the topic, or was a member when the topic began. It has therefore received every fact
         * that the sender no longer logs, and needs only the snapshot's logged facts, not its state. */
        for (size_t i = 0; i < snapshot->n_facts; i++) {
            Hf__Fact *fact = hf_message_decode(&hf__fact__descriptor, snapshot->facts[i]);
            if (fact)
                hf_broadcast_receive(scope, from, fact);
            hf_message_free(fact);
        }
    }
    hf_message_free(snapshot);
}

static struct inflow *inflow_from(struct hf_broadcast *broadcast, uint64_t from)
{
    HF_LIST_EACH (inflow, &broadcast->inflows, struct inflow, link)
        if (inflow->from == from)
            return inflow;
    struct inflow *inflow = hf_duplicate(&(struct inflow){.from = from}, sizeof *inflow);
    hf_list_append(&broadcast->inflows, &inflow->link);
    return inflow;
}

void hf_broadcast_receive_snapshot(struct hf_scope *scope, uint64_t from, const Hf__SnapshotPiece *piece)
{
    struct inflow *inflow = inflow_from(scope->broadcast, from);
    hf_buffer_append(&inflow->bytes, piece->data.data, piece->data.len);
    if (piece->continued)
        return;
    take_snapshot(scope, from, (ProtobufCBinaryData){inflow->bytes.size, hf_buffer_data(&inflow->bytes)});
    drop_inflow(inflow);
}

struct replay {
    struct hf_scope *scope;
    uint64_t to;
};

static void replay_fact(void *context, const Hf__Fact *fact)
{
    const struct replay *replay = context;
    send_fact(replay->scope, replay->to, fact);
}

static void send_held(struct hf_scope *scope, const struct neighbour *neighbour)
{
    for (size_t i = 0; i < neighbour->held_count; i++)
        hf_scope_send(scope, neighbour->id, neighbour->held[i]);
}

static void bring_in_step(struct hf_scope *scope, struct neighbour *neighbour)
{
    struct replay replay = {scope, neighbour->id};
    send_snapshots(scope, neighbour);
    hf_fact_log_each_missing(scope->broadcast->log, neighbour->summary, replay_fact, &replay);
    if (hf_broadcast_position(scope)) {
        hf_channel_mark_replay_end(scope->cluster, neighbour->id);
        HF_CRASH_POINT("broadcast.replaying");
    }
    send_held(scope, neighbour);
    clear_neighbour(neighbour);
    neighbour->in_step = true;
}

/* Handles a summary, which lists the facts that its sender has. A stale or partial one is safe to use: it only causes
 * extra facts to be sent. */
void hf_broadcast_receive_summary(struct hf_scope *scope, uint64_t from, const Hf__Summary *summary)
{
    struct neighbour *neighbour = find_neighbour(scope->broadcast, from);
    if (neighbour && !neighbour->in_step) {
        /* No reply is needed: this daemon sent its own summary when the two became neighbours. */
        for (size_t i = 0; i < summary->n_latest; i++)
            *HF_APPEND(neighbour->summary.values, neighbour->summary.count) = summary->latest[i];
        neighbour->summary.first_view = summary->first_view;
        if (!summary->continued)
            bring_in_step(scope, neighbour);
    } else if (summary->wants_reply && !summary->continued) {
        /* Reply, since the sender is waiting for this daemon's summary. None was sent when the two became neighbours if
         * this daemon had no facts then, or if it never installed that version of the tree. */
        send_summary(scope, from, false);
    }
}

static void add_neighbour(struct hf_scope *scope, struct hf_broadcast *before, int place)
{
    struct hf_broadcast *broadcast = scope->broadcast;
    uint64_t id = hf_scope_member(scope, place);
    assert(broadcast->neighbour_count < HF_COUNT_OF(broadcast->neighbours));
    struct neighbour *neighbour = &broadcast->neighbours[broadcast->neighbour_count++];
    struct neighbour *known = find_neighbour(before, id);
    *neighbour = known ? *known : (struct neighbour){.id = id};
    if (known)
        *known = (struct neighbour){0};
    else if (!hf_broadcast_position(scope)) /* no facts to send, so no need for the neighbour's summary */
        bring_in_step(scope, neighbour);
    else
        send_summary(scope, id, true);
}

void hf_broadcast_tree_changed(struct hf_scope *scope)
{
    struct hf_broadcast before = *scope->broadcast;
    int place = scope->place;
    scope->broadcast->neighbour_count = 0;
    if (place)
        add_neighbour(scope, &before, hf_tree_parent(place));
    for (int child = 0; child < hf_tree_child_count(place, scope->count); child++)
        add_neighbour(scope, &before, hf_tree_first_child(place) + child);
    for (size_t i = 0; i < before.neighbour_count; i++)
        send_held(scope, &before.neighbours[i]);
    clear_neighbours(&before);
    HF_LIST_EACH (inflow, &scope->broadcast->inflows, struct inflow, link)
        if (!hf_view_has(scope->cluster->view, inflow->from))
            drop_inflow(inflow);
}

void hf_broadcast_serialize(struct hf_archive *archive, struct hf_broadcast *broadcast)
{
    hf_fact_log_serialize(archive, broadcast->log);
    HF_ARCHIVE(archive, broadcast->neighbour_count);
    HF_ARCHIVE_SLOTS (archive, neighbour, broadcast->neighbours, broadcast->neighbour_count) {
        HF_ARCHIVE(archive, neighbour->id, neighbour->in_step, neighbour->summary.first_view);
        HF_ARCHIVE_VALUES(archive, neighbour->summary.values, neighbour->summary.count);
        HF_ARCHIVE_MESSAGES(archive, neighbour->held, neighbour->held_count, node_message);
    }
    HF_ARCHIVE_LIST (archive, inflow, broadcast->inflows, struct inflow, link)
        HF_ARCHIVE(archive, inflow->from, inflow->bytes);
}
