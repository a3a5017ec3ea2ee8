#include "launcher/mpiexec/progress.h"

#include <stdlib.h>

#include "launcher/mpiexec/console.h"
#include "proto/base/map.h"
#include "proto/cli/table.h"

enum {
    /* Each source reports once a second while it works, and does not say when it has finished. */
    GATHERING_MS = 500,
    SILENCE_MS = 2500,
    /* A line is printed for each tenth, and at least this often. */
    LONGEST_PAUSE_MS = 30 * 1000,
};

struct source {
    uint64_t done_bytes, all_bytes, heard_ms;
};

/* One for writes, and one for restores. */
static struct task {
    uv_timer_t timer;
    struct hf_map sources;
    uint64_t heard_ms, shown_ms, shown_tenths;
} tasks[2];

static void show(uv_timer_t *timer)
{
    struct task *task = HF_CONTAINER(timer, struct task, timer);
    uint64_t done = 0, all = 0, now_ms = hf_now_ms();
    HF_MAP_EACH (source, &task->sources, struct source) {
        done += now_ms - source->heard_ms > SILENCE_MS ? source->all_bytes : source->done_bytes;
        all += source->all_bytes;
    }
    uint64_t percent = (uint64_t)(100 * (double)done / (double)HF_MAX(all, 1));
    if (task->shown_ms && percent / 10 == task->shown_tenths && now_ms - task->shown_ms < LONGEST_PAUSE_MS)
        return;
    task->shown_ms = now_ms;
    task->shown_tenths = percent / 10;
    hf_console_say("%s the checkpoint directory: %u%% of %s", task == tasks ? "writing to" : "restoring from",
                   (unsigned)percent, hf_size_of(all).text);
}

void hf_progress_take(const Hf__Progress *progress)
{
    struct task *task = &tasks[!!progress->is_restore];
    if (!task->heard_ms)
        uv_timer_init(uv_default_loop(), &task->timer);
    if (hf_now_ms() - task->heard_ms > SILENCE_MS) {
        HF_MAP_EACH (source, &task->sources, struct source)
            free(source);
        hf_map_clear(&task->sources);
        task->shown_ms = 0;
    }
    struct source *source = hf_map_get(&task->sources, progress->source);
    if (!source)
        hf_map_put(&task->sources, progress->source, source = hf_allocate(sizeof *source));
    *source = (struct source){progress->done_bytes, progress->all_bytes, task->heard_ms = hf_now_ms()};
    if (!uv_is_active((uv_handle_t *)&task->timer))
        uv_timer_start(&task->timer, show, GATHERING_MS, 0);
}
