#include "daemon/record/journal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/control/control.h"
#include "daemon/record/history.h"
#include "daemon/record/outcome.h"
#include "daemon/stdio/sink.h"
#include "proto/base/text.h"

/* Far below the limit of a job's events, so that its failures are still kept. */
enum { KEPT_LINE_LIMIT = 20000 };

/* `verbosity` is how many -v it takes to see the line. */
HF_PRINTF(4, 5)
static void tell(struct hf_job *job, enum hf_log_level level, uint32_t verbosity, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (hf_daemon.is_standing && !job->catching_up)
        hf_log_at(level, "job %" PRIx64 " %s", job->id, text);
    if (job->spec->verbosity < verbosity)
        return;
    char *line = hf_format("job %" PRIx64 " %s", job->id, text);
    hf_make_printable(line);
    Hf__Event *event = HF_MESSAGE(Event, event, .text = line, .job = job->id, .time_ms = hf_history_now_ms());
    hf_sink_send(job, HF_REPLY(EVENT, .event = event));
    hf_clients_log(job, HF_REPLY(EVENT, .event = event));
    if (job->event_count < KEPT_LINE_LIMIT)
        *HF_APPEND(job->events, job->event_count) = hf_message_copy(event);
    free(line);
}

static const char *plural(uint32_t count)
{
    return count == 1 ? "" : "s";
}

/* The user is a number, since looking the name up may block. */
static char *describe(const struct hf_job *job)
{
    return hf_format("name \"%.200s\", user %u, %u rank%s", job->name, job->owner->uid, job->world->size,
                     plural(job->world->size));
}

static void tell_placement(struct hf_job *job, const struct hf_proc *first)
{
    const Hf__Placement *placement = first->placement;
    char ranks[32];
    snprintf(ranks, sizeof ranks, placement->count == 1 ? "rank %u" : "ranks %u-%u", hf_proc_rank(first),
             hf_proc_rank(first) + placement->count - 1);
    tell(job, HF_LOG_DEBUG, 1, "runs %s%s on %s: %s", first->world->job_request ? "new " : "", ranks,
         placement->node->name, hf_proc_app(first)->argv[0]);
}

void hf_journal_launched(struct hf_job *job, uint32_t first)
{
    if (!first) {
        char *description = describe(job);
        tell(job, HF_LOG_INFO, 1, "started: %s", description);
        free(description);
    }
    for (uint32_t id = first; id < job->proc_count; id += job->procs[id]->placement->count)
        tell_placement(job, job->procs[id]);
}

static void tell_of_process(struct hf_job *job, uint32_t id, const char *what)
{
    const struct hf_proc *proc = hf_job_proc(job, id);
    if (proc)
        tell(job, HF_LOG_DEBUG, 2, "has seen %srank %u on %s %s", proc->original->world->job_request ? "spawned " : "",
             hf_proc_known_rank(proc), proc->placement->node->name, what);
}

void hf_journal_fact(struct hf_job *job, const Hf__JobFact *fact)
{
    char what[64];
    if (job->finished)
        return;
    switch (fact->body_case) {
    case HF__JOB_FACT__BODY_USES_MPI:
        if (!job->uses_mpi)
            tell(job, HF_LOG_DEBUG, 2, "has begun to use MPI");
        break;
    case HF__JOB_FACT__BODY_FINALIZED:
        tell_of_process(job, fact->finalized->proc, "finalize MPI");
        break;
    case HF__JOB_FACT__BODY_EXITED:
        snprintf(what, sizeof what, fact->exited->signal ? "die of signal %u" : "exit with status %u",
                 fact->exited->signal ? fact->exited->signal : fact->exited->code);
        tell_of_process(job, fact->exited->proc, what);
        break;
    case HF__JOB_FACT__BODY_SIGNAL:
        tell(job, HF_LOG_DEBUG, 2, "gets signal %u", fact->signal);
        break;
    default:
        break;
    }
}

void hf_journal_ended(struct hf_job *job)
{
    char *description = describe(job);
    uint64_t ran_ms = HF_MAX(hf_history_now_ms(), job->started_ms) - job->started_ms;
    tell(job, HF_LOG_INFO, 1, "ended: %s, status %u, time %s", description, hf_outcome_status(job),
         hf_duration_of(ran_ms).text);
    free(description);
}
