/* Turns the wait-for graph into the text of `holdfast why`: first who waits, and then the causes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/admin/naming.h"
#include "daemon/admin/reports.h"

enum { WAIT_LINE_LIMIT = 40, FINDINGS_OF_A_KIND = 12, HOPS_SPELLED_OUT = 12, TARGETS_NAMED = 4096, LONGEST_CALL = 40 };

/* Processes grouped by the text that describes them. */
struct folds {
    struct fold {
        char *text;
        struct hf_procs procs;
    } * all;
    size_t count;
    size_t left_out;
};

struct story {
    Hf__Report *report;
    const struct hf_waits *waits;
    const struct hf_job *job;
    size_t findings_by_kind[HF__FINDING__KIND__STORAGE + 1];
};

/* Adds `proc` to the group with this text, making the group if there are fewer than `limit`. Frees `text`. */
static void fold(struct folds *folds, uint32_t proc, char *text, size_t limit)
{
    size_t at = 0;
    while (at < folds->count && strcmp(folds->all[at].text, text))
        at++;
    if (at == folds->count && at < limit)
        *HF_APPEND(folds->all, folds->count) = (struct fold){.text = hf_format("%s", text)};
    if (at < folds->count)
        hf_procs_add(&folds->all[at].procs, proc);
    else
        folds->left_out++;
    free(text);
}

static void clear_folds(struct folds *folds)
{
    for (size_t i = 0; i < folds->count; i++) {
        free(folds->all[i].text);
        hf_procs_clear(&folds->all[i].procs);
    }
    free(folds->all);
}

static const char *say(struct story *story, struct hf_buffer *text)
{
    char *line = *HF_APPEND(story->report->explanation, story->report->n_explanation) = hf_buffer_to_text(text);
    hf_make_printable(line);
    return line;
}

static void find(struct story *story, Hf__Finding__Kind kind, const uint32_t *procs, size_t count,
                 struct hf_buffer *text)
{
    if (story->findings_by_kind[kind]++ >= FINDINGS_OF_A_KIND) {
        story->report->partial = true;
        hf_buffer_clear(text);
        return;
    }
    Hf__Finding *finding = HF_NEW_MESSAGE(Finding, finding, .kind = kind, .text = hf_format("%s", say(story, text)));
    for (size_t i = 0; i < count; i++)
        *HF_APPEND(finding->ranks, finding->n_ranks) = hf_proc_known_rank(hf_job_proc(story->job, procs[i]));
    *HF_APPEND(story->report->findings, story->report->n_findings) = finding;
}

static void put_ranks(struct hf_buffer *text, const struct story *story, const char *before, struct hf_procs procs)
{
    char *ranks = hf_name_ranks(story->job, procs.ids, procs.count);
    hf_buffer_print(text, "%s%s", before, ranks);
    free(ranks);
}

static void put_rank(struct hf_buffer *text, const struct story *story, const char *before, uint32_t proc)
{
    put_ranks(text, story, before, (struct hf_procs){&proc, 1});
}

static void put_communicator(struct hf_buffer *text, const struct story *story, const char *before, uint64_t context)
{
    char *name = hf_name_communicator(story->job, story->waits->survey, context);
    hf_buffer_print(text, "%s%s", before, name);
    free(name);
}

static const char *verb(struct hf_procs subjects, const char *for_one, const char *for_several)
{
    return subjects.count == 1 ? for_one : for_several;
}

static char *describe_wait(const struct story *story, uint32_t proc)
{
    const struct hf_vertex *vertex = story->waits->vertices[proc];
    bool is_message = vertex->wait_kind == HF_WAIT_RECEIVE || vertex->wait_kind == HF_WAIT_SEND;
    struct hf_buffer text = {0};
    hf_buffer_print(&text, "in %.*s", LONGEST_CALL, vertex->call);
    if (vertex->awaited && vertex->awaited->context)
        put_communicator(&text, story, " on ", vertex->awaited->context);
    struct hf_procs targets = hf_waits_targets(story->waits, proc, TARGETS_NAMED);
    if (vertex->gate && vertex->gate->kind == HF_VERTEX_ANY_SOURCE)
        hf_buffer_print(&text, ", for any rank");
    else if (targets.count)
        put_ranks(&text, story, vertex->any && targets.count > 1 ? ", for one of " : ", for ", targets);
    if (is_message && targets.count <= 1 && vertex->awaited->tag >= 0)
        hf_buffer_print(&text, " to %s tag %d", vertex->wait_kind == HF_WAIT_SEND ? "receive" : "send",
                        vertex->awaited->tag);
    hf_procs_clear(&targets);
    return hf_buffer_to_text(&text);
}

static void tell_fold_of_waits(struct story *story, const struct fold *waiters)
{
    struct hf_buffer text = {0};
    uint64_t longest_ms = 0;
    for (size_t i = 0; i < waiters->procs.count; i++)
        longest_ms = HF_MAX(longest_ms, story->waits->vertices[waiters->procs.ids[i]]->waited_ms);
    put_ranks(&text, story, "", waiters->procs);
    if (story->waits->vertices[waiters->procs.ids[0]]->kind == HF_VERTEX_POLLING)
        hf_buffer_print(&text, " %s %s", verb(waiters->procs, "polls", "poll"), waiters->text);
    else
        hf_buffer_print(&text, " %s waited %s %s", verb(waiters->procs, "has", "have"), hf_duration_of(longest_ms).text,
                        waiters->text);
    say(story, &text);
}

static void tell_waits(struct story *story)
{
    struct folds folds = {0};
    struct hf_buffer text = {0};
    uint32_t waiting = 0, current = 0;
    const struct hf_vertex *last = NULL;
    char *description = NULL;
    for (uint32_t proc = 0; proc < story->job->record->proc_count; proc++) {
        const struct hf_vertex *vertex = story->waits->vertices[proc];
        current += hf_proc_is_current(hf_job_proc(story->job, proc));
        if (!hf_vertex_waits(vertex))
            continue;
        waiting++;
        /* Reuse the previous waiter's description if this one is in the same collective. Listing the collective's
         * missing ranks anew for each waiter would take quadratic time. */
        if (!last || !vertex->gate || vertex->gate != last->gate || !vertex->gate->missing.count ||
            strcmp(vertex->call, last->call)) {
            free(description);
            description = describe_wait(story, proc);
        }
        last = vertex;
        fold(&folds, proc, hf_format("%s", description), WAIT_LINE_LIMIT);
    }
    free(description);
    if (story->job->record->finished)
        hf_buffer_print(&text, "job %" PRIx64 " has finished", story->job->id);
    else if (!waiting)
        hf_buffer_print(&text, "no rank of job %" PRIx64 " is waiting in MPI", story->job->id);
    else
        hf_buffer_print(&text, "job %" PRIx64 " has %u of %u ranks waiting in MPI", story->job->id, waiting, current);
    say(story, &text);
    for (size_t i = 0; i < folds.count; i++)
        tell_fold_of_waits(story, &folds.all[i]);
    if (folds.left_out) {
        hf_buffer_print(&text, "%zu more wait in other ways", folds.left_out);
        say(story, &text);
    }
    clear_folds(&folds);
}

static void tell_cycle(struct story *story, struct hf_cycle cycle)
{
    struct hf_buffer text = {0};
    bool doubtful = false;
    for (size_t i = 0; i < cycle.count; i++)
        doubtful |= story->waits->vertices[cycle.procs[i]]->doubtful;
    hf_buffer_print(&text, "%sdeadlock in a cycle", doubtful ? "possible " : "");
    put_rank(&text, story, ": ", cycle.procs[0]);
    for (size_t i = 0; i < HF_MIN(cycle.count, HOPS_SPELLED_OUT); i++) {
        const struct hf_vertex *vertex = story->waits->vertices[cycle.procs[i]];
        hf_buffer_print(&text, "%s %s in %.*s", i ? ", which" : "",
                        vertex->kind == HF_VERTEX_POLLING ? "polls" : "waits", LONGEST_CALL, vertex->call);
        put_rank(&text, story, " for ", cycle.procs[(i + 1) % cycle.count]);
    }
    if (cycle.count > HOPS_SPELLED_OUT)
        put_ranks(&text, story, ", and so on through ", (struct hf_procs){cycle.procs, cycle.count});
    find(story, HF__FINDING__KIND__DEADLOCK, cycle.procs, cycle.count, &text);
}

/* Whether the waiter's call tells which collective it is in. MPI_Wait, MPI_Test and the like do not. */
static bool names_collective(const struct hf_vertex *waiter)
{
    return waiter->kind == HF_VERTEX_ASLEEP && strncmp(waiter->call, "MPI_Wait", 8);
}

static void tell_collective(struct story *story, const struct hf_vertex *gate)
{
    struct folds calls = {0};
    struct hf_buffer text = {0};
    for (size_t i = 0; i < gate->waiters.count; i++) {
        const struct hf_vertex *waiter = story->waits->vertices[gate->waiters.ids[i]];
        size_t length = strnlen(waiter->call, LONGEST_CALL);
        /* Drop the suffix "_c", since a call's large-count form matches its ordinary form. */
        length -= length > 2 && !strcmp(waiter->call + length - 2, "_c") ? 2 : 0;
        if (names_collective(waiter))
            fold(&calls, gate->waiters.ids[i], hf_format("%.*s", (int)length, waiter->call), FINDINGS_OF_A_KIND);
    }
    if (calls.count > 1) {
        put_communicator(&text, story, "mismatched collectives on ", gate->context);
        for (size_t i = 0; i < calls.count; i++) {
            put_ranks(&text, story, i ? ", " : ": ", calls.all[i].procs);
            hf_buffer_print(&text, " in %s", calls.all[i].text);
        }
        find(story, HF__FINDING__KIND__MISMATCH, gate->waiters.ids, gate->waiters.count, &text);
    }
    if (gate->missing.count) {
        put_ranks(&text, story, "", gate->missing);
        hf_buffer_print(&text, " %s not entered %s", verb(gate->missing, "has", "have"),
                        calls.count ? calls.all[0].text : "a nonblocking collective");
        put_communicator(&text, story, " on ", gate->context);
        find(story, HF__FINDING__KIND__MISSING, gate->missing.ids, gate->missing.count, &text);
    }
    clear_folds(&calls);
}

static void tell_lock(struct story *story, const struct hf_vertex *gate)
{
    struct hf_buffer text = {0};
    put_ranks(&text, story, "", gate->edges);
    hf_buffer_print(&text, " %s %s lock", verb(gate->edges, "holds", "hold"),
                    gate->lock->exclusive ? "the exclusive" : "a shared");
    put_rank(&text, story, " on ", gate->lock->target);
    put_communicator(&text, story, " in ", gate->context);
    put_ranks(&text, story, ", which ", gate->waiters);
    hf_buffer_print(&text, " %s for", verb(gate->waiters, "waits", "wait"));
    find(story, HF__FINDING__KIND__LOCK, gate->edges.ids, gate->edges.count, &text);
}

static char *describe_straggler(const struct story *story, uint32_t id)
{
    struct hf_proc proc = hf_job_proc(story->job, id);
    const struct hf_vertex *vertex = story->waits->vertices[id];
    const Hf__RankSample *sample = hf_survey_rank(story->waits->survey, id);
    const char *node = hf_proc_node_name(proc);
    if (vertex->kind == HF_VERTEX_GONE)
        return hf_format("on %s, %s", node, proc.state->lost ? "lost" : "which already finalized MPI");
    if (!sample)
        return hf_format("on %s, whose daemon does not answer", node);
    if (sample->stopped && hf_daemon.cluster->standing == HF_PAUSED)
        return hf_format("on %s, paused while that is cut off from the other nodes", node);
    if (sample->stopped)
        return hf_format("on %s, stopped by a signal or a debugger", node);
    if (!sample->initialized)
        return hf_format("on %s, yet to initialize MPI", node);
    if (hf_vertex_waits(vertex))
        return hf_format("on %s, in %.*s", node, LONGEST_CALL, vertex->call);
    if (sample->inspection && *sample->inspection->last_call)
        return hf_format("on %s, not waiting in MPI; last seen in %.*s", node, LONGEST_CALL,
                         sample->inspection->last_call);
    return hf_format("on %s, not waiting in MPI", node);
}

static void tell_stragglers(struct story *story)
{
    const struct hf_waits *waits = story->waits;
    bool *awaited = hf_allocate(waits->count * sizeof *awaited);
    /* Mark everything that is waited for. The vertex of a collective, lock or wildcard receive passes the mark on only
     * if it is marked itself. Such vertices come after the processes, so one pass is enough. */
    for (uint32_t index = 0; index < waits->count; index++) {
        const struct hf_vertex *vertex = waits->vertices[index];
        for (size_t i = 0; (index < story->job->record->proc_count || awaited[index]) && i < vertex->edges.count; i++)
            awaited[vertex->edges.ids[i]] = true;
    }
    struct folds folds = {0};
    for (uint32_t proc = 0; proc < story->job->record->proc_count; proc++) {
        const Hf__RankSample *sample = hf_survey_rank(waits->survey, proc);
        if ((awaited[proc] && !waits->vertices[proc]->edges.count) || (sample && sample->stopped))
            fold(&folds, proc, describe_straggler(story, proc), FINDINGS_OF_A_KIND + 1);
    }
    for (size_t i = 0; i < folds.count; i++) {
        struct hf_buffer text = {0};
        struct hf_procs stragglers = folds.all[i].procs;
        put_ranks(&text, story, verb(stragglers, "straggler: ", "stragglers: "), stragglers);
        hf_buffer_print(&text, " %s", folds.all[i].text);
        find(story, HF__FINDING__KIND__STRAGGLER, stragglers.ids, stragglers.count, &text);
    }
    clear_folds(&folds);
    free(awaited);
}

/* Reports an unreceived message from the awaited sender. Such a message suggests a wrong tag or communicator. */
static void tell_unmatched(struct story *story, uint32_t proc)
{
    const struct hf_vertex *vertex = story->waits->vertices[proc];
    const Hf__Inspection *inspection = hf_survey_rank(story->waits->survey, proc)->inspection;
    for (size_t i = 0; inspection && i < inspection->n_unreceived; i++) {
        const Hf__Envelope *message = inspection->unreceived[i];
        if (!hf_job_proc(story->job, (uint32_t)message->proc).count ||
            (vertex->awaited->proc >= 0 && vertex->awaited->proc != message->proc))
            continue;
        struct hf_buffer text = {0};
        put_rank(&text, story, "", proc);
        put_rank(&text, story, " has an unreceived message from ", (uint32_t)message->proc);
        hf_buffer_print(&text, " with tag %d", message->tag);
        put_communicator(&text, story, " on ", message->context);
        find(story, HF__FINDING__KIND__UNMATCHED, (uint32_t[]){proc, (uint32_t)message->proc}, 2, &text);
        return;
    }
}

static void tell_storage(struct story *story)
{
    const struct hf_survey *survey = story->waits->survey;
    for (size_t i = 0; i < survey->part_count; i++) {
        struct hf_buffer text = {0};
        if (!*survey->parts[i]->storage_problem)
            continue;
        hf_buffer_print(&text, "storage: %s", survey->parts[i]->storage_problem);
        find(story, HF__FINDING__KIND__STORAGE, NULL, 0, &text);
    }
}

void hf_report_why(Hf__Report *report, const struct hf_waits *waits)
{
    struct story story = {.report = report, .waits = waits, .job = waits->job};
    tell_waits(&story);
    size_t cycle_count;
    struct hf_cycle *cycles = hf_waits_cycles(waits, true, &cycle_count);
    for (size_t i = 0; i < cycle_count; i++)
        tell_cycle(&story, cycles[i]);
    hf_cycles_free(cycles, cycle_count);
    for (uint32_t index = story.job->record->proc_count; index < waits->count; index++) {
        const struct hf_vertex *gate = waits->vertices[index];
        if (gate->kind == HF_VERTEX_COLLECTIVE)
            tell_collective(&story, gate);
        else if (gate->kind == HF_VERTEX_LOCK && gate->waiters.count)
            tell_lock(&story, gate);
    }
    tell_stragglers(&story);
    tell_storage(&story);
    for (uint32_t proc = 0; proc < story.job->record->proc_count; proc++)
        if (hf_vertex_waits(waits->vertices[proc]) && waits->vertices[proc]->wait_kind == HF_WAIT_RECEIVE)
            tell_unmatched(&story, proc);
    struct hf_buffer text = {0};
    for (size_t i = 0; i < HF_MIN(report->n_silent_nodes, FINDINGS_OF_A_KIND); i++)
        hf_buffer_print(&text, "%s%s", i ? ", " : "no answer came from ", report->silent_nodes[i]);
    if (report->n_silent_nodes > FINDINGS_OF_A_KIND)
        hf_buffer_print(&text, " and %zu more nodes", report->n_silent_nodes - FINDINGS_OF_A_KIND);
    if (report->n_silent_nodes)
        say(&story, &text);
}
