#include "daemon/admin/overview_query.h"

#include <stdlib.h>

#include "daemon/admin/overview.h"
#include "daemon/base/background.h"

/* PATIENCE_MS is how long to wait for the coordinator's answer. It is long enough for a silent coordinator to be
 * replaced, but shorter than the timeout of the `holdfast` command. */
enum { PATIENCE_MS = 8000, LOOK_MS = 10 };

struct overview {
    struct hf_list link;
    struct hf_client *client;
    void (*send)(struct hf_client *client, Hf__Report *report);
    Hf__OverviewQuestion question;
    uint64_t asked; /* the daemon whose answer is awaited, or 0 */
    uint64_t until_ms;
    struct hf_timer *timer;
};

static struct hf_list overviews = HF_LIST_INIT(overviews);

static void forget(struct overview *overview)
{
    overview->client->awaits_answer = false;
    hf_background_end();
    hf_list_remove(&overview->link);
    hf_timer_stop(&overview->timer);
    free(overview->question.known);
    free(overview);
}

static void finish(struct overview *overview, const Hf__Report *others)
{
    Hf__Report *report = HF_NEW_MESSAGE(Report, report, );
    struct hf_client *client = overview->client;
    hf_report_overview(report, &overview->question, others);
    if (!others && hf_daemon.is_standing && !hf_replicas_are_complete(hf_jobs_replicas()))
        *HF_APPEND(report->silent_nodes, report->n_silent_nodes) = hf_format("%s", hf_coordinator()->name);
    overview->send(client, report);
    bool was_paused = client->awaits_answer;
    forget(overview);
    if (was_paused)
        hf_stream_resume(client->stream);
}

static void look(void *data)
{
    struct overview *overview = data;
    if (!hf_daemon.is_standing || hf_replicas_are_complete(hf_jobs_replicas()) ||
        hf_daemon.cluster->standing != HF_RUNNING || hf_now_ms() >= overview->until_ms) {
        finish(overview, NULL);
        return;
    }
    overview->client->awaits_answer = true;
    hf_stream_pause(overview->client->stream);
    hf_timer_start(&overview->timer, LOOK_MS, look, overview);
    if (overview->asked != hf_coordinator()->id)
        hf_cluster_send(hf_daemon_cluster(), overview->asked = hf_coordinator()->id,
                        HF_NODE_MESSAGE(OVERVIEW_QUESTION, .overview_question = &overview->question));
}

void hf_overview_start(struct hf_client *client, bool with_finished,
                       void (*send)(struct hf_client *client, Hf__Report *report))
{
    struct overview *overview = hf_allocate(sizeof *overview);
    *overview = (struct overview){
        .client = client,
        .send = send,
        .question = *HF_MESSAGE(OverviewQuestion, overview_question, .number = hf_random_id(), .uid = client->user->uid,
                                .reads_all = hf_client_may_access_all(client), .with_finished = with_finished),
        .until_ms = hf_now_ms() + PATIENCE_MS};
    HF_MAP_EACH (job, hf_jobs_all(), const struct hf_job)
        if (!job->replica->catching_up)
            *HF_APPEND(overview->question.known, overview->question.n_known) = job->id;
    hf_background_begin();
    hf_list_append(&overviews, &overview->link);
    look(overview);
}

void hf_overview_cancel(const struct hf_client *client)
{
    HF_LIST_EACH (overview, &overviews, struct overview, link)
        if (overview->client == client)
            forget(overview);
}

void hf_overview_answer(uint64_t asker, const Hf__OverviewQuestion *question)
{
    Hf__OverviewAnswer *answer = HF_MESSAGE(OverviewAnswer, overview_answer, .number = question->number);
    if (hf_replicas_are_complete(hf_jobs_replicas()))
        hf_report_other_jobs(answer->report = HF_NEW_MESSAGE(Report, report, ), question);
    hf_cluster_send(hf_daemon_cluster(), asker, HF_NODE_MESSAGE(OVERVIEW_ANSWER, .overview_answer = answer));
    hf_message_free(answer->report);
}

void hf_overview_receive(const Hf__OverviewAnswer *answer)
{
    HF_LIST_EACH (overview, &overviews, struct overview, link) {
        if (overview->question.number != answer->number)
            continue;
        overview->asked = 0;
        if (answer->report)
            finish(overview, answer->report);
        return;
    }
}
