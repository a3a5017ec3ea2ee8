#include "daemon/coordinator/convergecast.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/protocol/broadcast.h"
#include "daemon/record/vetting.h"
#include "proto/base/recent.h"
#include "proto/layout/checksum.h"

enum { PATIENCE_MS = 200 };

#define FACT(NAME) HF__JOB_FACT__BODY_##NAME

/* The kinds of facts that are merged on their way up the tree, in the order in which they must be applied. BROADCAST
 * stands for any other fact, which is broadcast at once. */
enum stage { WHOLE_JOB, ARRIVED, IN_FINALIZE, FINALIZED, EXITED, DRAINED, STAGE_COUNT, BROADCAST = STAGE_COUNT };

/* A list of facts, sorted by `enum stage`. Facts that differ only in the processes they name are merged into one. */
struct batch {
    Hf__JobFact **facts;
    size_t count;
};

struct hf_convergecast {
    struct batch own;
    struct hf_runs lost_here;
    struct hf_recent applied; /* hashes (key_of) of the whole-job facts that were recently applied to the record */

    /* The fields below merge the facts of this daemon and its descendants, and are reset when the tree changes. */
    struct hf_recent passed_on;
    struct batch waiting;
    uint64_t due_ms;
    struct hf_runs received[STAGE_COUNT];
    struct hf_runs subtree; /* the processes on this daemon and on those below it */
    uint32_t subtree_end;   /* the record's `proc_count` when `subtree` was computed */
};

struct hf_convergecast *hf_convergecast_new(void)
{
    return hf_allocate(sizeof(struct hf_convergecast));
}

static void clear_batch(struct batch *batch)
{
    while (batch->count)
        hf_message_free(batch->facts[--batch->count]);
    free(batch->facts);
    batch->facts = NULL;
}

static void forget_tree(struct hf_convergecast *gathering)
{
    clear_batch(&gathering->waiting);
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        hf_runs_clear(&gathering->received[stage]);
    hf_runs_clear(&gathering->subtree);
    gathering->subtree_end = 0;
    free(gathering->passed_on.ids);
    gathering->passed_on = (struct hf_recent){0};
}

void hf_convergecast_free(struct hf_convergecast *gathering)
{
    forget_tree(gathering);
    clear_batch(&gathering->own);
    hf_runs_clear(&gathering->lost_here);
    free(gathering->applied.ids);
    free(gathering);
}

/* Returns the fact's kind. A report of a failure gets BROADCAST, since it is too urgent to be held back for merging. */
static enum stage stage_of(const Hf__JobFact *fact)
{
    switch (fact->body_case) {
    case FACT(USES_MPI):
    case FACT(RESTARTING):
    case FACT(ENDING):
    case FACT(REVOKE):
        return WHOLE_JOB;
    case FACT(ARRIVED):
        return fact->arrived->text && *fact->arrived->text ? BROADCAST : ARRIVED;
    case FACT(FINALIZED):
        return fact->finalized->waits ? IN_FINALIZE : FINALIZED;
    case FACT(EXITED):
        return fact->exited->signal && !fact->exited->cancelled ? BROADCAST : EXITED;
    case FACT(DRAINED):
        return DRAINED;
    default:
        return BROADCAST;
    }
}

static bool has_yet_to_reach(struct hf_proc proc, enum stage stage)
{
    const Hf__Span *state = proc.state;
    if (stage == ARRIVED)
        return hf_proc_is_running(proc) && hf_world_is_spawn(proc.world) && !state->arrived;
    if (stage == IN_FINALIZE)
        return hf_proc_is_running(proc) && !state->called_finalize && !state->finalized;
    if (stage == FINALIZED)
        return hf_proc_is_running(proc) && (!state->finalized || state->in_finalize);
    return !state->drained && (stage == DRAINED || !state->exited);
}

static uint64_t key_of_revoke(uint64_t context)
{
    return hf_hash_add(FACT(REVOKE), context);
}

/* A hash of the fact without its group of processes, its time and its usage, so that facts that can be merged have
 * equal keys. */
static uint64_t key_of(const Hf__JobFact *fact)
{
    if (fact->body_case == FACT(REVOKE) && !fact->revoke->collectives_only)
        return key_of_revoke(fact->revoke->context);
    Hf__JobFact bare = *fact;
    bare.n_group = bare.time_ms = bare.cpu_ms = bare.peak_bytes = 0;
    ProtobufCBinaryData bytes = hf_message_encode(&bare);
    uint64_t key = hf_checksum(bytes.data, bytes.len);
    free(bytes.data);
    return key;
}

static bool is_repeat(const struct hf_convergecast *gathering, const Hf__JobFact *fact)
{
    /* A revoke of only the collectives also counts as a repeat if the whole communicator is already revoked. */
    uint64_t key = key_of(fact), wider = fact->body_case == FACT(REVOKE) ? key_of_revoke(fact->revoke->context) : key;
    return hf_recent_contains(gathering->applied, key) || hf_recent_contains(gathering->passed_on, key) ||
           (wider != key && hf_recent_contains(gathering->applied, wider));
}

bool hf_convergecast_show_revoked(const struct hf_replica *replica, uint64_t context)
{
    return hf_recent_contains(replica->convergecast->applied, key_of_revoke(context));
}

static void insert_group(struct hf_runs *set, struct hf_runs group)
{
    HF_RUNS_EACH (run, group)
        hf_runs_insert(set, run.first, run.end - run.first);
}

static void merge(struct batch *batch, const Hf__JobFact *fact)
{
    enum stage stage = stage_of(fact);
    uint64_t key = key_of(fact);
    size_t at = 0;
    for (; at < batch->count && stage_of(batch->facts[at]) <= stage; at++) {
        Hf__JobFact *known = batch->facts[at];
        if (stage_of(known) != stage || key_of(known) != key)
            continue;
        struct hf_runs group = HF_RUNS_OF(known);
        insert_group(&group, HF_RUNS_OF(fact));
        known->group = group.values;
        known->n_group = group.count;
        known->time_ms = HF_MAX(known->time_ms, fact->time_ms);
        known->cpu_ms += fact->cpu_ms;
        known->peak_bytes = HF_MAX(known->peak_bytes, fact->peak_bytes);
        return;
    }
    (void)HF_APPEND(batch->facts, batch->count);
    memmove(batch->facts + at + 1, batch->facts + at, (batch->count - 1 - at) * sizeof *batch->facts);
    batch->facts[at] = hf_message_copy(fact);
}

/* Removes from the fact each process whose exit, finalize or the like is already in the record. Returns whether the
 * fact still says anything new. */
static bool keep_news(const struct hf_replica *replica, Hf__JobFact *fact)
{
    enum stage stage = stage_of(fact);
    if (stage == WHOLE_JOB)
        return !hf_recent_contains(replica->convergecast->applied, key_of(fact));
    struct hf_runs news = {0};
    HF_RUNS_EACH (run, HF_RUNS_OF(fact))
        HF_EACH_RUN (proc, replica->record, run.first, run.end)
            if (has_yet_to_reach(proc, stage))
                hf_runs_add(&news, proc.id, proc.count);
    free(fact->group);
    fact->group = news.values;
    fact->n_group = news.count;
    return news.count;
}

static void prune_own(const struct hf_replica *replica)
{
    struct batch *own = &replica->convergecast->own;
    size_t kept = 0;
    for (size_t i = 0; i < own->count; i++) {
        if (keep_news(replica, own->facts[i]))
            own->facts[kept++] = own->facts[i];
        else
            hf_message_free(own->facts[i]);
    }
    own->count = kept;
}

static void publish(struct hf_replica *replica, struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        hf_replica_broadcast(replica, batch->facts[i]);
    clear_batch(batch);
}

void hf_convergecast_publish_own(struct hf_replica *replica)
{
    prune_own(replica);
    publish(replica, &replica->convergecast->own);
}

static void send_to(const struct hf_replica *replica, uint64_t node, struct batch batch)
{
    Hf__Convergecast *message = HF_MESSAGE(Convergecast, convergecast, .tree = replica->scope->tree,
                                           .n_facts = batch.count, .facts = batch.facts);
    hf_broadcast_send_after_facts(
        replica->scope, node,
        HF_NODE_MESSAGE(JOB, .job = HF_JOB_MESSAGE(CONVERGECAST, .job = replica->record->id, .convergecast = message)));
}

bool hf_convergecast_take(struct hf_replica *replica, const Hf__JobFact *fact)
{
    struct hf_convergecast *gathering = replica->convergecast;
    enum stage stage = stage_of(fact);
    if (stage == WHOLE_JOB && is_repeat(gathering, fact))
        return true;
    if (replica->is_large && fact->body_case == FACT(LOST))
        insert_group(&gathering->lost_here, HF_RUNS_OF(fact));
    /* Broadcast a failed process's exit at once, without merging, since the job is waiting for that exit status. */
    if (stage == EXITED && hf_runs_cover(gathering->lost_here, fact->group[0], 1))
        stage = BROADCAST;
    if (stage == BROADCAST || !replica->is_large || replica->record->finished) {
        hf_convergecast_publish_own(replica);
        if (stage == WHOLE_JOB)
            hf_recent_add(&gathering->passed_on, key_of(fact));
        return false;
    }
    prune_own(replica);
    merge(&gathering->own, fact);
    /* Send the fact to this daemon itself, not straight to its parent. The fact then queues behind those that this
     * daemon has just published, and cannot overtake them. */
    send_to(replica, replica->set->cluster->self, (struct batch){(Hf__JobFact *[]){(Hf__JobFact *)fact}, 1});
    return true;
}

static void find_subtree(const struct hf_replica *replica)
{
    struct hf_convergecast *gathering = replica->convergecast;
    int top = replica->scope->place;
    hf_runs_clear(&gathering->subtree);
    gathering->subtree_end = replica->record->proc_count;
    HF_EACH_PLACEMENT (placement, replica->record, 0) {
        int place = hf_scope_place(replica->scope, placement.node);
        if (place == top || hf_tree_child_towards(top, place) != HF_NOT_A_MEMBER)
            hf_runs_add(&gathering->subtree, placement.first, placement.end - placement.first);
    }
}

/* Whether the merged fact is ready to go to the parent: every process on or below this daemon has done what the fact
 * reports, such as exiting. Only the MPI_COMM_WORLD of the last process that the fact names is checked. */
static bool is_complete(const struct hf_replica *replica, const Hf__JobFact *fact)
{
    const struct hf_convergecast *gathering = replica->convergecast;
    enum stage stage = stage_of(fact);
    struct hf_proc last = hf_record_proc(replica->record, fact->n_group ? fact->group[fact->n_group - 2] : UINT32_MAX);
    if (!last.count || last.state->forgotten)
        return true;
    uint32_t first = last.world->first, end = first + last.world->size;
    if (gathering->subtree_end != replica->record->proc_count)
        find_subtree(replica);
    HF_RUNS_EACH (run, gathering->subtree)
        HF_EACH_RUN (proc, replica->record, HF_MAX(run.first, first), HF_MIN(run.end, end))
            if (has_yet_to_reach(proc, stage) && !hf_runs_cover(gathering->received[stage], proc.id, proc.count))
                return false;
    return true;
}

static void pass_on(struct hf_replica *replica)
{
    struct batch *waiting = &replica->convergecast->waiting;
    if (replica->scope->place && !replica->record->finished)
        send_to(replica, hf_scope_parent(replica->scope), *waiting);
    else
        publish(replica, waiting);
    clear_batch(waiting);
}

void hf_convergecast_receive(struct hf_replica *replica, const Hf__Convergecast *message)
{
    struct hf_convergecast *gathering = replica->convergecast;
    const struct hf_cluster *cluster = replica->set->cluster;
    if (message->tree != replica->scope->tree)
        return;
    if (!gathering->waiting.count)
        gathering->due_ms = cluster->now_ms + PATIENCE_MS;
    bool is_due = replica->record->finished;
    for (size_t i = 0; i < message->n_facts; i++) {
        const Hf__JobFact *fact = message->facts[i];
        enum stage stage = stage_of(fact);
        if (stage == BROADCAST || !hf_fact_is_whole(fact) || (stage == WHOLE_JOB && is_repeat(gathering, fact)))
            continue;
        merge(&gathering->waiting, fact);
        if (stage == WHOLE_JOB)
            hf_recent_add(&gathering->passed_on, key_of(fact));
        else
            insert_group(&gathering->received[stage], HF_RUNS_OF(fact));
        is_due = is_due || stage == WHOLE_JOB || is_complete(replica, fact);
    }
    if (is_due && gathering->waiting.count)
        pass_on(replica);
}

void hf_convergecast_note_applied(struct hf_replica *replica, const Hf__JobFact *fact)
{
    if (stage_of(fact) == WHOLE_JOB)
        hf_recent_add(&replica->convergecast->applied, key_of(fact));
}

void hf_convergecast_flush(struct hf_replica *replica)
{
    publish(replica, &replica->convergecast->waiting);
    forget_tree(replica->convergecast);
}

void hf_convergecast_tree_changed(struct hf_replica *replica)
{
    forget_tree(replica->convergecast);
    prune_own(replica);
    if (replica->convergecast->own.count)
        send_to(replica, replica->set->cluster->self, replica->convergecast->own);
}

void hf_convergecast_tick(struct hf_replica *replica)
{
    const struct hf_cluster *cluster = replica->set->cluster;
    if (replica->convergecast->waiting.count && cluster->now_ms >= replica->convergecast->due_ms &&
        cluster->standing == HF_RUNNING)
        pass_on(replica);
}

void hf_convergecast_serialize(struct hf_archive *archive, struct hf_convergecast *gathering)
{
    HF_ARCHIVE(archive, gathering->lost_here, gathering->due_ms, gathering->applied.added, gathering->passed_on.added);
    HF_ARCHIVE_MESSAGES(archive, gathering->own.facts, gathering->own.count, job_fact);
    HF_ARCHIVE_MESSAGES(archive, gathering->waiting.facts, gathering->waiting.count, job_fact);
    HF_ARCHIVE_VALUES(archive, gathering->applied.ids, gathering->applied.count);
    HF_ARCHIVE_VALUES(archive, gathering->passed_on.ids, gathering->passed_on.count);
    HF_ARCHIVE_SLOTS (archive, runs, gathering->received, STAGE_COUNT)
        HF_ARCHIVE(archive, *runs);
}
