/* Fills in the reports that list a job's ranks, communicators, windows and stacks. */
#include <stdlib.h>
#include <string.h>

#include "daemon/admin/naming.h"
#include "daemon/admin/reports.h"
#include "daemon/coordinator/convergecast.h"
#include "daemon/record/restart.h"
#include "proto/wire/stacks.h"

enum {
    TARGETS_LISTED = 32,
    LONGEST_TEXT = 128,
    /* These limits keep the event loop from blocking long, and the report within HF_MESSAGE_LIMIT. */
    ROW_LIMIT = 10000,
    MEMBER_LIMIT = 1000000,
};

static Hf__WaitInfo *describe_wait(const struct hf_waits *waits, uint32_t proc)
{
    const struct hf_vertex *vertex = waits->vertices[proc];
    bool is_message = vertex->wait_kind == HF_WAIT_RECEIVE || vertex->wait_kind == HF_WAIT_SEND;
    Hf__WaitInfo *wait = HF_NEW_MESSAGE(WaitInfo, wait_info, .call = hf_format("%.*s", LONGEST_TEXT, vertex->call),
                                        .polling = vertex->kind == HF_VERTEX_POLLING, .waited_ms = vertex->waited_ms,
                                        .any = vertex->any || (is_message && vertex->awaited->proc < 0));
    if (vertex->awaited && vertex->awaited->context)
        wait->communicator = hf_name_communicator(waits->job, waits->survey, vertex->awaited->context);
    if (is_message && vertex->awaited->tag >= 0) {
        wait->envelope_case = HF__WAIT_INFO__ENVELOPE_TAG;
        wait->tag = vertex->awaited->tag;
    }
    /* If it is unknown which ranks have entered the collective (there is no `gate`), list no awaited rank. The peer of
     * the current send or receive need not be the rank that is late. */
    if (vertex->wait_kind == HF_WAIT_COLLECTIVE && !vertex->gate)
        return wait;
    struct hf_procs targets = hf_waits_targets(waits, proc, TARGETS_LISTED);
    for (size_t i = 0; i < targets.count; i++)
        *HF_APPEND(wait->on, wait->n_on) = hf_proc_known_rank(hf_job_proc(waits->job, targets.ids[i]));
    hf_procs_clear(&targets);
    return wait;
}

static Hf__RankInfo__State state_of(struct hf_proc proc, const Hf__RankSample *sample)
{
    if (proc.state->lost && !proc.state->cancelled)
        return HF__RANK_INFO__STATE__LOST;
    if (!hf_proc_is_running(proc))
        return HF__RANK_INFO__STATE__EXITED;
    if (sample && sample->stopped)
        return HF__RANK_INFO__STATE__STOPPED;
    if (proc.state->finalized)
        return HF__RANK_INFO__STATE__FINALIZED;
    if (!sample)
        return HF__RANK_INFO__STATE__UNKNOWN;
    return sample->pid ? HF__RANK_INFO__STATE__RUNNING : HF__RANK_INFO__STATE__STARTING;
}

static int compare_ranks(const void *one, const void *other)
{
    const Hf__RankInfo *a = *(Hf__RankInfo *const *)one, *b = *(Hf__RankInfo *const *)other;
    if (a->spawned != b->spawned)
        return a->spawned - b->spawned;
    return a->spawned ? (int)a->process - (int)b->process : (int)a->rank - (int)b->rank;
}

void hf_report_ranks(Hf__Report *report, const struct hf_waits *waits)
{
    for (uint32_t id = 0; id < waits->job->record->proc_count; id++) {
        struct hf_proc proc = hf_job_proc(waits->job, id);
        const Hf__RankSample *sample = hf_survey_rank(waits->survey, id);
        if (!hf_proc_is_current(proc))
            continue;
        Hf__RankInfo *rank = *HF_APPEND(report->ranks, report->n_ranks) = HF_NEW_MESSAGE(
            RankInfo, rank_info, .rank = hf_proc_known_rank(proc), .node = hf_format("%s", hf_proc_node_name(proc)),
            .state = state_of(proc, sample), .process = id, .spawned = hf_proc_is_spawned(proc));
        if (sample) {
            rank->pid = sample->pid;
            rank->cpu_ms = sample->cpu_ms;
            rank->resident_bytes = sample->resident_bytes;
        }
        if (proc.state->exited) {
            rank->outcome_case = HF__RANK_INFO__OUTCOME_STATUS;
            rank->status = hf_proc_status(proc);
        }
        if (hf_vertex_waits(waits->vertices[id]))
            rank->wait = describe_wait(waits, id);
    }
    if (report->n_ranks)
        qsort(report->ranks, report->n_ranks, sizeof *report->ranks, compare_ranks);
}

struct members {
    char *ranks;
    uint32_t count, lost;
};

static struct members members_of(const struct hf_job *job, struct hf_runs group)
{
    struct hf_procs procs = hf_runs_list(group);
    struct members members = {.ranks = hf_name_ranges(job, procs.ids, procs.count), .count = (uint32_t)procs.count};
    for (size_t i = 0; i < procs.count; i++)
        members.lost += hf_job_proc(job, procs.ids[i]).state->lost;
    hf_procs_clear(&procs);
    return members;
}

static int compare_communicators(const void *one, const void *other)
{
    const Hf__Communicator *a = *(Hf__Communicator *const *)one, *b = *(Hf__Communicator *const *)other;
    uint64_t age_a = hf_context_count(a->context), age_b = hf_context_count(b->context);
    return age_a != age_b ? (age_a > age_b) - (age_a < age_b) : (a->context > b->context) - (a->context < b->context);
}

/* Whether to list the communicator. Only the program's own are listed, and not MPI_COMM_SELF: every process has one,
 * and those would crowd out the rest. */
static bool is_worth_listing(const Hf__Communicator *communicator)
{
    return communicator->purpose == HF__COMMUNICATOR__PURPOSE__PROGRAM && strcmp(communicator->name, "MPI_COMM_SELF");
}

void hf_report_groups(Hf__Report *report, const struct hf_job *job, const struct hf_survey *survey)
{
    const Hf__Communicator **sorted = NULL;
    size_t count = 0, member_count = 0;
    HF_MAP_EACH (communicator, &survey->communicators, const Hf__Communicator)
        if (is_worth_listing(communicator))
            *HF_APPEND(sorted, count) = communicator;
    if (count)
        qsort(sorted, count, sizeof *sorted, compare_communicators);
    for (size_t i = 0; i < HF_MIN(count, ROW_LIMIT) && member_count < MEMBER_LIMIT; i++) {
        struct members members = members_of(job, HF_RUNS_OF(sorted[i]));
        member_count += members.count;
        *HF_APPEND(report->groups, report->n_groups) = HF_NEW_MESSAGE(
            GroupInfo, group_info, .id = sorted[i]->context, .name = hf_format("%.*s", LONGEST_TEXT, sorted[i]->name),
            .size = members.count, .inter = sorted[i]->local_size > 0, .ranks = members.ranks, .failed = members.lost,
            .revoked = sorted[i]->revoked || hf_convergecast_show_revoked(job->replica, sorted[i]->context),
            .collectives = sorted[i]->collectives);
    }
    report->partial |= report->n_groups < count;
    free(sorted);
}

static uint32_t *ranks_of(const struct hf_job *job, const uint32_t *procs, size_t count)
{
    uint32_t *ranks = hf_reallocate(NULL, count, sizeof *ranks);
    for (size_t i = 0; i < count; i++)
        ranks[i] = hf_proc_known_rank(hf_job_proc(job, procs[i]));
    return ranks;
}

static Hf__WindowInfo *describe_window(const struct hf_job *job, const struct hf_survey *survey,
                                       const Hf__WindowSample *sample)
{
    static const char *const flavors[] = {"created", "allocated", "dynamic", "shared"};
    const Hf__Communicator *communicator = hf_communicator_of(survey, sample->context);
    struct members members = members_of(job, HF_RUNS_OF(sample));
    return HF_NEW_MESSAGE(WindowInfo, window_info, .id = sample->context,
                          .name = hf_format("%.*s", LONGEST_TEXT, communicator ? communicator->name : ""),
                          .flavor = hf_format("%s", flavors[sample->flavor % HF_COUNT_OF(flavors)]),
                          .size = members.count, .ranks = members.ranks,
                          .revoked = (communicator && communicator->revoked) ||
                                     hf_convergecast_show_revoked(job->replica, sample->context));
}

/* Adds one node's sample to the window. Returns the number of lock holders and waiters added. */
static size_t add_part(Hf__WindowInfo *window, const struct hf_job *job, const Hf__WindowSample *part)
{
    size_t listed = 0;
    window->bytes += part->bytes;
    for (size_t i = 0; i < part->n_locks; i++) {
        const Hf__LockSample *lock = part->locks[i];
        listed += lock->n_holders + lock->n_waiters;
        *HF_APPEND(window->locks, window->n_locks) =
            HF_NEW_MESSAGE(LockInfo, lock_info, .target = hf_proc_known_rank(hf_job_proc(job, lock->target)),
                           .exclusive = lock->exclusive, .n_holders = lock->n_holders,
                           .holders = ranks_of(job, lock->holders, lock->n_holders), .n_waiters = lock->n_waiters,
                           .waiters = ranks_of(job, lock->waiters, lock->n_waiters));
    }
    return listed;
}

static int compare_windows(const void *one, const void *other)
{
    uint64_t a = (*(Hf__WindowInfo *const *)one)->id, b = (*(Hf__WindowInfo *const *)other)->id;
    return (a > b) - (a < b);
}

void hf_report_windows(Hf__Report *report, const struct hf_job *job, const struct hf_survey *survey)
{
    struct hf_map windows = {0};
    size_t member_count = 0;
    for (size_t i = 0; i < survey->part_count; i++) {
        for (size_t k = 0; k < survey->parts[i]->n_windows; k++) {
            const Hf__WindowSample *part = survey->parts[i]->windows[k];
            Hf__WindowInfo *window = hf_map_get(&windows, part->context);
            if (member_count >= MEMBER_LIMIT || (!window && windows.count == ROW_LIMIT) ||
                !hf_runs_valid(HF_RUNS_OF(part), job->record->proc_count)) {
                report->partial = true;
                continue;
            }
            if (!window) {
                window = *HF_APPEND(report->windows, report->n_windows) = describe_window(job, survey, part);
                hf_map_put(&windows, part->context, window);
                member_count += window->size;
            }
            member_count += add_part(window, job, part);
        }
    }
    if (report->n_windows)
        qsort(report->windows, report->n_windows, sizeof *report->windows, compare_windows);
    hf_map_clear(&windows);
}

void hf_report_stacks(Hf__Report *report, const struct hf_survey *survey)
{
    struct hf_map index = {0};
    size_t bytes = 0;
    for (size_t part = 0; part < survey->part_count; part++) {
        for (size_t i = 0; i < survey->parts[part]->n_stacks && bytes < HF_MESSAGE_LIMIT / 2; i++) {
            const Hf__Stack *stack = survey->parts[part]->stacks[i];
            size_t known = report->n_stacks;
            hf_stacks_merge(&report->stacks, &report->n_stacks, &index, stack);
            bytes +=
                report->n_stacks > known ? protobuf_c_message_get_packed_size(&stack->base) : 3 * stack->n_processes;
        }
    }
    report->partial |= bytes >= HF_MESSAGE_LIMIT / 2;
    hf_map_clear(&index);
}
