#include "daemon/admission/scheduler.h"

#include <stdlib.h>

#include "daemon/admission/allotment.h"
#include "daemon/admission/queue.h"
#include "daemon/admission/starting.h"
#include "daemon/database/sync.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/record/outcome.h"
#include "daemon/record/snapshots.h"

#define NEVER UINT64_MAX

enum {
    /* How many jobs behind the first are considered for backfilling. */
    BACKFILL_DEPTH = 1000,
    /* A job that could not be preempted is left alone for this long. */
    SPARED_MS = 60 * 1000,
};

/* What the first job that waits has been promised. */
struct promise {
    bool is_given;
    int32_t priority;
    uint64_t shadow_ms;
    uint64_t spare_slots; /* those that it leaves free at that time */
};

static struct promise promise;
static uint64_t open_view;
static struct hf_timer *timer;

static uint64_t now_ms(void)
{
    return hf_wall_clock_us() / 1000;
}

struct release {
    uint64_t time_ms, slots;
};

static int by_time(const void *one, const void *other)
{
    uint64_t a = ((const struct release *)one)->time_ms, b = ((const struct release *)other)->time_ms;
    return (a > b) - (a < b);
}

/* When each job that has been started gives its slots back, at the latest. */
static struct release *list_releases(size_t *count)
{
    struct release *all = NULL;
    *count = 0;
    HF_LIST_EACH (entry, hf_entries_started(), struct hf_entry, link) {
        const Hf__JobInfo *info = entry->stored->info;
        const struct hf_job *job = hf_job_find(info->id);
        uint64_t used_ms = job ? hf_record_running_ms(job->record, now_ms()) : 0;
        if (entry->stored->state != HF_ENTRY(CANCELLING) && !(job && job->record->is_parked))
            *HF_APPEND(all, *count) = (struct release){
                info->time_limit_ms ? now_ms() + info->time_limit_ms - HF_MIN(used_ms, info->time_limit_ms) : NEVER,
                info->ranks};
    }
    if (*count)
        qsort(all, *count, sizeof *all, by_time);
    return all;
}

static void give_promise(const Hf__Entry *entry, uint64_t free_slots)
{
    size_t count, used = 0;
    struct release *releases = list_releases(&count);
    const Hf__JobSpec *settings = entry->settings;
    /* Slots are only counted, so a job that needs certain ones is promised them all. */
    bool is_particular = settings->n_hosts || settings->ranks_per_node || settings->n_excluded;
    /* A job whose ranks have begun to exit is counted with all its slots below, so those must not count as free too. */
    uint64_t unused = hf_slots_on_offer(HF_MESSAGE(JobSpec, job_spec, ), false);
    for (size_t i = 0; i < count; i++)
        unused -= HF_MIN(unused, releases[i].slots);
    free_slots = HF_MIN(free_slots, unused);
    promise = (struct promise){true, entry->info->priority, now_ms(), 0};
    for (; used < count && (free_slots < entry->info->ranks || (is_particular && !used)); used++) {
        free_slots += releases[used].slots;
        promise.shadow_ms = releases[used].time_ms;
    }
    promise.spare_slots = is_particular ? 0 : free_slots - HF_MIN(free_slots, entry->info->ranks);
    free(releases);
}

/* Keeps every free slot for a job that is about to start. */
static void promise_all(const Hf__Entry *entry)
{
    promise = (struct promise){true, entry->info->priority, now_ms(), 0};
}

static bool ends_in_time(const Hf__JobSpec *settings)
{
    return settings->time_limit_ms && now_ms() + settings->time_limit_ms <= promise.shadow_ms;
}

static bool keeps_promise(const Hf__JobSpec *settings, uint32_t ranks)
{
    return !promise.is_given || ends_in_time(settings) || ranks <= promise.spare_slots;
}

static void note_start(const Hf__JobSpec *settings, uint32_t ranks)
{
    promise.spare_slots -= ends_in_time(settings) ? 0 : HF_MIN(ranks, promise.spare_slots);
}

/* Whether the job would fit if those in `gone` had no slots. */
static bool fits(const Hf__Entry *entry, const struct hf_map *gone)
{
    const struct hf_job *parked = hf_job_find(entry->info->id);
    if (parked)
        return hf_allot_has_room_to_restart(parked, gone);
    Hf__Grant *grant = hf_allot(entry->settings, entry->info->ranks, gone);
    bool is_granted = !*grant->refusal;
    hf_message_free(grant);
    return is_granted;
}

/* Returns the job to preempt next: of the lowest priority, the one that came last. */
static struct hf_job *next_victim(int32_t priority, const struct hf_map *chosen)
{
    const struct hf_entry *last = NULL;
    HF_LIST_EACH (entry, hf_entries_started(), struct hf_entry, link) {
        const struct hf_job *job = hf_job_find(entry->stored->info->id);
        if (job && !job->record->finished && !job->record->is_parked && job->spec->priority < priority &&
            job->spec->policy != HF__POLICY__POLICY_CONTINUE && !hf_map_get(chosen, job->id) &&
            (!job->preempted_at_ms || hf_now_ms() > job->preempted_at_ms + SPARED_MS) &&
            (!last || hf_entry_goes_before(last->stored, entry->stored)))
            last = entry;
    }
    return last ? hf_job_find(last->stored->info->id) : NULL;
}

/* Returns whether the job will fit once the jobs that are being preempted have gone. */
static bool preempt_for(const Hf__Entry *entry)
{
    struct hf_map chosen = {0};
    struct hf_job **victims = NULL, *next;
    size_t count = 0;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (job->record->snapshots->parks || hf_record_is_ending(job->record))
            hf_map_put(&chosen, job->id, job);
    while (!fits(entry, &chosen) && (next = next_victim(entry->info->priority, &chosen)))
        hf_map_put(&chosen, next->id, *HF_APPEND(victims, count) = next);
    bool helps = fits(entry, &chosen);
    while (helps && count--) {
        hf_map_remove(&chosen, victims[count]->id);
        if (fits(entry, &chosen))
            continue;
        hf_map_put(&chosen, victims[count]->id, victims[count]);
        victims[count]->preempted_at_ms = hf_now_ms();
        Hf__SnapshotWanted *wanted =
            HF_MESSAGE(SnapshotWanted, snapshot_wanted, .parks = true, .purpose = HF__SNAPSHOT_PURPOSE__PURPOSE_MOVE);
        hf_job_publish(victims[count], HF_JOB_FACT(SNAPSHOT_WANTED, .snapshot_wanted = wanted));
    }
    free(victims);
    hf_map_clear(&chosen);
    return helps;
}

static bool is_held_back(const Hf__Entry *entry, struct hf_job *parked)
{
    const Hf__JobInfo *info = entry->info;
    char *obstacle = hf_queue_obstacle(entry->settings, info->uid, info->ranks, parked ? info->ranks : 0);
    obstacle = obstacle || parked ? obstacle : hf_allot_check_directory(entry->settings->checkpoint_directory);
    free(obstacle);
    return obstacle ||
           (!parked && (hf_entry_is_orphan(entry) || hf_job_listing(info->id) || hf_starting_has(info->id)));
}

/* Starts the job if it is due. Returns false if no other may be considered until the slots are counted again. */
static bool consider(const struct hf_entry *entry, uint64_t *free_slots)
{
    const Hf__Entry *stored = entry->stored;
    uint32_t ranks = stored->info->ranks;
    struct hf_job *parked = stored->state == HF_ENTRY(QUEUED) ? NULL : hf_job_find(stored->info->id);
    bool has_room = ranks <= *free_slots || stored->settings->oversubscribe;
    if ((promise.is_given && !(has_room && keeps_promise(stored->settings, ranks))) || is_held_back(stored, parked))
        return true;
    if (has_room && parked && fits(stored, NULL)) {
        parked->preempted_at_ms = 0;
        promise_all(stored);
        hf_job_publish(parked, HF_JOB_FACT(UNPARKED, .unparked = HF_EMPTY));
        return false;
    }
    Hf__JobSpec limits = {.time_limit_ms = stored->settings->time_limit_ms};
    if (has_room && !parked && hf_starting_begin(entry)) {
        note_start(&limits, ranks);
        *free_slots -= HF_MIN(ranks, *free_slots);
    } else if (!promise.is_given && (parked || hf_allot_is_possible(stored->settings, ranks))) {
        give_promise(stored, *free_slots);
        if (stored->info->priority > 0 && preempt_for(stored))
            promise_all(stored);
    }
    return true;
}

static int in_queue_order(const void *one, const void *other)
{
    return hf_entry_goes_before((*(struct hf_entry *const *)one)->stored, (*(struct hf_entry *const *)other)->stored)
               ? -1
               : 1;
}

void hf_scheduler_run(void)
{
    promise.is_given = false;
    if (!hf_database_is_synchronized() || open_view != hf_daemon.cluster->view->number || hf_shutdown_is_under_way())
        return;
    struct hf_entry **parked = NULL;
    size_t count = 0, next = 0, depth = 0;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (job->record->is_parked && !hf_record_is_ending(job->record) && hf_entry_find(job->id))
            *HF_APPEND(parked, count) = hf_entry_find(job->id);
    if (!count && hf_list_empty(hf_entries_queued()))
        return;
    if (count)
        qsort(parked, count, sizeof *parked, in_queue_order);
    uint64_t free_slots = hf_slots_free();
    bool goes_on = true;
    HF_LIST_EACH (entry, hf_entries_queued(), struct hf_entry, link) {
        while (goes_on && next < count && hf_entry_goes_before(parked[next]->stored, entry->stored))
            goes_on = consider(parked[next++], &free_slots);
        goes_on = goes_on && consider(entry, &free_slots);
        if (!(goes_on &= !promise.is_given || (free_slots && depth++ < BACKFILL_DEPTH)))
            break;
    }
    while (goes_on && next < count)
        goes_on = consider(parked[next++], &free_slots);
    free(parked);
}

static void schedule(HF_UNUSED void *data)
{
    hf_scheduler_run();
}

void hf_scheduler_open(void)
{
    open_view = hf_daemon.cluster->view->number;
    hf_scheduler_wake();
}

void hf_scheduler_wake(void)
{
    if (hf_daemon.is_standing && !timer && hf_database_is_synchronized())
        hf_timer_start(&timer, 0, schedule, NULL);
}

char *hf_scheduler_admit(const Hf__JobSpec *settings, uint32_t uid, uint32_t ranks)
{
    char *obstacle = hf_queue_check_share(uid, ranks, 0);
    if (obstacle) {
        char *refusal = hf_format("the job needs %u slots, but %s; --queue waits for them", ranks, obstacle);
        free(obstacle);
        return refusal;
    }
    if (!keeps_promise(settings, ranks) && settings->priority <= promise.priority && !settings->oversubscribe)
        return hf_format("the free slots are kept for a job in the queue; --queue waits in turn, and a short "
                         "--timeout may fit before it");
    note_start(settings, ranks);
    return NULL;
}

void hf_scheduler_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE(archive, open_view);
    hf_timer_serialize(archive, "schedule", &timer, schedule, NULL);
}
