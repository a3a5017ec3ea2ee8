#include "tests/sim/world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/sim/clone.h"

struct event {
    uint64_t at_ms, order;
    struct node *node;
    void (*action)(struct node *node, uint64_t value);
    uint64_t value;
    Hf__Packet *packet; /* from the node whose id is `value` */
};

struct world world;

static struct event *heap;
static size_t event_count, event_capacity;
static uint64_t events_made;
static struct hf_cluster_actions actions;

uint64_t random_below(uint64_t limit)
{
    uint64_t value = world.random += 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return (value ^ value >> 31) % limit;
}

bool chance(unsigned percent)
{
    return percent && random_below(100) < percent;
}

uint64_t clock_of(const struct node *node)
{
    return node->clock_offset_ms + world.now_ms * node->clock_permille / 1000;
}

void trace(const struct node *node, const char *format, ...)
{
    if (!world.verbose)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("%6" PRIu64 " ms  node %2d  ", world.now_ms, node ? node->index : -1);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("seed %" PRIu64 " failed at %" PRIu64 " ms: ", world.seed, world.now_ms);
    vprintf(format, arguments);
    printf("\nreplay it with: sim replay %" PRIu64 "\n", world.seed);
    va_end(arguments);
    fflush(stdout);
    _Exit(1);
}

static bool is_before(const struct event *one, const struct event *other)
{
    return one->at_ms != other->at_ms ? one->at_ms < other->at_ms : one->order < other->order;
}

static void push(struct event event)
{
    if (event_count == event_capacity) {
        struct meter *meter = meter_switch_to(NULL);
        heap = hf_reallocate(heap, event_capacity = event_capacity * 2 + 64, sizeof *heap);
        meter_switch_to(meter);
    }
    event.order = events_made++;
    size_t at = event_count++;
    for (; at && is_before(&event, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = event;
}

static struct event pop(void)
{
    struct event first = heap[0], last = heap[--event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < event_count; at = child) {
        child += child + 1 < event_count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void schedule(uint64_t delay_ms, struct node *node, void (*action)(struct node *node, uint64_t value), uint64_t value)
{
    push((struct event){.at_ms = world.now_ms + delay_ms, .node = node, .action = action, .value = value});
}

static bool hears(const struct node *listener, const struct node *speaker)
{
    return world.count > SMALL_WORLD || !(listener->cannot_hear & bit(speaker->index));
}

static uint64_t latency_ms(void)
{
    return 1 + (world.jitter_ms ? random_below(world.jitter_ms + 1) : 0);
}

static void see_refusal(struct node *node, uint64_t id)
{
    hf_cluster_refused(node->cluster, id, false);
}

/* The close is seen only when the network lets it through, which may be long after. */
static void see_close(struct node *node, uint64_t id)
{
    if (!hears(node, node_of(id)) || !hears(node_of(id), node)) {
        schedule(NODE_TIMEOUT_MS / 8, node, see_close, id);
        return;
    }
    trace(node, "sees that node %d is dead", node_of(id)->index);
    hf_cluster_refused(node->cluster, id, true);
}

static void transmit(void *context, uint64_t to, const Hf__Packet *packet, HF_UNUSED bool repeat)
{
    struct node *from = context, *node = node_of(to);
    from->packets_sent++;
    if (world.on_transmit)
        world.on_transmit(from, node, packet);
    if (!hears(node, from) || chance(world.loss_percent))
        return;
    if (node->life == DEAD && hears(from, node))
        schedule(2 * latency_ms(), from, see_refusal, to);
    for (int copies = 1 + chance(world.repeat_percent); copies && node->life == ALIVE; copies--) {
        if (world.count > SMALL_WORLD)
            from->bytes_sent += hf__packet__get_packed_size(packet);
        /* The network's copy is no daemon's. */
        struct meter *meter = meter_switch_to(NULL);
        push((struct event){.at_ms = world.now_ms + latency_ms(),
                            .node = node,
                            .value = from->member.id,
                            .packet = clone_message(packet)});
        meter_switch_to(meter);
    }
}

static void receive(struct node *node, struct node *from, const Hf__Packet *packet)
{
    if (world.count <= SMALL_WORLD && from->life == ALIVE) {
        node->linked |= bit(from->index);
        from->linked |= bit(node->index);
    }
    hf_cluster_receive(node->cluster, from->member.id, packet);
}

static void tick(struct node *node, HF_UNUSED uint64_t value)
{
    if (!node->cluster->view)
        hf_cluster_join(node->cluster, &node->member, 1 + random_below((uint64_t)world.count));
    hf_cluster_tick(node->cluster);
    schedule(hf_cluster_tick_ms(node->cluster), node, tick, 0);
}

/* Replaces the node's state with what an archive of it loads. */
static void upgrade(struct node *node)
{
    struct hf_cluster *old = node->cluster;
    struct hf_archive *archive = hf_archive_new();
    hf_cluster_serialize(archive, old);
    if (world.serialize)
        world.serialize(archive, node);
    ProtobufCBinaryData bytes = hf_archive_encode(archive);
    free(hf_archive_close(archive));
    node->cluster = hf_cluster_new(old->self, (struct hf_cluster_settings){0}, &actions, node);
    node->cluster->patience = old->patience;
    hf_cluster_serialize(archive = hf_archive_open(bytes, false), node->cluster);
    if (world.serialize)
        world.serialize(archive, node);
    char *problem = hf_archive_close(archive);
    if (problem)
        fail("node %d cannot be upgraded: %s", node->index, problem);
    hf_cluster_free(old);
    free(bytes.data);
}

static void step(const struct event *event)
{
    struct node *node = event->node;
    meter_switch_to(world.is_metered ? &node->meter : NULL);
    hf_cluster_set_time(node->cluster, clock_of(node));
    if (event->action)
        event->action(node, event->value);
    else
        receive(node, node_of(event->value), event->packet);
    hf_cluster_settle(node->cluster);
    meter_end_turn();
    if (world.after_step)
        world.after_step(node);
    if (node->cluster->standing == HF_OUT)
        node_kill(node);
    else if (node->life == ALIVE && world.upgrade_permille && random_below(1000) < world.upgrade_permille)
        upgrade(node);
}

void run_for(uint64_t duration_ms)
{
    uint64_t until_ms = world.now_ms + duration_ms;
    while (event_count && heap[0].at_ms <= until_ms) {
        struct event event = pop();
        world.now_ms = event.at_ms;
        if (event.node && event.node->life == ALIVE && event.node->stalled_until_ms > world.now_ms) {
            /* It looks again now and then, since the stall may be cut short. */
            event.at_ms = HF_MIN(event.node->stalled_until_ms, world.now_ms + NODE_TIMEOUT_MS);
            push(event);
            continue;
        }
        if (!event.node)
            event.action(NULL, event.value);
        else if (event.node->life == ALIVE)
            step(&event);
        free(event.packet);
    }
    world.now_ms = until_ms;
}

static bool should_wait(HF_UNUSED void *context, uint64_t id)
{
    return world.count <= SMALL_WORLD && world.waited_for & bit(node_of(id)->index);
}

static bool can_follow(void *context, uint64_t coordinator)
{
    struct node *node = context;
    node->could_not_follow = world.can_follow && !world.can_follow(node, coordinator);
    return !node->could_not_follow;
}

void node_join(struct node *node)
{
    static const struct hf_cluster_patience patience = {should_wait, can_follow};
    struct hf_cluster_settings settings = {NODE_TIMEOUT_MS, 1000 * NODE_TIMEOUT_MS};
    node->life = ALIVE;
    node->cluster = hf_cluster_new(node->member.id, settings, &actions, node);
    node->cluster->patience = &patience;
    hf_cluster_set_time(node->cluster, clock_of(node));
    schedule(1 + random_below(hf_cluster_tick_ms(node->cluster)), node, tick, 0);
}

void node_power_off(struct node *node)
{
    if (node->life != ALIVE)
        return;
    trace(node, "stops");
    node->life = POWERED_OFF;
    node->died_ms = world.now_ms;
}

void node_kill(struct node *node)
{
    if (node->life != ALIVE)
        return;
    node_power_off(node);
    node->life = DEAD;
    for (int other = 0; other < HF_MIN(world.count, SMALL_WORLD); other++)
        if (node->linked & bit(other))
            schedule(3 * latency_ms(), &world.nodes[other], see_close, node->member.id);
}

void world_create(uint64_t seed, int count, int founders, const struct hf_cluster_actions *given)
{
    world =
        (struct world){.seed = seed, .random = seed * 0xd1342543de82ef95u, .count = count, .verbose = world.verbose};
    world.nodes = hf_allocate((size_t)count * sizeof *world.nodes);
    actions = *given;
    actions.transmit = transmit;
    Hf__Member **members = hf_allocate((size_t)count * sizeof *members);
    for (int i = 0; i < count; i++) {
        struct node *node = &world.nodes[i];
        *node = (struct node){.index = i, .member = *HF_MESSAGE(Member, member, .id = (uint64_t)i + 1)};
        node->member.name = hf_format("%d", i);
        node->clock_offset_ms = 10000 + random_below(1000000);
        node->clock_permille = 980 + random_below(41);
        members[i] = &node->member;
    }
    struct hf_view *view = hf_view_first(members, (size_t)founders);
    for (int i = 0; i < founders; i++)
        node_join(&world.nodes[i]);
    for (int i = 0; i < founders; i++)
        hf_cluster_found(world.nodes[i].cluster, view);
    hf_view_release(view);
    free(members);
}

void world_destroy(void)
{
    while (event_count)
        free(heap[--event_count].packet);
    for (int i = 0; i < world.count; i++) {
        if (world.nodes[i].cluster)
            hf_cluster_free(world.nodes[i].cluster);
        free(world.nodes[i].member.name);
    }
    free(world.nodes);
}
