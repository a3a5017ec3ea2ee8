/* The answer to `holdfast history`, from this daemon's own copy of the job database. */
#include "daemon/admin/admin.h"
#include "daemon/admin/job_info.h"
#include "daemon/database/entries.h"

enum { PAGE_JOBS = 1000 };

struct page {
    const struct hf_client *client;
    Hf__Report *report;
    uint64_t since_ms;
};

static void add(void *data, Hf__Entry *entry)
{
    struct page *page = data;
    if (entry->info->ended_ms >= page->since_ms)
        *HF_APPEND(page->report->jobs, page->report->n_jobs) = hf_job_info_copy(
            entry->info, hf_client_may_access_all(page->client) || page->client->user->uid == entry->info->uid);
    hf_message_free(entry);
}

Hf__Report *hf_report_history(const struct hf_client *client, const Hf__Query *query)
{
    struct page page = {client, HF_NEW_MESSAGE(Report, report, ), query->since_ms};
    Hf__HistoryPlace *place = HF_MESSAGE(HistoryPlace, history_place, .id = query->job,
                                         .ended_ms = query->before_ms ? query->before_ms : UINT64_MAX);
    hf_history_read(place, true, query->user_case ? (int64_t)query->uid : HF_ANY_USER, PAGE_JOBS, add, &page);
    page.report->partial = page.report->n_jobs == PAGE_JOBS;
    return page.report;
}
