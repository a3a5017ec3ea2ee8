/* Seeded faults, and the progress that must follow once they stop. */
#include <inttypes.h>

#include "daemon/protocol/membership.h"
#include "tests/sim/daemon.h"
#include "tests/sim/safety.h"
#include "tests/sim/scenarios.h"
#include "tests/sim/workload.h"

enum { TIMEOUT = NODE_TIMEOUT_MS };

/* All but the first promise more than safety: that the job goes on, and no live node is evicted. */
enum weather { ANYTHING, BLACKOUT, OUTAGES, KILLS, POWER_OFFS, WEATHERS };

static int founders;
static const struct workload *workload;

static struct node *any_node(void)
{
    return &world.nodes[chance(30) ? 0 : random_below((uint64_t)world.count)];
}

static uint64_t everyone(void)
{
    return bit(world.count) - 1;
}

static void heal(HF_UNUSED struct node *unused, HF_UNUSED uint64_t value)
{
    trace(NULL, "the network heals");
    for (int i = 0; i < world.count; i++)
        world.nodes[i].cannot_hear = 0;
    world.loss_percent = world.repeat_percent = 0;
    world.jitter_ms = 2;
}

static void cut(uint64_t listeners, uint64_t speakers)
{
    trace(NULL, "%#" PRIx64 " cannot hear %#" PRIx64, listeners, speakers);
    for (int i = 0; i < world.count; i++)
        if (listeners & bit(i))
            world.nodes[i].cannot_hear |= speakers & ~bit(i);
}

static void cut_both_ways(uint64_t one, uint64_t other)
{
    cut(one, other);
    cut(other, one);
}

static void stop(HF_UNUSED struct node *unused, uint64_t index_and_manner)
{
    (index_and_manner % 2 ? node_kill : node_power_off)(&world.nodes[index_and_manner / 2]);
}

/* The nodes with a lease finish their job and leave, as a private cluster's do. */
static void leave(void)
{
    for (int i = 0; i < world.count; i++)
        if (world.nodes[i].life == ALIVE && world.nodes[i].cluster->standing == HF_RUNNING && chance(90))
            node_kill(&world.nodes[i]);
}

static void say_farewell(struct node *node, HF_UNUSED uint64_t value)
{
    trace(node, "leaves");
    hf_cluster_leave(node->cluster, HF__DEATH__CAUSE__STOPPED);
}

static void dismiss(struct node *node, uint64_t id)
{
    if (hf_view_has(node->cluster->view, id))
        hf_cluster_dismiss(node->cluster, id);
}

static void any_fault(HF_UNUSED struct node *unused, HF_UNUSED uint64_t value)
{
    struct node *node = any_node();
    uint64_t side = random_below(everyone()), one = bit(node->index);
    switch (random_below(14)) {
    case 0:
    case 1:
        cut_both_ways(side, ~side);
        break;
    case 2:
        cut(chance(50) ? one : side, everyone());
        break;
    case 3:
        cut(everyone(), one);
        break;
    case 4:
        cut_both_ways(one, chance(50) ? bit(any_node()->index) : side);
        break;
    case 5:
        node->stalled_until_ms = world.now_ms + random_below(2 * TIMEOUT);
        trace(node, "stalls until %" PRIu64, node->stalled_until_ms);
        break;
    case 6:
        node_power_off(node);
        break;
    case 7:
        /* A second death soon after lands in the round that the first began. */
        node_kill(node);
        for (int more = (int)random_below(3); more; more--)
            schedule(random_below(30), NULL, stop, (uint64_t)any_node()->index * 2 + chance(70));
        break;
    case 8:
        world.loss_percent = (unsigned)random_below(50);
        world.repeat_percent = (unsigned)random_below(10);
        world.jitter_ms = (unsigned)random_below(chance(70) ? TIMEOUT / 8 : TIMEOUT);
        trace(NULL, "%u%% loss, and up to %u ms of delay", world.loss_percent, world.jitter_ms);
        break;
    case 9:
        if (chance(40))
            leave();
        break;
    case 10:
        heal(NULL, 0);
        break;
    case 11:
        schedule(0, node, chance(50) ? say_farewell : dismiss, any_node()->member.id);
        break;
    default:
        for (int i = founders; i < world.count; i++)
            if (world.nodes[i].life == UNBORN && chance(70))
                node_join(&world.nodes[i]);
    }
}

/* Faults that pass, in a cluster that waits for every node. */
static void any_outage(HF_UNUSED struct node *unused, HF_UNUSED uint64_t value)
{
    struct node *node = any_node();
    uint64_t side = random_below(everyone()), one = bit(node->index);
    switch (random_below(6)) {
    case 0:
        cut_both_ways(side, ~side);
        break;
    case 1:
        cut_both_ways(one, everyone());
        break;
    case 2:
        cut_both_ways(one, bit(any_node()->index));
        break;
    case 3:
        cut(chance(50) ? one : everyone(), chance(50) ? one : everyone());
        break;
    case 4:
        node->stalled_until_ms = world.now_ms + random_below(4 * TIMEOUT);
        trace(node, "stalls until %" PRIu64, node->stalled_until_ms);
        break;
    default:
        heal(NULL, 0);
    }
}

static void stop_waiting(HF_UNUSED struct node *unused, uint64_t mask)
{
    world.waited_for &= ~mask;
}

/* Returns how long the faults last. */
static uint64_t plan_faults(enum weather weather)
{
    if (weather == OUTAGES) {
        world.waited_for = everyone();
        for (int faults = 1 + (int)random_below(4); faults; faults--)
            schedule(random_below(4 * TIMEOUT), NULL, any_outage, 0);
        return 7 * TIMEOUT;
    }
    if (weather == ANYTHING && chance(50)) {
        world.waited_for = chance(50) ? everyone() : random_below(everyone());
        schedule(random_below(8 * TIMEOUT), NULL, stop_waiting, random_below(everyone()));
    }
    uint64_t duration_ms =
        weather == BLACKOUT ? 4 * TIMEOUT : TIMEOUT + random_below(weather == ANYTHING ? 4 * TIMEOUT : TIMEOUT);
    for (int faults = 1 + (int)random_below(8); weather == ANYTHING && faults; faults--)
        schedule(random_below(duration_ms), NULL, any_fault, 0);
    /* Of two nodes, the older is a side that may go on. */
    if (weather == BLACKOUT && founders > 2)
        cut(everyone(), everyone());
    /* Any number may be killed at once where all have links to each other, and otherwise a minority. */
    int victims = weather < KILLS ? 0 : weather == KILLS && founders <= 16 ? founders - 1 : (founders - 1) / 2;
    for (victims = victims ? 1 + (int)random_below((uint64_t)victims) : 0; victims; victims--)
        schedule(random_below(weather == KILLS ? 20 : TIMEOUT), NULL, stop,
                 (uint64_t)any_node()->index * 2 + (weather == KILLS));
    return duration_ms;
}

static const char *unsettled(enum weather weather)
{
    const struct hf_view *newest = NULL;
    uint64_t alive = 0, running = 0;
    for (struct node *node = world.nodes; node < world.nodes + world.count; node++) {
        const struct hf_view *view = node->life == ALIVE ? hf_membership_view(node->cluster->membership) : NULL;
        if (view && (!newest || view->number > newest->number))
            newest = view;
        alive |= node->life == ALIVE ? bit(node->index) : 0;
        running |= view && node->cluster->standing == HF_RUNNING ? bit(node->index) : 0;
        if (weather != ANYTHING && node->life != POWERED_OFF && node->life != UNBORN &&
            node->cluster->standing == HF_OUT && !node->could_not_follow)
            fail("node %d was put out without cause", node->index);
    }
    if (!newest)
        return NULL;
    uint64_t members = mask_of(newest);
    /* An evicted node that knows none of those that are left cannot be told. It stays paused until its limit. */
    for (int i = 0; i < world.count; i++)
        if (alive & ~members & ~running & bit(i) && was_evicted(&world.nodes[i]) &&
            !(mask_of(world.nodes[i].cluster->view) & members & alive))
            alive &= ~bit(i);
    int twice_alive = 2 * __builtin_popcountll(members & alive);
    bool has_quorum =
        twice_alive > newest->count || (twice_alive == newest->count && node_of(newest->members[0]->id)->life == ALIVE);
    if (!has_quorum && weather == ANYTHING)
        return running ? "a side without a quorum still runs" : NULL;
    if (members != alive || running != alive || newest->absent_count)
        return "the live nodes are not all running in one view";
    for (int i = 0; i < world.count; i++)
        if (alive & bit(i) && world.nodes[i].cluster->view->number != newest->number)
            return "a member has an old view";
    return workload->unfinished(members);
}

static bool has_formed(void)
{
    for (int i = 0; i < founders; i++)
        if (world.nodes[i].cluster->standing != HF_RUNNING)
            return false;
    return true;
}

void run_seed(uint64_t seed)
{
    /* Most are small, which is quick; from ten on the trees have inner nodes. */
    static const int sizes[] = {1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 6, 7, 3, 4, 5, 2, 11, 19};
    enum weather weather = seed % 5 ? ANYTHING : (enum weather)(1 + seed / 5 % (WEATHERS - 1));
    founders = sizes[seed % HF_COUNT_OF(sizes)];
    workload = seed % 3 == 1 ? &job_workload : &protocol_workload;
    workload->reset();
    world_create(seed, founders + (weather == ANYTHING ? (int)(seed / 7 % 8 / 5 * (1 + seed / 3 % 3)) : 0), founders,
                 workload->actions);
    safety_reset();
    world.after_step = safety_check;
    world.upgrade_permille = seed % 7 ? 0 : 30;
    world.serialize = workload == &job_workload ? daemon_serialize : NULL;
    world.jitter_ms = 2;
    while (!has_formed()) {
        if (world.now_ms > TIMEOUT)
            fail("the cluster did not form");
        run_for(10);
    }
    if (workload->age && chance(50))
        workload->age(founders);
    uint64_t duration_ms = plan_faults(weather);
    workload->start(founders, duration_ms);
    run_for(duration_ms + 30);
    heal(NULL, 0);
    const char *problem;
    for (uint64_t waited_ms = 0; (problem = unsettled(weather)); waited_ms += TIMEOUT / 8) {
        if (waited_ms > workload->recovery_limit_ms)
            fail("no progress after the faults stopped: %s", problem);
        /* In place of the pause limit, which is far off. */
        for (int i = 0; i < world.count; i++)
            stop_waiting(NULL, world.nodes[i].life == POWERED_OFF ? bit(i) : 0);
        run_for(TIMEOUT / 8);
    }
    if (workload->finish)
        workload->finish();
    world_destroy();
}
