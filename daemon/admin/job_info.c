#include "daemon/admin/job_info.h"

#include <stdlib.h>

#include "daemon/admission/queue.h"
#include "daemon/checkpoint/checkpoint.h"
#include "daemon/checkpoint/handover.h"
#include "daemon/record/outcome.h"
#include "daemon/record/spec.h"
#include "daemon/stdio/log_sink.h"
#include "daemon/stdio/transcript.h"

#define STATE(NAME) HF__JOB_INFO__STATE__##NAME

enum { REASON_LIMIT = 1024 };

static void list_processes(Hf__JobInfo *info, const struct hf_job *job)
{
    struct hf_map nodes = {0};
    info->lost = job->record->forgotten_lost;
    HF_EACH_PLACEMENT (placement, job->record, 0) {
        HF_EACH_RUN (proc, job->record, placement.first, placement.end) {
            info->lost += proc.state->lost && !proc.state->cancelled ? proc.count : 0;
            if (!hf_proc_is_current(proc))
                continue;
            info->ranks += proc.count;
            info->running += hf_proc_is_running(proc) ? proc.count : 0;
            if (!hf_map_add(&nodes, placement.node, info))
                *HF_APPEND(info->nodes, info->n_nodes) = hf_format("%s", hf_proc_node_name(proc));
        }
    }
    struct hf_map holders = {0};
    if (!job->record->finished)
        hf_handover_list_needed(hf_job_find(job->id), &holders);
    HF_MAP_EACH (holder, &holders, const Hf__Member)
        if (!hf_map_get(&nodes, holder->id))
            *HF_APPEND(info->checkpoint_nodes, info->n_checkpoint_nodes) = hf_format("%s", holder->name);
    hf_map_clear(&holders);
    hf_map_clear(&nodes);
}

static void add_what_is_private(Hf__JobInfo *info, const struct hf_job *job)
{
    const Hf__Record *record = job->record;
    hf_job_info_name(info, job->spec);
    if (record->has_log)
        info->output_file = hf_log_sink_path(job);
    info->output_only_in_file = hf_transcript_is_cut(job) && hf_log_sink_has_all(job);
    if (record->finished) {
        info->outcome_case = HF__JOB_INFO__OUTCOME_STATUS;
        info->status = hf_outcome_status(record);
        info->end = hf_outcome_end(record);
        info->reason = hf_format("%.*s", REASON_LIMIT, hf_outcome_reason(record));
    }
}

Hf__JobInfo *hf_job_describe(const struct hf_job *job, bool is_readable)
{
    const Hf__Record *record = job->record;
    const struct hf_entry *entry = hf_entry_find(job->id);
    Hf__JobInfo *info =
        HF_NEW_MESSAGE(JobInfo, job_info, .id = job->id, .uid = job->owner->uid, .restarts = record->restarts,
                       .policy = hf_format("%s", hf_spec_policy_name(job->spec)), .priority = job->spec->priority,
                       .submitted_ms = entry ? entry->stored->info->submitted_ms : record->started_ms,
                       .started_ms = record->started_ms, .ended_ms = record->ended_ms,
                       .elapsed_ms = hf_record_running_ms(record, hf_wall_clock_us() / 1000),
                       .time_limit_ms = job->spec->time_limit_ms, .cpu_ms = record->cpu_ms,
                       .peak_bytes = record->peak_bytes, .failures = record->failures + job->spec->attempt);
    info->state = record->finished              ? STATE(FINISHED)
                  : hf_record_is_ending(record) ? STATE(ENDING)
                  : record->is_parked           ? STATE(QUEUED)
                  : record->restarting          ? STATE(RESTARTING)
                                                : STATE(RUNNING);
    if (info->state == STATE(QUEUED))
        info->reason = hf_format("it was preempted, and waits for slots");
    list_processes(info, job);
    if (job->spec->policy == HF__POLICY__POLICY_CONTINUE)
        info->failures = info->lost;
    int copies = record->finished ? -1 : hf_checkpoints_fewest_copies(job);
    if (copies >= 0) {
        info->protection_case = HF__JOB_INFO__PROTECTION_CHECKPOINT_COPIES;
        info->checkpoint_copies = (uint32_t)copies;
    }
    if (is_readable)
        add_what_is_private(info, job);
    return info;
}

Hf__JobInfo *hf_job_info_copy(const Hf__JobInfo *whole, bool is_readable)
{
    Hf__JobInfo info = *whole;
    if (!is_readable) {
        info.name = info.output_file = "";
        info.reason = info.end ? "" : info.reason;
        info.readable = info.n_command = 0;
        info.outcome_case = HF__JOB_INFO__OUTCOME__NOT_SET;
        info.end = HF_END(NONE);
    }
    return hf_message_copy(&info);
}

Hf__JobInfo *hf_job_describe_queued(const Hf__Entry *entry, bool is_first, bool is_readable)
{
    Hf__JobInfo info = *entry->info;
    bool waits = entry->state == HF_ENTRY(QUEUED);
    char *obstacle = waits ? hf_queue_obstacle(entry->settings, info.uid, info.ranks, 0) : NULL;
    info.reason = obstacle                               ? obstacle
                  : entry->state == HF_ENTRY(CANCELLING) ? "it is being cancelled"
                  : !waits                               ? "it is starting"
                  : is_first                             ? "it waits for slots"
                                                         : "other jobs are ahead of it";
    Hf__JobInfo *copy = hf_job_info_copy(&info, is_readable);
    free(obstacle);
    return copy;
}
