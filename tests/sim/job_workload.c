/* Rank 0 makes a number of requests, and after each spawn the ranks agree with a child from long before. Then all
 * finalize. Ranks crash at random, and under `continue` the others have them replaced. */
#include <inttypes.h>
#include <string.h>

#include "daemon/coordinator/order.h"
#include "daemon/protocol/agreement.h"
#include "daemon/protocol/directory.h"
#include "daemon/record/outcome.h"
#include "daemon/record/requests.h"
#include "daemon/record/versions.h"
#include "tests/sim/daemon.h"
#include "tests/sim/safety.h"
#include "tests/sim/workload.h"

enum {
    PROC_LIMIT = 2048,
    RESTART_LIMIT = 5,
    /* A record keeps so many past spawns, so the child that is this far back is the next to be forgotten. */
    PAST_SPAWNS_KEPT = 64,
    MOST_REQUESTS = PAST_SPAWNS_KEPT + 12,
};

/* One run of the job, from its start or a restart. */
struct run {
    uint32_t first, requests_made;
    bool is_over;
    uint64_t deleters[MOST_REQUESTS]; /* for a request that deletes the checkpoint: the node that made it */
    uint32_t children[MOST_REQUESTS];
    uint64_t versions[MOST_REQUESTS], tallies[MOST_REQUESTS];
};

static struct program program;

/* What is true, whatever any daemon knows. */
static struct {
    Hf__Policy policy;
    uint32_t request_count;
    bool only_spawns;
    int first_host, hosts;
    bool any_host;
    struct node *started_on[PROC_LIMIT];
    bool started_unseen[PROC_LIMIT]; /* while a node was absent */
    bool completed[PROC_LIMIT];
    uint8_t awaited[PROC_LIMIT][MOST_REQUESTS / 8 + 1]; /* a bit for each agreement */
    struct run runs[RESTART_LIMIT + 1];
} job;

static struct run *run_of(const struct daemon *daemon)
{
    if (daemon->job->record->restarts > RESTART_LIMIT)
        fail("the job has passed --max-restarts");
    return &job.runs[daemon->job->record->restarts];
}

static bool may_be_running(struct node *node, uint32_t id)
{
    const struct rank *rank = node && node->life == ALIVE ? find_rank(daemon_of(node), id) : NULL;
    return rank && rank->state != EXITED && !was_evicted(node);
}

/* If every node that knew of a process is lost before an absent one has caught up, its id is free again. */
static bool is_taken(uint32_t id)
{
    return job.started_on[id] && (!job.started_unseen[id] || may_be_running(job.started_on[id], id));
}

static void on_started(struct daemon *daemon, struct rank *rank)
{
    if (rank->id >= PROC_LIMIT || is_taken(rank->id))
        fail("node %d starts process %u, whose id is taken", daemon->node->index, rank->id);
    job.started_on[rank->id] = daemon->node;
    job.started_unseen[rank->id] = daemon->node->cluster->view->absent_count > 0;
    run_of(daemon)->first = daemon->job->record->world_first;
    for (uint32_t id = 0; rank->id == daemon->job->record->world_first && id < rank->id; id++)
        if (may_be_running(job.started_on[id], id))
            fail("the job has restarted while process %u still runs", id);
}

/* The node first says that it is leaving, which each daemon must then know by the time of the answer. */
static void delete_checkpoint(struct daemon *daemon, struct rank *rank, uint64_t id)
{
    run_of(daemon)->deleters[(uint32_t)id] = daemon->node->member.id;
    hf_replica_publish(daemon->job, HF_JOB_FACT(LEAVING, .leaving = HF_EMPTY));
    rank_request(daemon, rank,
                 HF_MESSAGE(JobRequest, job_request, .id = id, .body_case = HF__JOB_REQUEST__BODY_DELETE_CHECKPOINT,
                            .delete_checkpoint = "state"));
}

static void make_request(struct daemon *daemon, struct rank *rank)
{
    struct run *run = run_of(daemon);
    uint64_t id = (uint64_t)(rank->id + 1) << 32 | run->requests_made++;
    Hf__App *child = HF_MESSAGE(App, app, .n_argv = 1, .argv = (char *[]){"child"}, .ranks = 1 + chance(20));
    if (job.only_spawns || chance(40))
        rank_request(daemon, rank,
                     HF_MESSAGE(JobRequest, job_request, .id = id, .body_case = HF__JOB_REQUEST__BODY_SPAWN,
                                .spawn = HF_MESSAGE(Spawn, spawn, .n_apps = 1, .apps = &child)));
    else if (run->requests_made % 4 == 3)
        delete_checkpoint(daemon, rank, id);
    else
        rank_checkpoint(daemon, rank, id);
}

static void step(struct daemon *daemon, struct rank *rank)
{
    const Hf__Record *record = daemon->job->record;
    struct run *run = run_of(daemon);
    uint32_t leader = record->world_first;
    if (rank->id == leader && run->requests_made < job.request_count)
        make_request(daemon, rank);
    else if (rank->id == leader || rank->id >= leader + record->world_size || run->is_over ||
             !hf_proc_is_running(hf_record_proc(record, leader)))
        rank_finalize(daemon, rank);
    run->is_over |= rank->id == leader && rank->state == IN_FINALIZE;
}

static void agree_with_child(struct daemon *daemon, struct rank *rank, uint32_t number)
{
    const Hf__Record *record = daemon->job->record;
    uint32_t child = run_of(daemon)->children[number - HF_MIN(number, PAST_SPAWNS_KEPT)];
    if (!child)
        return;
    rank->undecided++;
    job.awaited[rank->id][number / 8] |= (uint8_t)(1 << number % 8);
    Hf__Tally *tally = HF_MESSAGE(Tally, tally, .contributed = true, .cleared_bits = bit((int)rank->id % 63));
    hf_agreements_contribute(daemon->node->cluster, JOB, rank->id,
                             HF_MESSAGE(Vote, vote, .context = record->world_first, .sequence = number, .n_group = 4,
                                        .group = (uint32_t[]){record->world_first, record->world_size, child, 1},
                                        .tally = tally));
}

static void check_same(uint64_t *known, uint64_t value, const char *what)
{
    if (*known && *known != value)
        fail("two processes have different %s", what);
    *known = value;
}

static void on_answered(struct daemon *daemon, struct rank *rank, const Hf__Answer *answer)
{
    const Hf__Record *record = daemon->job->record;
    struct run *run = run_of(daemon);
    uint32_t number = (uint32_t)answer->job_request;
    if (answer->job_request >> 32 != record->world_first + 1 || rank->id >= record->world_first + record->world_size)
        return;
    if (run->deleters[number] &&
        (hf_version_newest(record, "state") || !hf_node_is_leaving(record, run->deleters[number])))
        fail("node %d has missed a deletion, or that a node is leaving", daemon->node->index);
    for (uint32_t earlier = number; answer->version && earlier-- && !run->deleters[earlier];)
        if (run->versions[earlier] >= answer->version)
            fail("a checkpoint's version went backwards");
    if (answer->version) {
        check_same(&run->versions[number], answer->version, "versions of a checkpoint");
    } else if (answer->count && !*answer->refusal) {
        run->children[number] = answer->first_proc;
        agree_with_child(daemon, rank, number);
    }
    /* At once, so that the next decision crosses the agreement. */
    if (job.only_spawns && rank->id == record->world_first && run->requests_made < job.request_count)
        make_request(daemon, rank);
}

static void on_decided(struct daemon *daemon, const Hf__Vote *decision)
{
    const Hf__Record *record = daemon->job->record;
    uint8_t mask = (uint8_t)(1 << decision->sequence % 8);
    for (struct rank *rank = daemon->ranks; rank < daemon->ranks + daemon->rank_count; rank++) {
        uint8_t *awaited = &job.awaited[rank->id][decision->sequence / 8];
        if (decision->context != record->world_first || !(*awaited & mask))
            continue;
        *awaited &= (uint8_t)~mask;
        rank->undecided--;
        if (!(decision->tally->cleared_bits & bit((int)rank->id % 63)))
            fail("process %u has a decision without its contribution", rank->id);
        /* A node that is evicted may have had another. */
        if (daemon->node->cluster->view->number == 1)
            check_same(&run_of(daemon)->tallies[decision->sequence], decision->tally->cleared_bits, "decisions");
    }
}

/* Every survivor asks for the same repair, so their requests are rivals. */
static void on_loss(struct daemon *daemon, struct rank *rank, struct hf_runs lost)
{
    const Hf__Record *record = daemon->job->record;
    uint64_t id = lost.values[0] + 1;
    if (job.policy != HF__POLICY__POLICY_CONTINUE || rank->awaited_request ||
        lost.values[0] >= record->confirmed_procs || hf_request_was_decided(record, id))
        return;
    rank_request(daemon, rank,
                 HF_MESSAGE(JobRequest, job_request, .id = id, .body_case = HF__JOB_REQUEST__BODY_REPAIR,
                            .repair = HF_MESSAGE(Repair, repair, .n_gone = 1, .gone = lost.values)));
    /* The request that is decided may be from before this rank began, and then leaves it out. */
    rank->awaited_request = 0;
}

static void on_completed(HF_UNUSED struct daemon *daemon, struct rank *rank)
{
    job.completed[rank->id] = true;
}

static void check_record(struct daemon *daemon)
{
    const Hf__Record *record = daemon->job->record;
    uint32_t undrained = 0;
    HF_EACH_RUN (proc, record, 0, UINT32_MAX)
        undrained += proc.state->drained ? 0 : proc.count;
    if (undrained != record->undrained_count)
        fail("node %d has miscounted the processes that are not drained", daemon->node->index);
}

static void on_lost(struct daemon *daemon)
{
    const struct hf_view *view = daemon->node->cluster->view;
    for (int place = 0; place < view->count + view->absent_count; place++)
        if (daemon_of(node_of(view->members[place]->id))->job)
            fail("node %d takes the job for lost, although a member has its record", daemon->node->index);
}

/* As for a client that asks about the job. */
static void ask_about_job(struct node *node, HF_UNUSED uint64_t value)
{
    if (node->cluster->standing == HF_RUNNING)
        hf_directory_join(node->cluster, JOB);
}

static void forget_job(struct node *node, HF_UNUSED uint64_t value)
{
    const struct hf_replica *replica = daemon_of(node)->job;
    if (replica && replica->record->finished && replica->scope->listing) {
        hf_directory_close(node->cluster, JOB);
    }
}

static void crash_any_rank(struct node *node, HF_UNUSED uint64_t value)
{
    struct daemon *daemon = daemon_of(node);
    struct rank *rank = daemon->rank_count ? &daemon->ranks[random_below(daemon->rank_count)] : NULL;
    if (rank && !rank->cancelled && (rank->state == RUNNING || rank->state == IN_FINALIZE))
        rank_crash(daemon, rank);
}

static void submit_job(struct node *node, HF_UNUSED uint64_t value)
{
    submit(node,
           HF_MESSAGE(JobSpec, job_spec, .policy = job.policy, .max_restarts = RESTART_LIMIT, .any_host = job.any_host),
           job.first_host, job.hosts, job.hosts > 1 && chance(30), 1 + (uint32_t)random_below(2));
}

static void reset(void)
{
    memset(&job, 0, sizeof job);
    program = (struct program){on_started, step,         on_answered,  on_loss,
                               on_decided, on_completed, check_record, .lost = on_lost};
    daemons_reset(&program);
}

/* As a real daemon does, in daemon/job/outage.c. */
static bool can_follow(void *context, uint64_t coordinator)
{
    const struct daemon *daemon = daemon_of(context);
    return !daemon->job || daemon->job->record->finished || hf_order_can_follow(daemon->job, coordinator);
}

static void start(int hosts, uint64_t duration_ms)
{
    world.can_follow = can_follow;
    program.counts_as_large = chance(50);
    job.policy = (Hf__Policy)random_below(3);
    job.hosts = chance(50) ? hosts : 1 + (int)random_below((uint64_t)hosts);
    job.first_host = (int)random_below((uint64_t)(hosts - job.hosts) + 1);
    /* With few keepers, even a small cluster has daemons that lack the record. */
    if (chance(70))
        program.keepers = (struct hf_keepers){1 + chance(30), chance(50)};
    for (int i = 0; i < hosts; i++)
        daemon_of(&world.nodes[i])->replicas.keepers = program.keepers;
    job.any_host = program.keepers.oldest && chance(70);
    for (int askers = (int)random_below(4); program.keepers.oldest && askers; askers--)
        schedule(random_below(duration_ms), &world.nodes[random_below((uint64_t)world.count)],
                 chance(90) ? ask_about_job : forget_job, 0);
    job.only_spawns = hosts <= 4 && chance(3);
    job.request_count = job.only_spawns ? MOST_REQUESTS : (uint32_t)random_below(duration_ms / 40);
    schedule(chance(70) ? 0 : random_below(duration_ms), &world.nodes[random_below((uint64_t)hosts)], submit_job, 0);
    for (int crashes = chance(50) ? 0 : 1 + (int)random_below(3); crashes; crashes--)
        schedule(random_below(duration_ms), &world.nodes[job.first_host + (int)random_below((uint64_t)job.hosts)],
                 crash_any_rank, 0);
}

static bool has_completed(const struct run *run, uint32_t ranks)
{
    uint32_t rank = 0;
    while (rank < ranks && job.completed[run->first + rank])
        rank++;
    return rank == ranks;
}

/* A daemon that sees a node's loss before its last facts may begin a restart that the job does not need. */
static void check_status(const struct daemon *daemon)
{
    const Hf__Record *record = daemon->job->record;
    bool has_done_its_work = job.policy == HF__POLICY__POLICY_CONTINUE;
    for (uint32_t restarts = 0; restarts <= record->restarts; restarts++)
        has_done_its_work |= has_completed(&job.runs[restarts], record->world_size);
    if (!hf_outcome_status(record) && !has_done_its_work)
        fail("node %d gives the status 0, although no run of the job completed", daemon->node->index);
}

static const char *check_directory(uint64_t members)
{
    const struct hf_cluster *first = world.nodes[__builtin_ctzll(members)].cluster;
    const Hf__Listing *listing = hf_map_get(&first->listings, JOB);
    int holders = 0;
    for (struct node *node = world.nodes; node < world.nodes + world.count; node++) {
        if (!(members & bit(node->index)))
            continue;
        const Hf__Listing *own = hf_map_get(&node->cluster->listings, JOB);
        if (!own != !listing || (own && own->size != listing->size))
            return "two members have different directories";
        if (!daemon_of(node)->job == (listing && hf_listing_has(first, listing, node->member.id)))
            return "the members that have the job are not those of its scope";
        if (hf_cluster_is_replaying(node->cluster) || !hf_list_empty(&node->cluster->inbox))
            return "a member still waits for a summary or a listing";
        if (hf_cluster_is_coordinator(node->cluster) && !daemon_of(node)->replicas.has_all)
            return "the coordinator cannot admit jobs";
        holders += daemon_of(node)->job != NULL;
    }
    return listing && holders < HF_MIN(program.keepers.oldest + program.keepers.picked, first->view->count)
               ? "the job has too few keepers"
               : NULL;
}

static const char *unfinished(uint64_t members)
{
    const Hf__Record *first = NULL;
    bool some_lack_it = false;
    for (int i = 0; i < world.count; i++) {
        const struct daemon *daemon = members & bit(i) ? daemon_of(&world.nodes[i]) : NULL;
        some_lack_it |= daemon && !daemon->job;
        if (!daemon || !daemon->job)
            continue;
        const Hf__Record *record = daemon->job->record;
        first = first ? first : record;
        if (!record->finished)
            return "the job has not finished at every member";
        if (record->decisions != first->decisions || record->proc_count != first->proc_count)
            return "two members have different decisions";
        check_status(daemon);
    }
    if (program.keepers.oldest)
        return check_directory(members);
    return first && some_lack_it ? "a member lacks the job" : NULL;
}

const struct workload job_workload = {&daemon_actions,        reset, start,       unfinished,
                                      1000 * NODE_TIMEOUT_MS, NULL,  daemons_free};
