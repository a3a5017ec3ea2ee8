/* Time is counted in timer periods, not read from a clock. If the daemon is frozen, the whole pause then counts as one
 * period, and is not mistaken for a hang. */
#include "daemon/admin/hangs.h"

#include <stdlib.h>

#include "daemon/admin/admin.h"
#include "daemon/admin/blocked.h"
#include "daemon/admin/naming.h"
#include "daemon/admin/reports.h"
#include "daemon/ranks/control_block.h"

enum {
    REPORT_AFTER_MS = 60 * 1000,
    LONGEST_PERIOD_MS = 5000,
    SHORTEST_PERIOD_MS = 20,
    PERIODS_PER_TIMEOUT = 8,
    /* How long to go without surveys after one that finds nothing wrong: a long wait may be intended. */
    RESTING_PERIODS = 5,
    /* How long the watcher (the one node that surveys the job) keeps surveying after a node reports a long wait. One
     * period would be too short, since the two nodes' timers are not in step. */
    ALERT_PERIODS = 2,
    /* The interval between checks for stopped ranks, each of which reads /proc for every rank. */
    STOP_CHECK_MS = 1000,
    STATUS_TIMED_OUT = 124, /* the exit status of a deadlocked job, which --timeout also uses */
};

/* What the surveys have shown of a process. */
struct trace {
    bool known, stopped;
    uint64_t activity;
    uint64_t silent_ms; /* how long `stopped` and `activity` have been unchanged */
};

struct watch {
    const struct hf_job *job;
    struct hf_timer *timer;
    uint64_t period_ms;
    uint64_t running_ms; /* how long the job has run since it was last suspended, restarted or paused */
    uint64_t next_stop_check_ms;
    bool has_stopped_rank;

    /* The remaining fields are used only on the watcher, the one node that surveys the job for hangs. */
    unsigned alert_periods, resting_periods;
    struct hf_survey *survey;
    uint64_t survey_began_ms, last_survey_began_ms;
    struct hf_contexts contexts;
    struct hf_procs suspects; /* deadlocked in the last survey */
    struct trace *traces;
    size_t trace_count;
};

static struct hf_map watches;

static void on_period(void *data);

static void forget_surveys(struct watch *watch)
{
    hf_procs_clear(&watch->suspects);
    free(watch->traces);
    watch->traces = NULL;
    watch->trace_count = watch->resting_periods = 0;
}

static void begin_again(struct watch *watch)
{
    forget_surveys(watch);
    hf_survey_free(watch->survey);
    watch->survey = NULL;
    watch->running_ms = watch->next_stop_check_ms = watch->alert_periods = 0;
    hf_timer_start(&watch->timer, watch->period_ms, on_period, watch);
}

static bool is_held_up(const struct hf_job *job)
{
    return job->record->stopped || hf_record_is_ending(job->record) || job->record->restarting ||
           job->replica->catching_up || hf_daemon.cluster->standing != HF_RUNNING;
}

/* Every node runs the following functions, to notice long waits and stopped ranks. */

static bool has_waited_long(const struct watch *watch, const struct hf_rank *rank)
{
    if (!rank->started || rank->gone || hf_rank_proc(rank).state->finalized)
        return false;
    struct hf_waiting waiting = hf_mailbox_of(rank)->waiting;
    uint64_t now_ns = hf_now_ns(), timeout_ms = watch->job->spec->hang_timeout_ms;
    if (!waiting.since_ns)
        return false;
    uint64_t waited_ms = HF_MIN((now_ns - HF_MIN(now_ns, waiting.began_ns)) / 1000000, watch->running_ms);
    /* Report a long wait early to the watcher, the node that takes the surveys. The watcher must see the awaited rank
     * idle for the whole hang timeout, and needs two surveys to confirm a deadlock before the report is due. */
    return (timeout_ms && waited_ms >= timeout_ms / PERIODS_PER_TIMEOUT) ||
           (waited_ms >= REPORT_AFTER_MS - 3 * LONGEST_PERIOD_MS &&
            !hf_procs_contain(HF_PROCS_OF(watch->job->record, reported_deadlocked), rank->id));
}

/* Whether the rank is stopped and is yet to be reported or killed for that. A singleton (a program run without mpiexec)
 * is exempt, since stopping the process is how its user suspends the job. */
static bool is_stopped_and_news(const struct watch *watch, const struct hf_rank *rank)
{
    return !hf_proc_is_singleton(hf_rank_proc(rank)) &&
           (watch->job->spec->hang_timeout_ms ||
            !hf_procs_contain(HF_PROCS_OF(watch->job->record, reported_stopped), rank->id)) &&
           hf_sampling_is_stopped(rank);
}

static bool has_cause_for_alarm(struct watch *watch)
{
    const struct hf_job *job = watch->job;
    if (watch->running_ms >= watch->next_stop_check_ms) {
        watch->next_stop_check_ms = watch->running_ms + STOP_CHECK_MS;
        watch->has_stopped_rank = false;
        for (uint32_t mailbox = 0; mailbox < job->rank_count && !watch->has_stopped_rank; mailbox++)
            watch->has_stopped_rank = is_stopped_and_news(watch, job->ranks[mailbox]);
    }
    bool any = watch->has_stopped_rank;
    for (uint32_t mailbox = 0; mailbox < job->rank_count && !any; mailbox++)
        any = has_waited_long(watch, job->ranks[mailbox]);
    return any;
}

static void alert_watcher(struct watch *watch)
{
    const struct hf_job *job = watch->job;
    HF_EACH_PLACEMENT (placement, job->record, job->record->world_first) {
        if (hf_job_proc(job, placement.first).state->node_lost)
            continue;
        if (placement.node == hf_daemon.self->id)
            watch->alert_periods = ALERT_PERIODS;
        else
            (job->replica->is_large ? hf_job_route : hf_job_send)(job, placement.node,
                                                                  HF_JOB_MESSAGE(LONG_WAIT, .long_wait = HF_EMPTY));
        return;
    }
}

/* Only the watcher, the first of the job's nodes that is not lost, runs the following functions. They take surveys and
 * act on the hangs that the surveys show. */

/* Summarizes a process's activity. An idle process gives the same trace in each survey. */
static struct trace trace_of(struct hf_proc proc, const Hf__RankSample *sample)
{
    if (!sample || !sample->pid || proc.state->exited || proc.state->lost || proc.state->retired)
        return (struct trace){0};
    if (sample->inspection)
        return (struct trace){.known = !sample->inspection->in_call, .activity = sample->inspection->calls};
    /* The rank's progress thread did not answer. The rank may still be making calls, so it counts as idle only while
     * its CPU time does not grow. */
    return (struct trace){.known = true,
                          .stopped = sample->stopped,
                          .activity = sample->initialized || sample->stopped ? ~sample->cpu_ms : 0};
}

static void update_traces(struct watch *watch)
{
    while (watch->trace_count < watch->job->record->proc_count)
        *HF_APPEND(watch->traces, watch->trace_count) = (struct trace){0};
    for (uint32_t id = 0; id < watch->job->record->proc_count; id++) {
        struct trace before = watch->traces[id],
                     now = trace_of(hf_job_proc(watch->job, id), hf_survey_rank(watch->survey, id));
        if (before.known && now.known && before.stopped == now.stopped && before.activity == now.activity)
            now.silent_ms = before.silent_ms + watch->period_ms;
        watch->traces[id] = now;
    }
}

static void have_hung_ranks_killed(struct watch *watch, uint64_t timeout_ms)
{
    const struct hf_job *job = watch->job;
    struct hf_procs silent = {0};
    for (uint32_t id = 0; id < job->record->proc_count; id++)
        if (watch->traces[id].silent_ms >= timeout_ms && !hf_job_proc(job, id).state->finalized)
            hf_procs_add(&silent, id);
    struct hf_procs hung = silent.count ? hf_blocked_by(job, watch->survey, silent, timeout_ms) : silent;
    for (size_t i = 0; i < hung.count; i++) {
        char *cause = hf_format("it %s for %s while others waited for it (--hang-timeout)",
                                watch->traces[hung.ids[i]].stopped ? "was stopped" : "made no MPI call",
                                hf_duration_of(timeout_ms).text);
        Hf__ProcHung *verdict = HF_MESSAGE(ProcHung, proc_hung, .proc = hung.ids[i], .cause = cause);
        hf_job_send(job, hf_proc_node(hf_job_proc(job, hung.ids[i])), HF_JOB_MESSAGE(HUNG, .hung = verdict));
        free(cause);
    }
    hf_procs_clear(&hung);
    hf_procs_clear(&silent);
}

/* Reports the ranks that have been stopped for a minute. Returns whether any stopped rank was unreported on entry. */
static bool report_stopped_ranks(struct watch *watch)
{
    const struct hf_job *job = watch->job;
    struct hf_procs due = {0};
    bool any = false;
    for (uint32_t id = 0; id < job->record->proc_count; id++) {
        if (!watch->traces[id].stopped || hf_proc_is_singleton(hf_job_proc(job, id)) ||
            hf_procs_contain(HF_PROCS_OF(watch->job->record, reported_stopped), id))
            continue;
        any = true;
        if (watch->traces[id].silent_ms >= REPORT_AFTER_MS)
            hf_procs_add(&due, id);
    }
    if (due.count) {
        char *ranks = hf_name_ranks(job, due.ids, due.count);
        char *line = hf_format(
            "%s%s%s %s been stopped for a minute, by a signal or a debugger", ranks, due.count == 1 ? " on " : "",
            due.count == 1 ? hf_proc_node_name(hf_job_proc(job, due.ids[0])) : "", due.count == 1 ? "has" : "have");
        Hf__HangReport *report = HF_MESSAGE(HangReport, hang_report, .n_lines = 1, .lines = &line,
                                            .n_stopped = due.count, .stopped = due.ids);
        hf_job_publish(job, HF_JOB_FACT(HANG_REPORT, .hang_report = report));
        free(line);
        free(ranks);
    }
    hf_procs_clear(&due);
    return any;
}

/* Returns the processes that have been idle in a wait for `idle_ms` and can never go on. Considers only those in
 * `among` (all, if it is NULL) that are not in `excepted`. */
static struct hf_procs find_deadlocked(const struct watch *watch, const struct hf_procs *among, uint64_t idle_ms,
                                       struct hf_procs excepted)
{
    struct hf_procs idle = {0};
    for (uint32_t id = 0; id < watch->job->record->proc_count; id++) {
        const Hf__RankSample *sample = hf_survey_rank(watch->survey, id);
        if (hf_sample_is_waiting(sample) && sample->note->idle_ms >= idle_ms &&
            (!among || hf_procs_contain(*among, id)) && !hf_procs_contain(excepted, id))
            hf_procs_add(&idle, id);
    }
    struct hf_procs deadlocked = idle.count ? hf_blocked_for_ever(watch->job, watch->survey, idle) : idle;
    hf_procs_clear(&idle);
    return deadlocked;
}

/* If a deadlock has lasted `age_ms`, publishes the explanation that `holdfast why` would give. Also ends the job if
 * `ends_job` is set. */
static void settle_deadlock(const struct watch *watch, const struct hf_waits *waits, uint64_t age_ms, bool ends_job)
{
    if (!watch->suspects.count || watch->running_ms < age_ms)
        return;
    struct hf_procs deadlocked =
        find_deadlocked(watch, &watch->suspects, HF_MAX(age_ms, hf_now_ms() - watch->last_survey_began_ms),
                        ends_job ? (struct hf_procs){0} : HF_PROCS_OF(watch->job->record, reported_deadlocked));
    if (!deadlocked.count)
        return;
    const struct hf_job *job = watch->job;
    Hf__Report *why = HF_NEW_MESSAGE(Report, report, );
    hf_report_why(why, waits);
    char *ranks = hf_name_ranks(job, deadlocked.ids, deadlocked.count);
    char *verdict = hf_format("%s %s been deadlocked for %s%s", ranks, deadlocked.count == 1 ? "has" : "have",
                              hf_duration_of(age_ms).text,
                              ends_job                     ? " (--hang-timeout)"
                              : job->spec->hang_timeout_ms ? ""
                                                           : "; --hang-timeout would end such a job");
    if (!ends_job)
        *HF_APPEND(why->explanation, why->n_explanation) = hf_format("%s", verdict);
    Hf__HangReport *report =
        HF_MESSAGE(HangReport, hang_report, .n_lines = why->n_explanation, .lines = why->explanation,
                   .n_deadlocked = deadlocked.count, .deadlocked = deadlocked.ids);
    hf_job_publish(job, HF_JOB_FACT(HANG_REPORT, .hang_report = report));
    if (ends_job)
        hf_job_end(job, STATUS_TIMED_OUT, verdict, 0);
    free(verdict);
    free(ranks);
    hf_message_free(why);
    hf_procs_clear(&deadlocked);
}

static void judge(struct watch *watch)
{
    uint64_t timeout_ms = watch->job->spec->hang_timeout_ms;
    struct hf_waits waits;
    hf_waits_draw(&waits, watch->job, watch->survey, NULL);
    watch->contexts.count = 0;
    hf_waits_note_contexts(&waits, &watch->contexts);
    update_traces(watch);
    if (timeout_ms) {
        have_hung_ranks_killed(watch, timeout_ms);
        settle_deadlock(watch, &waits, timeout_ms, true);
    }
    if (!timeout_ms || timeout_ms > REPORT_AFTER_MS + LONGEST_PERIOD_MS)
        settle_deadlock(watch, &waits, REPORT_AFTER_MS, false);
    hf_waits_clear(&waits);
    hf_procs_clear(&watch->suspects);
    watch->suspects = find_deadlocked(watch, NULL, HF_SETTLED_MS, (struct hf_procs){0});
    if (!report_stopped_ranks(watch) && !timeout_ms && !watch->suspects.count)
        watch->resting_periods = RESTING_PERIODS;
}

static void on_surveyed(void *data)
{
    struct watch *watch = data;
    if (is_held_up(watch->job) || watch->survey->silent.count) {
        begin_again(watch);
        return;
    }
    judge(watch);
    hf_survey_free(watch->survey);
    watch->survey = NULL;
    hf_timer_start(&watch->timer, watch->period_ms, on_period, watch);
}

static void take_survey(struct watch *watch)
{
    Hf__Inquiry *inquiry = HF_MESSAGE(Inquiry, inquiry, .waits = true, .windows = true,
                                      .n_contexts = watch->contexts.count, .contexts = watch->contexts.all);
    watch->last_survey_began_ms = watch->survey_began_ms;
    watch->survey_began_ms = hf_now_ms();
    watch->survey = hf_survey_start(watch->job, inquiry, NULL, on_surveyed, watch);
}

static void on_period(void *data)
{
    struct watch *watch = data;
    if (is_held_up(watch->job)) {
        begin_again(watch);
        return;
    }
    watch->running_ms += watch->period_ms;
    if (has_cause_for_alarm(watch))
        alert_watcher(watch);
    bool alert = watch->alert_periods, resting = watch->resting_periods;
    watch->alert_periods -= alert;
    watch->resting_periods -= resting;
    if (alert && !resting)
        take_survey(watch);
    else
        hf_timer_start(&watch->timer, watch->period_ms, on_period, watch);
}

void hf_hangs_start(const struct hf_job *job)
{
    uint64_t timeout_ms = job->spec->hang_timeout_ms;
    uint64_t period_ms = timeout_ms ? HF_MIN(timeout_ms / PERIODS_PER_TIMEOUT, LONGEST_PERIOD_MS) : LONGEST_PERIOD_MS;
    struct watch *watch = hf_allocate(sizeof *watch);
    *watch = (struct watch){.job = job, .period_ms = HF_MAX(period_ms, SHORTEST_PERIOD_MS)};
    hf_map_put(&watches, job->id, watch);
    begin_again(watch);
}

void hf_hangs_stop(const struct hf_job *job)
{
    struct watch *watch = hf_map_remove(&watches, job->id);
    if (!watch)
        return;
    forget_surveys(watch);
    hf_timer_stop(&watch->timer);
    hf_survey_free(watch->survey);
    free(watch->contexts.all);
    free(watch);
}

void hf_hangs_job_stopped(const struct hf_job *job)
{
    struct watch *watch = hf_map_get(&watches, job->id);
    if (watch)
        begin_again(watch);
}

void hf_hangs_receive(const struct hf_job *job, const Hf__JobMessage *message)
{
    struct watch *watch = hf_map_get(&watches, job->id);
    if (!watch || is_held_up(job))
        return;
    if (message->body_case == HF__JOB_MESSAGE__BODY_LONG_WAIT) {
        watch->alert_periods = ALERT_PERIODS;
    } else if (message->body_case == HF__JOB_MESSAGE__BODY_HUNG) {
        struct hf_rank *rank = hf_rank_find(job, message->hung->proc);
        if (rank && !rank->exited && !rank->gone && !rank->finalized)
            hf_rank_kill(rank, message->hung->cause);
    }
}
