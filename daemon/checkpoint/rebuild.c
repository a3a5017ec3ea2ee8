#include "daemon/checkpoint/rebuild.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/checkpoint/copies.h"
#include "daemon/checkpoint/disk.h"
#include "daemon/checkpoint/holders.h"
#include "daemon/checkpoint/shards.h"
#include "proto/base/crash_point.h"

/* The most whole parts that are rebuilt at once, since rebuilding a part needs memory for both its shards and the
 * result. */
enum { REBUILD_LIMIT = 4 };

struct task {
    uint64_t job;
    struct hf_part_key key;
    uint32_t needed, input_count, numbers[HF_HOLDER_LIMIT];
    struct hf_image *inputs[HF_HOLDER_LIMIT], *output;
    int cause;
};

static void finish(struct hf_job *job, struct hf_part *part, const char *cause)
{
    hf_list_remove(&part->rebuilding);
    part->is_being_made = false;
    hf_copies_conclude(job, part, cause);
}

/* Computes a shard from the whole part, or the whole part from its shards. Runs in a thread. */
static void run_task(void *data)
{
    struct task *task = data;
    struct hf_paged inputs[HF_HOLDER_LIMIT];
    for (size_t i = 0; i < task->input_count; i++)
        inputs[i] = task->inputs[i]->draft.paged;
    bool good = task->key.shard ? hf_source_copy(&(struct hf_source){inputs[0], task->key.shard, task->needed},
                                                 &task->output->draft)
                                : hf_shards_join(inputs, task->numbers, task->needed, &task->output->draft);
    task->cause = good ? 0 : errno;
}

static void end_task(void *data)
{
    struct task *task = data;
    struct hf_job *job = hf_job_find(task->job);
    struct hf_part *part = job ? hf_part_find(job, task->key) : NULL;
    if (part && part->is_being_made) {
        if (!task->cause)
            hf_image_finish(part->image = hf_image_retain(task->output), 0);
        finish(job, part, task->cause ? strerror(task->cause) : NULL);
    }
    for (size_t i = 0; i < task->input_count; i++)
        hf_image_release(task->inputs[i]);
    hf_image_release(task->output);
    free(task);
}

/* Starts to compute `part` from `inputs`: a shard from the whole part, or the whole part from enough shards. */
static void make(struct hf_job *job, struct hf_part *part, struct hf_part *const *inputs, uint32_t count)
{
    struct task task = {.job = job->id, .key = part->key, .needed = part->needed, .input_count = count};
    uint8_t *small[HF_HOLDER_LIMIT];
    part->part_bytes = inputs[0]->part_bytes;
    for (size_t i = 0; i < count; i++) {
        task.numbers[i] = inputs[i]->key.shard;
        small[i] = inputs[i]->small;
        if (inputs[i]->part_bytes != part->part_bytes || inputs[i]->needed != part->needed) {
            finish(job, part, "its shards do not belong together");
            return;
        }
    }
    HF_CRASH_POINT("part.rebuilding");
    if (small[0]) {
        part->small = part->key.shard ? hf_small_shard(small[0], part->part_bytes, part->key.shard, part->needed)
                                      : hf_small_shards_join(small, task.numbers, part->needed, part->part_bytes);
        finish(job, part, NULL);
        return;
    }
    struct hf_image_wish wish = {.bytes = hf_shard_bytes(part->part_bytes, part->key.shard, part->needed)};
    task.output = part->key.shard ? hf_store_begin_image(job, part->key, part->name, wish)
                                  : hf_image_begin(job->checkpoints->pool, NULL, wish);
    if (!task.output) {
        if (errno != EAGAIN)
            finish(job, part, strerror(errno));
        return;
    }
    for (size_t i = 0; i < count; i++)
        task.inputs[i] = hf_image_retain(inputs[i]->image);
    part->is_being_made = true;
    hf_pool_chore(job->checkpoints->pool, run_task, end_task, hf_duplicate(&task, sizeof task));
}

static void advance_shard(struct hf_job *job, struct hf_part *part, const Hf__Version *version)
{
    struct hf_part *whole = version ? hf_copies_fetch(job, version, part->key.rank, 0, true)
                                    : hf_part_find(job, (struct hf_part_key){part->key.id, part->key.rank, 0});
    if (hf_part_is_here(whole))
        make(job, part, &whole, 1);
    else if (!whole || whole->problem)
        finish(job, part, whole ? "too few of its shards are left" : "the part has been dropped");
}

/* Rebuilds a whole part once enough shards are here, and fetches more if too few are on their way. The lowest-numbered
 * shards are fetched first, since they hold plain data rather than parity. */
static void advance_whole(struct hf_job *job, struct hf_part *part, const Hf__Version *version)
{
    struct hf_part *ready[HF_HOLDER_LIMIT];
    struct hf_holders holders = {0};
    uint32_t ready_count = 0, coming = 0;
    bool can_fetch = version && hf_version_holders(version, part->key.rank, &holders);
    for (int fetches = 0; fetches <= can_fetch; fetches++) {
        for (uint32_t shard = 1; shard <= HF_HOLDER_LIMIT && ready_count + coming < part->needed; shard++) {
            struct hf_part *own = hf_part_find(job, (struct hf_part_key){part->key.id, part->key.rank, shard});
            if (fetches && (own || !hf_holders_source(&holders, shard, 0)))
                continue;
            own = fetches ? hf_copies_fetch(job, version, part->key.rank, shard, true) : own;
            if (hf_part_is_here(own))
                ready[ready_count++] = own;
            else
                coming += own && own->source;
        }
    }
    free(holders.all);
    if (ready_count == part->needed)
        make(job, part, ready, ready_count);
    else if (ready_count + coming < part->needed)
        finish(job, part, "too few of its shards are left");
}

static bool is_being_rebuilt(const struct hf_job *job, struct hf_part_key key)
{
    for (key.shard = 0; key.shard <= HF_HOLDER_LIMIT; key.shard++) {
        const struct hf_part *part = hf_part_find(job, key);
        if (part && !hf_list_empty(&part->rebuilding))
            return true;
    }
    return false;
}

static void advance_all(void *data)
{
    struct hf_job *job = data;
    size_t wholes = 0;
    HF_LIST_EACH (part, &job->checkpoints->rebuilding, struct hf_part, rebuilding) {
        const Hf__Version *version = hf_version_by_id(job->record, part->key.id);
        if ((!part->key.shard && ++wholes > REBUILD_LIMIT) || part->is_being_made)
            continue;
        (part->key.shard ? advance_shard : advance_whole)(job, part, version);
    }
    hf_disk_advance(job);
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link)
        if (part->is_temporary && part->committed && !is_being_rebuilt(job, part->key) &&
            (part->key.shard || !hf_disk_needs(job, part)))
            hf_part_drop(job, part);
}

void hf_rebuild_soon(struct hf_job *job)
{
    if (job->spec->checkpoint_data_shards && !job->checkpoints->rebuild_timer)
        hf_timer_start(&job->checkpoints->rebuild_timer, 0, advance_all, job);
}

void hf_rebuild_start(struct hf_job *job, struct hf_part *part)
{
    hf_list_append(&job->checkpoints->rebuilding, &part->rebuilding);
    hf_rebuild_soon(job);
}
