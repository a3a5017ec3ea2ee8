/* The ranks, groups, windows and why commands, which show the state of one job. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/holdfast/json.h"
#include "launcher/holdfast/views.h"
#include "proto/cli/ranges.h"

Hf__Report *hf_job_survey(struct hf_job job, Hf__Query__Kind kind)
{
    Hf__Report *report = hf_job_query(job, kind);
    if (report->n_silent_nodes)
        hf_warn("no answer came from %s", hf_fold_names((const char **)report->silent_nodes, report->n_silent_nodes));
    if (report->partial)
        hf_warn("the job has more than one answer can hold, so some are left out");
    return report;
}

static Hf__Report *query(Hf__Query__Kind kind)
{
    return hf_job_survey(hf_job_named(hf_arguments.operands[0]), kind);
}

int hf_print_json(const void *records, size_t count)
{
    hf_json_array(records, count);
    putchar('\n');
    return 0;
}

static char *describe_rank(const Hf__RankInfo *rank)
{
    return rank->spawned ? hf_format("p%u", rank->process) : hf_format("%u", rank->rank);
}

char *hf_describe_activity(const Hf__RankInfo *rank)
{
    struct hf_buffer text = {0};
    const Hf__WaitInfo *wait = rank->wait;
    if (rank->outcome_case)
        hf_buffer_print(&text, "status %u", rank->status);
    else if (wait)
        hf_buffer_print(&text, "%s in %s", hf_duration_of(wait->waited_ms).text, wait->call);
    if (wait && wait->n_on) {
        char *ranks = hf_fold_numbers(wait->on, wait->n_on);
        hf_buffer_print(&text, " for rank%s %s", wait->n_on > 1 ? "s" : "", ranks);
        free(ranks);
    }
    return hf_buffer_to_text(&text);
}

int hf_command_ranks(void)
{
    Hf__Report *report = query(HF__QUERY__KIND__RANKS);
    if (hf_has_option(HF_OPTION_JSON))
        return hf_print_json(report->ranks, report->n_ranks);
    struct hf_table table = hf_table_new(">RANK NODE >PID STATE >CPU >MEMORY ?ACTIVITY");
    for (size_t i = 0; i < report->n_ranks; i++) {
        const Hf__RankInfo *rank = report->ranks[i];
        hf_table_take(&table, describe_rank(rank), HF_PLAIN);
        hf_table_add(&table, "%s", rank->node);
        hf_table_take(&table, rank->pid ? hf_format("%u", rank->pid) : hf_format("-"), HF_PLAIN);
        hf_table_add_state(&table, HF_STATE_WORD(rank_info, rank));
        hf_table_add(&table, "%s", rank->resident_bytes ? hf_duration_of(rank->cpu_ms).text : "-");
        hf_table_add(&table, "%s", rank->resident_bytes ? hf_size_of(rank->resident_bytes).text : "-");
        hf_table_take(&table, hf_describe_activity(rank), HF_PLAIN);
    }
    hf_table_print(&table);
    return 0;
}

int hf_command_groups(void)
{
    Hf__Report *report = query(HF__QUERY__KIND__GROUPS);
    if (hf_has_option(HF_OPTION_JSON))
        return hf_print_json(report->groups, report->n_groups);
    struct hf_table table = hf_table_new("ID NAME KIND STATE >SIZE >FAILED >COLLECTIVES RANKS");
    for (size_t i = 0; i < report->n_groups; i++) {
        const Hf__GroupInfo *group = report->groups[i];
        hf_table_add(&table, "%" PRIx64, group->id);
        hf_table_add(&table, "%s", *group->name ? group->name : "-");
        hf_table_add(&table, "%s", group->inter ? "inter" : "intra");
        hf_table_add_state(&table, group->revoked ? "revoked" : group->failed ? "damaged" : "whole");
        hf_table_add(&table, "%u", group->size);
        hf_table_add(&table, "%u", group->failed);
        hf_table_add(&table, "%" PRIu64, group->collectives);
        hf_table_add(&table, "%s", group->ranks);
    }
    hf_table_print(&table);
    return 0;
}

static char *describe_locks(const Hf__WindowInfo *window)
{
    enum { LOCKS_SHOWN = 4 };
    struct hf_buffer text = {0};
    for (size_t i = 0; i < HF_MIN(window->n_locks, LOCKS_SHOWN); i++) {
        const Hf__LockInfo *lock = window->locks[i];
        char *holders = hf_fold_numbers(lock->holders, lock->n_holders);
        char *waiters = hf_fold_numbers(lock->waiters, lock->n_waiters);
        hf_buffer_print(&text, "%son %u: %s by %s%s%s", i ? "; " : "", lock->target,
                        lock->exclusive ? "held" : "shared", *holders ? holders : "none",
                        *waiters ? ", awaited by " : "", waiters);
        free(holders);
        free(waiters);
    }
    if (window->n_locks > LOCKS_SHOWN)
        hf_buffer_print(&text, "; %zu more", window->n_locks - LOCKS_SHOWN);
    return hf_buffer_to_text(&text);
}

int hf_command_windows(void)
{
    Hf__Report *report = query(HF__QUERY__KIND__WINDOWS);
    if (hf_has_option(HF_OPTION_JSON))
        return hf_print_json(report->windows, report->n_windows);
    struct hf_table table = hf_table_new("ID NAME FLAVOR STATE >SIZE >MEMORY RANKS ?LOCKS");
    for (size_t i = 0; i < report->n_windows; i++) {
        const Hf__WindowInfo *window = report->windows[i];
        hf_table_add(&table, "%" PRIx64, window->id);
        hf_table_add(&table, "%s", *window->name ? window->name : "-");
        hf_table_add(&table, "%s", window->flavor);
        hf_table_add_state(&table, window->revoked ? "revoked" : "open");
        hf_table_add(&table, "%u", window->size);
        hf_table_add(&table, "%s", hf_size_of(window->bytes).text);
        hf_table_add(&table, "%s", window->ranks);
        hf_table_take(&table, describe_locks(window), HF_PLAIN);
    }
    hf_table_print(&table);
    return 0;
}

static enum hf_colour colour_of_line(const Hf__Report *report, const char *line)
{
    for (size_t i = 0; i < report->n_findings; i++)
        if (!strcmp(report->findings[i]->text, line))
            return report->findings[i]->kind == HF__FINDING__KIND__DEADLOCK ? HF_RED : HF_YELLOW;
    return line == report->explanation[0] ? HF_BOLD : HF_PLAIN;
}

int hf_command_why(void)
{
    struct hf_job job = hf_job_named(hf_arguments.operands[0]);
    Hf__Report *report = hf_job_query(job, HF__QUERY__KIND__WHY);
    if (!hf_has_option(HF_OPTION_JSON)) {
        for (size_t i = 0; i < report->n_explanation; i++)
            hf_print_line(colour_of_line(report, report->explanation[i]), "%s", report->explanation[i]);
        return 0;
    }
    printf("{\"job\": \"%" PRIx64 "\", \"findings\": ", job.info->id);
    hf_json_array(report->findings, report->n_findings);
    printf(", \"ranks\": ");
    hf_json_array(report->ranks, report->n_ranks);
    printf(", \"silent_nodes\": [");
    for (size_t i = 0; i < report->n_silent_nodes; i++) {
        fputs(i ? ", " : "", stdout);
        hf_json_text(report->silent_nodes[i]);
    }
    printf("], \"partial\": %s}\n", report->partial ? "true" : "false");
    return 0;
}
