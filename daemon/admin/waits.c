#include "daemon/admin/waits.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/admin/naming.h"
#include "proto/cli/ranges.h"

/* These limit the daemon's work on a job whose ranks wait in very many different collectives. */
enum { GATE_LIMIT = 4096, CONTEXT_LIMIT = 1024 };

/* One vertex is shared by all processes that have ended, of which an old job has many. It never gets an edge. */
static struct hf_vertex gone = {.kind = HF_VERTEX_GONE};

static bool is_live(struct hf_proc proc)
{
    return hf_proc_holds_slot(proc) && !proc.state->node_lost;
}

/* Returns the group's process ids, sorted, in an array that the caller frees. The group must pass hf_runs_valid. */
static uint32_t *list_sorted(struct hf_runs group, size_t *count)
{
    struct hf_procs list = hf_runs_list(group);
    if (group.count > 2)
        hf_sort_numbers(list.ids, list.count);
    *count = list.count;
    return list.ids;
}

static bool is_proc(const struct hf_waits *waits, int64_t id)
{
    return id >= 0 && id < waits->job->record->proc_count;
}

/* Finds or adds a gate: the vertex for one collective, lock or wildcard receive. Returns its index, or 0 if there are
 * too many gates. The caller sets a new gate's `kind`. */
static uint32_t gate_for(struct hf_waits *waits, uint64_t kind, uint64_t context, uint64_t number)
{
    uint64_t hash = hf_hash_add(hf_hash_add(context, number), kind);
    uint32_t index = (uint32_t)(uintptr_t)hf_map_get(&waits->gates, hash);
    if (index || waits->gates.count == GATE_LIMIT)
        return index;
    *HF_APPEND(waits->vertices, waits->count) =
        hf_duplicate(&(struct hf_vertex){.context = context, .settled = true}, sizeof(struct hf_vertex));
    hf_map_put(&waits->gates, hash, (void *)(uintptr_t)(waits->count - 1));
    return waits->count - 1;
}

static void wait_at(struct hf_waits *waits, uint32_t proc, uint32_t index)
{
    struct hf_vertex *waiter = waits->vertices[proc], *gate = waits->vertices[index];
    hf_procs_add(&gate->waiters, proc);
    gate->waited_ms = HF_MAX(gate->waited_ms, waiter->waited_ms);
    waiter->gate = waiter->gate ? waiter->gate : gate;
}

enum attendance { ENTERED, MISSING, LEFT, UNSURE };

static enum attendance attendance_of(const struct hf_waits *waits, uint32_t id, const Hf__Envelope *awaited,
                                     enum hf_wait_kind kind)
{
    struct hf_proc proc = hf_job_proc(waits->job, id);
    const Hf__RankSample *sample = hf_survey_rank(waits->survey, id);
    /* An ended rank counts as ENTERED if no one will wait for it: a failure ends a collective with an error, and an
     * agreement does not wait for a finalized rank. */
    if (!is_live(proc))
        return proc.state->lost || kind == HF_WAIT_AGREEMENT ? ENTERED : LEFT;
    if (!sample)
        return UNSURE;
    if (!sample->initialized)
        return MISSING;
    const Hf__MailboxNote *note = sample->note;
    if (note && note->kind == kind && note->awaited->context == awaited->context &&
        note->awaited->collective >= awaited->collective)
        return ENTERED;
    for (size_t i = 0; sample->inspection && i < sample->inspection->n_positions; i++) {
        const Hf__Position *position = sample->inspection->positions[i];
        if (position->context == awaited->context)
            return (kind == HF_WAIT_AGREEMENT ? position->agreements : position->collectives) < awaited->collective
                       ? MISSING
                       : ENTERED;
    }
    return UNSURE;
}

/* Whether no rank can return from the call before all have entered it. */
static bool synchronizes(const char *call)
{
    static const char *const marks[] = {"_Barrier", "_Allreduce", "_Allgather", "_Alltoall", "_Comm_", "_Win_"};
    for (size_t i = 0; i < HF_COUNT_OF(marks); i++)
        if (strstr(call, marks[i]))
            return true;
    return false;
}

static void list_absent(struct hf_waits *waits, struct hf_vertex *gate, const Hf__Communicator *communicator,
                        bool all_needed)
{
    size_t count;
    uint32_t *members = list_sorted(HF_RUNS_OF(communicator), &count);
    for (size_t i = 0; i < count; i++) {
        enum attendance attendance = attendance_of(waits, members[i], gate->awaited, gate->wait_kind);
        /* A finalized rank (LEFT) is surely missing only if the collective synchronizes. Otherwise it may have done its
         * share before it finalized. */
        if (attendance == MISSING || (attendance == LEFT && all_needed))
            hf_procs_add(&gate->missing, members[i]);
        if (attendance == MISSING || (attendance != ENTERED && all_needed))
            hf_procs_add(&gate->edges, members[i]);
    }
    free(members);
}

static void wait_in_collective(struct hf_waits *waits, uint32_t proc, const Hf__Envelope *awaited,
                               enum hf_wait_kind kind)
{
    struct hf_vertex *waiter = waits->vertices[proc];
    const Hf__Communicator *communicator = hf_communicator_of(waits->survey, awaited->context);
    uint32_t index = communicator ? gate_for(waits, kind, awaited->context, awaited->collective) : 0;
    bool all_needed = kind == HF_WAIT_AGREEMENT || synchronizes(waiter->call);
    struct hf_vertex *gate = index ? waits->vertices[index] : NULL;
    if (gate && !gate->kind) {
        gate->kind = HF_VERTEX_COLLECTIVE;
        gate->awaited = awaited;
        gate->wait_kind = kind;
        list_absent(waits, gate, communicator, all_needed);
    }
    if (gate)
        wait_at(waits, proc, index);
    bool has_peer = is_proc(waits, awaited->proc);
    if (gate && has_peer && attendance_of(waits, (uint32_t)awaited->proc, awaited, kind) == LEFT)
        hf_procs_add(&gate->missing, (uint32_t)awaited->proc);
    if (gate && gate->edges.count && (all_needed || !has_peer))
        hf_procs_add(&waiter->edges, index);
    else if (has_peer)
        hf_procs_add(&waiter->edges, (uint32_t)awaited->proc);
    waiter->doubtful |= !all_needed && !has_peer;
}

/* Returns 1 or 2, according to which of an intercommunicator's groups has the process, or 0 for an
 * intracommunicator. */
static unsigned side_of(const Hf__Communicator *communicator, uint32_t proc)
{
    uint32_t before = 0;
    for (size_t run = 0; communicator->local_size && run < communicator->n_group; run += 2) {
        uint32_t offset = proc - communicator->group[run];
        if (offset < communicator->group[run + 1])
            return before + offset < communicator->local_size ? 1 : 2;
        before += communicator->group[run + 1];
    }
    return 0;
}

static void wait_for_any_source(struct hf_waits *waits, uint32_t proc, const Hf__Envelope *awaited)
{
    const Hf__Communicator *communicator = hf_communicator_of(waits->survey, awaited->context);
    unsigned side = communicator ? side_of(communicator, proc) : 0;
    uint32_t index = communicator ? gate_for(waits, HF_WAIT_RECEIVE, communicator->context, side) : 0;
    if (!index)
        return;
    struct hf_vertex *gate = waits->vertices[index];
    if (!gate->kind) {
        gate->kind = HF_VERTEX_ANY_SOURCE;
        gate->any = true;
        size_t count;
        uint32_t *members = list_sorted(HF_RUNS_OF(communicator), &count);
        for (size_t i = 0; i < count; i++)
            if (!side || side_of(communicator, members[i]) != side)
                hf_procs_add(&gate->edges, members[i]);
        free(members);
    }
    wait_at(waits, proc, index);
    hf_procs_add(&waits->vertices[proc]->edges, index);
}

static void wait_for(struct hf_waits *waits, uint32_t proc, const Hf__Envelope *awaited, enum hf_wait_kind kind)
{
    if (kind == HF_WAIT_COLLECTIVE || kind == HF_WAIT_AGREEMENT)
        wait_in_collective(waits, proc, awaited, kind);
    else if (is_proc(waits, awaited->proc))
        hf_procs_add(&waits->vertices[proc]->edges, (uint32_t)awaited->proc);
    else if (kind == HF_WAIT_RECEIVE)
        wait_for_any_source(waits, proc, awaited);
}

static enum hf_wait_kind kind_of_receive(const Hf__Envelope *receive)
{
    return receive->collective ? HF_WAIT_COLLECTIVE : HF_WAIT_RECEIVE;
}

static void read_sample(struct hf_vertex *vertex, const Hf__RankSample *sample, const Hf__RankSample *earlier)
{
    const Hf__Inspection *inspection = sample->inspection;
    if (inspection && inspection->polling) {
        vertex->kind = HF_VERTEX_POLLING;
        vertex->call = inspection->last_call;
        vertex->settled = earlier && earlier->inspection && earlier->inspection->polling &&
                          earlier->inspection->activity == inspection->activity;
        vertex->awaited = inspection->n_receives ? inspection->receives[0] : NULL;
        vertex->wait_kind = vertex->awaited ? kind_of_receive(vertex->awaited) : HF_WAIT_OTHER;
        vertex->any = true;
    } else if (sample->note && !sample->stopped) {
        vertex->kind = HF_VERTEX_ASLEEP;
        vertex->call = sample->note->call;
        vertex->waited_ms = sample->note->waited_ms;
        vertex->settled = sample->note->idle_ms >= HF_SETTLED_MS;
        vertex->awaited = sample->note->awaited;
        vertex->wait_kind = (enum hf_wait_kind)sample->note->kind;
        vertex->any = !strcmp(vertex->call, "MPI_Waitany") || !strcmp(vertex->call, "MPI_Waitsome");
    }
    /* The main thread and the library's progress thread make two, so any more are the program's own. */
    vertex->has_threads = inspection && inspection->threaded && sample->threads > 2;
    vertex->doubtful = vertex->any || vertex->has_threads;
}

static void draw_lock(struct hf_waits *waits, uint64_t context, const Hf__LockSample *lock)
{
    uint32_t index =
        lock->n_waiters && is_proc(waits, lock->target) ? gate_for(waits, HF_WAIT_OTHER, context, lock->target) : 0;
    if (!index)
        return;
    struct hf_vertex *gate = waits->vertices[index];
    gate->kind = HF_VERTEX_LOCK;
    gate->lock = lock;
    for (size_t i = 0; i < lock->n_holders; i++)
        if (is_proc(waits, lock->holders[i]))
            hf_procs_add(&gate->edges, lock->holders[i]);
    for (size_t i = 0; gate->edges.count && i < lock->n_waiters; i++) {
        if (is_proc(waits, lock->waiters[i]) && waits->vertices[lock->waiters[i]]->kind == HF_VERTEX_ASLEEP) {
            wait_at(waits, lock->waiters[i], index);
            hf_procs_add(&waits->vertices[lock->waiters[i]]->edges, index);
        }
    }
}

static void draw_process(struct hf_waits *waits, uint32_t proc)
{
    const struct hf_vertex *vertex = waits->vertices[proc];
    /* Skip a rank that waits for a window's lock (it already has a `gate`). draw_lock has made it wait for the lock's
     * holders, whereas its mailbox names only the target rank. */
    if (!hf_vertex_waits(vertex) || vertex->gate)
        return;
    if (vertex->awaited)
        wait_for(waits, proc, vertex->awaited, vertex->wait_kind);
    const Hf__Inspection *inspection = hf_survey_rank(waits->survey, proc)->inspection;
    for (size_t i = 0; vertex->any && inspection && i < inspection->n_receives; i++)
        wait_for(waits, proc, inspection->receives[i], kind_of_receive(inspection->receives[i]));
}

void hf_waits_draw(struct hf_waits *waits, const struct hf_job *job, const struct hf_survey *survey,
                   const struct hf_survey *earlier)
{
    *waits = (struct hf_waits){.job = job, .survey = survey};
    HF_EACH_RUN (procs, job->record, 0, UINT32_MAX) {
        for (uint32_t id = procs.id; id < procs.id + procs.count; id++) {
            struct hf_vertex *vertex = is_live(procs) ? hf_allocate(sizeof *vertex) : &gone;
            *HF_APPEND(waits->vertices, waits->count) = vertex;
            if (vertex != &gone && hf_survey_rank(survey, id))
                read_sample(vertex, hf_survey_rank(survey, id), earlier ? hf_survey_rank(earlier, id) : NULL);
        }
    }
    for (size_t i = 0; i < survey->part_count; i++) {
        for (size_t k = 0; k < survey->parts[i]->n_windows; k++) {
            const Hf__WindowSample *window = survey->parts[i]->windows[k];
            for (size_t lock = 0; lock < window->n_locks; lock++)
                draw_lock(waits, window->context, window->locks[lock]);
        }
    }
    for (uint32_t id = 0; id < job->record->proc_count; id++)
        draw_process(waits, id);
}

void hf_waits_clear(struct hf_waits *waits)
{
    for (uint32_t i = 0; i < waits->count; i++) {
        if (waits->vertices[i] == &gone)
            continue;
        hf_procs_clear(&waits->vertices[i]->edges);
        hf_procs_clear(&waits->vertices[i]->waiters);
        hf_procs_clear(&waits->vertices[i]->missing);
        free(waits->vertices[i]);
    }
    free(waits->vertices);
    hf_map_clear(&waits->gates);
}

bool hf_waits_note_contexts(const struct hf_waits *waits, struct hf_contexts *contexts)
{
    size_t before = contexts->count;
    for (uint32_t index = waits->job->record->proc_count; index < waits->count; index++) {
        const struct hf_vertex *gate = waits->vertices[index];
        size_t at = 0;
        while (at < contexts->count && contexts->all[at] != gate->context)
            at++;
        if (gate->kind == HF_VERTEX_COLLECTIVE && at == contexts->count && at < CONTEXT_LIMIT)
            *HF_APPEND(contexts->all, contexts->count) = gate->context;
    }
    return contexts->count > before;
}

static void add_targets(struct hf_procs *targets, struct hf_procs more, size_t limit)
{
    for (size_t i = 0; i < more.count && targets->count < limit; i++)
        hf_procs_add(targets, more.ids[i]);
}

struct hf_procs hf_waits_targets(const struct hf_waits *waits, uint32_t proc, size_t limit)
{
    const struct hf_vertex *vertex = waits->vertices[proc];
    struct hf_procs targets = {0};
    /* For a collective, list the ranks that have not entered it, rather than the peer of the current send or
     * receive. */
    if (vertex->gate && vertex->gate->missing.count) {
        add_targets(&targets, vertex->gate->missing, limit);
        return targets;
    }
    for (size_t i = 0; i < vertex->edges.count; i++) {
        uint32_t *edge = &vertex->edges.ids[i];
        if (is_proc(waits, *edge))
            add_targets(&targets, (struct hf_procs){edge, 1}, limit);
        else if (waits->vertices[*edge]->kind != HF_VERTEX_ANY_SOURCE)
            add_targets(&targets, waits->vertices[*edge]->edges, limit);
    }
    return targets;
}
