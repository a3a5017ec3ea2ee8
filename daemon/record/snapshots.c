#include "daemon/record/snapshots.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/record/outcome.h"
#include "daemon/record/policy.h"
#include "daemon/record/requests.h"
#include "daemon/record/roster.h"
#include "daemon/record/versions.h"
#include "daemon/record/world.h"
#include "proto/layout/checkpoint_format.h"
#include "proto/layout/snapshot.h"
#include "proto/layout/undo.h"

#define PURPOSE(NAME) HF__SNAPSHOT_PURPOSE__PURPOSE_##NAME

enum {
    /* How many rounds of receiving a snapshot takes before it is put off. */
    WAVE_LIMIT = 1000,
    /* A problem that should pass is reported once it has lasted this long. */
    PATIENCE_MS = 10 * 1000,
};

static Hf__SnapshotReport *new_sum(void)
{
    return hf_message_copy(HF_MESSAGE(SnapshotReport, snapshot_report, ));
}

static void set_text(char **field, const char *text)
{
    if (*field != protobuf_c_empty_string)
        free(*field);
    *field = hf_format("%s", text);
}

void hf_snapshot_report_add(Hf__SnapshotReport *sum, const Hf__SnapshotReport *report)
{
    if (report->problem && *report->problem && (!*sum->problem || (sum->may_pass && !report->may_pass))) {
        set_text(&sum->problem, report->problem);
        sum->may_pass = report->may_pass;
    }
    sum->oldest = sum->ranks ? HF_MIN(sum->oldest, report->oldest) : report->oldest;
    sum->newest = HF_MAX(sum->newest, report->newest);
    sum->ranks += report->ranks;
    sum->balance += report->balance;
    sum->has_unsent |= report->has_unsent;
    sum->is_saving |= report->is_saving;
    for (size_t i = 0; i < report->n_images; i++)
        *HF_APPEND(sum->images, sum->n_images) = hf_message_copy(report->images[i]);
}

static void begin_step(Hf__Snapshots *snapshots, Hf__SnapshotStep next)
{
    snapshots->step = next;
    snapshots->serial++;
    hf_message_free(snapshots->sum);
    snapshots->sum = new_sum();
}

static void set_roster(Hf__Snapshots *snapshots, Hf__Roster *roster)
{
    hf_message_free(snapshots->roster);
    snapshots->roster = roster;
    ProtobufCBinaryData bytes = roster ? hf_message_encode(roster) : (ProtobufCBinaryData){0};
    snapshots->roster_sum = bytes.len ? hf_page_of(bytes.data, bytes.len).checksum : 0;
    free(bytes.data);
}

void hf_snapshots_create(Hf__Record *record)
{
    Hf__Snapshots *snapshots = record->snapshots = hf_message_copy(HF_MESSAGE(Snapshots, snapshots, ));
    snapshots->version = snapshots->last_version = snapshots->on_disk = record->spec->resume_version;
    if (snapshots->version) {
        snapshots->newest_roster = hf_roster_decode(record->spec);
        set_roster(snapshots, hf_message_copy(snapshots->newest_roster));
    }
    snapshots->is_from_start = record->spec->attempt && !snapshots->version;
    begin_step(snapshots, snapshots->version ? HF_STEP(CHOOSE) : HF_STEP(NONE));
}

void hf_snapshots_want(struct hf_step *step, const Hf__SnapshotWanted *wanted)
{
    Hf__Record *record = step->record;
    record->snapshots->is_due = true;
    record->snapshots->parks |= wanted->parks;
    record->snapshots->next_purpose = HF_MAX(record->snapshots->next_purpose, wanted->purpose);
    if (*record->spec->checkpoint_directory || !*wanted->directory)
        return;
    set_text(&record->spec->checkpoint_directory, wanted->directory);
    /* A log that has not been begun can still go with the snapshot. */
    if (*record->spec->undo_directory && !hf_outcome_finished(record).had_snapshot) {
        free(record->spec->undo_directory);
        record->spec->undo_directory = hf_format("%s/" HF_UNDO_FOLDER, wanted->directory);
    }
}

void hf_snapshots_report(Hf__Record *record, const Hf__SnapshotReport *report)
{
    if (report->serial == record->snapshots->serial && record->snapshots->step)
        hf_snapshot_report_add(record->snapshots->sum, report);
}

static Hf__SnapshotOrder *order_of(Hf__SnapshotStep next, const char *problem, bool may_pass)
{
    return hf_message_copy(
        HF_MESSAGE(SnapshotOrder, snapshot_order, .step = next, .problem = (char *)problem, .may_pass = may_pass));
}

/* Returns what the record shows to stand in the way of a snapshot, or NULL. */
static const char *find_obstacle(const Hf__Record *record)
{
    if (record->spec->policy == HF__POLICY__POLICY_CONTINUE)
        return "the job handles failures itself, under --on-failure continue";
    if (record->spec->singleton || record->spec->adopted)
        return "the job was not started by Holdfast's mpiexec";
    if (record->n_met)
        return "the job has connected to another";
    HF_EACH_RUN (proc, record, record->world_first + record->world_size, UINT32_MAX)
        if ((proc.state->lost || proc.state->cut_short) && (proc.state->exited || proc.state->node_lost) &&
            !proc.state->retired)
            return "a spawned process has failed";
    return NULL;
}

static Hf__SnapshotOrder *decide_on_start(const Hf__Record *record)
{
    struct hf_procs spawns = {0};
    const char *obstacle = find_obstacle(record);
    bool is_settled = hf_worlds_list_running(record, &spawns);
    for (size_t i = 0; i < record->n_open_requests; i++)
        is_settled &= !record->open_requests[i]->proc_count;
    if (spawns.count > HF_SAVED_SPAWN_LIMIT)
        obstacle = "the processes of more than 4096 spawns are running";
    Hf__SnapshotOrder *order = obstacle      ? order_of(HF_STEP(NONE), obstacle, false)
                               : !is_settled ? order_of(HF_STEP(NONE), "a spawned process is starting or ending", true)
                                             : order_of(HF_STEP(PREPARE), "", false);
    order->spawns = spawns.ids;
    order->n_spawns = spawns.count;
    order->status = hf_outcome_status(record);
    return order;
}

/* Only a spawned process that has disconnected can lose its node without an end or a restart of the job. */
static bool has_lost_node(const Hf__Record *record)
{
    HF_EACH_RUN (proc, record, record->world_first + record->world_size, UINT32_MAX)
        if (proc.state->node_lost &&
            hf_roster_part(record->snapshots->roster, proc.id - record->world_first) != HF_NO_PART)
            return true;
    return false;
}

static bool has_every_image(const Hf__Record *record)
{
    const Hf__SnapshotReport *sum = record->snapshots->sum;
    uint32_t size = hf_roster_size(record->snapshots->roster);
    bool *seen = hf_allocate(size * sizeof *seen), whole = sum->n_images == size;
    for (size_t i = 0; whole && i < sum->n_images; i++) {
        const Hf__StoredImage *image = sum->images[i];
        whole = image->rank < size && !seen[image->rank] && image->needed && image->needed <= HF_HOLDER_LIMIT &&
                image->n_holders && image->n_holders <= HF_HOLDER_LIMIT;
        seen[whole ? image->rank : 0] = true;
    }
    free(seen);
    return whole;
}

static Hf__SnapshotOrder *decide_on_restore(const Hf__Snapshots *snapshots)
{
    const Hf__SnapshotReport *sum = snapshots->sum;
    if (*sum->problem || snapshots->step == HF_STEP(LOAD))
        return order_of(HF_STEP(NONE), sum->problem, false);
    Hf__SnapshotOrder *order = order_of(sum->oldest == sum->newest ? HF_STEP(LOAD) : HF_STEP(CHOOSE), "", false);
    order->version = sum->oldest;
    return order;
}

Hf__SnapshotOrder *hf_snapshots_decide(const Hf__Record *record)
{
    const Hf__Snapshots *snapshots = record->snapshots;
    const Hf__SnapshotReport *sum = snapshots->sum;
    Hf__SnapshotStep now = snapshots->step;
    if (!now)
        return snapshots->is_due && !record->stopped ? decide_on_start(record) : NULL;
    const char *obstacle = now <= HF_STEP(PARK) ? find_obstacle(record) : NULL;
    if (!obstacle && now <= HF_STEP(PARK) && snapshots->is_outdated)
        return order_of(HF_STEP(NONE), "the job is spawning processes or publishing names", true);
    if (!obstacle && now <= HF_STEP(COMMIT) && has_lost_node(record))
        obstacle = "a spawned process has lost its node";
    /* Once the ranks have been told to copy, all are waited for, so that none misses the new epoch of the undo log. */
    if (obstacle || (*sum->problem && (now <= HF_STEP(PARK) || now >= HF_STEP(CHOOSE))))
        return order_of(HF_STEP(NONE), obstacle ? obstacle : sum->problem, !obstacle && sum->may_pass);
    if (sum->ranks < hf_roster_size(snapshots->roster))
        return NULL;
    if (now >= HF_STEP(CHOOSE))
        return decide_on_restore(snapshots);
    if (*sum->problem || now == HF_STEP(COMMIT))
        return order_of(HF_STEP(NONE), sum->problem, sum->may_pass);
    if (now == HF_STEP(PREPARE))
        return order_of(sum->has_unsent ? now : HF_STEP(DRAIN), "", false);
    if (now <= HF_STEP(PARK) && (sum->balance || sum->has_unsent))
        return snapshots->waves < WAVE_LIMIT ? order_of(HF_STEP(DRAIN), "", false)
                                             : order_of(HF_STEP(NONE), "its messages did not come to rest", true);
    if (now == HF_STEP(STORE) && !has_every_image(record))
        return order_of(HF_STEP(NONE), "a rank's image is missing", true);
    return order_of(now + 1, "", false);
}

static int compare_ranks(const void *one, const void *other)
{
    return (int)(*(Hf__StoredImage *const *)one)->rank - (int)(*(Hf__StoredImage *const *)other)->rank;
}

static bool have_same_holders(const Hf__StoredImage *one, const Hf__StoredImage *other)
{
    return one->needed == other->needed && one->n_holders == other->n_holders &&
           !memcmp(one->holders, other->holders, one->n_holders * sizeof *one->holders);
}

static void commit(Hf__Record *record)
{
    Hf__Snapshots *snapshots = record->snapshots;
    Hf__StoredImage **images = snapshots->sum->images;
    size_t count = snapshots->sum->n_images, copies = 1;
    qsort(images, count, sizeof *images, compare_ranks);
    Hf__Commit *made =
        HF_NEW_MESSAGE(Commit, commit, .name = hf_format(HF_SNAPSHOT_NAME), .is_ours = true,
                       .is_for_disk = !snapshots->sum->is_saving || snapshots->purpose == PURPOSE(SUSPEND));
    for (size_t rank = 0; rank < count; rank++)
        copies = HF_MAX(copies, images[rank]->n_holders);
    for (size_t rank = 0; rank < count; rank++) {
        *HF_APPEND(made->sizes, made->n_sizes) = images[rank]->bytes;
        if (rank + 1 < count && have_same_holders(images[rank], images[rank + 1]))
            continue;
        *HF_APPEND(made->ends, made->n_ends) = (uint32_t)rank + 1;
        *HF_APPEND(made->needed, made->n_needed) = images[rank]->needed;
        for (size_t k = 0; k < copies; k++)
            *HF_APPEND(made->holders, made->n_holders) = k < images[rank]->n_holders ? images[rank]->holders[k] : 0;
    }
    hf_versions_commit(record,
                       HF_NEW_MESSAGE(JobRequest, job_request, .id = snapshots->id, .proc = record->world_first,
                                      .body_case = HF__JOB_REQUEST__BODY_COMMIT, .commit = made),
                       snapshots->version);
    hf_message_free(snapshots->newest_roster);
    snapshots->newest_roster = hf_message_copy(snapshots->roster);
}

static void begin_snapshot(struct hf_step *step, const Hf__SnapshotOrder *order)
{
    Hf__Snapshots *snapshots = step->record->snapshots;
    set_roster(snapshots, hf_roster_make(step->record, HF_PROCS_OF(order, spawns), order->status));
    snapshots->is_outdated = false;
    /* A snapshot for a move needs no undo log, since the job restarts from it before any file can change. */
    step->record->spec->logs_files |= order->step && snapshots->next_purpose != PURPOSE(MOVE);
    snapshots->id = (step->record->id + step->record->decisions * 0x9e3779b97f4a7c15U) | 1;
    snapshots->purpose = snapshots->next_purpose;
    snapshots->next_purpose = PURPOSE(KEEP);
    snapshots->is_due = false;
    snapshots->waves = 0;
    snapshots->attempts++;
    snapshots->began_ms = step->time_ms;
    snapshots->first_tried_ms = snapshots->first_tried_ms ? snapshots->first_tried_ms : step->time_ms;
}

static void warn_once(struct hf_step *step, const char *problem)
{
    Hf__Snapshots *snapshots = step->record->snapshots;
    if (!strcmp(snapshots->last_warning, problem) && snapshots->purpose == PURPOSE(KEEP))
        return;
    set_text(&snapshots->last_warning, problem);
    static const char *const failed[] = {"no snapshot was taken", "the job was not moved", "the job was not suspended"};
    char *text = hf_format("%s, because %s; the job goes on", failed[HF_MIN(snapshots->purpose, 2)], problem);
    hf_outcome_warn(step, text);
    free(text);
}

static void end_snapshot(struct hf_step *step, const Hf__SnapshotOrder *order)
{
    Hf__Record *record = step->record;
    Hf__Snapshots *snapshots = record->snapshots;
    bool failed = *order->problem;
    bool is_put_off = failed && order->may_pass && step->time_ms < snapshots->first_tried_ms + PATIENCE_MS;
    hf_requests_note_decided(record, snapshots->id);
    snapshots->took_ms = step->time_ms - HF_MIN(snapshots->began_ms, step->time_ms);
    snapshots->is_retried = failed && order->may_pass;
    if (is_put_off) {
        snapshots->next_purpose = HF_MAX(snapshots->next_purpose, snapshots->purpose);
    } else {
        snapshots->first_tried_ms = 0;
        snapshots->parks &= !failed || snapshots->next_purpose != PURPOSE(KEEP);
        if (failed)
            warn_once(step, order->problem);
    }
    HF_EMIT(step, SNAPSHOT_ENDED, .number = !is_put_off, .message = (void *)order);
    if (failed || hf_record_is_ending(record))
        return;
    if (snapshots->purpose == PURPOSE(SUSPEND)) {
        char *reason = hf_format("the job is suspended in %s", record->spec->checkpoint_directory);
        hf_policy_ending(step, HF_MESSAGE(JobEnding, job_ending, .status = HF_STATUS_SUSPENDED, .reason = reason,
                                          .end = HF_END(SUSPENDED)));
        free(reason);
    } else if (snapshots->purpose == PURPOSE(MOVE)) {
        snapshots->is_moving = record->restarting = true;
        record->is_parked = snapshots->parks;
        record->parked_at_ms = step->time_ms;
        if (record->is_parked)
            hf_outcome_parked(step);
        HF_EMIT(step, KILL_ALL, );
    }
}

static void end_restore(struct hf_step *step, const Hf__SnapshotOrder *order)
{
    Hf__Snapshots *snapshots = step->record->snapshots;
    if (*order->problem) {
        char *reason = hf_format("the job cannot be restored, because %s", order->problem);
        hf_policy_ending(step, HF_MESSAGE(JobEnding, job_ending, .status = 1, .reason = reason));
        free(reason);
    }
    snapshots->is_retried = snapshots->next_purpose != PURPOSE(KEEP);
    HF_EMIT(step, RESTORE_ENDED, .message = (void *)order);
}

void hf_snapshots_apply(struct hf_step *step, const Hf__SnapshotOrder *order)
{
    Hf__Record *record = step->record;
    Hf__Snapshots *snapshots = record->snapshots;
    Hf__SnapshotStep before = snapshots->step, next = order->step;
    if (record->finished)
        return;
    if (!before)
        begin_snapshot(step, order);
    snapshots->waves += next != HF_STEP(PREPARE);
    if (next == HF_STEP(COPY))
        snapshots->version = ++snapshots->last_version;
    else if (next >= HF_STEP(CHOOSE))
        snapshots->version = order->version;
    if (next == HF_STEP(COMMIT) && has_every_image(record)) {
        commit(record);
        /* Only a job that moves or ends has more to wait for. */
        next = snapshots->purpose == PURPOSE(KEEP) ? HF_STEP(NONE) : next;
    }
    begin_step(snapshots, next);
    if (!next)
        (before >= HF_STEP(CHOOSE) ? end_restore : end_snapshot)(step, order);
}

static uint64_t newest_version(const Hf__Record *record)
{
    const Hf__Version *newest = hf_version_newest(record, HF_SNAPSHOT_NAME);
    return newest ? newest->number : record->snapshots->on_disk;
}

bool hf_snapshots_will_restore(const Hf__Record *record)
{
    /* A node may be lost in the middle of a move. The job's files have not changed since the snapshot then, so it can
     * be restored under any policy. */
    return newest_version(record) && (record->spec->policy == HF__POLICY__POLICY_ROLLBACK ||
                                      record->snapshots->is_moving || hf_record_is_restoring(record));
}

bool hf_snapshots_keep_layout(const Hf__Record *record)
{
    return record->spec->policy == HF__POLICY__POLICY_ROLLBACK || hf_snapshots_will_restore(record);
}

Hf__Roster *hf_snapshots_next_roster(const Hf__Record *record)
{
    if (hf_snapshots_will_restore(record))
        return hf_message_copy(record->snapshots->newest_roster);
    const Hf__World *own = hf_record_proc(record, record->world_first).world;
    return HF_NEW_MESSAGE(Roster, roster, .layout = hf_message_copy(own->layout ? own->layout : own->launch),
                          .id_count = own->size);
}

void hf_snapshots_choose_roster(Hf__Record *record)
{
    set_roster(record->snapshots, hf_snapshots_keep_layout(record) ? hf_snapshots_next_roster(record) : NULL);
}

void hf_snapshots_restart(struct hf_step *step)
{
    Hf__Record *record = step->record;
    Hf__Snapshots *snapshots = record->snapshots;
    bool restores = hf_snapshots_will_restore(record);
    if (snapshots->step && !hf_record_is_restoring(record)) {
        snapshots->next_purpose = HF_MAX(snapshots->next_purpose, snapshots->purpose);
        snapshots->is_due = true;
    }
    hf_snapshots_choose_roster(record);
    /* Restored processes repeat their spawns, under the same ids. */
    if (restores)
        hf_requests_forget_decided(record);
    hf_outcome_restarted(step, restores ? newest_version(record) : 0);
    snapshots->parks &= !snapshots->is_moving;
    snapshots->is_moving = false;
    snapshots->first_tried_ms = 0;
    snapshots->version = restores ? newest_version(record) : 0;
    snapshots->is_from_start = !restores;
    begin_step(snapshots, restores ? HF_STEP(CHOOSE) : HF_STEP(NONE));
}
