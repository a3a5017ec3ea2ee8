/* Runs a query. A query about a job takes one survey, but `holdfast why` takes up to three: the first shows which
 * collectives ranks wait in, the second how far the other ranks have got, and the third whether a newly formed cycle of
 * waits is still there. */
#include <stdlib.h>

#include "daemon/admin/admin.h"
#include "daemon/admin/naming.h"
#include "daemon/admin/overview_query.h"
#include "daemon/admin/reports.h"

enum { TIMER_SLACK_MS = 10 };

struct query {
    struct hf_list link;
    struct hf_client *client;
    Hf__Query__Kind kind;
    uint64_t job;
    struct hf_survey *survey, *earlier;
    struct hf_contexts contexts;
    bool knows_positions, has_paused;
    struct hf_timer *pause;
};

static struct hf_list queries = HF_LIST_INIT(queries);

static void forget(struct query *query)
{
    hf_list_remove(&query->link);
    hf_timer_stop(&query->pause);
    hf_survey_free(query->survey);
    hf_survey_free(query->earlier);
    free(query->contexts.all);
    free(query);
}

/* Sends the report, and frees it. */
static void send_report(struct hf_client *client, Hf__Report *report)
{
    Hf__Reply *reply = HF_REPLY(REPORT, .report = report);
    if (protobuf_c_message_get_packed_size(&reply->base) > HF_MESSAGE_LIMIT)
        hf_client_refuse(client, "the answer would be over %d MiB", HF_MESSAGE_LIMIT / HF_MIB);
    else
        hf_client_send(client, reply);
    hf_message_free(report);
}

static void list_silent_nodes(Hf__Report *report, const struct hf_survey *survey)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    for (int i = 0; i < view->count + view->absent_count; i++)
        if (hf_map_get(&survey->silent, view->members[i]->id))
            *HF_APPEND(report->silent_nodes, report->n_silent_nodes) = hf_format("%s", view->members[i]->name);
}

static void answer(struct query *query, const struct hf_waits *waits)
{
    Hf__Report *report = HF_NEW_MESSAGE(Report, report, .partial = query->survey->partial);
    list_silent_nodes(report, query->survey);
    if (query->kind == HF__QUERY__KIND__GROUPS)
        hf_report_groups(report, waits->job, query->survey);
    else if (query->kind == HF__QUERY__KIND__WINDOWS)
        hf_report_windows(report, waits->job, query->survey);
    else
        hf_report_ranks(report, waits);
    if (query->kind == HF__QUERY__KIND__WHY)
        hf_report_why(report, waits);
    if (query->kind == HF__QUERY__KIND__STACKS)
        hf_report_stacks(report, query->survey);
    send_report(query->client, report);
}

static size_t count_cycles(const struct hf_waits *waits, bool settled_only)
{
    size_t count;
    struct hf_cycle *cycles = hf_waits_cycles(waits, settled_only, &count);
    hf_cycles_free(cycles, count);
    return count;
}

static void take_survey(void *data);

/* Schedules another survey if `holdfast why` needs one, to learn which ranks have entered a collective or to confirm a
 * new cycle of waits. Returns whether one was scheduled. */
static bool look_again(struct query *query, const struct hf_waits *waits)
{
    if (query->kind != HF__QUERY__KIND__WHY || query->has_paused)
        return false;
    if (hf_waits_note_contexts(waits, &query->contexts) && !query->knows_positions) {
        query->knows_positions = true;
        hf_timer_start(&query->pause, 0, take_survey, query);
    } else if (count_cycles(waits, false) > count_cycles(waits, true)) {
        query->has_paused = true;
        hf_timer_start(&query->pause, HF_SETTLED_MS + TIMER_SLACK_MS, take_survey, query);
    }
    return query->pause;
}

/* Returns the query's job. If the job has been forgotten meanwhile, refuses and frees the query, and returns NULL. */
static const struct hf_job *job_of(struct query *query)
{
    const struct hf_job *job = hf_job_find(query->job);
    if (!job) {
        hf_client_refuse(query->client, "there is no job %llx", (unsigned long long)query->job);
        forget(query);
    }
    return job;
}

static void on_surveyed(void *data)
{
    struct query *query = data;
    const struct hf_job *job = job_of(query);
    if (!job)
        return;
    struct hf_waits waits;
    hf_waits_draw(&waits, job, query->survey, query->has_paused ? query->earlier : NULL);
    bool done = !look_again(query, &waits);
    if (done)
        answer(query, &waits);
    hf_waits_clear(&waits);
    if (done)
        forget(query);
}

static void take_survey(void *data)
{
    struct query *query = data;
    const struct hf_job *job = job_of(query);
    if (!job)
        return;
    bool why = query->kind == HF__QUERY__KIND__WHY;
    Hf__Inquiry *inquiry = HF_MESSAGE(Inquiry, inquiry, .communicators = query->kind == HF__QUERY__KIND__GROUPS,
                                      .waits = why, .windows = why || query->kind == HF__QUERY__KIND__WINDOWS,
                                      .stacks = query->kind == HF__QUERY__KIND__STACKS,
                                      .n_contexts = query->contexts.count, .contexts = query->contexts.all);
    hf_survey_free(query->earlier);
    query->earlier = query->survey;
    query->survey = hf_survey_start(job, inquiry, query->earlier, on_surveyed, query);
}

static struct query *query_of(const struct hf_client *client)
{
    HF_LIST_EACH (query, &queries, struct query, link)
        if (query->client == client)
            return query;
    return NULL;
}

static void start_query(struct hf_client *client, const Hf__Query *request)
{
    if (query_of(client)) {
        hf_client_refuse(client, "this connection's last query has not been answered yet");
    } else if ((unsigned)request->kind > HF__QUERY__KIND__STACKS) {
        hf_client_refuse(client, "this daemon does not know that kind of query");
    } else if (!hf_daemon.cluster) {
        hf_client_refuse(client, "this daemon has not been set up yet");
    } else if (request->kind == HF__QUERY__KIND__OVERVIEW) {
        hf_overview_start(client, !request->without_finished, send_report);
    } else if (request->kind == HF__QUERY__KIND__HISTORY && !hf_daemon.is_standing) {
        hf_client_refuse(client, "only a standing cluster has a history");
    } else if (request->kind == HF__QUERY__KIND__HISTORY) {
        send_report(client, hf_report_history(client, request));
    } else if (hf_client_job(client, request->job)) {
        struct query *query = hf_allocate(sizeof *query);
        *query = (struct query){.client = client, .kind = request->kind, .job = request->job};
        hf_list_append(&queries, &query->link);
        take_survey(query);
    }
}

bool hf_admin_request(struct hf_client *client, const Hf__Request *request)
{
    if (request->body_case == HF__REQUEST__BODY_QUERY)
        start_query(client, request->query);
    else if (request->body_case == HF__REQUEST__BODY_NODE_ACTION)
        hf_admin_act(client, request->node_action);
    else if (request->body_case == HF__REQUEST__BODY_REKEY)
        hf_rekey_begin(client, request->rekey);
    else if (request->body_case == HF__REQUEST__BODY_UPGRADE)
        hf_upgrades_ask(client, request->upgrade->node);
    else
        return false;
    return true;
}

void hf_admin_client_left(const struct hf_client *client)
{
    struct query *query = query_of(client);
    if (query)
        forget(query);
    hf_overview_cancel(client);
    hf_rekey_cancel(client);
}
