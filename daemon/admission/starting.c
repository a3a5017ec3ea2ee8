#include "daemon/admission/starting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/admission/submission.h"
#include "daemon/cluster/forming.h"
#include "daemon/database/sync.h"
#include "daemon/job/events.h"
#include "daemon/job/owner.h"
#include "daemon/ranks/shutdown.h"
#include "proto/base/crash_point.h"
#include "proto/cli/saved_job.h"

/* How long a job may keep its slots while its snapshot is being read. */
enum { READING_LIMIT_MS = 10 * 1000 };

struct start {
    struct hf_list link;
    uint64_t id, view;
    Hf__JobSpec *spec;
    Hf__Grant *grant;
    /* For a job under `rollback` that has run before. A thread sets the last three. */
    bool is_reading;
    struct hf_timer *reading_timer;
    Hf__JobSpec *saved;
    uint64_t version;
    char *problem;
};

static struct hf_list starts = HF_LIST_INIT(starts);

bool hf_starting_has(uint64_t id)
{
    HF_LIST_EACH (start, &starts, struct start, link)
        if (start->id == id)
            return true;
    return false;
}

static void read_snapshot(void *data, int problem)
{
    struct start *start = data;
    if (problem)
        start->problem = hf_format("its snapshot cannot be read as its user");
    else if (access(start->spec->checkpoint_directory, F_OK))
        start->problem =
            hf_format("%s lacks its checkpoint directory; mpiexec --resume goes on with it", hf_daemon.self->name);
    else
        start->saved = hf_saved_job_read(start->spec->checkpoint_directory, &start->version, &start->problem);
}

static void on_read(void *data)
{
    struct start *start = data;
    start->is_reading = false;
    hf_timer_stop(&start->reading_timer);
    hf_starting_advance();
}

/* The storage may still be coming up after a power cut. The job waits in the queue until that answers. */
static void on_reading_stalled(void *data)
{
    struct start *start = data;
    const struct hf_entry *entry = hf_entry_find(start->id);
    if (entry && entry->stored->state == HF_ENTRY(STARTING) && start->view == hf_daemon.cluster->view->number) {
        hf_events_publish(HF__EVENT__KIND__WARNING, NULL,
                          "job %" PRIx64 " waits in the queue until its checkpoint directory answers", start->id);
        hf_entry_set_state(entry, HF_ENTRY(QUEUED));
    }
    start->view = 0;
    hf_submissions_release(start->id);
}

bool hf_starting_begin(const struct hf_entry *queued)
{
    Hf__Entry entry = *queued->stored;
    Hf__Grant *grant = hf_submissions_reserve(entry.info->id, entry.settings, entry.info->ranks);
    if (!grant)
        return false;
    struct start *start = hf_allocate(sizeof *start);
    *start = (struct start){.id = entry.info->id,
                            .view = hf_daemon.cluster->view->number,
                            .grant = grant,
                            .spec = hf_message_decode(&hf__job_spec__descriptor, entry.spec)};
    hf_list_append(&starts, &start->link);
    start->is_reading = start->spec && entry.recovers && start->spec->policy == HF__POLICY__POLICY_ROLLBACK &&
                        *start->spec->checkpoint_directory;
    if (start->is_reading) {
        hf_timer_start(&start->reading_timer, READING_LIMIT_MS, on_reading_stalled, start);
        hf_owner_run_as(geteuid() ? NULL : entry.owner, read_snapshot, on_read, start);
    }
    entry.state = HF_ENTRY(STARTING);
    entry.era = hf_forming_last_view()->era;
    hf_entries_merge(&entry, 0);
    HF_CRASH_POINT("queue.starting");
    return true;
}

/* The daemon that is to take the job's output. */
static uint64_t choose_sink(const Hf__Entry *entry, const Hf__Grant *grant)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    const Hf__Member *home = hf_view_named(view, entry->home);
    home = home ? home : hf_view_named(view, grant->hosts[0]->name);
    return entry->client_daemon ? entry->client_daemon : home->id;
}

static char *publish(const struct start *start, const Hf__Entry *entry)
{
    if (!start->spec || !start->spec->n_apps)
        return hf_format("its entry in the job database is damaged");
    Hf__JobSpec spec = *start->spec;
    if (entry->recovers) {
        spec.attempt = entry->attempt;
        spec.n_injections = 0;
    }
    if (start->saved) {
        spec.resume_version = start->version;
        spec.roster = start->saved->roster;
        if (start->saved->input_is_whole) {
            spec.input = start->saved->input;
            spec.input_is_missing = false;
        }
    }
    return hf_submission_publish(start->id, &spec, entry->owner, start->grant, choose_sink(entry, start->grant));
}

static void finish(struct start *start, const struct hf_entry *entry)
{
    bool is_current = hf_database_is_synchronized() && start->view == hf_daemon.cluster->view->number;
    if (entry && is_current && hf_shutdown_is_under_way())
        hf_entry_set_state(entry, HF_ENTRY(QUEUED));
    entry = hf_shutdown_is_under_way() ? NULL : entry;
    char *problem = NULL;
    /* In a new view the slots may be gone, and the job goes back to the queue (daemon/admin/accounting.h). */
    if (entry && entry->stored->state == HF_ENTRY(STARTING) && is_current) {
        HF_CRASH_POINT("queue.saved");
        problem = start->problem ? hf_format("%s", start->problem) : publish(start, entry->stored);
    }
    if (problem)
        hf_entry_end(entry, HF__JOB_INFO__END__FAILED, 1, problem);
    if (problem || !entry || !is_current)
        hf_submissions_release(start->id);
    free(problem);
    hf_list_remove(&start->link);
    hf_message_free(start->spec);
    hf_message_free(start->grant);
    hf_message_free(start->saved);
    free(start->problem);
    free(start);
}

void hf_starting_advance(void)
{
    HF_LIST_EACH (start, &starts, struct start, link) {
        const struct hf_entry *entry = hf_entry_find(start->id);
        if (!start->is_reading && (!entry || hf_database_file_has_settled(entry->ticket)))
            finish(start, entry);
    }
}

void hf_starting_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE_LIST (archive, start, starts, struct start, link) {
        HF_ARCHIVE(archive, start->id, start->view, start->version, start->problem);
        HF_ARCHIVE_MESSAGE(archive, start->spec, job_spec);
        HF_ARCHIVE_MESSAGE(archive, start->saved, job_spec);
        HF_ARCHIVE_MESSAGE(archive, start->grant, grant);
    }
}
