#include "daemon/record/outcome.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/control/control.h"
#include "daemon/record/disconnected.h"
#include "daemon/record/events.h"
#include "daemon/record/history.h"
#include "daemon/record/restart.h"
#include "daemon/stdio/sink.h"
#include "proto/base/text.h"

enum { SIGNAL_STATUS_BASE = 128, EVENT_LIMIT = 100000 };

#define DISCONNECTED_END "it had disconnected, so its parents go on"
#define KIND(NAME) HF__EVENT__KIND__##NAME

/* Takes over the text. The caller frees the message. */
static Hf__Event *record_event(struct hf_job *job, Hf__Event__Kind kind, const Hf__Member *node, char *text)
{
    hf_make_printable(text);
    Hf__Event *event = hf_message_copy(HF_MESSAGE(Event, event, .text = text, .kind = kind, .job = job->id,
                                                  .time_ms = hf_history_now_ms(), .node = node ? node->name : NULL));
    free(text);
    hf_events_add(event, job->owner->uid);
    return event;
}

/* Also tells the user. */
static void add_event(struct hf_job *job, Hf__Event__Kind kind, const Hf__Member *node, char *text)
{
    Hf__Event *event = record_event(job, kind, node, text);
    /* Without mpiexec, the daemon shares the program's standard error. The program speaks for itself. */
    if (job->spec->singleton && (job->proc_count > 1 || kind == KIND(WARNING)) && job->first_lost != job->procs[0]) {
        char *line = hf_format("holdfast: %s\n", event->text);
        hf_log_write(line, strlen(line));
        free(line);
    }
    hf_sink_send(job, HF_REPLY(EVENT, .event = event));
    hf_clients_log(job, HF_REPLY(EVENT, .event = event));
    if (job->event_count < EVENT_LIMIT)
        *HF_APPEND(job->events, job->event_count) = event;
    else
        hf_message_free(event);
}

void hf_outcome_warn(struct hf_job *job, const char *text)
{
    add_event(job, KIND(WARNING), NULL, hf_format("%s", text));
}

void hf_outcome_restarted(struct hf_job *job)
{
    hf_message_free(record_event(job, KIND(RESTART), NULL, hf_format("the job restarted (restart %u)", job->restarts)));
}

void hf_outcome_replaced(struct hf_job *job, const struct hf_proc *replacement)
{
    const Hf__Member *node = replacement->placement->node;
    char *text = hf_format("rank %u was replaced by a new process on %s", hf_proc_known_rank(replacement), node->name);
    hf_message_free(record_event(job, KIND(REPAIR), node, text));
}

static bool has_survivor(const struct hf_job *job)
{
    return job->written_off_count < job->proc_count - job->world->first;
}

/* The text lasts until the next call. */
static const char *what_next(const struct hf_job *job, const struct hf_proc *proc)
{
    if (job->in_grace)
        return "the job was already ending";
    if (job->spec->policy == HF__POLICY__POLICY_CONTINUE)
        return has_survivor(job) ? "the job continues" : "no rank is left";
    if (proc->lost && !job->first_lost && hf_proc_is_disconnected(proc))
        return DISCONNECTED_END;
    if (job->spec->policy == HF__POLICY__POLICY_RESTART)
        return hf_restart_prospect(job);
    if (!job->first_lost)
        return "the other ranks may finish, but the job has failed";
    return "ending the job (to outlive failures, use --on-failure continue or --on-failure restart)";
}

uint32_t hf_outcome_status_of(const struct hf_proc *proc)
{
    if (proc->signal || proc->code)
        return proc->signal ? SIGNAL_STATUS_BASE + proc->signal : proc->code;
    return proc->cut_short || (proc->lost && !proc->exited) ? SIGNAL_STATUS_BASE + SIGKILL : 0;
}

static char *describe_end(const struct hf_job *job, const struct hf_proc *proc)
{
    if (proc->cause)
        return hf_format("was killed: %s", proc->cause);
    if (proc->signal)
        return hf_format("was killed by signal %u (%s)", proc->signal, strsignal((int)proc->signal));
    if (proc->exited && !proc->code && hf_proc_is_adopted(job, proc))
        return hf_format("ended without finalizing MPI");
    return proc->exited ? hf_format("exited with status %u without finalizing MPI", proc->code) : hf_format("died");
}

static bool is_spawned(const struct hf_proc *proc)
{
    return proc->original->world->job_request;
}

void hf_outcome_proc_changed(struct hf_job *job, struct hf_proc *proc)
{
    if (proc->reported || proc->cancelled || proc->retired || job->in_grace || !(proc->exited || proc->node_lost) ||
        !(proc->lost || proc->signal))
        return;
    proc->reported = true;
    char *end = describe_end(job, proc);
    add_event(job, KIND(RANK_LOST), proc->placement->node,
              hf_format("%srank %u on %s %s%s; %s", is_spawned(proc) ? "spawned " : "", hf_proc_known_rank(proc),
                        proc->placement->node->name, end, proc->lost ? "" : " after it had finalized MPI",
                        what_next(job, proc)));
    free(end);
}

void hf_outcome_node_lost(struct hf_job *job, const Hf__Member *node, const char *verdict, struct hf_procs lost)
{
    struct hf_buffer text = {0};
    for (size_t first = 0, last; first < lost.count; first = last + 1) {
        for (last = first; last + 1 < lost.count && hf_proc_known_rank(job->procs[lost.ids[last + 1]]) ==
                                                        hf_proc_known_rank(job->procs[lost.ids[last]]) + 1;)
            last++;
        hf_buffer_print(&text, "%s%u", first ? "," : "", hf_proc_known_rank(job->procs[lost.ids[first]]));
        if (last > first)
            hf_buffer_print(&text, "-%u", hf_proc_known_rank(job->procs[lost.ids[last]]));
    }
    char *ranks = hf_buffer_to_text(&text);
    if (lost.count && !job->ending)
        add_event(job, KIND(NODE_LOST), node,
                  hf_format("node %s was lost with rank%s %s: %s; %s", node->name, lost.count > 1 ? "s" : "", ranks,
                            verdict, what_next(job, job->procs[lost.ids[0]])));
    free(ranks);
    for (size_t i = 0; i < lost.count; i++)
        job->procs[lost.ids[i]]->reported = true;
    for (uint32_t id = 0; id < job->proc_count; id++)
        if (hf_proc_node(job->procs[id]) == node->id)
            hf_outcome_proc_changed(job, job->procs[id]);
}

void hf_outcome_ending(struct hf_job *job, const Hf__JobEnding *ending)
{
    if (job->ending)
        return;
    job->status = job->has_status ? job->status : ending->status;
    job->has_status = true;
    if (*ending->reason && !(job->in_grace && ending->signal))
        add_event(job, KIND(ENDING), NULL, hf_format("%s; ending the job", ending->reason));
}

void hf_outcome_disconnected_abort(struct hf_job *job, const Hf__ProcAborted *aborted)
{
    job->least_status = job->least_status ? job->least_status : aborted->status;
    add_event(job, KIND(RANK_LOST), job->procs[aborted->proc]->placement->node,
              hf_format("in a spawned process, %s; " DISCONNECTED_END, aborted->reason));
}

void hf_outcome_missed(struct hf_job *job, struct hf_proc *proc, const struct hf_proc *waiter)
{
    if (!proc || proc->retired || hf_job_is_ending(job) || job->restarting)
        return;
    /* An agreement can do without a member. */
    if (waiter && job->spec->policy != HF__POLICY__POLICY_CONTINUE)
        job->least_status = HF_MAX(job->least_status, 1);
    if (proc->missed)
        return;
    proc->missed = true;
    char *who = waiter ? hf_format("%srank %u was", is_spawned(waiter) ? "spawned " : "", hf_proc_known_rank(waiter))
                       : hf_format("others were");
    add_event(job, KIND(WARNING), proc->placement->node,
              hf_format("%srank %u on %s finalized MPI while %s waiting for it", is_spawned(proc) ? "spawned " : "",
                        hf_proc_known_rank(proc), proc->placement->node->name, who));
    free(who);
}

/* What the process adds to the status of a job that ran to its end. Under `continue` a kill is the program's to judge.
 */
static uint32_t share_of_status(const struct hf_job *job, const struct hf_proc *proc)
{
    bool continues = job->spec->policy == HF__POLICY__POLICY_CONTINUE;
    if (proc->retired || (proc->lost && (continues || proc->cancelled)))
        return 0;
    if (continues && (proc->signal == SIGKILL || (proc->cut_short && !proc->signal && !proc->code)))
        return 0;
    return HF_MAX(hf_outcome_status_of(proc), (uint32_t)proc->lost);
}

uint32_t hf_outcome_status(const struct hf_job *job)
{
    if (job->has_status)
        return job->status;
    if (job->first_lost && (job->ending || !has_survivor(job)))
        return HF_MAX(hf_outcome_status_of(job->first_lost), 1);
    const struct hf_proc *first = NULL;
    for (uint32_t id = 0; id < job->proc_count; id++) {
        const struct hf_proc *proc = job->procs[id];
        if (share_of_status(job, proc) && (!first || proc->exit_order < first->exit_order))
            first = proc;
    }
    return first ? share_of_status(job, first) : job->least_status;
}
