#include "daemon/record/journal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/record/outcome.h"
#include "daemon/record/spec.h"
#include "proto/base/text.h"

/* The most progress lines to store in a record's list of events. This is far below the limit on that list (EVENT_LIMIT
 * in outcome.c), to leave room for reports of failures. */
enum { KEPT_LINE_LIMIT = 20000 };

/* How important a line is. MILESTONE lines always go to the daemon's log. `mpiexec -v` shows the MILESTONE and DETAIL
 * lines, and -vv shows all. */
enum level { MILESTONE, DETAIL, FINE_DETAIL };

static bool is_shown(const struct hf_step *step, enum level level)
{
    return step->record->spec->verbosity >= (level == FINE_DETAIL ? 2 : 1);
}

static bool is_logged(const struct hf_step *step, enum level level)
{
    return level == MILESTONE || step->effects->wants_debug_log;
}

static bool is_wanted(const struct hf_step *step, enum level level)
{
    return is_shown(step, level) || is_logged(step, level);
}

HF_PRINTF(3, 4) static void tell(struct hf_step *step, enum level level, const char *format, ...)
{
    Hf__Record *record = step->record;
    char text[1024];
    int start = snprintf(text, sizeof text, "job %" PRIx64 " ", record->id);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + start, sizeof text - (size_t)start, format, arguments);
    va_end(arguments);
    hf_make_printable(text);
    Hf__Event *event = HF_MESSAGE(Event, event, .text = text, .job = record->id, .time_ms = step->time_ms);
    if (is_logged(step, level))
        hf_effects_add(step->effects,
                       (struct hf_effect){level ? HF_EFFECT_DEBUG_LOG : HF_EFFECT_LOG, .message = event});
    if (is_shown(step, level))
        HF_EMIT(step, EVENT, .message = event);
    if (is_shown(step, level) && record->n_events < KEPT_LINE_LIMIT)
        *HF_APPEND(record->events, record->n_events) = hf_message_copy(event);
}

/* Returns the job's name, owner and size as text, which the caller frees. The owner is shown as a uid, since looking up
 * a user name may block. */
static char *describe(const Hf__Record *record)
{
    return hf_format("name \"%.200s\", user %u, %u rank%s", hf_spec_name(record->spec), record->owner->uid,
                     record->world_size, record->world_size == 1 ? "" : "s");
}

/* Writes "rank 3" or "ranks 3-5" to `text`. */
static void name_ranks(char text[32], uint32_t first, uint32_t count)
{
    snprintf(text, 32, count == 1 ? "rank %u" : "ranks %u-%u", first, first + count - 1);
}

/* Returns the consecutive processes from `id` on, and before `end`, that share a state, a node and a program. */
static struct hf_proc on_one_node(const Hf__Record *record, uint32_t id, uint32_t end)
{
    struct hf_proc proc = hf_record_run(record, id, end);
    if (proc.count)
        proc.count = HF_MIN(proc.count, hf_proc_placement(proc).end - id);
    return proc;
}

void hf_journal_launched(struct hf_step *step, const Hf__World *world)
{
    if (!world->first) {
        char *description = describe(step->record);
        tell(step, MILESTONE, "started: %s", description);
        free(description);
    }
    struct hf_proc proc = {.id = world->first};
    while (is_wanted(step, DETAIL) && (proc = on_one_node(step->record, proc.id + proc.count, UINT32_MAX)).count) {
        if (proc.state->forgotten)
            continue;
        char ranks[32];
        name_ranks(ranks, hf_proc_rank(proc), proc.count);
        tell(step, DETAIL, "runs %s%s on %s: %s", proc.world->request ? "new " : "", ranks, hf_proc_node_name(proc),
             hf_proc_app(proc)->argv[0]);
    }
}

static void tell_of_group(struct hf_step *step, const Hf__JobFact *fact, const char *what)
{
    HF_RUNS_EACH (run, HF_RUNS_OF(fact)) {
        for (struct hf_proc proc = {.id = run.first};
             (proc = on_one_node(step->record, proc.id + proc.count, run.end)).count;) {
            char ranks[32];
            name_ranks(ranks, hf_proc_known_rank(proc), proc.count);
            tell(step, FINE_DETAIL, "has seen %s%s on %s %s", hf_proc_is_spawned(proc) ? "spawned " : "", ranks,
                 hf_proc_node_name(proc), what);
        }
    }
}

void hf_journal_fact(struct hf_step *step, const Hf__JobFact *fact)
{
    char what[64];
    if (step->record->finished || !is_wanted(step, FINE_DETAIL))
        return;
    switch (fact->body_case) {
    case HF__JOB_FACT__BODY_USES_MPI:
        if (!step->record->uses_mpi)
            tell(step, FINE_DETAIL, "has begun to use MPI");
        break;
    case HF__JOB_FACT__BODY_FINALIZED:
        tell_of_group(step, fact, "finalize MPI");
        break;
    case HF__JOB_FACT__BODY_EXITED:
        snprintf(what, sizeof what, fact->exited->signal ? "die of signal %u" : "exit with status %u",
                 fact->exited->signal ? fact->exited->signal : fact->exited->code);
        tell_of_group(step, fact, what);
        break;
    case HF__JOB_FACT__BODY_SIGNAL:
        tell(step, FINE_DETAIL, "gets signal %u", fact->signal);
        break;
    default:
        break;
    }
}

void hf_journal_network(struct hf_step *step, struct hf_proc proc, const char *network)
{
    tell(step, DETAIL, "reaches other nodes from %s over %s", hf_proc_node_name(proc), network);
}

void hf_journal_ended(struct hf_step *step)
{
    const Hf__Record *record = step->record;
    char *description = describe(record);
    tell(step, MILESTONE, "ended: %s, status %u, time %s", description, hf_outcome_status(record),
         hf_duration_of(record->ended_ms - record->started_ms).text);
    free(description);
}
