#include "daemon/main/crossings.h"

#include "daemon/job/gateway.h"
#include "daemon/main/jobs.h"
#include "daemon/ranks/farewells.h"
#include "daemon/ranks/other_jobs.h"

/* The message is about the job in which its exchange began, which may be either. */
static void take_message(struct hf_job *host, const Hf__Crossing *crossing)
{
    struct hf_job *job = crossing->message->job == host->id ? host : hf_job_numbered(crossing->number);
    if (job && job->id == crossing->message->job)
        hf_jobs_receive_about_links(job, crossing->from, crossing->message);
}

void hf_crossing_receive(const Hf__Crossing *crossing)
{
    if (crossing->is_outbound) {
        hf_gateway_send(crossing);
        return;
    }
    /* A daemon that has just joined can get a mirror before it has its own job. */
    struct hf_job *host = hf_mirrors_host();
    switch (crossing->body_case) {
    case HF__CROSSING__BODY_RECORD:
        hf_mirror_update(crossing->number, crossing->record, hf_other_jobs_tell_fates);
        break;
    case HF__CROSSING__BODY_ABSENT:
        hf_mirrors_note_absent(crossing->number);
        break;
    case HF__CROSSING__BODY_ENDED:
        hf_mirrors_note_absent(crossing->number);
        hf_mirror_end(crossing->number, hf_other_jobs_tell_fates);
        if (host)
            hf_farewells_view_changed(host);
        break;
    case HF__CROSSING__BODY_MESSAGE:
        if (host)
            take_message(host, crossing);
        break;
    case HF__CROSSING__BODY_REVOKE:
        if (host)
            hf_other_jobs_take_revoke(host, crossing->revoke);
        break;
    case HF__CROSSING__BODY_VOTE:
        hf_other_jobs_take_vote(crossing->voter, crossing->vote);
        break;
    case HF__CROSSING__BODY_DECISION:
        hf_other_jobs_take_decision(crossing->number, crossing->decision);
        break;
    default:
        break;
    }
}

void hf_crossings_view_changed(void)
{
    const struct hf_job *host = hf_mirrors_host();
    if (host && !hf_view_has(hf_daemon.cluster->view, host->record->gateway))
        hf_mirrors_end_all(hf_other_jobs_tell_fates);
    hf_gateway_view_changed();
}
