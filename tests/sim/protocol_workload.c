#include "tests/sim/workload.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/protocol/agreement.h"
#include "daemon/protocol/broadcast.h"
#include "daemon/protocol/rounds.h"
#include "proto/base/procs.h"
#include "tests/sim/safety.h"

enum { JOB = 7, GROUPS = 2, ROUNDS = 2, PROC_LIMIT = 32, FACT_LIMIT = 64, TOPICS = 2, OLD_FACTS = 4, LATER_FACTS = 8 };

struct decision {
    bool known;
    uint64_t cleared_bits, absent, failed;
};

/* What one daemon has been told. */
struct knowledge {
    uint64_t lost, facts;
    uint64_t round, facts_before_round;   /* that it has requested */
    uint64_t last_sequences[SMALL_WORLD]; /* that it has sent to each node */
    struct decision decisions[GROUPS][ROUNDS];
};

static struct {
    int proc_count, fact_count, host_count;
    bool has_snapshots;
    uint64_t pace_ms;
    struct node *hosts[PROC_LIMIT];
    uint64_t groups[GROUPS], dead, contributed[GROUPS][ROUNDS]; /* masks of processes */
    uint64_t seen_before[FACT_LIMIT];                           /* by each fact's origin */
    int origins[FACT_LIMIT];
    uint64_t on_topic[TOPICS], lost_by_fact[FACT_LIMIT]; /* masks of facts, and of processes */
    int founders, old_fact_count; /* every founder had the first so many facts before any fault */
    struct knowledge nodes[SMALL_WORLD];
} job;

static void contribute(struct node *node, uint64_t value)
{
    uint32_t proc = value % PROC_LIMIT, round = value / PROC_LIMIT % ROUNDS,
             group = (uint32_t)(value / PROC_LIMIT / ROUNDS);
    if (job.dead & bit((int)proc))
        return;
    struct hf_runs runs = {0};
    for (int member = 0; member < job.proc_count; member++)
        if (job.groups[group] & bit(member))
            hf_runs_add(&runs, (uint32_t)member, 1);
    /* Each clears a bit of its own, so a decision shows who was counted. */
    Hf__Tally *tally = HF_MESSAGE(Tally, tally, .contributed = true, .cleared_bits = bit((int)proc));
    job.contributed[group][round] |= bit((int)proc);
    hf_agreements_contribute(node->cluster, JOB, proc,
                             HF_MESSAGE(Vote, vote, .context = group, .sequence = round, .n_group = runs.count,
                                        .group = runs.values, .tally = tally));
    hf_procs_clear(&(struct hf_procs){runs.values, 0});
}

static void begin_round(struct node *node, uint64_t group, uint64_t round)
{
    for (int proc = 0; round < ROUNDS && proc < job.proc_count; proc++)
        if (job.hosts[proc] == node && job.groups[group] & bit(proc))
            schedule(random_below(job.pace_ms), node, contribute,
                     (group * ROUNDS + round) * PROC_LIMIT + (uint64_t)proc);
}

/* Every fact carries its index in the job's list, and the process that it declares lost, if any. */
static void publish(struct node *node, uint64_t lost_proc)
{
    int index = job.fact_count++;
    job.seen_before[index] = job.nodes[node->index].facts;
    job.origins[index] = node->index;
    job.dead |= job.lost_by_fact[index] = lost_proc < PROC_LIMIT ? bit((int)lost_proc) : 0;
    uint64_t topic = random_below(TOPICS);
    job.on_topic[topic] |= bit(index);
    Hf__Revoke *revoke = HF_MESSAGE(Revoke, revoke, .context = (uint64_t)index, .first_collective = lost_proc);
    hf_broadcast_publish(node->cluster->whole,
                         HF_MESSAGE(Fact, fact, .topic = JOB + topic, .body_case = HF__FACT__BODY_JOB,
                                    .job = HF_JOB_FACT(REVOKE, .revoke = revoke)));
}

static void learn(struct node *node, uint64_t facts)
{
    struct knowledge *knowledge = &job.nodes[node->index];
    knowledge->facts |= facts;
    for (int index = 0; index < job.fact_count; index++)
        knowledge->lost |= facts & bit(index) ? job.lost_by_fact[index] : 0;
    hf_agreements_reconsider(node->cluster);
}

static void on_fact(void *context, const Hf__Fact *fact)
{
    struct node *node = context;
    const struct knowledge *knowledge = &job.nodes[node->index];
    int index = (int)fact->job->revoke->context;
    /* Snapshots keep the order only within a topic, and the nodes that joined pass their facts on. */
    uint64_t ordered = job.has_snapshots ? job.on_topic[fact->topic - JOB] : UINT64_MAX;
    if (knowledge->facts & bit(index) || job.seen_before[index] & ordered & ~knowledge->facts)
        fail("node %d got fact %d twice, or before one that led to it", node->index, index);
    learn(node, bit(index));
}

static ProtobufCBinaryData save(void *context, uint64_t topic)
{
    uint64_t facts = job.nodes[((struct node *)context)->index].facts & job.on_topic[topic - JOB];
    return (ProtobufCBinaryData){sizeof facts, hf_duplicate(&facts, sizeof facts)};
}

static void load(void *context, uint64_t topic, ProtobufCBinaryData state)
{
    struct node *node = context;
    uint64_t facts;
    memcpy(&facts, state.data, sizeof facts);
    if (node->index < job.host_count || job.nodes[node->index].facts & job.on_topic[topic - JOB])
        fail("node %d got a snapshot in place of facts that it needs, or on top of some", node->index);
    job.has_snapshots = true;
    learn(node, facts);
}

/* A few rounds in a row also make the daemons truncate their logs. */
static void request_round(struct node *node, uint64_t more)
{
    struct knowledge *knowledge = &job.nodes[node->index];
    if (more)
        schedule(random_below(20), node, request_round, more - 1);
    if (!node->cluster->view || !hf_cluster_is_coordinator(node->cluster) || knowledge->round)
        return;
    knowledge->round = hf_rounds_request(node->cluster->whole);
    knowledge->facts_before_round = knowledge->facts;
}

static void on_synchronized(void *context, HF_UNUSED struct hf_scope *scope)
{
    const struct node *node = context;
    struct knowledge *knowledge = &job.nodes[node->index];
    if (!knowledge->round || !hf_rounds_have_reached(node->cluster->whole, knowledge->round))
        return;
    knowledge->round = 0;
    for (int place = 0; place < node->cluster->view->count; place++)
        if (knowledge->facts_before_round & ~job.nodes[node_of(node->cluster->view->members[place]->id)->index].facts)
            fail("node %d completed a round before every member had its facts", node->index);
}

static uint64_t mask_of_procs(struct hf_procs procs)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < procs.count; i++)
        mask |= bit((int)procs.ids[i]);
    return mask;
}

static void check_decision(const struct node *node, uint64_t group, uint64_t round, struct decision decision)
{
    if ((decision.cleared_bits | decision.absent) != job.groups[group] || decision.cleared_bits & decision.absent ||
        decision.cleared_bits & ~job.contributed[group][round] || decision.absent & ~decision.failed)
        fail("node %d has a decision that does not account for each member once", node->index);
    for (int proc = 0; proc < job.proc_count; proc++)
        if (decision.failed & ~job.dead & bit(proc) && hf_view_has(node->cluster->view, job.hosts[proc]->member.id))
            fail("node %d has a decision that fails the living process %d", node->index, proc);
    for (int place = 0; place < node->cluster->view->count + node->cluster->view->absent_count; place++) {
        const struct node *other = node_of(node->cluster->view->members[place]->id);
        const struct decision *theirs = &job.nodes[other->index].decisions[group][round];
        if (theirs->known && other->life != DEAD &&
            (theirs->cleared_bits != decision.cleared_bits || theirs->failed != decision.failed))
            fail("nodes %d and %d have different decisions", node->index, other->index);
    }
}

static void on_decided(void *context, HF_UNUSED uint64_t id, const Hf__Vote *vote)
{
    struct node *node = context;
    struct decision *known = &job.nodes[node->index].decisions[vote->context][vote->sequence];
    struct decision decision = {true, vote->tally->cleared_bits, mask_of_procs(HF_PROCS_OF(vote->tally, absent)),
                                mask_of_procs(HF_PROCS_OF(vote->tally, failed))};
    trace(node, "has decision %" PRIu64 ".%" PRIu64 ": %#" PRIx64, vote->context, vote->sequence,
          decision.cleared_bits);
    check_decision(node, vote->context, vote->sequence, decision);
    if (!known->known)
        begin_round(node, vote->context, vote->sequence + 1);
    *known = decision;
}

static struct hf_whereabouts find_procs(void *context, HF_UNUSED uint64_t id, uint32_t proc)
{
    const struct node *node = context;
    uint64_t host = job.hosts[proc]->member.id;
    bool lost = job.nodes[node->index].lost & bit((int)proc) || !hf_view_has(node->cluster->view, host);
    return (struct hf_whereabouts){1, host, lost ? HF_FATE_LOST : HF_FATE_ALIVE};
}

/* As with a claim for slots, a daemon sends its parent a message that must follow its facts. This one lists them. */
static void on_view(void *context, HF_UNUSED const struct hf_view *before, const struct hf_view *now)
{
    struct node *node = context;
    int place = hf_view_index(now, node->member.id);
    uint64_t facts = job.nodes[node->index].facts;
    Hf__Claim *claim = HF_MESSAGE(Claim, claim, .view = now->number);
    if (place && facts)
        hf_broadcast_send_after_facts(node->cluster->whole, now->members[hf_tree_parent(place)]->id,
                                      HF_NODE_MESSAGE(JOB, .job = HF_JOB_MESSAGE(CLAIM, .job = facts, .claim = claim)));
}

static void on_node_message(void *context, uint64_t from, const Hf__NodeMessage *node_message)
{
    const struct node *node = context;
    if (node_message->job->claim->view == node->cluster->view->number &&
        node_message->job->job & ~job.nodes[node->index].facts)
        fail("a message from node %d to node %d overtook its facts", node_of(from)->index, node->index);
}

static void check_not_resent(const struct node *from, const struct node *to, const Hf__Packet *packet)
{
    uint64_t *last = &job.nodes[from->index].last_sequences[to->index];
    /* A channel's own repetitions do not count. */
    if (packet->sequence <= *last || from->index >= job.founders || to->index >= job.founders)
        return;
    *last = packet->sequence;
    Hf__NodeMessage *message = hf_message_decode(&hf__node_message__descriptor, packet->node_message);
    if (message->body_case == HF__NODE_MESSAGE__BODY_FACT &&
        message->fact->job->revoke->context < (uint64_t)job.old_fact_count)
        fail("node %d sent node %d a fact that both have long had", from->index, to->index);
    hf_message_free(message);
}

static void on_standing(void *context, HF_UNUSED enum hf_standing standing, const char *reason)
{
    trace(context, "%s", reason);
}

static const struct hf_cluster_actions actions = {.view_changed = on_view,
                                                  .standing_changed = on_standing,
                                                  .fact = on_fact,
                                                  .node_message = on_node_message,
                                                  .decided = on_decided,
                                                  .find_procs = find_procs,
                                                  .save = save,
                                                  .load = load,
                                                  .synchronized = on_synchronized};

static void reset(void)
{
    memset(&job, 0, sizeof job);
}

static void age(int founders)
{
    for (int i = 0; i < OLD_FACTS; i++)
        schedule(0, &world.nodes[random_below((uint64_t)founders)], publish, PROC_LIMIT);
    job.founders = founders;
    world.on_transmit = check_not_resent;
    for (int i = 0; i < founders; i++) {
        while (job.nodes[i].facts != bit(OLD_FACTS) - 1) {
            if (world.now_ms > (uint64_t)10 * NODE_TIMEOUT_MS)
                fail("node %d lacks a fact, although there was no fault", i);
            run_for(10);
        }
    }
    job.old_fact_count = OLD_FACTS;
    schedule(0, &world.nodes[0], request_round, random_below(10));
}

static void start(int hosts, uint64_t duration_ms)
{
    job.host_count = hosts;
    for (int node = 0; node < HF_MIN(world.count, 3); node++)
        schedule(random_below(duration_ms), &world.nodes[node], request_round, random_below(10));
    job.pace_ms = duration_ms / ROUNDS;
    job.proc_count = 1 + (int)random_below((uint64_t)HF_MIN(2 * hosts, PROC_LIMIT));
    job.groups[0] = bit(job.proc_count) - 1;
    job.groups[1] = random_below(bit(job.proc_count));
    for (int proc = 0; proc < job.proc_count; proc++) {
        job.hosts[proc] = &world.nodes[random_below((uint64_t)hosts)];
        if (chance(15))
            schedule(random_below(duration_ms), job.hosts[proc], publish, (uint64_t)proc);
    }
    for (int revokes = 0; revokes < LATER_FACTS; revokes++)
        schedule(random_below(duration_ms), &world.nodes[random_below((uint64_t)hosts)], publish, PROC_LIMIT);
    for (int host = 0; host < hosts; host++)
        for (uint64_t group = 0; group < GROUPS; group++)
            begin_round(&world.nodes[host], group, 0);
}

static const char *unfinished(uint64_t members)
{
    uint64_t facts = 0;
    for (int fact = 0; fact < job.fact_count; fact++)
        facts |= members & bit(job.origins[fact]) ? bit(fact) : 0;
    for (int i = 0; i < world.count; i++)
        facts |= members & bit(i) ? job.nodes[i].facts : 0;
    for (int i = 0; i < world.count; i++) {
        if (members & bit(i) && job.nodes[i].facts != facts)
            return "a member lacks a fact";
        if (members & bit(i) && (hf_cluster_is_replaying(world.nodes[i].cluster) ||
                                 !hf_rounds_have_informed(world.nodes[i].cluster->whole)))
            return "a member still waits for a neighbour's summary or facts";
        if (members & bit(i) && hf_agreements_count(world.nodes[i].cluster))
            return "a member still holds an agreement";
    }
    for (int proc = 0; proc < job.proc_count; proc++)
        for (int group = 0; group < GROUPS; group++)
            if (members & bit(job.hosts[proc]->index) && job.groups[group] & ~job.dead & bit(proc) &&
                !job.nodes[job.hosts[proc]->index].decisions[group][ROUNDS - 1].known)
                return "a process still waits for a decision";
    return NULL;
}

const struct workload protocol_workload = {&actions, reset, start, unfinished, 40 * NODE_TIMEOUT_MS, age, NULL};
