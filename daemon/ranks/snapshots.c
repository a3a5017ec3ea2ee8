#include "daemon/ranks/snapshots.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/inspector.h"
#include "daemon/ranks/undo_log.h"
#include "daemon/record/disconnected.h"
#include "daemon/record/roster.h"
#include "daemon/record/snapshots.h"
#include "daemon/record/versions.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "proto/base/text.h"

#define PURPOSE(NAME) HF__SNAPSHOT_PURPOSE__PURPOSE_##NAME

enum {
    /* Under --snapshot-every auto, the first snapshot is taken after FIRST_AUTO_MS. The wait for each later one is
     * COST_FACTOR times as long as the last one took, and at least SHORTEST_AUTO_MS. */
    FIRST_AUTO_MS = 30 * 1000,
    SHORTEST_AUTO_MS = 10 * 1000,
    COST_FACTOR = 100,
    /* A postponed snapshot is retried after RETRY_FACTOR times as long as the failed attempt took. */
    SHORTEST_RETRY_MS = 100,
    RETRY_FACTOR = 10,
    /* A snapshot is postponed if a rank takes longer than this to answer one of the steps before the memory is
     * copied. */
    ANSWER_LIMIT_MS = 5000,
    LOOK_MS = 2,
};

struct hf_job_snapshots {
    struct hf_timer *due_timer, *suspend_timer, *step_timer;
    bool has_suspend_timer;
    uint32_t serial;         /* the number of the step that was last passed to the ranks */
    Hf__SnapshotReport *sum; /* the combined reports of this node's ranks on that step; NULL once published */
    uint64_t id;
    uint32_t participants;      /* how many of this node's processes the snapshot holds */
    Hf__SnapshotReport *stored; /* this node's images that have been stored, with their holders */
    uint64_t last_output;       /* the sequence number of the last output from before the snapshot */
};

static struct hf_job_snapshots *state_of(struct hf_job *job)
{
    if (!job->snapshots)
        job->snapshots = hf_allocate(sizeof *job->snapshots);
    return job->snapshots;
}

static void renew(Hf__SnapshotReport **report, uint32_t serial)
{
    hf_message_free(*report);
    *report = hf_message_copy(HF_MESSAGE(SnapshotReport, snapshot_report, .serial = serial));
}

static void want(struct hf_job *job, Hf__SnapshotPurpose purpose)
{
    if (hf_is_coordinator())
        hf_job_publish(job, HF_JOB_FACT(SNAPSHOT_WANTED, .snapshot_wanted = HF_MESSAGE(SnapshotWanted, snapshot_wanted,
                                                                                       .purpose = purpose)));
}

/* Asks for a periodic snapshot if this daemon is the coordinator. Every daemon restarts the timer, since any of them
 * may become the coordinator. */
static void on_due(void *data)
{
    struct hf_job *job = data;
    if (!job->record->snapshots->step && !job->record->snapshots->is_due)
        want(job, PURPOSE(KEEP));
    hf_snapshots_schedule(job);
}

static void on_suspend_due(void *data)
{
    struct hf_job *job = data;
    const Hf__Snapshots *snapshots = job->record->snapshots;
    if (snapshots->purpose != PURPOSE(SUSPEND) || !snapshots->step)
        want(job, PURPOSE(SUSPEND));
    hf_timer_start(&job->snapshots->suspend_timer, FIRST_AUTO_MS, on_suspend_due, job);
}

static uint64_t delay_ms(const Hf__Record *record)
{
    const Hf__Snapshots *snapshots = record->snapshots;
    uint64_t every_ms = record->spec->snapshot_every_ms;
    if (snapshots->is_retried)
        return HF_MAX(every_ms ? HF_MIN(every_ms, SHORTEST_RETRY_MS) : SHORTEST_RETRY_MS,
                      RETRY_FACTOR * snapshots->took_ms);
    if (!record->spec->snapshot_auto)
        return every_ms;
    return snapshots->attempts ? HF_MAX(SHORTEST_AUTO_MS, COST_FACTOR * snapshots->took_ms) : FIRST_AUTO_MS;
}

void hf_snapshots_schedule(struct hf_job *job)
{
    uint64_t delay = delay_ms(job->record);
    if (job->record->finished || (!delay && !job->spec->suspend_after_ms && !job->snapshots))
        return;
    struct hf_job_snapshots *state = state_of(job);
    hf_timer_stop(&state->due_timer);
    if (delay)
        hf_timer_start(&state->due_timer, delay, on_due, job);
    if (job->spec->suspend_after_ms && !state->has_suspend_timer)
        hf_timer_start(&state->suspend_timer, job->spec->suspend_after_ms, on_suspend_due, job);
    state->has_suspend_timer = true;
}

static uint32_t part_of(const struct hf_rank *rank)
{
    const Hf__Record *record = rank->job->record;
    return record->snapshots->roster ? hf_roster_part(record->snapshots->roster, rank->id - record->world_first)
                                     : HF_NO_PART;
}

static bool takes_part(const struct hf_rank *rank)
{
    return part_of(rank) != HF_NO_PART;
}

static uint32_t count_ranks(const struct hf_job *job)
{
    uint32_t count = 0;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        count += takes_part(job->ranks[mailbox]);
    return count;
}

static void publish(struct hf_job *job)
{
    struct hf_job_snapshots *state = job->snapshots;
    Hf__SnapshotReport *sum = state->sum;
    state->sum = NULL;
    hf_timer_stop(&state->step_timer);
    hf_job_publish(job, HF_JOB_FACT(SNAPSHOT_REPORT, .snapshot_report = sum));
    hf_message_free(sum);
}

/* Adds a rank's problem to the report `sum`. `text` completes a sentence that starts with "rank N", and is cut to 1000
 * bytes. `may_pass` says that the problem may be temporary, so the snapshot is worth retrying. */
static void add_problem(Hf__SnapshotReport *sum, const struct hf_rank *rank, const char *text, bool may_pass)
{
    char *problem = hf_format("%srank %u %.1000s", hf_proc_is_spawned(hf_rank_proc(rank)) ? "spawned " : "",
                              hf_proc_rank(hf_rank_proc(rank)), text);
    hf_make_printable(problem);
    hf_snapshot_report_add(sum, HF_MESSAGE(SnapshotReport, snapshot_report, .problem = problem, .may_pass = may_pass,
                                           .oldest = sum->oldest));
    free(problem);
}

/* Returns whether the daemon's own work for the current step has finished or failed, and adds the result to `sum`. That
 * work is to store the images and deliver the output, and for a suspend to write the images to disk. */
static bool has_done_share(struct hf_job *job, Hf__SnapshotReport *sum)
{
    const Hf__Snapshots *snapshots = job->record->snapshots;
    const Hf__SnapshotReport *stored = job->snapshots->stored;
    if (snapshots->step == HF_STEP(STORE)) {
        /* Wait until every image is stored, and the output from before the snapshot is delivered. Restored ranks do not
         * print that output again, so it would be lost if this node failed now. */
        if (!stored || stored->n_images < sum->ranks || !hf_output_is_taken(job, job->snapshots->last_output))
            return *sum->problem;
        hf_snapshot_report_add(sum, stored);
    } else if (snapshots->step == HF_STEP(COMMIT) && snapshots->purpose == PURPOSE(SUSPEND)) {
        const char *problem = NULL;
        if (hf_checkpoints_have_saved(job, HF_SNAPSHOT_NAME, snapshots->id, &problem))
            return true;
        if (problem)
            hf_snapshot_report_add(sum, HF_MESSAGE(SnapshotReport, snapshot_report, .problem = (char *)problem));
        return *sum->problem;
    }
    return true;
}

static void advance(void *data)
{
    struct hf_job *job = data;
    struct hf_job_snapshots *state = job->snapshots;
    Hf__SnapshotStep step = job->record->snapshots->step;
    if (!state->sum || state->serial != job->record->snapshots->serial)
        return;
    bool is_urgent = *state->sum->problem && (step <= HF_STEP(PARK) || step >= HF_STEP(CHOOSE));
    if (!is_urgent && state->sum->ranks < state->participants)
        return;
    if (is_urgent || has_done_share(job, state->sum))
        publish(job);
    else
        hf_timer_start(&state->step_timer, LOOK_MS, advance, job);
}

static void on_overdue(void *data)
{
    struct hf_job *job = data;
    for (uint32_t mailbox = 0; job->snapshots->sum && mailbox < job->rank_count; mailbox++)
        if (takes_part(job->ranks[mailbox]) && job->ranks[mailbox]->snapshot_serial != job->snapshots->serial)
            add_problem(job->snapshots->sum, job->ranks[mailbox], "does not answer", true);
    advance(job);
}

static void give_order(struct hf_rank *rank)
{
    struct hf_job *job = rank->job;
    const Hf__Snapshots *snapshots = job->record->snapshots;
    struct hf_snapshot_order *order = &hf_mailbox_of(rank)->snapshot;
    order->step = snapshots->step;
    order->holds = snapshots->purpose != PURPOSE(KEEP);
    order->id = snapshots->id;
    order->part = part_of(rank);
    order->roster_sum = snapshots->roster_sum;
    order->version = snapshots->version;
    memcpy(order->stream_inodes, rank->stream_inodes, sizeof order->stream_inodes);
    /* Tell the rank that reads standard input how many bytes were written to its pipe. In the COPY and CHOOSE steps it
     * subtracts the unread bytes to find its position, so stop writing to the pipe during those. */
    if (rank->id == hf_record_reader(job->record))
        order->stream_offsets[0] =
            hf_input_hold(job, snapshots->step == HF_STEP(COPY) || snapshots->step == HF_STEP(CHOOSE));
    for (int fd = 1; snapshots->step == HF_STEP(COPY) && fd < 3; fd++)
        order->stream_offsets[fd] = hf_output_cut(job, rank->id, fd, &job->snapshots->last_output);
    order->serial = snapshots->serial;
    hf_futex_wake(&order->serial);
}

/* Encodes what a later mpiexec needs in order to resume the job. */
static ProtobufCBinaryData save_job(const Hf__Record *record)
{
    Hf__JobSpec spec = *record->spec;
    spec.roster = hf_message_encode(record->snapshots->roster);
    spec.input_is_whole = record->kept_input_is_whole;
    spec.input = spec.input_is_whole ? record->kept_input : (ProtobufCBinaryData){0};
    ProtobufCBinaryData saved = hf_message_encode(&spec);
    free(spec.roster.data);
    return saved;
}

static const char *why_not_ready(const struct hf_rank *rank)
{
    if (rank->gone || hf_mailbox_of(rank)->may_exit)
        return "has finalized MPI";
    return rank->started && rank->inspector ? NULL : "has not initialized MPI";
}

static void begin_snapshot(struct hf_job *job)
{
    struct hf_job_snapshots *state = job->snapshots;
    const Hf__Record *record = job->record;
    state->id = record->snapshots->id;
    renew(&state->stored, 0);
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        if (takes_part(rank) && why_not_ready(rank))
            add_problem(state->sum, rank, why_not_ready(rank), true);
        else if (rank->id == hf_record_reader(record) && record->snapshots->purpose == PURPOSE(MOVE) &&
                 !hf_input_can_be_repeated(job))
            add_problem(state->sum, rank, "reads a pipe on its standard input, which was not kept", false);
    }
    const Hf__Version *newest = hf_version_newest(record, HF_SNAPSHOT_NAME);
    struct hf_runs procs = hf_roster_procs(record->snapshots->roster, record);
    for (uint32_t mailbox = 0; !*state->sum->problem && mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        if (!takes_part(rank))
            continue;
        Hf__Inquiry *call =
            HF_MESSAGE(Inquiry, inquiry, .snapshot = true, .newest_snapshot = newest ? newest->number : 0,
                       HF_GROUP(procs), .undo_library = job->spec->undo_library,
                       .undo_directory = record->snapshots->purpose == PURPOSE(MOVE) ? "" : job->spec->undo_directory);
        if (rank->id == record->world_first)
            call->saved_job = save_job(record);
        give_order(rank);
        hf_inspector_tell(rank, call);
        free(call->saved_job.data);
    }
    hf_runs_clear(&procs);
}

/* Reports the current step as failed on behalf of a rank that has ended after finalizing or disconnecting. Other deaths
 * need no report: they end or restart the job, which abandons the snapshot. */
static void report_if_gone(struct hf_rank *rank)
{
    struct hf_job_snapshots *state = rank->job->snapshots;
    if (rank->gone && takes_part(rank) && rank->snapshot_serial != state->serial &&
        (rank->finalized || hf_proc_is_disconnected(hf_rank_proc(rank)))) {
        rank->snapshot_serial = state->serial;
        state->sum->ranks++;
        add_problem(state->sum, rank, "has ended", true);
    }
}

static void report_those_gone(struct hf_job *job)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        report_if_gone(job->ranks[mailbox]);
    /* Also report for the snapshot's processes that are no longer in `job->ranks`: they have ended, and a later spawn
     * has reused their mailboxes. */
    uint32_t replaced = job->snapshots->participants - HF_MIN(job->snapshots->participants, count_ranks(job));
    if (replaced)
        hf_snapshot_report_add(job->snapshots->sum,
                               HF_MESSAGE(SnapshotReport, snapshot_report, .ranks = replaced,
                                          .problem = "a spawned process has ended", .may_pass = true));
}

void hf_snapshots_rank_gone(struct hf_rank *rank)
{
    struct hf_job *job = rank->job;
    Hf__SnapshotStep step = job->record->snapshots->step;
    if (!job->snapshots || !job->snapshots->sum || !step || step > HF_STEP(STORE) || !takes_part(rank))
        return;
    report_if_gone(rank);
    advance(job);
}

void hf_snapshots_follow(struct hf_job *job)
{
    const Hf__Snapshots *snapshots = job->record->snapshots;
    if (!job->rank_count || !job->control_block || (!job->snapshots && !snapshots->step) ||
        state_of(job)->serial == snapshots->serial || job->record->restarting || job->record->ending)
        return;
    struct hf_job_snapshots *state = job->snapshots;
    state->serial = snapshots->serial;
    renew(&state->sum, state->serial);
    hf_timer_stop(&state->step_timer);
    if (snapshots->step == HF_STEP(PREPARE) || hf_record_is_restoring(job->record))
        state->participants = count_ranks(job);
    if (snapshots->step == HF_STEP(PREPARE) && state->id != snapshots->id)
        begin_snapshot(job);
    else
        for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
            if (job->ranks[mailbox]->pid && !job->ranks[mailbox]->gone && takes_part(job->ranks[mailbox]))
                give_order(job->ranks[mailbox]);
    if (snapshots->step && snapshots->step <= HF_STEP(STORE))
        report_those_gone(job);
    const Hf__Version *newest = hf_version_newest(job->record, HF_SNAPSHOT_NAME);
    if (newest && newest->request->id == state->id && job->output)
        hf_output_settle(job, newest->number);
    if (snapshots->step == HF_STEP(COMMIT))
        state->sum->ranks = state->participants;
    if (snapshots->step && snapshots->step <= HF_STEP(PARK))
        hf_timer_start(&state->step_timer, ANSWER_LIMIT_MS, on_overdue, job);
    if (snapshots->step && state->participants)
        advance(job);
}

void hf_snapshots_greet(struct hf_rank *rank)
{
    if (!hf_record_is_restoring(rank->job->record))
        return;
    hf_snapshots_follow(rank->job);
    give_order(rank);
}

static void store(struct hf_rank *rank, const Hf__SnapshotReport *report)
{
    rank->image_bytes = report->bytes;
    Hf__CheckpointRequest *request = HF_MESSAGE(
        CheckpointRequest, checkpoint_request, .kind = HF__CHECKPOINT_REQUEST__KIND__STORE, .name = HF_SNAPSHOT_NAME,
        .id = rank->job->snapshots->id, .rank = part_of(rank), .changed_bytes = report->changed_bytes);
    if (!hf_checkpoints_serve(rank->job, rank->id, rank->stream, request))
        hf_rank_kill(rank, "it sent a malformed image");
}

void hf_snapshots_take_report(struct hf_rank *rank, const Hf__SnapshotReport *report)
{
    struct hf_job *job = rank->job;
    struct hf_job_snapshots *state = job->snapshots;
    if (!state || !state->sum || report->serial != state->serial || rank->snapshot_serial == state->serial ||
        state->serial != job->record->snapshots->serial || !takes_part(rank))
        return;
    Hf__SnapshotStep step = job->record->snapshots->step;
    rank->snapshot_serial = state->serial;
    hf_snapshot_report_add(state->sum, HF_MESSAGE(SnapshotReport, snapshot_report, .ranks = 1,
                                                  .balance = report->balance, .has_unsent = report->has_unsent,
                                                  .oldest = report->newest, .newest = report->newest));
    if (*report->problem)
        add_problem(state->sum, rank, report->problem, report->may_pass);
    else if (step == HF_STEP(COPY))
        store(rank, report);
    else if (step == HF_STEP(LOAD))
        hf_output_resume(job, rank->id, (uint64_t[]){0, report->output_offset, report->error_offset});
    advance(job);
}

bool hf_snapshots_take_receipt(struct hf_rank *rank, const Hf__PartStored *stored)
{
    struct hf_job_snapshots *state = rank->job->snapshots;
    if (!state || !state->stored || stored->id != state->id)
        return false;
    Hf__StoredImage *image =
        HF_MESSAGE(StoredImage, stored_image, .rank = part_of(rank), .bytes = rank->image_bytes,
                   .n_holders = stored->n_holders, .holders = stored->holders, .needed = stored->needed);
    hf_snapshot_report_add(state->stored, HF_MESSAGE(SnapshotReport, snapshot_report, .n_images = 1, .images = &image,
                                                     .is_saving = stored->is_saving));
    if (stored->problem && *stored->problem) {
        char *text = hf_format("could not store its image: %s", stored->problem);
        add_problem(state->stored, rank, text, false);
        free(text);
    }
    return true;
}

void hf_snapshots_release(struct hf_job *job)
{
    struct hf_job_snapshots *state = job->snapshots;
    hf_undo_log_remove(job);
    if (!state)
        return;
    hf_timer_stop(&state->due_timer);
    hf_timer_stop(&state->suspend_timer);
    hf_timer_stop(&state->step_timer);
    hf_message_free(state->sum);
    hf_message_free(state->stored);
    free(state);
    job->snapshots = NULL;
}

void hf_snapshots_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->snapshots) {
        struct hf_job_snapshots *state = job->snapshots;
        HF_ARCHIVE(archive, state->has_suspend_timer, state->serial, state->id, state->participants,
                   state->last_output);
        HF_ARCHIVE_MESSAGE(archive, state->sum, snapshot_report);
        HF_ARCHIVE_MESSAGE(archive, state->stored, snapshot_report);
        hf_timer_serialize(archive, "due", &state->due_timer, on_due, job);
        hf_timer_serialize(archive, "suspend", &state->suspend_timer, on_suspend_due, job);
        hf_timer_serialize(archive, "advance", &state->step_timer, advance, job);
        hf_timer_serialize(archive, "overdue", &state->step_timer, on_overdue, job);
    }
}
