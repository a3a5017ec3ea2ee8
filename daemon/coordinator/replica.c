#include "daemon/coordinator/replica.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/coordinator/convergecast.h"
#include "daemon/coordinator/keepers.h"
#include "daemon/coordinator/order.h"
#include "daemon/coordinator/packing.h"
#include "daemon/protocol/agreement.h"
#include "daemon/protocol/broadcast.h"
#include "daemon/protocol/directory.h"
#include "daemon/protocol/rounds.h"
#include "daemon/record/vetting.h"
#include "proto/base/crash_point.h"

enum { LARGEST_SMALL_JOB = 16 /* nodes */ };

#define FACT(NAME) HF__JOB_FACT__BODY_##NAME

void hf_replicas_init(struct hf_replicas *set, struct hf_cluster *cluster, const struct hf_replica_actions *actions,
                      void *context)
{
    *set = (struct hf_replicas){.cluster = cluster, .actions = actions, .context = context};
    hf_list_init(&set->unfinished);
}

static void drop(struct hf_replica *replica)
{
    replica->set->actions->dropped(replica);
    hf_agreements_forget_job(replica->set->cluster, replica->record->id);
    hf_list_remove(&replica->link);
    hf_order_free(replica->order);
    hf_convergecast_free(replica->convergecast);
    hf_message_free(replica->record);
    free(replica);
}

void hf_replicas_clear(struct hf_replicas *set)
{
    HF_MAP_EACH (replica, &set->by_id, struct hf_replica)
        drop(replica);
    hf_map_clear(&set->by_id);
}

static uint64_t wall_clock_ms(const struct hf_replicas *set)
{
    return set->actions->wall_clock_ms(set->context);
}

static Hf__Fact envelope_for(uint64_t job, Hf__JobFact *fact)
{
    return *HF_MESSAGE(Fact, fact, .topic = job, .body_case = HF__FACT__BODY_JOB, .job = fact,
                       .expendable = fact->body_case == FACT(TRANSCRIPT), .transient = fact->body_case == FACT(REVOKE));
}

void hf_replica_broadcast(struct hf_replica *replica, Hf__JobFact *fact)
{
    Hf__JobFact *packed = hf_fact_pack(replica->set->cluster->view, fact);
    Hf__Fact envelope = envelope_for(replica->record->id, packed ? packed : fact);
    hf_broadcast_publish(replica->scope, &envelope);
    hf_message_free(packed);
}

void hf_replica_publish(struct hf_replica *replica, Hf__JobFact *fact)
{
    fact->time_ms = wall_clock_ms(replica->set);
    /* Drop the fact if this daemon still lacks some of the job's earlier facts (`catching_up`), unless the fact is
     * about processes. A launch may have placed processes on this node, and the job would wait for ever to hear of
     * them. */
    if ((replica->catching_up && !fact->n_group) ||
        (fact->body_case != FACT(TRANSCRIPT) && hf_convergecast_take(replica, fact)))
        return;
    hf_replica_broadcast(replica, fact);
}

/* Publishes the job's `created` fact. `spec` supplies the list of hosts, which was removed from `created->spec`. */
static void announce(struct hf_replicas *set, uint64_t id, Hf__JobCreated *created, const Hf__JobSpec *spec)
{
    Hf__JobFact *packed =
        hf_fact_pack(set->cluster->view, HF_JOB_FACT(CREATED, .created = created, .time_ms = wall_clock_ms(set)));
    Hf__Fact envelope = envelope_for(id, packed);
    if (set->keepers.oldest) {
        struct hf_runs founders = hf_keepers_found(set, id, spec, created);
        hf_directory_open(set->cluster, (uint64_t)created->owner->uid << 32 | created->number, founders, &envelope);
        hf_runs_clear(&founders);
    } else {
        hf_broadcast_publish(set->cluster->whole, &envelope);
    }
    hf_message_free(packed);
}

char *hf_replicas_create(struct hf_replicas *set, uint64_t id, const Hf__JobCreated *given)
{
    Hf__JobCreated created = *given;
    Hf__JobSpec spec = *given->spec;
    Hf__HostList *hosts = HF_MESSAGE(HostList, host_list, .n_hosts = spec.n_hosts, .hosts = spec.hosts);
    char *problem;
    created.launch =
        hf_place(&(struct hf_placing){.view = set->cluster->view, .spec = &spec, .hosts = hosts}, &problem);
    if (problem)
        return problem;
    for (; spec.n_hosts; spec.n_hosts--)
        created.universe_size += spec.hosts[spec.n_hosts - 1]->slots;
    created.spec = &spec;
    created.hosts = hf_message_encode(hosts);
    announce(set, id, &created, given->spec);
    free(created.hosts.data);
    hf_message_free(created.launch);
    return NULL;
}

/* Handles a launch that arrives after the job has finished on this daemon: reports this node's new processes, from id
 * `first` on, as exited without starting them. */
static void disown(struct hf_replica *replica, uint32_t first)
{
    struct hf_runs own = {0};
    HF_EACH_PLACEMENT (placement, replica->record, first)
        if (placement.node == replica->set->cluster->self)
            hf_runs_add(&own, placement.first, placement.end - placement.first);
    if (own.count) {
        Hf__Exited *exited = HF_MESSAGE(Exited, exited, .cancelled = true);
        hf_replica_publish(replica, HF_JOB_FACT(EXITED, HF_GROUP(own), .exited = exited));
        hf_replica_publish(replica, HF_JOB_FACT(DRAINED, HF_GROUP(own), .drained = HF_EMPTY));
    }
    hf_runs_clear(&own);
}

static void judge_size(struct hf_replica *replica)
{
    struct hf_map nodes = {0};
    HF_EACH_PLACEMENT (placement, replica->record, replica->record->world_first) {
        hf_map_put(&nodes, placement.node, &nodes);
        if ((replica->is_large |= nodes.count > LARGEST_SMALL_JOB))
            break;
    }
    hf_map_clear(&nodes);
}

static void carry_out(struct hf_replica *replica, const struct hf_effect *effect)
{
    struct hf_cluster *cluster = replica->set->cluster;
    if (effect->kind == HF_EFFECT_PUBLISH) {
        hf_replica_publish(replica, effect->message);
    } else if (effect->kind == HF_EFFECT_LAUNCHED && replica->record->finished) {
        disown(replica, effect->first);
    } else {
        if (effect->kind == HF_EFFECT_LAUNCHED || effect->kind == HF_EFFECT_APPEARED)
            judge_size(replica);
        if (effect->kind == HF_EFFECT_FINISHED) {
            replica->scope->is_idle = replica->scope->listing;
            hf_list_remove(&replica->link);
            hf_convergecast_flush(replica);
        }
        replica->set->actions->effect(replica, effect);
    }
    if (effect->kind == HF_EFFECT_FORGOTTEN)
        hf_agreements_procs_forgotten(cluster);
    if (effect->kind == HF_EFFECT_LAUNCHED || effect->kind == HF_EFFECT_FINALIZING ||
        effect->kind == HF_EFFECT_SURVIVED)
        hf_agreements_reconsider(cluster);
}

/* Carries out the queued effects in order. If an effect applies another fact and so calls this function again, the
 * inner call returns at once, and the outer loop carries out the new effects last. */
static void carry_out_effects(struct hf_replica *replica)
{
    if (replica->is_carrying_out)
        return;
    replica->is_carrying_out = true;
    for (struct hf_effect effect; hf_effects_take(&replica->effects, &effect); hf_message_free(effect.message))
        carry_out(replica, &effect);
    replica->is_carrying_out = false;
}

static void apply(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact)
{
    replica->record_bytes = fact->body_case == FACT(REVOKE) ? replica->record_bytes : 0;
    hf_record_apply(replica->record, origin, fact, &replica->effects);
    carry_out_effects(replica);
}

void hf_replica_apply_early(struct hf_replica *replica, Hf__JobFact *fact)
{
    fact->time_ms = wall_clock_ms(replica->set);
    apply(replica, replica->set->cluster->self, fact);
}

void hf_replica_note_decision(struct hf_replica *replica, const Hf__Tally *tally)
{
    struct hf_runs failed = {0};
    for (size_t i = 0; i < tally->n_failed; i++)
        if (tally->failed[i] < replica->record->proc_count)
            hf_runs_add(&failed, tally->failed[i], 1);
    if (failed.count)
        hf_replica_apply_early(replica,
                               HF_JOB_FACT(LOST, HF_GROUP(failed), .lost = HF_MESSAGE(Cause, cause, .text = "")));
    hf_runs_clear(&failed);
    if (tally->n_departed && replica->record->spec->policy != HF__POLICY__POLICY_CONTINUE)
        hf_replica_apply_early(replica, HF_JOB_FACT(MISSED_BY_AGREEMENT, HF_GROUP_OF_ONE(tally->departed[0]),
                                                    .missed_by_agreement = HF_EMPTY));
}

struct evicted {
    uint64_t node;
    struct hf_runs procs;
};

static struct evicted **list_evicted(const struct hf_replica *replica, size_t *count)
{
    struct evicted **all = NULL;
    struct hf_map by_node = {0};
    *count = 0;
    HF_EACH_PLACEMENT (placement, replica->record, 0) {
        if (hf_view_has(replica->set->cluster->view, placement.node) ||
            hf_record_proc(replica->record, placement.first).state->node_lost)
            continue;
        struct evicted *evicted = hf_map_get(&by_node, placement.node);
        if (!evicted) {
            evicted = *HF_APPEND(all, *count) =
                hf_duplicate(&(struct evicted){.node = placement.node}, sizeof *evicted);
            hf_map_put(&by_node, placement.node, evicted);
        }
        hf_runs_add(&evicted->procs, placement.first, placement.end - placement.first);
    }
    hf_map_clear(&by_node);
    return all;
}

static void lose_evicted_nodes(struct hf_replica *replica)
{
    struct hf_cluster *cluster = replica->set->cluster;
    size_t count;
    struct evicted **all = list_evicted(replica, &count);
    for (size_t i = 0; i < count; i++) {
        Hf__Cause *verdict = HF_MESSAGE(Cause, cause, .text = (char *)hf_cluster_verdict_on(cluster, all[i]->node));
        Hf__JobFact *fact = HF_JOB_FACT(NODE_LOST, HF_GROUP(all[i]->procs), .node_lost = verdict);
        if (hf_cluster_is_coordinator(cluster))
            hf_replica_publish(replica, fact);
        hf_replica_apply_early(replica, fact);
        hf_runs_clear(&all[i]->procs);
        free(all[i]);
    }
    free(all);
}

static void conclude(struct hf_replica *replica, uint64_t time_ms)
{
    hf_record_finish_if_drained(replica->record, time_ms, &replica->effects);
    carry_out_effects(replica);
    replica->catching_up &= !replica->record->finished;
    hf_order_advance(replica);
}

static void take_view(struct hf_replica *replica)
{
    if (!replica->catching_up && !replica->record->finished) {
        lose_evicted_nodes(replica);
        replica->set->actions->view_taken(replica);
    }
    conclude(replica, wall_clock_ms(replica->set));
}

static bool is_involved(const struct hf_replica *replica)
{
    const Hf__Record *record = replica->record;
    uint64_t self = replica->set->cluster->self;
    return record->sink->node == self ||
           hf_record_has_proc_on(record, self, record->world_first, record->confirmed_procs);
}

static struct hf_scope *scope_of(const struct hf_cluster *cluster, uint64_t job)
{
    struct hf_scope *own = hf_map_get(&cluster->scopes, job);
    return own ? own : cluster->whole;
}

/* Adds a job's record to `set`. `view` is the number of the view in which the job was created, or 0 if the record comes
 * from a snapshot. */
static void add(struct hf_replicas *set, Hf__Record *record, struct hf_effects effects, uint64_t view)
{
    struct hf_cluster *cluster = set->cluster;
    struct hf_scope *scope = scope_of(cluster, record->id);
    struct hf_replica *replica = hf_allocate(sizeof *replica);
    *replica = (struct hf_replica){.set = set,
                                   .scope = scope,
                                   .record = record,
                                   .effects = effects,
                                   .order = hf_order_new(),
                                   .convergecast = hf_convergecast_new()};
    bool is_from_the_past = view < HF_MAX(scope->first_view, cluster->returned_view);
    replica->catching_up = is_from_the_past && !hf_rounds_have_informed(scope) && !is_involved(replica);
    hf_map_put(&set->by_id, record->id, replica);
    hf_list_append(&set->unfinished, &replica->link);
    set->actions->made(replica);
    HF_CRASH_POINT("job.recorded");
    carry_out_effects(replica);
    hf_keepers_replenish(replica);
    take_view(replica);
}

ProtobufCBinaryData hf_replicas_save(const struct hf_replicas *set, uint64_t job)
{
    const struct hf_replica *replica = hf_map_get(&set->by_id, job);
    return replica ? hf_message_encode(replica->record) : (ProtobufCBinaryData){0};
}

void hf_replicas_load(struct hf_replicas *set, uint64_t job, ProtobufCBinaryData saved)
{
    struct hf_effects effects = {.wants_debug_log = set->wants_debug_log};
    Hf__Record *record = hf_map_get(&set->by_id, job) ? NULL : hf_record_load(job, saved, &effects);
    if (record)
        add(set, record, effects, 0);
}

static void take_fact(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact)
{
    assert(!replica->is_carrying_out);
    uint32_t procs_before = replica->record->proc_count;
    hf_convergecast_note_applied(replica, fact);
    apply(replica, origin, fact);
    hf_order_note_applied(replica, origin, fact);
    replica->set->actions->applied(replica, origin, fact);
    if (replica->record->proc_count > procs_before) {
        /* Add the new processes' nodes to the job's scope. They will be in time for the acknowledgement round that
         * confirms the launch, since a round starts only after all queued messages, including this addition, are
         * delivered. */
        hf_keepers_replenish(replica);
        /* The node of a new process may have been evicted since the coordinator chose it. */
        if (!replica->catching_up && !replica->record->finished)
            lose_evicted_nodes(replica);
    }
    /* Stop catching up once a launch of processes on this node is confirmed. A daemon that is catching up publishes no
     * job requests, so those processes' requests would be dropped. */
    if (replica->catching_up && fact->body_case == FACT(CONFIRMED) && is_involved(replica)) {
        replica->catching_up = false;
        take_view(replica);
    }
    conclude(replica, fact->time_ms);
}

bool hf_replicas_fact(struct hf_replicas *set, const Hf__Fact *envelope)
{
    Hf__JobFact *unpacked = hf_fact_unpack(set->cluster, envelope->job);
    const Hf__JobFact *fact = unpacked ? unpacked : envelope->job;
    struct hf_replica *replica = hf_map_get(&set->by_id, envelope->topic);
    bool is_whole = hf_fact_is_whole(fact);
    if (is_whole && replica) {
        take_fact(replica, envelope->origin, fact);
    } else if (is_whole && fact->body_case == FACT(CREATED)) {
        struct hf_effects effects = {.wants_debug_log = set->wants_debug_log};
        Hf__Record *record = hf_record_create(envelope->topic, envelope->origin, fact, &effects);
        add(set, record, effects, envelope->view);
    }
    hf_message_free(unpacked);
    return is_whole;
}

bool hf_replicas_receive(struct hf_replicas *set, const Hf__JobMessage *message)
{
    struct hf_replica *replica = hf_map_get(&set->by_id, message->job);
    if (replica && message->body_case == HF__JOB_MESSAGE__BODY_CONVERGECAST)
        hf_convergecast_receive(replica, message->convergecast);
    return message->body_case == HF__JOB_MESSAGE__BODY_CONVERGECAST;
}

/* Lets a new coordinator start deciding once it has the up-to-date record of every job. It needs all the records even
 * to decide about one job, since jobs share the slots and the published names. */
static void note_if_all_are_gathered(struct hf_replicas *set)
{
    const struct hf_cluster *cluster = set->cluster;
    if (set->has_all || !hf_rounds_have_gathered(cluster->whole) || cluster->scopes.count < cluster->listings.count)
        return;
    HF_MAP_EACH (scope, &cluster->scopes, struct hf_scope)
        if (!scope->is_idle && !hf_rounds_have_gathered(scope))
            return;
    set->has_all = true;
    HF_LIST_EACH (replica, &set->unfinished, struct hf_replica, link)
        hf_order_round_completed(replica);
}

void hf_replicas_view_changed(struct hf_replicas *set)
{
    set->has_all = false;
    hf_keepers_take_office(set);
    HF_MAP_EACH (replica, &set->by_id, struct hf_replica)
        hf_keepers_replenish(replica);
    HF_LIST_EACH (replica, &set->unfinished, struct hf_replica, link) {
        /* A daemon that returns from an absence may have missed facts, so it must catch up. Jobs with processes or a
         * sink on its node are exempt, since they waited for the daemon while it was absent. */
        replica->catching_up |= hf_cluster_has_returned(set->cluster) && !is_involved(replica);
        replica->catching_up &= !hf_rounds_have_informed(replica->scope);
        hf_convergecast_tree_changed(replica);
        take_view(replica);
    }
    note_if_all_are_gathered(set);
}

void hf_replicas_scope_grew(struct hf_replicas *set, const struct hf_scope *scope)
{
    struct hf_replica *replica = hf_map_get(&set->by_id, scope->listing->id);
    if (replica && !replica->record->finished) {
        hf_convergecast_tree_changed(replica);
        take_view(replica);
    }
}

void hf_replicas_scope_closing(struct hf_replicas *set, const struct hf_scope *scope)
{
    struct hf_replica *replica = hf_map_remove(&set->by_id, scope->listing->id);
    if (replica)
        drop(replica);
}

static void take_round(struct hf_replica *replica)
{
    if (replica->catching_up) {
        replica->catching_up = false;
        take_view(replica);
    } else {
        hf_order_round_completed(replica);
    }
}

void hf_replicas_synchronized(struct hf_replicas *set, const struct hf_scope *scope)
{
    struct hf_replica *own = scope->listing ? hf_map_get(&set->by_id, scope->listing->id) : NULL;
    if (own) {
        take_round(own);
    } else if (!scope->listing) {
        hf_keepers_take_office(set);
        HF_LIST_EACH (replica, &set->unfinished, struct hf_replica, link)
            if (replica->scope == scope)
                take_round(replica);
    } else if (hf_rounds_have_gathered(scope) && !set->cluster->view->absent_count) {
        set->actions->lost(set, scope->listing->id);
        hf_directory_close(set->cluster, scope->listing->id);
    }
    note_if_all_are_gathered(set);
}

void hf_replicas_tick(struct hf_replicas *set)
{
    hf_keepers_take_office(set);
    note_if_all_are_gathered(set);
    HF_LIST_EACH (replica, &set->unfinished, struct hf_replica, link)
        hf_convergecast_tick(replica);
}

bool hf_replicas_are_complete(const struct hf_replicas *set)
{
    HF_LIST_EACH (replica, &set->unfinished, struct hf_replica, link)
        if (replica->catching_up)
            return false;
    return set->has_all || set->by_id.count >= set->cluster->listings.count;
}

struct hf_whereabouts hf_replicas_find_procs(const struct hf_replicas *set, uint64_t job, uint32_t first)
{
    const struct hf_replica *replica = hf_map_get(&set->by_id, job);
    struct hf_proc proc = replica ? hf_record_run(replica->record, first, UINT32_MAX) : (struct hf_proc){0};
    if (!proc.count)
        return (struct hf_whereabouts){0};
    struct hf_placement placement = hf_proc_placement(proc);
    enum hf_fate fate = proc.state->forgotten                     ? HF_FATE_FORGOTTEN
                        : proc.state->lost || proc.state->retired ? HF_FATE_LOST
                        : proc.state->finalized                   ? HF_FATE_FINALIZED
                                                                  : HF_FATE_ALIVE;
    return (struct hf_whereabouts){HF_MIN(proc.count, placement.end - first), placement.node, fate};
}

size_t hf_replica_bytes(struct hf_replica *replica)
{
    if (!replica->record_bytes)
        replica->record_bytes = hf__record__get_packed_size(replica->record);
    return replica->record_bytes + hf_broadcast_bytes(replica->scope, replica->record->id);
}

/* An absent node holds up the job even if its processes have ended, since its daemon still takes part in agreements. */
bool hf_replica_is_held_up(const struct hf_replica *replica)
{
    const struct hf_view *view = replica->set->cluster->view;
    for (int i = 0; i < view->absent_count; i++)
        if (hf_record_has_proc_on(replica->record, view->members[view->count + i]->id, 0, UINT32_MAX))
            return true;
    return false;
}

static void serialize_replica(struct hf_archive *archive, struct hf_replicas *set, struct hf_replica *replica)
{
    HF_ARCHIVE_MESSAGE(archive, replica->record, record);
    HF_ARCHIVE(archive, replica->catching_up, replica->is_large);
    HF_ARCHIVE_GROUP (archive, "order")
        hf_order_serialize(archive, replica->order = replica->order ? replica->order : hf_order_new());
    replica->convergecast = replica->convergecast ? replica->convergecast : hf_convergecast_new();
    HF_ARCHIVE_GROUP (archive, "convergecast")
        hf_convergecast_serialize(archive, replica->convergecast);
    if (!hf_archive_loads(archive))
        return;
    if (!replica->record || !hf_record_is_whole(replica->record)) {
        hf_archive_fail(archive, "this program cannot read a job's record");
        return;
    }
    replica->set = set;
    replica->scope = scope_of(set->cluster, replica->record->id);
    replica->effects.wants_debug_log = set->wants_debug_log;
    hf_map_put(&set->by_id, replica->record->id, replica);
}

void hf_replicas_serialize(struct hf_archive *archive, struct hf_replicas *set)
{
    HF_ARCHIVE(archive, set->has_all);
    HF_ARCHIVE_LIST (archive, replica, set->unfinished, struct hf_replica, link)
        serialize_replica(archive, set, replica);
    struct hf_replica **finished = NULL;
    size_t count = 0;
    HF_MAP_EACH (replica, &set->by_id, struct hf_replica)
        if (hf_list_empty(&replica->link))
            *HF_APPEND(finished, count) = replica;
    HF_ARCHIVE_ARRAY (archive, replica, finished, count) {
        if (!*replica)
            hf_list_init(&(*replica = hf_allocate(sizeof **replica))->link);
        serialize_replica(archive, set, *replica);
    }
    free(finished);
}
