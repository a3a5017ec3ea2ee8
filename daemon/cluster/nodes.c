#include "daemon/cluster/nodes.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "daemon/base/daemon.h"
#include "proto/wire/socket.h"

static struct hf_node **nodes;
static size_t node_count, forgotten_count, listener_count;
static struct hf_map nodes_by_name; /* by a hash of the name, with linear probing */
static bool sorted;
static void (**listeners)(const struct hf_node *node);

static uint64_t key_of(const char *name)
{
    uint64_t key = hf_hash_name(name);
    for (const struct hf_node *node; (node = hf_map_get(&nodes_by_name, key)) && strcasecmp(node->member->name, name);)
        key++;
    return key;
}

static struct hf_node *find(const char *name)
{
    return hf_map_get(&nodes_by_name, key_of(name));
}

const struct hf_node *hf_nodes_find(const char *name)
{
    const struct hf_node *node = find(name);
    return node && !node->forgotten ? node : NULL;
}

bool hf_nodes_is_drained(const Hf__Member *member)
{
    const struct hf_node *node = find(member->name);
    return node && node->drained;
}

size_t hf_nodes_count(void)
{
    return node_count - forgotten_count;
}

/* Orders nodes by name, but puts forgotten nodes last. Listings stop at hf_nodes_count, and so leave those out. */
static int by_name(const void *left, const void *right)
{
    const struct hf_node *one = *(struct hf_node *const *)left, *other = *(struct hf_node *const *)right;
    return one->forgotten != other->forgotten ? one->forgotten - other->forgotten
                                              : strverscmp(one->member->name, other->member->name);
}

const struct hf_node *hf_nodes_at(size_t index)
{
    if (!sorted)
        qsort(nodes, node_count, sizeof *nodes, by_name);
    sorted = true;
    return nodes[index];
}

void hf_nodes_listen(void (*listener)(const struct hf_node *node))
{
    *HF_APPEND(listeners, listener_count) = listener;
}

static void set_forgotten(struct hf_node *node, bool forgotten)
{
    forgotten_count = forgotten_count - node->forgotten + forgotten;
    sorted &= node->forgotten == forgotten;
    node->forgotten = forgotten;
}

static void set_down_because(struct hf_node *node, const char *text)
{
    free(node->down_because);
    node->down_because = hf_format("%s", text);
}

static void set_member(struct hf_node *node, const Hf__Member *member)
{
    hf_message_free(node->member);
    node->member = hf_message_copy(member);
}

static void changed(struct hf_node *node)
{
    /* List a forgotten node again if it has rejoined. Advance its timestamp, so that this state wins over older copies
     * in hf_nodes_merge. Every daemon adds 1, so they agree on the new timestamp. */
    if (node->forgotten && !*node->down_because) {
        set_forgotten(node, false);
        node->drain_stamp_ms++;
    }
    node->state = *node->down_because ? HF_NODE_DOWN : node->drained ? HF_NODE_DRAINED : HF_NODE_UP;
    for (size_t i = 0; i < listener_count; i++)
        listeners[i](node);
}

static struct hf_node *add(const Hf__Member *member)
{
    struct hf_node *node = hf_allocate(sizeof *node);
    *node = (struct hf_node){.member = hf_message_copy(member),
                             .state = HF_NODE_DOWN,
                             .drain_reason = hf_format("%s", ""),
                             .down_because = hf_format("its daemon is not in the cluster")};
    hf_map_put(&nodes_by_name, key_of(member->name), node);
    sorted = false;
    return *HF_APPEND(nodes, node_count) = node;
}

static void add_record(Hf__NodeTable *table, const struct hf_node *node)
{
    *HF_APPEND(table->nodes, table->n_nodes) = hf_message_copy(HF_MESSAGE(
        NodeRecord, node_record, .member = node->member, .drained = node->drained, .evacuated = node->evacuated,
        .reason = node->drain_reason, .stamp = node->drain_stamp_ms, .forgotten = node->forgotten));
}

static Hf__NodeTable *new_table(void)
{
    return HF_NEW_MESSAGE(NodeTable, node_table, );
}

Hf__NodeTable *hf_nodes_export(void)
{
    Hf__NodeTable *table = new_table();
    for (size_t i = 0; i < node_count; i++)
        add_record(table, nodes[i]);
    return table;
}

/* Sends the table to this daemon's neighbours in the view's tree, other than `except`, and frees it. */
static void spread(Hf__NodeTable *table, uint64_t except)
{
    const struct hf_view *view = hf_daemon.cluster ? hf_daemon.cluster->view : NULL;
    int place = hf_view_index(view, hf_daemon.self->id);
    for (int child = place ? -1 : 0; view && table->n_nodes && child < hf_tree_child_count(place, view->count);
         child++) {
        uint64_t id = view->members[child < 0 ? hf_tree_parent(place) : hf_tree_first_child(place) + child]->id;
        if (id != except)
            hf_cluster_send(hf_daemon.cluster, id, HF_NODE_MESSAGE(NODES, .nodes = table));
    }
    hf_message_free(table);
}

uint32_t hf_node_recent_losses(const struct hf_node *node, uint64_t window_ms)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < HF_MIN(node->loss_count, HF_REMEMBERED_LOSSES); i++)
        count += node->loss_times_ms[i] > node->drain_stamp_ms &&
                 node->loss_times_ms[i] + window_ms > hf_wall_clock_us() / 1000;
    return count;
}

static void note_loss(struct hf_node *node, const char *verdict)
{
    set_down_because(node, verdict);
    if (hf_verdict_is_planned(verdict))
        return;
    if (!node->loss_times_ms)
        node->loss_times_ms = hf_allocate(HF_REMEMBERED_LOSSES * sizeof *node->loss_times_ms);
    node->loss_times_ms[node->loss_count++ % HF_REMEMBERED_LOSSES] = hf_wall_clock_us() / 1000;
}

void hf_nodes_view_changed(void)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    for (size_t i = 0; i < node_count; i++) {
        if (nodes[i]->state != HF_NODE_DOWN && !hf_view_has(view, nodes[i]->member->id)) {
            note_loss(nodes[i], hf_cluster_verdict_on(hf_daemon.cluster, nodes[i]->member->id));
            changed(nodes[i]);
        }
    }
    for (int place = 0; place < view->count + view->absent_count; place++) {
        struct hf_node *node = find(view->members[place]->name);
        node = node ? node : add(view->members[place]);
        if (node->state != HF_NODE_DOWN)
            continue;
        if (node->member->id != view->members[place]->id)
            set_member(node, view->members[place]);
        set_down_because(node, "");
        changed(node);
    }
    /* Tell the neighbours only about nodes that are down, or were ever drained, resumed, forgotten or upgraded. They
     * learn of the other nodes from the view. */
    Hf__NodeTable *table = new_table();
    for (size_t i = 0; i < node_count; i++)
        if (nodes[i]->state == HF_NODE_DOWN || nodes[i]->drain_stamp_ms || nodes[i]->member->revision)
            add_record(table, nodes[i]);
    spread(table, 0);
}

static bool is_newer(const Hf__NodeRecord *record, const struct hf_node *node)
{
    if (record->stamp != node->drain_stamp_ms)
        return record->stamp > node->drain_stamp_ms;
    if (record->forgotten != node->forgotten)
        return node->forgotten;
    if (record->evacuated != node->evacuated)
        return record->evacuated;
    return record->drained != node->drained ? record->drained : strcmp(record->reason, node->drain_reason) > 0;
}

void hf_nodes_merge(uint64_t from, const Hf__NodeTable *table)
{
    Hf__NodeTable *news = new_table();
    for (size_t i = 0; i < table->n_nodes; i++) {
        const Hf__NodeRecord *record = table->nodes[i];
        struct hf_node *node = record->member ? find(record->member->name) : NULL;
        bool is_upgraded =
            node && node->member->id == record->member->id && node->member->revision < record->member->revision;
        bool is_amended = record->member && (!node || is_newer(record, node));
        if (!is_upgraded && !is_amended)
            continue;
        node = node ? node : add(record->member);
        if (is_upgraded)
            set_member(node, record->member);
        if (is_amended) {
            free(node->drain_reason);
            node->drained = record->drained;
            node->evacuated = record->evacuated;
            node->drain_reason = hf_format("%s", record->reason);
            node->drain_stamp_ms = record->stamp;
            set_forgotten(node, record->forgotten);
            changed(node);
        }
        add_record(news, node);
    }
    spread(news, from);
}

static char *no_such_node(const char *name)
{
    return hf_format("the cluster has no node called %s", name);
}

/* Applies the drain, resume or forget in `record` to the named node, and tells the other daemons. Returns NULL, or the
 * reason for refusing, which the caller frees. */
static char *amend(const char *name, Hf__NodeRecord *record)
{
    const struct hf_node *node = hf_nodes_find(name);
    if (!hf_daemon.cluster || hf_daemon.cluster->standing != HF_RUNNING)
        return hf_format("this node is not in touch with its cluster");
    if (!node)
        return no_such_node(name);
    if (record->forgotten && node->state != HF_NODE_DOWN)
        return hf_format("%s is not down; stop its daemon first", node->member->name);
    if (strlen(record->reason) > HF_DRAIN_REASON_LIMIT)
        return hf_format("a reason has at most %d bytes", HF_DRAIN_REASON_LIMIT);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    record->member = node->member;
    record->stamp = HF_MAX(now_ms, node->drain_stamp_ms + 1);
    hf_daemon_cluster();
    hf_nodes_merge(0, HF_MESSAGE(NodeTable, node_table, .n_nodes = 1, .nodes = &record));
    return NULL;
}

char *hf_nodes_drain(const char *name, const char *reason, bool evacuates)
{
    const struct hf_node *node = hf_nodes_find(name);
    return amend(name, HF_MESSAGE(NodeRecord, node_record, .drained = true,
                                  .evacuated = evacuates || (node && node->evacuated), .reason = (char *)reason));
}

char *hf_nodes_resume(const char *name)
{
    return amend(name, HF_MESSAGE(NodeRecord, node_record, .reason = ""));
}

char *hf_nodes_forget(const char *name)
{
    if (!hf_daemon.is_standing)
        return hf_format("only a standing cluster forgets nodes");
    return amend(name, HF_MESSAGE(NodeRecord, node_record, .reason = "", .forgotten = true));
}

uint32_t hf_nodes_slots(const Hf__Member *member)
{
    const struct hf_node *node = find(member->name);
    return (node && node->member->id == member->id ? node->member : member)->slots;
}

void hf_nodes_announce_upgrade(void)
{
    Hf__NodeRecord *record = HF_MESSAGE(NodeRecord, node_record, .member = hf_daemon.self, .reason = "");
    hf_nodes_merge(0, HF_MESSAGE(NodeTable, node_table, .n_nodes = 1, .nodes = &record));
}

void hf_nodes_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE(archive, forgotten_count);
    HF_ARCHIVE_ARRAY (archive, place, nodes, node_count) {
        struct hf_node *node = *place = *place ? *place : hf_allocate(sizeof *node);
        HF_ARCHIVE_MESSAGE(archive, node->member, member);
        HF_ARCHIVE(archive, node->state, node->drained, node->evacuated, node->drain_reason, node->drain_stamp_ms,
                   node->down_because, node->forgotten, node->loss_count);
        hf_archive_values(archive, "loss_times_ms", &node->loss_times_ms, node->loss_count ? HF_REMEMBERED_LOSSES : 0,
                          sizeof *node->loss_times_ms);
        if (hf_archive_loads(archive))
            hf_map_put(&nodes_by_name, key_of(node->member->name), node);
    }
}

/* Whether `longer` is `name` with a domain. */
static bool extends(const char *longer, const char *name)
{
    size_t length = strlen(name);
    return !strncasecmp(longer, name, length) && longer[length] == '.';
}

static bool is_known_as(const Hf__Member *member, const char *name)
{
    union hf_address address;
    char text[INET6_ADDRSTRLEN];
    if (!hf_address_parse(&address, name, 0))
        return extends(name, member->name) || extends(member->name, name);
    hf_address_format(&address, text);
    bool has_address = !strcmp(member->bound_address, text);
    for (size_t i = 0; i < member->n_addresses; i++)
        has_address |= !strcmp(member->addresses[i], text);
    return has_address;
}

const struct hf_node *hf_nodes_resolve(const char *host)
{
    const struct hf_node *found = hf_nodes_find(host);
    if (!found && (!strcasecmp(host, "localhost") || !strcmp(host, "127.0.0.1")))
        found = hf_nodes_find(hf_daemon.self->name);
    if (found)
        return found;
    size_t count = 0;
    for (size_t i = 0; i < hf_nodes_count(); i++) {
        if (is_known_as(hf_nodes_at(i)->member, host)) {
            found = hf_nodes_at(i);
            count++;
        }
    }
    return count == 1 ? found : NULL;
}
