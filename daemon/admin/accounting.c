#include "daemon/admin/accounting.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "daemon/admin/job_info.h"
#include "daemon/admission/queue.h"
#include "daemon/admission/scheduler.h"
#include "daemon/admission/starting.h"
#include "daemon/admission/submission.h"
#include "daemon/cluster/forming.h"
#include "daemon/database/sync.h"
#include "daemon/job/events.h"
#include "daemon/record/outcome.h"
#include "proto/wire/policy.h"

enum { STATUS_TIMED_OUT = 124, LONGEST_DELAY_MS = 30 * 1000 };

/* Returns the entry of a job that did not come through the queue. The caller frees it. */
static Hf__Entry *make_entry(const struct hf_job *job)
{
    Hf__JobSpec spec = *job->spec;
    Hf__HostList *hosts = spec.any_host ? NULL : hf_record_hosts(job->record);
    spec.hosts = hosts ? hosts->hosts : NULL;
    spec.n_hosts = hosts ? hosts->n_hosts : 0;
    spec.by_node &= !hosts;
    spec.input = job->record->kept_input;
    spec.input_is_missing |= !job->record->kept_input_is_whole && !spec.detach;
    Hf__Entry *entry = hf_entry_make(job->id, &spec, job->owner);
    entry->info->submitted_ms = job->record->started_ms;
    const Hf__Member *home = hf_view_member(hf_daemon.cluster->view, job->record->sink->node);
    entry->home = hf_format("%s", home ? home->name : "");
    hf_message_free(hosts);
    return entry;
}

/* A detached job that ended only because its last daemon was stopped goes on when the cluster is back. */
static bool has_ended(const struct hf_job *job)
{
    return job->record->finished &&
           !(job->record->end == HF__JOB_INFO__END__LOST && job->spec->detach && hf_spec_restarts(job->spec));
}

void hf_accounting_note(const struct hf_job *job)
{
    if (!hf_daemon.is_standing || !hf_is_coordinator() || job->replica->catching_up)
        return;
    const struct hf_entry *known = hf_entry_find(job->id);
    if (known && known->stored->state == HF_ENTRY(RUNNING) && !has_ended(job))
        return;
    Hf__Entry *made = known || has_ended(job) ? NULL : make_entry(job);
    Hf__Entry entry = known ? *known->stored : made ? *made : *HF_MESSAGE(Entry, entry, );
    Hf__JobInfo *info = hf_job_describe(job, true);
    info->submitted_ms = entry.info ? entry.info->submitted_ms : info->started_ms;
    if (has_ended(job))
        entry = *HF_MESSAGE(Entry, entry, .attempt = entry.attempt);
    entry.state = has_ended(job) ? HF_ENTRY(ENDED) : HF_ENTRY(RUNNING);
    entry.spec.len *= hf_spec_restarts(job->spec);
    entry.info = info;
    hf_entries_merge(&entry, 0);
    hf_message_free(info);
    hf_message_free(made);
    hf_scheduler_wake();
}

static void queue_again(const Hf__Entry *lost)
{
    Hf__JobSpec *spec = hf_message_decode(&hf__job_spec__descriptor, lost->spec);
    Hf__JobInfo info = *lost->info;
    Hf__Entry entry = *lost;
    if (spec) {
        spec->input_is_missing |= !spec->detach && !spec->input_is_whole;
        spec->detach = true;
        entry.spec = hf_message_encode(spec);
    }
    info.state = HF__JOB_INFO__STATE__QUEUED;
    info.running = info.n_nodes = info.started_ms = info.elapsed_ms = 0;
    entry.info = &info;
    entry.state = HF_ENTRY(QUEUED);
    entry.attempt++;
    entry.client_daemon = 0;
    entry.recovers = true;
    hf_events_publish(HF__EVENT__KIND__WARNING, NULL, "job %" PRIx64 " lost all its nodes, and is queued again",
                      info.id);
    hf_entries_merge(&entry, 0);
    if (spec)
        free(entry.spec.data);
    hf_message_free(spec);
}

static void settle_without_record(const struct hf_entry *entry)
{
    const Hf__Entry *stored = entry->stored;
    if (stored->state == HF_ENTRY(STARTING) && hf_entry_is_orphan(stored))
        hf_entry_end(entry, HF__JOB_INFO__END__CANCELLED, 128 + SIGHUP, "its mpiexec is gone");
    else if (stored->state == HF_ENTRY(CANCELLING))
        hf_entry_end(entry, HF__JOB_INFO__END__CANCELLED, 128 + SIGTERM, "it was cancelled in the queue");
    /* Had it been published since the cluster formed, some daemon would have its record. */
    else if (stored->state == HF_ENTRY(STARTING) && stored->era == hf_forming_last_view()->era)
        hf_entry_set_state(entry, HF_ENTRY(QUEUED));
    else if (hf_spec_restarts(stored->settings) || stored->recovers)
        queue_again(stored);
    else
        hf_entry_end(entry, HF__JOB_INFO__END__LOST, 128 + SIGKILL, "all its nodes went down at once");
}

static void settle_entries(void)
{
    static uint64_t settled_view;
    const struct hf_view *view = hf_daemon.cluster->view;
    /* An earlier coordinator may have been lost before it had noted a job. */
    if (settled_view != view->number) {
        HF_MAP_EACH (job, hf_jobs_all(), const struct hf_job)
            hf_accounting_note(job);
        HF_LIST_EACH (entry, hf_entries_queued(), struct hf_entry, link)
            if (hf_entry_is_orphan(entry->stored))
                hf_entry_end(entry, HF__JOB_INFO__END__CANCELLED, 128 + SIGHUP, "its mpiexec is gone");
    }
    settled_view = view->number;
    HF_LIST_EACH (entry, hf_entries_started(), struct hf_entry, link) {
        uint64_t id = entry->stored->info->id;
        const struct hf_job *job = hf_job_find(id);
        if (job)
            hf_accounting_note(job);
        else if (!hf_job_listing(id) && !hf_submissions_have_reserved(id) && !hf_starting_has(id) &&
                 (!view->absent_count || entry->stored->state == HF_ENTRY(CANCELLING)))
            settle_without_record(entry);
    }
    hf_scheduler_open();
}

void hf_accounting_tick(void)
{
    if (hf_daemon.cluster->standing != HF_RUNNING || !hf_is_coordinator())
        return;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        uint64_t limit_ms = job->spec->time_limit_ms;
        if (!limit_ms || hf_record_is_ending(job->record) ||
            hf_record_running_ms(job->record, hf_wall_clock_us() / 1000) <
                limit_ms + HF_MIN(job->spec->time_limit_delay_ms, LONGEST_DELAY_MS))
            continue;
        char *reason = hf_format("the time limit of %g s has passed", (double)limit_ms / 1000);
        hf_job_end_as(job, HF__JOB_INFO__END__TIMED_OUT, STATUS_TIMED_OUT, reason, SIGTERM);
        free(reason);
    }
    if (hf_daemon.is_standing && hf_database_is_synchronized() && hf_jobs_replicas()->has_all)
        settle_entries();
}
