#include "tests/sim/daemon.h"

#include <signal.h>
#include <stdlib.h>

#include "daemon/protocol/rounds.h"
#include "proto/layout/control_block.h"

static const struct program *program;
static struct daemon **daemons;

#define TELL(event, ...) (program->event ? program->event(__VA_ARGS__) : (void)0)

struct rank *find_rank(struct daemon *daemon, uint32_t id)
{
    for (size_t i = 0; i < daemon->rank_count; i++)
        if (daemon->ranks[i].id == id)
            return &daemon->ranks[i];
    return NULL;
}

static void announce_if_drained(struct daemon *daemon)
{
    for (size_t i = 0; i < daemon->rank_count; i++)
        if (daemon->ranks[i].state != EXITED)
            return;
    if (daemon->drain_announced)
        return;
    daemon->drain_announced = true;
    struct hf_runs undrained = hf_record_undrained_on(daemon->job->record, daemon->node->member.id);
    if (undrained.count)
        hf_replica_publish(daemon->job, HF_JOB_FACT(DRAINED, HF_GROUP(undrained), .drained = HF_EMPTY));
    hf_runs_clear(&undrained);
}

static void rank_exit(struct daemon *daemon, struct rank *rank, uint32_t signal_number)
{
    rank->state = EXITED;
    Hf__Exited *exited = HF_MESSAGE(Exited, exited, .signal = signal_number, .cancelled = rank->cancelled);
    hf_replica_publish(daemon->job, HF_JOB_FACT(EXITED, HF_GROUP_OF_ONE(rank->id), .exited = exited));
    announce_if_drained(daemon);
}

void rank_crash(struct daemon *daemon, struct rank *rank)
{
    trace(daemon->node, "loses process %u", rank->id);
    hf_replica_publish(daemon->job, HF_JOB_FACT(LOST, HF_GROUP_OF_ONE(rank->id), .lost = HF_MESSAGE(Cause, cause, )));
    rank_exit(daemon, rank, SIGSEGV);
}

void rank_finalize(struct daemon *daemon, struct rank *rank)
{
    rank->state = IN_FINALIZE;
    Hf__Finalized *how = HF_MESSAGE(Finalized, finalized, .waits = true, .idle = true, .for_good = true, .farewell = 1);
    hf_replica_publish(daemon->job, HF_JOB_FACT(FINALIZED, HF_GROUP_OF_ONE(rank->id), .finalized = how));
}

void rank_request(struct daemon *daemon, struct rank *rank, Hf__JobRequest *request)
{
    const Hf__Record *record = daemon->job->record;
    Hf__JobRequest whole = *request;
    whole.proc = rank->id;
    whole.n_group = 2;
    whole.group = (uint32_t[]){record->world_first, record->confirmed_procs - record->world_first};
    rank->awaited_request = request->id;
    hf_replica_publish(daemon->job, HF_JOB_FACT(JOB_REQUEST, .job_request = &whole));
}

void rank_checkpoint(struct daemon *daemon, struct rank *rank, uint64_t id)
{
    const Hf__Record *record = daemon->job->record;
    const Hf__Launch *launch = hf_record_proc(record, record->world_first).world->launch;
    Hf__Commit *commit = HF_MESSAGE(Commit, commit, .name = "state", .n_sizes = 1, .sizes = (uint64_t[]){HF_MIB},
                                    .n_ends = launch->n_ends, .ends = launch->ends);
    for (size_t i = 0; i < 2 * launch->n_ends; i++)
        *HF_APPEND(commit->holders, commit->n_holders) = launch->nodes[(i + 1) / 2 % launch->n_ends];
    /* Every other version has its two holders' shards in place of copies. */
    while (commit->n_needed < commit->n_ends)
        *HF_APPEND(commit->needed, commit->n_needed) = 1 + (record->decisions & 1);
    rank_request(
        daemon, rank,
        HF_MESSAGE(JobRequest, job_request, .id = id, .body_case = HF__JOB_REQUEST__BODY_COMMIT, .commit = commit));
    free(commit->needed);
    free(commit->holders);
}

static void start_rank(struct daemon *daemon, struct rank *rank)
{
    rank->state = RUNNING;
    TELL(started, daemon, rank);
    if (hf_world_is_spawn(hf_record_proc(daemon->job->record, rank->id).world))
        hf_replica_publish(daemon->job,
                           HF_JOB_FACT(ARRIVED, HF_GROUP_OF_ONE(rank->id), .arrived = HF_MESSAGE(Cause, cause, )));
    if (!daemon->job->record->uses_mpi)
        hf_replica_publish(daemon->job, HF_JOB_FACT(USES_MPI, .uses_mpi = HF_EMPTY));
}

/* Ranks act in a turn of their own, and only while their node has a lease. */
static void run_ranks(struct node *node, uint64_t is_tick)
{
    struct daemon *daemon = daemon_of(node);
    for (size_t i = 0; node->cluster->standing == HF_RUNNING && i < daemon->rank_count; i++) {
        struct rank *rank = &daemon->ranks[i];
        if (rank->cancelled && rank->state != EXITED)
            rank_exit(daemon, rank, SIGKILL);
        else if (rank->state == UNSTARTED && rank->id < daemon->job->record->confirmed_procs)
            start_rank(daemon, rank);
        else if (is_tick && rank->state == RUNNING && !rank->awaited_request && !rank->undecided)
            TELL(step, daemon, rank);
    }
}

static void leave_finalize(struct node *node, uint64_t first_and_count)
{
    struct daemon *daemon = daemon_of(node);
    for (struct rank *rank = daemon->ranks; rank < daemon->ranks + daemon->rank_count; rank++) {
        if (rank->id - (uint32_t)first_and_count < first_and_count >> 32 && rank->state == IN_FINALIZE &&
            !rank->cancelled) {
            TELL(completed, daemon, rank);
            rank_exit(daemon, rank, 0);
        }
    }
}

static void add_ranks(struct daemon *daemon, uint32_t first)
{
    const Hf__Record *record = daemon->job->record;
    HF_EACH_PLACEMENT (placement, record, first) {
        for (uint32_t id = placement.first; placement.node == daemon->node->member.id && id < placement.end; id++) {
            *HF_APPEND(daemon->ranks, daemon->rank_count) =
                (struct rank){.id = id, .cancelled = record->ending || record->restarting};
            daemon->drain_announced = false;
        }
    }
}

static void tell_rank(struct daemon *daemon, struct rank *rank, const struct hf_effect *effect)
{
    bool listens = rank->state == RUNNING && !rank->cancelled;
    const Hf__Decision *decision = effect->kind == HF_EFFECT_CONFIRMED ? effect->message : NULL;
    if (effect->kind == HF_EFFECT_KILL_ALL ||
        (effect->kind == HF_EFFECT_KILL && rank->id - effect->first < effect->count)) {
        rank->cancelled = rank->state != EXITED;
    } else if (listens && effect->kind == HF_EFFECT_SURVIVED) {
        TELL(told_of_loss, daemon, rank, HF_RUNS_OF((const Hf__JobFact *)effect->message));
    } else if (listens && decision && decision->answer && hf_runs_contain(HF_RUNS_OF(decision), rank->id)) {
        rank->awaited_request = rank->awaited_request == decision->job_request ? 0 : rank->awaited_request;
        TELL(answered, daemon, rank, decision->answer);
    }
}

static void on_effect(struct hf_replica *replica, const struct hf_effect *effect)
{
    struct daemon *daemon = replica->set->context;
    if (effect->kind == HF_EFFECT_EVENT)
        trace(daemon->node, "says: %s", ((const Hf__Event *)effect->message)->text);
    if (effect->kind == HF_EFFECT_RESTARTED)
        daemon->rank_count = 0;
    if (effect->kind == HF_EFFECT_LAUNCHED)
        add_ranks(daemon, effect->first);
    if (effect->kind == HF_EFFECT_RELEASED)
        schedule(1, daemon->node, leave_finalize, (uint64_t)effect->count << 32 | effect->first);
    for (size_t i = 0; i < daemon->rank_count; i++)
        tell_rank(daemon, &daemon->ranks[i], effect);
    if (effect->kind == HF_EFFECT_LAUNCHED || effect->kind == HF_EFFECT_CONFIRMED || effect->kind == HF_EFFECT_KILL_ALL)
        schedule(1, daemon->node, run_ranks, false);
}

static uint64_t wall_clock_ms(HF_UNUSED void *context)
{
    return world.now_ms;
}

static void on_made(struct hf_replica *replica)
{
    ((struct daemon *)replica->set->context)->job = replica;
    replica->is_large = program->counts_as_large;
}

static void on_dropped(struct hf_replica *replica)
{
    struct daemon *daemon = replica->set->context;
    daemon->job = NULL;
    daemon->rank_count = 0;
}

static void on_lost(struct hf_replicas *set, HF_UNUSED uint64_t job)
{
    TELL(lost, set->context);
}

static void ignore(HF_UNUSED struct hf_replica *replica)
{
}

static void on_applied(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact)
{
    struct daemon *daemon = replica->set->context;
    if (world.verbose)
        trace(daemon->node, "has %s from node %d, about process %d",
              protobuf_c_message_descriptor_get_field(&hf__job_fact__descriptor, fact->body_case)->name,
              node_of(origin)->index, fact->n_group ? (int)fact->group[0] : -1);
    TELL(check, daemon);
}

static struct hf_node_room *rooms_for(struct hf_replica *replica)
{
    int count = replica->set->cluster->view->count;
    struct hf_node_room *rooms = hf_allocate((size_t)count * sizeof *rooms);
    while (count--)
        rooms[count].slots = UINT32_MAX;
    return rooms;
}

struct daemon *daemon_of(struct node *node)
{
    static const struct hf_replica_actions actions = {wall_clock_ms, on_made, on_dropped, on_effect,
                                                      on_applied,    ignore,  rooms_for,  on_lost};
    if (!daemons)
        daemons = hf_allocate((size_t)world.count * sizeof *daemons);
    struct daemon *daemon = daemons[node->index];
    if (!daemon) {
        daemon = daemons[node->index] = hf_duplicate(&(struct daemon){.node = node}, sizeof *daemon);
        hf_replicas_init(&daemon->replicas, node->cluster, &actions, daemon);
        daemon->replicas.keepers = program->keepers;
    }
    return daemon;
}

static void tick(struct node *node, HF_UNUSED uint64_t value)
{
    hf_replicas_tick(&daemon_of(node)->replicas);
    run_ranks(node, true);
    schedule(hf_cluster_tick_ms(node->cluster), node, tick, 0);
}

static void on_view(void *context, const struct hf_view *before, HF_UNUSED const struct hf_view *now)
{
    if (!before)
        schedule(1 + random_below(hf_cluster_tick_ms(((struct node *)context)->cluster)), context, tick, 0);
    hf_replicas_view_changed(&daemon_of(context)->replicas);
}

static void on_standing(void *context, HF_UNUSED enum hf_standing standing, const char *reason)
{
    trace(context, "%s", reason);
}

static void on_fact(void *context, const Hf__Fact *fact)
{
    if (!hf_replicas_fact(&daemon_of(context)->replicas, fact))
        fail("node %d published a malformed fact", node_of(fact->origin)->index);
}

static void on_node_message(void *context, HF_UNUSED uint64_t from, const Hf__NodeMessage *node_message)
{
    hf_replicas_receive(&daemon_of(context)->replicas, node_message->job);
}

static void on_decided(void *context, HF_UNUSED uint64_t job, const Hf__Vote *decision)
{
    struct daemon *daemon = daemon_of(context);
    if (!daemon->job || daemon->job->record->finished)
        return;
    hf_replica_note_decision(daemon->job, decision->tally);
    TELL(decided, daemon, decision);
}

static struct hf_whereabouts find_procs(void *context, uint64_t job, uint32_t first)
{
    return hf_replicas_find_procs(&daemon_of(context)->replicas, job, first);
}

static ProtobufCBinaryData save(void *context, uint64_t topic)
{
    return hf_replicas_save(&daemon_of(context)->replicas, topic);
}

static void load(void *context, uint64_t topic, ProtobufCBinaryData state)
{
    trace(context, "loads the record");
    hf_replicas_load(&daemon_of(context)->replicas, topic, state);
}

static void on_synchronized(void *context, struct hf_scope *scope)
{
    hf_replicas_synchronized(&daemon_of(context)->replicas, scope);
}

static void on_scope_grew(void *context, struct hf_scope *scope)
{
    trace(context, "is in a scope of %d", scope->count);
    hf_replicas_scope_grew(&daemon_of(context)->replicas, scope);
}

static void on_scope_closing(void *context, struct hf_scope *scope)
{
    trace(context, "leaves the scope");
    hf_replicas_scope_closing(&daemon_of(context)->replicas, scope);
}

const struct hf_cluster_actions daemon_actions = {NULL,          on_view,         on_standing, on_fact, on_node_message,
                                                  on_decided,    find_procs,      save,        load,    on_synchronized,
                                                  on_scope_grew, on_scope_closing};

void submit(struct node *node, Hf__JobSpec *spec, int first_host, int hosts, int spare_hosts, uint32_t ranks_per_host)
{
    /* As in daemon/admission/. */
    if (program->keepers.oldest && !hf_rounds_have_informed(node->cluster->whole))
        return;
    Hf__JobSpec whole = *spec;
    whole.n_apps = 1;
    whole.apps = (Hf__App *[]){HF_MESSAGE(App, app, .n_argv = 1, .argv = (char *[]){"program"},
                                          .ranks = (uint32_t)(hosts - spare_hosts) * ranks_per_host)};
    for (int i = first_host; i < first_host + hosts; i++)
        *HF_APPEND(whole.hosts, whole.n_hosts) =
            HF_NEW_MESSAGE(Host, host, .name = hf_format("%s", world.nodes[i].member.name), .slots = ranks_per_host);
    /* A host may have been lost already, and the job is then refused. */
    free(hf_replicas_create(&daemon_of(node)->replicas, JOB,
                            HF_MESSAGE(JobCreated, job_created, .spec = &whole, .owner = HF_MESSAGE(Owner, owner, ),
                                       .secret = {HF_SECRET_BYTES, (uint8_t[HF_SECRET_BYTES]){0}})));
    while (whole.n_hosts)
        hf_message_free(whole.hosts[--whole.n_hosts]);
    free(whole.hosts);
}

void daemons_reset(const struct program *given)
{
    program = given;
}

void daemons_free(void)
{
    for (int i = 0; daemons && i < world.count; i++) {
        if (!daemons[i])
            continue;
        hf_replicas_clear(&daemons[i]->replicas);
        free(daemons[i]->ranks);
        free(daemons[i]);
    }
    free(daemons);
    daemons = NULL;
}

void daemon_serialize(struct hf_archive *archive, struct node *node)
{
    struct daemon *daemon = daemon_of(node), before = *daemon;
    if (hf_archive_loads(archive)) {
        hf_replicas_clear(&daemon->replicas);
        hf_replicas_init(&daemon->replicas, node->cluster, before.replicas.actions, daemon);
        daemon->replicas.keepers = before.replicas.keepers;
        daemon->rank_count = before.rank_count;
    }
    HF_ARCHIVE_GROUP (archive, "replicas")
        hf_replicas_serialize(archive, &daemon->replicas);
    daemon->job = hf_map_get(&daemon->replicas.by_id, JOB);
}
