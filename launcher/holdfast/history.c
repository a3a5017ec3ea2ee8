/* The history command, which lists the jobs that have ended on a standing cluster. */
#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "launcher/holdfast/json.h"
#include "launcher/holdfast/views.h"
#include "proto/cli/ranges.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

static uint64_t parse_since(const char *text)
{
    static const char *const formats[] = {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%d %T", "%Y-%m-%dT%T"};
    for (size_t i = 0; i < HF_COUNT_OF(formats); i++) {
        struct tm local = {.tm_isdst = -1};
        const char *rest = strptime(text, formats[i], &local);
        if (rest && !*rest)
            return (uint64_t)HF_MAX(mktime(&local), 0) * 1000;
    }
    char *unit;
    uint64_t ago_ms;
    double days = strtod(text, &unit);
    if (days >= 0 && days < INT32_MAX && unit != text && !strcasecmp(unit, "d"))
        ago_ms = (uint64_t)(days * DAY_MS);
    else if (!hf_duration_parse(text, 0, &ago_ms))
        hf_usage_error("--since must be a time such as 90m, 7d or 2027-01-31, not '%s'", text);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    return now_ms - HF_MIN(ago_ms, now_ms);
}

static uint32_t parse_user(const char *name)
{
    const struct passwd *user = getpwnam(name);
    if (!user && !isdigit((unsigned char)*name))
        hf_usage_error("there is no user '%s'", name);
    return user ? user->pw_uid : hf_parse_count("--user", name, 0, UINT32_MAX);
}

static void add_row(struct hf_table *table, const Hf__JobInfo *job)
{
    char ended[32];
    struct tm local;
    strftime(ended, sizeof ended, "%F %T", localtime_r(&(time_t){(time_t)(job->ended_ms / 1000)}, &local));
    hf_table_add(table, "%" PRIx64, job->id);
    hf_table_add(table, "%s", job->user);
    hf_table_add(table, "%.40s", *job->name ? job->name : "-");
    hf_table_add_state(table, hf_job_state_word(job));
    hf_table_take(table, job->outcome_case ? hf_format("%u", job->status) : hf_format("%s", ""), HF_PLAIN);
    hf_table_add(table, "%s", ended);
    hf_table_add(table, "%s", hf_duration_of(job->elapsed_ms).text);
    hf_table_add(table, "%u", job->ranks);
    hf_table_add(table, "%s", hf_duration_of(job->cpu_ms).text);
    hf_table_add(table, "%s", hf_size_of(job->peak_bytes).text);
    hf_table_take(table, hf_format("%.0u", job->failures), HF_YELLOW);
    hf_table_take(table, hf_fold_names((const char **)job->nodes, job->n_nodes), HF_PLAIN);
    hf_table_add(table, "%s", job->reason);
}

int hf_command_history(void)
{
    Hf__Query *query = HF_MESSAGE(Query, query, .kind = HF__QUERY__KIND__HISTORY,
                                  .since_ms = hf_arguments.since ? parse_since(hf_arguments.since) : 0);
    if (hf_arguments.user) {
        query->user_case = HF__QUERY__USER_UID;
        query->uid = parse_user(hf_arguments.user);
    }
    struct hf_connection *connection = hf_standing_connection();
    Hf__JobInfo **jobs = NULL;
    size_t count = 0;
    const Hf__Report *page;
    do {
        const Hf__Reply *reply = hf_connection_ask(connection, HF_REQUEST(QUERY, .query = query));
        if (reply->body_case != HF__REPLY__BODY_REPORT)
            hf_die("the daemon at %s gave an answer that this version cannot read", connection->path);
        page = reply->report;
        for (size_t i = 0; i < page->n_jobs; i++) {
            hf_job_name_user(*HF_APPEND(jobs, count) = page->jobs[i]);
            query->before_ms = page->jobs[i]->ended_ms;
            query->job = page->jobs[i]->id;
        }
    } while (page->partial && hf_arguments.since);
    if (page->partial)
        hf_warn("these are the last %zu jobs; --since gives more", count);
    for (size_t i = 0; i < count / 2; i++) {
        Hf__JobInfo *newer = jobs[i];
        jobs[i] = jobs[count - 1 - i];
        jobs[count - 1 - i] = newer;
    }
    if (hf_has_option(HF_OPTION_JSON)) {
        hf_json_array(jobs, count);
        putchar('\n');
        return 0;
    }
    struct hf_table table =
        hf_table_new("JOB USER NAME STATE >?STATUS ENDED >TIME >RANKS >CPU >MEMORY >?FAILURES NODES ?REASON");
    for (size_t i = 0; i < count; i++)
        add_row(&table, jobs[i]);
    hf_table_print(&table);
    return 0;
}
