#include "daemon/ranks/requests.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/protocol/agreement.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/death_futex.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/held_ends.h"
#include "daemon/ranks/inspector.h"
#include "daemon/ranks/limits.h"
#include "daemon/ranks/look_up.h"
#include "daemon/ranks/other_jobs.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/ranks/snapshots.h"
#include "daemon/ranks/votes.h"
#include "daemon/ranks/welcome.h"
#include "daemon/ranks/window.h"
#include "daemon/record/requests.h"
#include "daemon/stdio/output.h"
#include "daemon/stdio/sink.h"
#include "proto/base/crash_point.h"
#include "proto/wire/location.h"

static void on_started(struct hf_rank *rank, const Hf__Started *started)
{
    if (rank->started)
        return;
    rank->started = true;
    rank->port = (uint16_t)started->port;
    hf_rank_watch_death(rank);
    hf_data_links_answer_askers(rank);
}

static void on_abort(struct hf_rank *rank, const Hf__Abort *abort)
{
    /* An aborted job must not exit with status 0, so 0 becomes 1. */
    uint32_t status = (uint32_t)abort->code & 0xff;
    Hf__Aborted *aborted = HF_MESSAGE(Aborted, aborted, .status = status ? status : 1, .reason = abort->reason);
    rank->aborted = true;
    hf_held_ends_publish(rank->job, HF_JOB_FACT(ABORTED, HF_GROUP_OF_ONE(rank->id), .aborted = aborted), true);
    if (hf_shutdown_is_under_way())
        hf_rank_signal(rank, SIGKILL);
}

static void on_missed(struct hf_rank *rank, struct hf_proc other)
{
    /* One of the rank's calls failed because it waited for `other`, which had finalized. Report that only if no process
     * of the job has died, since such failures are normal after a death. */
    if (!other.state->missed && !rank->job->record->has_first_lost)
        hf_job_publish(rank->job, HF_JOB_FACT(MISSED_BY, HF_GROUP_OF_ONE(other.id), .missed_by = rank->id));
}

static void on_disconnected(struct hf_rank *rank)
{
    if (!rank->disconnected && !hf_proc_original(hf_rank_proc(rank)).world->disconnected)
        hf_job_publish(rank->job, HF_JOB_FACT(DISCONNECTED, HF_GROUP_OF_ONE(rank->id), .disconnected = HF_EMPTY));
    rank->disconnected = true;
}

static void on_network_note(struct hf_rank *rank, Hf__NetworkNote *note)
{
    if (note->is_fallback ? !rank->job->record->reported_fallback : rank->job->spec->verbosity)
        hf_job_publish(rank->job, HF_JOB_FACT(NETWORK, HF_GROUP_OF_ONE(rank->id), .network = note));
}

static void on_crash(struct hf_rank *rank, Hf__Crash *crash)
{
    if (!rank->has_crashed && strlen(crash->cause) + strlen(crash->stack) < 2 * HF_CRASH_TEXT_BYTES)
        hf_job_publish(rank->job, HF_JOB_FACT(CRASH, HF_GROUP_OF_ONE(rank->id), .crash = crash));
    rank->has_crashed = true;
}

static void on_profile(struct hf_rank *rank, ProtobufCBinaryData profile)
{
    if (!rank->has_sent_profile && rank->job->spec->profile && profile.len <= HF_PROFILE_BYTES)
        hf_output_add_profile(rank->job, rank->id, profile);
    rank->has_sent_profile = true;
}

static void on_contribution(struct hf_rank *rank, const Hf__Vote *vote)
{
    if (!vote->tally || !hf_connected_runs_valid(rank->job, HF_RUNS_OF(vote)) ||
        !hf_runs_contain(HF_RUNS_OF(vote), rank->id))
        hf_rank_kill(rank, "it sent a malformed contribution to an agreement");
    else if (!hf_vote_is_late(hf_mailbox_of(rank), vote) && !hf_other_jobs_contribute(rank, vote))
        hf_agreements_contribute(hf_daemon.cluster, rank->job->id, rank->id, vote);
}

static void on_output_shared(struct hf_rank *rank, int fd)
{
    if (fd >= 0 && hf_proc_is_singleton(hf_rank_proc(rank)) && !rank->job->shared_output)
        rank->job->shared_output = fd;
    else if (fd >= 0)
        close(fd);
}

static void on_revoke(struct hf_rank *rank, Hf__Revoke *revoke)
{
    if (!hf_connected_runs_valid(rank->job, HF_RUNS_OF(revoke))) {
        hf_rank_kill(rank, "it sent a malformed revoke");
        return;
    }
    hf_job_publish(rank->job, HF_JOB_FACT(REVOKE, .revoke = revoke));
    HF_CRASH_POINT("revoke.published");
}

/* Whether this job request was already published or decided. Several ranks on a node may send the same request, with
 * the same id, and the daemon must publish it only once. */
static bool is_repeat(const struct hf_rank *rank, uint64_t id)
{
    const struct hf_job *job = rank->job;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        if (job->ranks[mailbox]->last_requested == id)
            return true;
    return id == rank->last_answered || hf_request_was_decided(job->record, id);
}

static void on_job_request(struct hf_rank *rank, Hf__JobRequest *request)
{
    if (request->proc != rank->id || !request->id || !hf_request_is_well_formed(rank->job->record, request)) {
        hf_rank_kill(rank, "it sent its daemon a malformed request");
    } else if (!is_repeat(rank, request->id)) {
        rank->last_requested = request->id;
        hf_job_publish(rank->job, HF_JOB_FACT(JOB_REQUEST, .job_request = request));
        HF_CRASH_POINT("request.published");
    }
}

static enum hf_request_cost cost_of(const Hf__RankRequest *request)
{
    switch (request->body_case) {
    case HF__RANK_REQUEST__BODY_ABORT:
    case HF__RANK_REQUEST__BODY_REVOKE:
    case HF__RANK_REQUEST__BODY_JOB_REQUEST:
    case HF__RANK_REQUEST__BODY_MEET:
    case HF__RANK_REQUEST__BODY_MISSED:
    case HF__RANK_REQUEST__BODY_NETWORK:
        return HF_COSTS_A_FACT;
    case HF__RANK_REQUEST__BODY_CONTRIBUTE:
        return request->contribute->is_settled ? HF_COSTS_A_MESSAGE : HF_COSTS_NOTHING;
    case HF__RANK_REQUEST__BODY_PROGRESS:
    case HF__RANK_REQUEST__BODY_REJOIN:
    case HF__RANK_REQUEST__BODY_LOCATE:
    case HF__RANK_REQUEST__BODY_LOOK_UP:
    case HF__RANK_REQUEST__BODY_LINK_TROUBLE:
    case HF__RANK_REQUEST__BODY_CHECKPOINT:
        return HF_COSTS_A_MESSAGE;
    default:
        return HF_COSTS_NOTHING;
    }
}

void hf_rank_serve(void *owner, const void *message)
{
    struct hf_rank *rank = owner;
    struct hf_job *job = rank->job;
    const Hf__RankRequest *request = message;
    struct hf_proc other;
    if (rank->gone || !hf_limits_admit(rank, request, cost_of(request)))
        return;
    switch (request->body_case) {
    case HF__RANK_REQUEST__BODY_STARTED:
        on_started(rank, request->started);
        break;
    case HF__RANK_REQUEST__BODY_LISTENING:
        rank->port = (uint16_t)request->listening;
        hf_data_links_answer_askers(rank);
        break;
    case HF__RANK_REQUEST__BODY_FINALIZE:
        hf_finalize_request(rank, request->finalize);
        break;
    case HF__RANK_REQUEST__BODY_MISSED:
        if ((other = hf_job_proc(job, request->missed->proc)).count)
            on_missed(rank, other);
        break;
    case HF__RANK_REQUEST__BODY_DISCONNECTED:
        on_disconnected(rank);
        break;
    case HF__RANK_REQUEST__BODY_ABORT:
        on_abort(rank, request->abort);
        break;
    case HF__RANK_REQUEST__BODY_NETWORK:
        on_network_note(rank, request->network);
        break;
    case HF__RANK_REQUEST__BODY_CRASH:
        on_crash(rank, request->crash);
        break;
    case HF__RANK_REQUEST__BODY_PROFILE:
        on_profile(rank, request->profile);
        break;
    case HF__RANK_REQUEST__BODY_PROGRESS:
        request->progress->source = rank->id;
        hf_sink_tell_progress(job, request->progress);
        break;
    case HF__RANK_REQUEST__BODY_ROOM:
        hf_mailbox_flush(rank);
        break;
    case HF__RANK_REQUEST__BODY_LOCATE:
        if ((other = hf_connected_resolve(job, request->locate->proc)).count)
            hf_data_links_locate(rank, other);
        break;
    case HF__RANK_REQUEST__BODY_WATCH:
        if ((other = hf_job_proc(job, request->watch->proc)).count)
            hf_rank_watch(rank, other);
        break;
    case HF__RANK_REQUEST__BODY_ENTRUST:
        hf_data_links_keep(rank, hf_connected_resolve(job, request->entrust->proc), hf_stream_take_fd(rank->stream));
        break;
    case HF__RANK_REQUEST__BODY_LINK_TROUBLE:
        if ((other = hf_connected_resolve(job, request->link_trouble->proc)).count)
            hf_data_links_report(rank, other, request->link_trouble->cause);
        break;
    case HF__RANK_REQUEST__BODY_REVOKE:
        on_revoke(rank, request->revoke);
        break;
    case HF__RANK_REQUEST__BODY_MEET:
        hf_other_jobs_meet(rank, request->meet);
        break;
    case HF__RANK_REQUEST__BODY_CONTRIBUTE:
        on_contribution(rank, request->contribute);
        break;
    case HF__RANK_REQUEST__BODY_JOB_REQUEST:
        on_job_request(rank, request->job_request);
        break;
    case HF__RANK_REQUEST__BODY_GET_PROC_MAP:
        hf_welcome_send_proc_map(rank, request->get_proc_map->proc);
        break;
    case HF__RANK_REQUEST__BODY_LOOK_UP:
        hf_look_up_start(rank, request->look_up);
        break;
    case HF__RANK_REQUEST__BODY_CHECKPOINT:
        if (!hf_checkpoints_serve(job, rank->id, rank->stream, request->checkpoint))
            hf_rank_kill(rank, "it sent a malformed part of a checkpoint");
        break;
    case HF__RANK_REQUEST__BODY_SNAPSHOT_REPORT:
        hf_snapshots_take_report(rank, request->snapshot_report);
        break;
    case HF__RANK_REQUEST__BODY_REJOIN:
        hf_inspector_close(rank);
        hf_welcome_send(rank, hf_inspector_open(rank));
        break;
    case HF__RANK_REQUEST__BODY_SHARE_OUTPUT:
        on_output_shared(rank, hf_stream_take_fd(rank->stream));
        break;
    case HF__RANK_REQUEST__BODY_WINDOW_OPEN:
        hf_window_open(rank, request->window_open);
        break;
    case HF__RANK_REQUEST__BODY_WINDOW_CLOSE:
        hf_window_close(rank, request->window_close);
        break;
    default:
        break;
    }
}
