/* A job on every node starts, takes a checkpoint, loses a node, restarts, takes another and ends. Prints the most that
 * any daemon needed for that. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/record/outcome.h"
#include "daemon/record/versions.h"
#include "tests/sim/daemon.h"
#include "tests/sim/scenarios.h"

/* The leader's first child heads the largest subtree. */
enum { RANKS_PER_NODE = 100, LOST_NODE = 1, PHASE_LIMIT_MS = 10 * NODE_TIMEOUT_MS };

static uint64_t versions_answered;
static struct traffic {
    uint64_t messages, bytes;
} * traffic;

static void step(struct daemon *daemon, struct rank *rank)
{
    const Hf__Record *record = daemon->job->record;
    if (record->restarts && versions_answered == 2)
        rank_finalize(daemon, rank);
    else if (rank->id == record->world_first && versions_answered == record->restarts)
        rank_checkpoint(daemon, rank, rank->id + 1);
}

static void on_answered(HF_UNUSED struct daemon *daemon, HF_UNUSED struct rank *rank, const Hf__Answer *answer)
{
    if (*answer->refusal)
        fail("a checkpoint was refused: %s", answer->refusal);
    versions_answered = answer->version;
}

/* Heartbeats and bare acknowledgements do not count, since those follow the time and not the job. */
static void count_traffic(const struct node *from, const struct node *to, const Hf__Packet *packet)
{
    for (int end = 0; packet->sequence && end < 2; end++) {
        traffic[(end ? to : from)->index].messages++;
        traffic[(end ? to : from)->index].bytes += packet->node_message.len;
    }
}

static void submit_job(struct node *node, HF_UNUSED uint64_t value)
{
    submit(node, HF_MESSAGE(JobSpec, job_spec, .policy = HF__POLICY__POLICY_RESTART, .max_restarts = 1), 0, world.count,
           0, RANKS_PER_NODE);
}

static void see_death(struct node *node, uint64_t id)
{
    hf_cluster_refused(node->cluster, id, true);
}

/* As daemon/checkpoint/ does for the copies that the lost node had. */
static void fetch_copies(struct node *node, uint64_t first_rank)
{
    struct hf_replica *job = daemon_of(node)->job;
    for (uint32_t rank = (uint32_t)first_rank; rank < first_rank + RANKS_PER_NODE; rank++)
        hf_replica_publish(job, HF_JOB_FACT(HELD, .held = HF_MESSAGE(PartNote, part_note, .id = 1, .rank = rank)));
}

static bool has_checkpoint(const Hf__Record *record)
{
    return hf_version_newest(record, "state") && !record->unconfirmed;
}

static bool has_lost_the_node(const Hf__Record *record)
{
    return record->restarting || record->restarts;
}

static bool has_ended_well(const Hf__Record *record)
{
    return record->finished && record->restarts == 1 && !hf_outcome_status(record);
}

static void run_until(bool (*holds)(const Hf__Record *record), const char *what)
{
    uint64_t limit_ms = world.now_ms + PHASE_LIMIT_MS;
    for (struct node *node = world.nodes; node < world.nodes + world.count; node++) {
        while (node->life == ALIVE && !(daemon_of(node)->job && holds(daemon_of(node)->job->record))) {
            if (world.now_ms > limit_ms)
                fail("node %d has not seen %s", node->index, what);
            run_for(1);
        }
    }
}

/* The simulated daemons share their views. A real one has two of its own while the view changes. */
static int64_t bytes_of_two_views(void)
{
    struct meter meter = {0};
    const struct hf_view *view = world.nodes[0].cluster->view;
    meter_switch_to(&meter);
    hf_view_release(hf_view_first(view->members, (size_t)view->count));
    meter_end_turn();
    return 2 * meter.most_bytes;
}

static void report(void)
{
    struct meter most = {0};
    struct traffic busiest = {0};
    for (int i = 0; i < world.count; i++) {
        most.most_bytes = HF_MAX(most.most_bytes, world.nodes[i].meter.most_bytes);
        most.longest_turn_ns = HF_MAX(most.longest_turn_ns, world.nodes[i].meter.longest_turn_ns);
        busiest.messages = HF_MAX(busiest.messages, traffic[i].messages);
        busiest.bytes = HF_MAX(busiest.bytes, traffic[i].bytes);
    }
    printf("nodes=%d ranks=%d heap_kib=%" PRId64 " longest_turn_us=%" PRIu64 " messages=%" PRIu64 " bytes=%" PRIu64
           "\n",
           world.count, world.count * RANKS_PER_NODE, (most.most_bytes + bytes_of_two_views()) / HF_KIB,
           most.longest_turn_ns / 1000, busiest.messages, busiest.bytes);
}

void run_large_job(int nodes)
{
    static const struct program program = {.step = step, .answered = on_answered, .keepers = {3, 2}};
    /* The simulated daemons share one heap. Without these, one daemon's turn would now and then be charged for merging
     * the freed memory of all the others, or for returning gigabytes of it to the kernel. */
    mallopt(M_MXFAST, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    daemons_reset(&program);
    world_create(1, nodes, nodes, &daemon_actions);
    for (int i = 0; i < nodes; i++)
        daemon_of(&world.nodes[i]);
    traffic = hf_allocate((size_t)nodes * sizeof *traffic);
    world.is_metered = true;
    run_for(NODE_TIMEOUT_MS / 2);
    world.on_transmit = count_traffic;
    schedule(0, &world.nodes[0], submit_job, 0);
    run_until(has_checkpoint, "the checkpoint");
    node_power_off(&world.nodes[LOST_NODE]);
    schedule(0, &world.nodes[LOST_NODE + 1], see_death, world.nodes[LOST_NODE].member.id);
    run_until(has_lost_the_node, "the loss");
    schedule(0, &world.nodes[LOST_NODE + 1], fetch_copies, (uint64_t)(LOST_NODE - 1) * RANKS_PER_NODE);
    schedule(0, &world.nodes[LOST_NODE + 2], fetch_copies, (uint64_t)LOST_NODE * RANKS_PER_NODE);
    run_until(has_ended_well, "the job end well");
    report();
    free(traffic);
    daemons_free();
    world_destroy();
}
