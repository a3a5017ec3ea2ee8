/* How traffic and hops grow with the cluster. Every packet takes 1 ms, so a duration counts hops. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/protocol/agreement.h"
#include "tests/sim/scenarios.h"
#include "tests/sim/world.h"

static int arrivals;
static uint64_t last_arrival_ms;

static void arrive(void)
{
    arrivals++;
    last_arrival_ms = world.now_ms;
}

static void on_view(HF_UNUSED void *context, HF_UNUSED const struct hf_view *before,
                    HF_UNUSED const struct hf_view *now)
{
    arrive();
}

static void on_decided(HF_UNUSED void *context, HF_UNUSED uint64_t job, HF_UNUSED const Hf__Vote *decision)
{
    arrive();
}

static void on_standing(void *context, enum hf_standing standing, const char *reason)
{
    if (standing != HF_RUNNING)
        fail("node %d: %s", ((struct node *)context)->index, reason);
}

/* Each node has the process of its own index. */
static struct hf_whereabouts find_procs(HF_UNUSED void *context, HF_UNUSED uint64_t job, uint32_t proc)
{
    return (struct hf_whereabouts){1, proc + 1, HF_FATE_ALIVE};
}

static void on_synchronized(HF_UNUSED void *context, HF_UNUSED struct hf_scope *scope)
{
}

static void contribute(struct node *node, HF_UNUSED uint64_t value)
{
    uint32_t group[] = {0, (uint32_t)world.count};
    Hf__Tally *tally = HF_MESSAGE(Tally, tally, .contributed = true);
    hf_agreements_contribute(node->cluster, 1, (uint32_t)node->index,
                             HF_MESSAGE(Vote, vote, .n_group = 2, .group = group, .tally = tally));
}

static void see_death(struct node *node, uint64_t id)
{
    hf_cluster_refused(node->cluster, id, true);
}

static uint64_t hops_until(int expected)
{
    uint64_t start_ms = world.now_ms;
    for (arrivals = 0; arrivals < expected; run_for(1))
        if (world.now_ms - start_ms > NODE_TIMEOUT_MS)
            fail("only %d of %d nodes got there", arrivals, expected);
    return last_arrival_ms - start_ms;
}

void run_at_scale(int nodes)
{
    static const struct hf_cluster_actions actions = {.view_changed = on_view,
                                                      .standing_changed = on_standing,
                                                      .decided = on_decided,
                                                      .find_procs = find_procs,
                                                      .synchronized = on_synchronized};
    world_create(1, nodes, nodes, &actions);
    run_for(NODE_TIMEOUT_MS / 2);
    for (int i = 0; i < nodes; i++)
        world.nodes[i].packets_sent = world.nodes[i].bytes_sent = 0;
    run_for(NODE_TIMEOUT_MS);
    uint64_t packets = 0, bytes = 0;
    for (int i = 0; i < nodes; i++) {
        packets = HF_MAX(packets, world.nodes[i].packets_sent);
        bytes = HF_MAX(bytes, world.nodes[i].bytes_sent);
        schedule(0, &world.nodes[i], contribute, 0);
    }
    uint64_t agreement_hops = hops_until(nodes);
    /* The leader's first child heads the largest subtree, and its own child sees it die. */
    node_power_off(&world.nodes[1]);
    schedule(0, &world.nodes[2], see_death, world.nodes[1].member.id);
    uint64_t view_hops = hops_until(nodes - 1);
    printf("nodes=%d packets=%" PRIu64 " bytes=%" PRIu64 " agreement_hops=%" PRIu64 " view_hops=%" PRIu64 "\n", nodes,
           packets, bytes, agreement_hops, view_hops);
    world_destroy();
}
