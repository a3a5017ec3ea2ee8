#include "daemon/checkpoint/disk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/background.h"
#include "daemon/checkpoint/copies.h"
#include "daemon/checkpoint/holders.h"
#include "daemon/checkpoint/rebuild.h"
#include "daemon/checkpoint/save.h"
#include "daemon/job/owner.h"
#include "daemon/stdio/sink.h"
#include "proto/base/text.h"

enum {
    /* The longest that a new checkpoint waits for the previous version's write, counted from that write's start. The
     * wait lets a fast disk get every version. */
    BRIEF_MS = 1000,
    QUIET_MS = 1000,
    FIRST_RETRY_MS = 500,
    LAST_RETRY_MS = 16 * 1000,
    /* Storage counts as hung after HUNG_MS without progress, and an ending job gives up on it after ABANDON_MS. Both
     * limits are extended by the time that an fsync of the part would take at SLOWEST_BYTES_PER_MS. */
    HUNG_MS = 5 * 1000,
    ABANDON_MS = 15 * 1000,
    SLOWEST_BYTES_PER_MS = 10 * HF_KIB,
};

/* The parts of one checkpoint's newest version that this node must write to disk, and when to try. */
struct duty {
    struct hf_list link;
    char *name;
    uint64_t id, due_ms, last_written_id;
    struct hf_runs ranks, written;  /* the parts to write, and those that are written or being written */
    uint64_t retry_at_ms, retry_ms; /* when to retry a failed write, and the delay before it; otherwise 0 */
    bool has_tried_at_end;
};

struct hf_disk {
    struct hf_list duties, queue;
    struct hf_save *running;
    struct hf_timer *timer;
    uint64_t started_ms, last_took_ms, shown_ms;
    char *problem; /* the latest write failure; NULL once every checkpoint's writes succeed again */
    bool is_ending;
};

static struct hf_disk *disk_of(const struct hf_job *job)
{
    return job->checkpoints ? job->checkpoints->disk : NULL;
}

static struct duty *duty_for(const struct hf_disk *disk, const char *name)
{
    HF_LIST_EACH (duty, &disk->duties, struct duty, link)
        if (!strcmp(duty->name, name))
            return duty;
    return NULL;
}

static void free_duty(struct duty *duty)
{
    hf_list_remove(&duty->link);
    hf_runs_clear(&duty->ranks);
    hf_runs_clear(&duty->written);
    free(duty->name);
    free(duty);
}

static void free_save(struct hf_save *save)
{
    for (size_t i = 0; i < save->part_count; i++) {
        hf_image_release(save->parts[i].image);
        free(save->parts[i].small);
    }
    hf_list_remove(&save->link);
    free(save->parts);
    free(save->name);
    free(save->checkpoint_path);
    free(save->metadata.data);
    free(save);
}

static void list_ranks(struct duty *duty, const Hf__Version *version)
{
    struct hf_holders holders = {0};
    hf_runs_clear(&duty->ranks);
    while (hf_version_holders(version, holders.end, &holders))
        if (hf_holders_first_live(&holders) == hf_daemon.self->id)
            for (uint32_t rank = holders.first; rank < holders.end; rank++)
                if (!hf_runs_contain(duty->written, rank))
                    hf_runs_add(&duty->ranks, rank, 1);
    free(holders.all);
}

static void warn(const struct hf_job *job, char *text)
{
    hf_make_printable(text);
    hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
    free(text);
}

static void note_problem(struct hf_job *job, const char *name, const char *cause)
{
    struct hf_disk *disk = disk_of(job);
    bool is_news = !disk->problem;
    free(disk->problem);
    disk->problem = hf_format("%s cannot write the checkpoint '%s' to %s: %s", hf_daemon.self->name, name,
                              job->spec->checkpoint_directory, cause);
    if (is_news)
        warn(job, hf_format("%s; that version is only in memory until it can", disk->problem));
}

static void back_off(const struct hf_disk *disk, struct duty *duty)
{
    duty->retry_ms = HF_MIN(HF_MAX(2 * duty->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
    duty->retry_at_ms = hf_now_ms() + duty->retry_ms;
    duty->has_tried_at_end = disk->is_ending;
}

/* Returns whether this node has all the parts that it must write. Starts to fetch or rebuild any that are missing, as
 * when only a part's shards have survived a node's loss. */
static bool has_parts(struct hf_job *job, const Hf__Version *version, struct duty *duty)
{
    bool has_all = true;
    HF_RUNS_EACH (run, duty->ranks) {
        for (uint32_t rank = run.first; rank < run.end; rank++) {
            const struct hf_part *part = hf_copies_fetch(job, version, rank, 0, true);
            has_all &= hf_part_is_here(part);
            if (!hf_part_is_here(part) && part->problem) {
                note_problem(job, duty->name, part->problem);
                hf_store_forget_failures(job, part->key);
                back_off(disk_of(job), duty);
                return false;
            }
        }
    }
    return has_all;
}

static void add_part(struct hf_save *save, const Hf__Commit *commit, const struct hf_part *part)
{
    size_t run = hf_run_containing(commit->ends, commit->n_ends, part->key.rank);
    *HF_APPEND(save->parts, save->part_count) = (struct hf_saved_part){
        part->key.rank, commit->holders[run * (commit->n_holders / commit->n_ends)] == hf_daemon.self->id,
        part->part_bytes, part->small ? hf_duplicate(part->small, part->part_bytes) : NULL,
        part->image ? hf_image_retain(part->image) : NULL};
}

static void enqueue(struct hf_job *job, struct duty *duty, bool is_for_disk)
{
    const Hf__Version *version = hf_version_by_id(job->record, duty->id);
    if (!version || !duty->ranks.count || !has_parts(job, version, duty))
        return;
    const Hf__Commit *commit = version->request->commit;
    struct hf_save *save = hf_allocate(sizeof *save);
    *save = (struct hf_save){
        .job = job->id,
        .name = hf_format("%s", duty->name),
        .checkpoint_path = hf_checkpoint_path(job->spec->checkpoint_directory, duty->name),
        .version = {version->number, duty->id, false},
        .ranks = hf_version_ranks(version),
        .metadata = {commit->metadata.len,
                     commit->metadata.len ? hf_duplicate(commit->metadata.data, commit->metadata.len) : NULL},
        .is_ours = commit->is_ours,
        .is_for_disk = is_for_disk,
        .last_written_id = duty->last_written_id};
    HF_RUNS_EACH (run, duty->ranks) {
        hf_runs_insert(&duty->written, run.first, run.end - run.first);
        for (uint32_t rank = run.first; rank < run.end; rank++)
            add_part(save, commit, hf_part_find(job, (struct hf_part_key){duty->id, rank, 0}));
    }
    hf_runs_clear(&duty->ranks);
    hf_list_append(&disk_of(job)->queue, &save->link);
    hf_rebuild_soon(job);
}

static void note_success(struct hf_job *job, const struct hf_save *save)
{
    struct hf_disk *disk = disk_of(job);
    disk->last_took_ms = hf_now_ms() - disk->started_ms;
    HF_LIST_EACH (duty, &disk->duties, struct duty, link)
        if (!disk->problem || duty->retry_ms)
            return;
    if (disk->problem)
        warn(job, hf_format("%s can write to %s again, and has written its parts of version %" PRIu64 " of '%s'",
                            hf_daemon.self->name, job->spec->checkpoint_directory, save->version.version, save->name));
    free(disk->problem);
    disk->problem = NULL;
}

static void note_outcome(struct hf_job *job, const struct hf_save *save)
{
    struct duty *duty = duty_for(disk_of(job), save->name);
    const Hf__Version *version = duty && duty->id == save->version.id ? hf_version_by_id(job->record, duty->id) : NULL;
    if (!save->cause) {
        if (duty) {
            duty->last_written_id = save->version.id;
            duty->retry_at_ms = duty->retry_ms = 0;
        }
        note_success(job, save);
    } else if (!save->is_cancelled) {
        bool is_damaged = save->cause == EBADMSG && save->failed_part;
        if (is_damaged)
            hf_copies_replace(job, (struct hf_part_key){save->version.id, save->failed_part->rank, 0},
                              save->failed_part->image);
        note_problem(job, save->name, is_damaged ? "a part has been overwritten in memory" : strerror(save->cause));
        if (duty)
            back_off(disk_of(job), duty);
    }
    if (save->cause && version) {
        hf_runs_clear(&duty->written);
        list_ranks(duty, version);
    }
}

static void on_saved(void *data)
{
    struct hf_save *save = data;
    struct hf_job *job = hf_job_find(save->job);
    struct hf_disk *disk = job ? disk_of(job) : NULL;
    if (disk) {
        disk->running = NULL;
        note_outcome(job, save);
    }
    free_save(save);
    if (disk) {
        hf_store_report(job);
        hf_disk_advance(job);
        hf_job_upcalls.work_done(job);
    }
}

static bool is_silent_for(const struct hf_save *save, uint64_t least_ms)
{
    return hf_now_ms() > save->moved_ms + least_ms + save->unsynced_bytes / SLOWEST_BYTES_PER_MS;
}

static void show_progress(struct hf_job *job, struct hf_disk *disk)
{
    if (!disk->running || hf_now_ms() < HF_MAX(disk->started_ms, disk->shown_ms) + BRIEF_MS)
        return;
    disk->shown_ms = hf_now_ms();
    uint64_t bytes = 0;
    for (size_t i = 0; i < disk->running->part_count; i++)
        bytes += disk->running->parts[i].bytes;
    hf_sink_tell_progress(job, HF_MESSAGE(Progress, progress, .done_bytes = HF_MIN(disk->running->written_bytes, bytes),
                                          .all_bytes = bytes, .source = hf_daemon.self->id));
}

static void on_timer(void *data)
{
    struct hf_job *job = data;
    show_progress(job, disk_of(job));
    hf_store_report(job);
    hf_disk_advance(job);
    if (disk_of(job)->is_ending)
        hf_job_upcalls.work_done(job);
}

/* Whether it is time to write the checkpoint. When the job is ending, each checkpoint gets one more try at once. */
static bool is_due(const struct hf_disk *disk, const struct duty *duty, uint64_t now_ms)
{
    return (disk->is_ending && !duty->has_tried_at_end) || now_ms >= HF_MAX(duty->due_ms, duty->retry_at_ms);
}

void hf_disk_advance(struct hf_job *job)
{
    struct hf_disk *disk = disk_of(job);
    if (!disk)
        return;
    uint64_t now_ms = hf_now_ms();
    disk->is_ending &= !job->running_count;
    HF_LIST_EACH (duty, &disk->duties, struct duty, link)
        if (!disk->running && hf_list_empty(&disk->queue) && is_due(disk, duty, now_ms))
            enqueue(job, duty, false);
    if (!disk->running && !hf_background_winds_down() &&
        (disk->running = HF_LIST_FIRST(&disk->queue, struct hf_save, link))) {
        hf_list_remove(&disk->running->link);
        disk->running->moved_ms = disk->started_ms = now_ms;
        hf_owner_run(job, hf_save_run, on_saved, disk->running);
        hf_timer_start(&disk->timer, BRIEF_MS, on_timer, job);
    }
    if (disk->running && is_silent_for(disk->running, HUNG_MS))
        note_problem(job, disk->running->name, "the storage does not answer");
    if ((disk->running || disk->is_ending) && !disk->timer)
        hf_timer_start(&disk->timer, BRIEF_MS / 10, on_timer, job);
}

/* Cancels the checkpoint's writes to disk. The versions that every node must finish writing (`is_for_disk`) are
 * cancelled only if the checkpoint has been deleted. */
static void cancel(struct hf_disk *disk, const char *name, bool is_deleted)
{
    HF_LIST_EACH (save, &disk->queue, struct hf_save, link)
        if (!strcmp(save->name, name) && (is_deleted || !save->is_for_disk))
            free_save(save);
    if (disk->running && !strcmp(disk->running->name, name) && (is_deleted || !disk->running->is_for_disk)) {
        disk->running->is_deleted |= is_deleted;
        disk->running->is_cancelled = true;
    }
}

void hf_disk_follow(struct hf_job *job, const Hf__Version *version)
{
    const Hf__Commit *commit = version->request->commit;
    struct hf_disk *disk = disk_of(job);
    if (!*job->spec->checkpoint_directory || version->superseded)
        return;
    if (!disk) {
        disk = job->checkpoints->disk = hf_allocate(sizeof *disk);
        hf_list_init(&disk->duties);
        hf_list_init(&disk->queue);
    }
    struct duty *duty = duty_for(disk, commit->name);
    if (!duty) {
        duty = hf_duplicate(&(struct duty){.name = hf_format("%s", commit->name)}, sizeof *duty);
        hf_list_append(&disk->duties, &duty->link);
    }
    bool is_new = duty->id != version->request->id;
    if (is_new) {
        cancel(disk, duty->name, false);
        hf_runs_clear(&duty->written);
        duty->id = version->request->id;
        duty->has_tried_at_end = false;
        duty->due_ms = commit->is_for_disk ? 0 : hf_now_ms() + HF_MAX(QUIET_MS, 2 * disk->last_took_ms);
    }
    list_ranks(duty, version);
    /* If every node must write this version (`is_for_disk`), queue it now. Do not if the storage is stuck, since
     * versions would pile up in the queue; hf_disk_advance later queues just the newest. */
    if (is_new && commit->is_for_disk && !hf_disk_is_stuck(job))
        enqueue(job, duty, true);
    hf_disk_advance(job);
}

void hf_disk_follow_deletions(struct hf_job *job)
{
    struct hf_disk *disk = disk_of(job);
    for (size_t i = 0; disk && i < job->record->n_versions; i++) {
        const Hf__Version *version = job->record->versions[i];
        const char *name = version->request->commit->name;
        struct duty *duty = version->superseded && !hf_version_newest(job->record, name) ? duty_for(disk, name) : NULL;
        if (duty) {
            cancel(disk, name, true);
            free_duty(duty);
            hf_store_report(job);
        }
    }
}

static bool is_writing(const struct hf_disk *disk, const char *name, bool only_for_disk)
{
    HF_LIST_EACH (save, &disk->queue, struct hf_save, link)
        if (!strcmp(save->name, name) && save->is_for_disk >= only_for_disk)
            return true;
    return disk->running && !strcmp(disk->running->name, name) && disk->running->is_for_disk >= only_for_disk;
}

/* Only a write that every node must finish (`is_for_disk`) counts as busy. A new version gets that flag only if no node
 * is busy, and a write without the flag is cancelled by the next version. If such writes counted as busy, frequent
 * checkpoints could all lack the flag, and none would reach the disk. */
bool hf_disk_is_busy(const struct hf_job *job, const char *name)
{
    const struct hf_disk *disk = disk_of(job);
    const struct duty *duty = disk ? duty_for(disk, name) : NULL;
    return duty && (is_writing(disk, name, true) || hf_now_ms() < duty->retry_at_ms);
}

bool hf_disk_is_stuck(const struct hf_job *job)
{
    return disk_of(job) && disk_of(job)->running && is_silent_for(disk_of(job)->running, BRIEF_MS);
}

bool hf_disk_is_worth_waiting_for(const struct hf_job *job, const char *name)
{
    const struct hf_disk *disk = disk_of(job);
    return disk && disk->running && !disk->problem && hf_now_ms() - disk->started_ms < BRIEF_MS &&
           disk->last_took_ms < BRIEF_MS && is_writing(disk, name, false);
}

bool hf_disk_needs(const struct hf_job *job, const struct hf_part *part)
{
    const struct duty *duty = disk_of(job) ? duty_for(disk_of(job), part->name) : NULL;
    return duty && duty->id == part->key.id && hf_runs_contain(duty->ranks, part->key.rank);
}

bool hf_checkpoints_are_saving(struct hf_job *job)
{
    struct hf_disk *disk = disk_of(job);
    if (!disk)
        return false;
    disk->is_ending = !job->running_count;
    hf_disk_advance(job);
    if (disk->running)
        return !is_silent_for(disk->running, ABANDON_MS);
    HF_LIST_EACH (duty, &disk->duties, struct duty, link)
        if (duty->ranks.count && !duty->has_tried_at_end && disk->is_ending)
            return true;
    return !hf_list_empty(&disk->queue);
}

char *hf_checkpoints_storage_problem(const struct hf_job *job)
{
    const struct hf_disk *disk = disk_of(job);
    if (hf_disk_is_stuck(job) && !disk->problem)
        return hf_format("%s has waited %s for %s, to write the checkpoint '%s'", hf_daemon.self->name,
                         hf_duration_of(hf_now_ms() - disk->running->moved_ms).text, job->spec->checkpoint_directory,
                         disk->running->name);
    return disk && disk->problem ? hf_format("%s", disk->problem) : NULL;
}

bool hf_checkpoints_have_saved(const struct hf_job *job, const char *name, uint64_t id, const char **problem)
{
    const struct hf_disk *disk = disk_of(job);
    const struct duty *duty = disk ? duty_for(disk, name) : NULL;
    if (!duty || duty->id != id)
        return false;
    if (duty->retry_at_ms > hf_now_ms() || (disk->running && is_silent_for(disk->running, ABANDON_MS)))
        *problem = disk->problem;
    return !duty->ranks.count && !is_writing(disk, name, false);
}

void hf_disk_release(struct hf_job *job)
{
    struct hf_disk *disk = disk_of(job);
    if (!disk)
        return;
    HF_LIST_EACH (duty, &disk->duties, struct duty, link)
        free_duty(duty);
    HF_LIST_EACH (save, &disk->queue, struct hf_save, link)
        free_save(save);
    hf_timer_stop(&disk->timer);
    free(disk->problem);
    free(disk);
    job->checkpoints->disk = NULL;
}

static void serialize_save(struct hf_archive *archive, struct hf_pool *pool, struct hf_save *save)
{
    HF_ARCHIVE(archive, save->job, save->name, save->checkpoint_path, save->version.version, save->version.id,
               save->ranks, save->metadata, save->is_ours, save->is_for_disk, save->last_written_id);
    HF_ARCHIVE_ARRAY (archive, part, save->parts, save->part_count) {
        HF_ARCHIVE(archive, part->rank, part->is_first_writer, part->bytes);
        hf_archive_values(archive, "small", &part->small, part->small ? part->bytes : 0, 1);
        hf_image_serialize(archive, pool, &part->image);
    }
}

void hf_disk_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->checkpoints->disk) {
        struct hf_disk *disk = disk_of(job);
        HF_ARCHIVE(archive, disk->last_took_ms, disk->problem, disk->is_ending);
        hf_timer_serialize(archive, "look", &disk->timer, on_timer, job);
        HF_ARCHIVE_LIST (archive, duty, disk->duties, struct duty, link)
            HF_ARCHIVE(archive, duty->name, duty->id, duty->due_ms, duty->last_written_id, duty->ranks, duty->written,
                       duty->retry_at_ms, duty->retry_ms, duty->has_tried_at_end);
        HF_ARCHIVE_LIST (archive, save, disk->queue, struct hf_save, link)
            serialize_save(archive, job->checkpoints->pool, save);
    }
}
