#include "daemon/main/effects.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/admin/hangs.h"
#include "daemon/admission/scheduler.h"
#include "daemon/checkpoint/checkpoint.h"
#include "daemon/control/control.h"
#include "daemon/job/events.h"
#include "daemon/main/lifecycle.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/farewells.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/held_ends.h"
#include "daemon/ranks/other_jobs.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/sequels.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/ranks/snapshots.h"
#include "daemon/record/outcome.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/sink.h"
#include "daemon/stdio/transcript.h"
#include "proto/base/crash_point.h"

#define FACT(NAME) HF__JOB_FACT__BODY_##NAME

/* Whether the daemon itself should print the event on the program's standard error. It does so for a singleton, which
 * has no mpiexec to print events. It does not if the singleton process was the first to fail, since that process
 * reports its own failure. */
static bool is_for_standard_error(const Hf__Record *record, const Hf__Event *event)
{
    return record->spec->singleton && event->kind != HF__EVENT__KIND__NOTE &&
           (record->proc_count > 1 || event->kind == HF__EVENT__KIND__WARNING) &&
           !(record->has_first_lost && !record->first_lost);
}

static void show_event(struct hf_job *job, Hf__Event *event)
{
    if (event->kind != HF__EVENT__KIND__NOTE)
        hf_events_add_recorded(job, event);
    if (!hf_event_is_shown_with_output(event))
        return;
    if (is_for_standard_error(job->record, event)) {
        char *line = hf_format("holdfast: %s\n", event->text);
        hf_log_write(line, strlen(line));
        free(line);
    }
    hf_sink_send(job, HF_REPLY(EVENT, .event = event));
    hf_clients_log(job, HF_REPLY(EVENT, .event = event));
}

static void on_confirmed(struct hf_job *job, const Hf__Decision *decision)
{
    HF_CRASH_POINT("order.confirmed");
    hf_checkpoints_confirmed(job);
    if (decision->answer)
        hf_ranks_answer(job, decision);
    if (decision->restart)
        hf_sink_send(job, HF_REPLY(RESTARTED, .restarted = HF_EMPTY));
    hf_ranks_start(job);
    hf_snapshots_follow(job);
}

static void kill_all(struct hf_job *job)
{
    if (job->record->ending)
        hf_held_ends_release(job);
    hf_ranks_kill(job);
    if (job->record->is_parked && !job->record->ending)
        hf_sink_send(job, HF_REPLY(QUEUED, .queued = HF_MESSAGE(JobId, job_id, .job = job->id)));
    if (!job->record->ending)
        HF_CRASH_POINT("restart.ranks_killed");
}

static void launch(struct hf_job *job, uint32_t first)
{
    if (hf_job_proc(job, first).world->request)
        HF_CRASH_POINT("request.launching");
    hf_ranks_launch(job, first);
    if (job->record->n_met)
        hf_connected_note_meetings(job);
}

void hf_effect_carry_out(struct hf_job *job, const struct hf_effect *effect)
{
    uint32_t first = effect->first, count = effect->count;
    switch (effect->kind) {
    case HF_EFFECT_APPEARED:
        hf_lifecycle_appeared(job);
        break;
    case HF_EFFECT_FINISHED:
        hf_lifecycle_finished(job);
        break;
    case HF_EFFECT_CONFIRMED:
        on_confirmed(job, effect->message);
        break;
    case HF_EFFECT_KILL_ALL:
        kill_all(job);
        break;
    case HF_EFFECT_CANCEL:
        hf_held_ends_release(job);
        hf_ranks_cancel(job, (int)effect->number);
        break;
    case HF_EFFECT_RESTARTED:
        hf_ranks_forget(job);
        if (!job->was_met)
            hf_farewells_release(job);
        HF_CRASH_POINT("restart.launching");
        break;
    case HF_EFFECT_EVENT:
        show_event(job, effect->message);
        break;
    case HF_EFFECT_LOG:
    case HF_EFFECT_DEBUG_LOG:
        if (hf_daemon.is_standing && !job->replica->catching_up)
            hf_log_at(effect->kind == HF_EFFECT_LOG ? HF_LOG_INFO : HF_LOG_DEBUG, "%s",
                      ((const Hf__Event *)effect->message)->text);
        break;
    case HF_EFFECT_FIRST_LOG_FILE:
        hf_sink_tell_of_log(job);
        break;
    case HF_EFFECT_SINK_MOVED:
        hf_sink_moved(job);
        break;
    case HF_EFFECT_SNAPSHOT_ENDED:
    case HF_EFFECT_RESTORE_ENDED:
        hf_snapshots_schedule(job);
        if (effect->number || effect->kind == HF_EFFECT_RESTORE_ENDED)
            hf_clients_snapshot_ended(job, ((const Hf__SnapshotOrder *)effect->message)->problem, !effect->number);
        break;
    case HF_EFFECT_LAUNCHED:
        launch(job, first);
        break;
    case HF_EFFECT_FINALIZING:
        hf_finalize_tell_watchers(job, first, count);
        hf_other_jobs_tell_fates(job, first, count);
        break;
    case HF_EFFECT_FATE_CHANGED:
        hf_other_jobs_tell_fates(job, first, count);
        break;
    case HF_EFFECT_RELEASED:
        hf_notify_all(job, HF_NOTICE(WORLD_FINALIZED, .world_finalized = HF_EMPTY),
                      &(struct hf_runs){(uint32_t[]){first, count}, 2});
        break;
    case HF_EFFECT_KILL:
        hf_ranks_kill_some(job, first, count, effect->message ? ((const Hf__Cause *)effect->message)->text : NULL);
        break;
    case HF_EFFECT_FORGOTTEN:
        hf_ranks_forget_some(job, first, count);
        break;
    case HF_EFFECT_SURVIVED:
        hf_ranks_tell_lost(job, HF_RUNS_OF((const Hf__JobFact *)effect->message), effect->number);
        break;
    case HF_EFFECT_PUBLISH: /* already carried out in daemon/coordinator/replica.c */
        break;
    }
}

static void signal_all(struct hf_job *job, int number)
{
    /* Drop SIGCONT while this node is cut off from the cluster, since its ranks must stay stopped until it is back. */
    if (number != SIGCONT || hf_daemon.cluster->standing == HF_RUNNING)
        hf_ranks_signal(job, number);
    if (job->record->stopped)
        hf_hangs_job_stopped(job);
}

static void signal_one(const struct hf_job *job, const Hf__JobFact *fact)
{
    struct hf_rank *rank = fact->n_group ? hf_rank_find(job, fact->group[0]) : NULL;
    if (rank && !rank->exited)
        hf_rank_signal(rank, (int)fact->proc_signal);
}

static void revoke_context(struct hf_job *job, Hf__Revoke *revoke)
{
    if (!job->record->ending)
        hf_notify_all(job, HF_NOTICE(REVOKED, .revoked = revoke), &HF_RUNS_OF(revoke));
    HF_CRASH_POINT("revoke.posted");
    hf_other_jobs_revoke(job, revoke);
}

void hf_fact_carry_out(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact)
{
    if (fact->body_case == FACT(TRANSCRIPT)) {
        hf_transcript_apply(job, origin, fact->transcript);
        hf_lifecycle_count_output(job);
    }
    switch (job->record->finished ? FACT(_NOT_SET) : fact->body_case) {
    case FACT(EXITED):
        hf_sequels_note_exit(job, fact);
        hf_scheduler_wake();
        break;
    case FACT(UNPARKED):
        hf_scheduler_wake();
        break;
    case FACT(SIGNAL):
        signal_all(job, (int)fact->signal);
        break;
    case FACT(PROC_SIGNAL):
        signal_one(job, fact);
        break;
    case FACT(REVOKE):
        revoke_context(job, fact->revoke);
        break;
    case FACT(SHUTTING_DOWN):
        hf_shutdown_note(origin);
        break;
    case FACT(INPUT):
        hf_input_kept(job, origin);
        break;
    case FACT(MET):
        hf_connected_note_meetings(job);
        break;
    case FACT(HELD):
        hf_checkpoints_held(job, fact->held);
        break;
    case FACT(LEAVING):
    case FACT(STAYING):
        hf_checkpoints_view_changed(job);
        break;
    case FACT(DECISION):
        hf_checkpoints_decided(job);
        if (fact->decision->answer && fact->decision->answer->version)
            HF_CRASH_POINT("version.committed");
        break;
    default:
        break;
    }
}
