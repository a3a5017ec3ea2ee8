#include "daemon/record/record.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/coordinator/job_requests.h"
#include "daemon/coordinator/names.h"
#include "daemon/coordinator/order.h"
#include "daemon/protocol/agreement.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/inject.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/record/connected.h"
#include "daemon/record/history.h"
#include "daemon/record/outcome.h"
#include "daemon/record/policy.h"
#include "daemon/record/restart.h"
#include "daemon/record/world.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/sink.h"
#include "daemon/stdio/transcript.h"
#include "proto/base/crash_point.h"

struct hf_job *hf_record_create(uint64_t id, uint64_t origin, const Hf__JobFact *fact)
{
    const Hf__JobCreated *created = fact->created;
    struct hf_job *job = hf_allocate(sizeof *job);
    *job = (struct hf_job){.id = id,
                           .spec = hf_message_copy(created->spec),
                           .owner = hf_message_copy(created->owner),
                           .number = created->number,
                           .started_ms = fact->time_ms,
                           .sink_node = origin};
    memcpy(job->secret, created->secret.data, HF_MIN(created->secret.len, sizeof job->secret));
    hf_list_init(&job->worlds);
    hf_list_init(&job->injections);
    hf_list_init(&job->entrusted);
    hf_input_begin(job);
    hf_history_begin(job, fact->view);
    hf_order_begin(job, origin);
    job->world = hf_world_add(job, created->launch, NULL);
    job->name = *job->spec->name ? job->spec->name : basename(job->world->apps[0]->argv[0]);
    job->confirmed_procs = job->proc_count;
    hf_ranks_launch(job, 0);
    /* Only a daemon that was absent has ranks of a job from before its first view. */
    job->catching_up &= !job->rank_count && origin != hf_daemon.self->id;
    if (!job->catching_up)
        hf_injections_arm(job);
    return job;
}

void hf_record_free(struct hf_job *job)
{
    hf_timer_stop(&job->sink_timer);
    hf_agreements_forget_job(hf_daemon.cluster, job->id);
    hf_transcript_free(job);
    hf_names_drop(job);
    hf_job_requests_free(job);
    hf_order_free(job);
    hf_worlds_free(job);
    while (job->event_count)
        hf_message_free(job->events[--job->event_count]);
    free(job->events);
    free(job->ranks);
    hf_procs_clear(&job->met);
    hf_buffer_clear(&job->kept_input);
    hf_map_clear(&job->revokes);
    hf_message_free(job->spec);
    hf_message_free(job->owner);
    free(job);
}

void hf_record_view_changed(struct hf_job *job)
{
    for (uint32_t id = 0; id < job->proc_count && !job->catching_up; id++) {
        const Hf__Member *node = job->procs[id]->placement->node;
        if (!job->procs[id]->node_lost && !hf_view_has(hf_daemon.cluster->view, node->id))
            hf_record_node_lost(job, node, hf_cluster_verdict_on(hf_daemon.cluster, node->id));
    }
}

void hf_record_decided(struct hf_job *job, const Hf__Vote *decision)
{
    /* A decision may overtake the verdicts that it reports. */
    for (size_t i = 0; i < decision->tally->n_failed; i++)
        if (hf_job_proc(job, decision->tally->failed[i]))
            hf_policy_lose(job, job->procs[decision->tally->failed[i]]);
    if (decision->tally->n_departed && job->spec->policy != HF__POLICY__POLICY_CONTINUE)
        hf_outcome_missed(job, hf_job_proc(job, decision->tally->departed[0]), NULL);
    if (!job->ending)
        hf_notify_all(job, HF_NOTICE(DECIDED, .decided = (Hf__Vote *)decision), &HF_RUNS_OF(decision));
}

static uint64_t hash_of(const Hf__Revoke *revoke)
{
    const uint64_t odd = 0x9e3779b97f4a7c15u;
    uint64_t hash = ((revoke->context + 1) * odd + revoke->first_collective) * odd;
    for (size_t i = 0; i < revoke->n_spared_runs; i++)
        hash = (hash + revoke->spared_runs[i]) * odd;
    return revoke->collectives_only ? hash : revoke->context;
}

void hf_job_revoke(struct hf_job *job, const Hf__Revoke *revoke)
{
    if (hf_map_get(&job->revokes, hash_of(revoke)) || hf_map_get(&job->revokes, revoke->context))
        return;
    hf_map_put(&job->revokes, hash_of(revoke), job);
    hf_job_publish(job->id, HF_JOB_FACT(REVOKE, .revoke = (Hf__Revoke *)revoke));
    HF_CRASH_POINT("revoke.published");
}

static void on_signal(struct hf_job *job, int number)
{
    if (number == SIGSTOP || number == SIGTSTP || number == SIGCONT)
        job->stopped = number != SIGCONT;
    /* The ranks of a paused node stay stopped until the network is back. */
    if (number != SIGCONT || hf_daemon.cluster->standing == HF_RUNNING)
        hf_ranks_signal(job, number);
}

static void apply_while_running(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact)
{
    struct hf_proc *proc;
    switch (fact->body_case) {
    case HF__JOB_FACT__BODY_USES_MPI:
        if (!job->uses_mpi)
            hf_policy_mpi_used(job);
        break;
    case HF__JOB_FACT__BODY_FINALIZED:
        if ((proc = hf_job_proc(job, fact->finalized->proc)))
            hf_finalize_apply(proc, fact->finalized->how);
        break;
    case HF__JOB_FACT__BODY_LOST:
        if ((proc = hf_job_proc(job, fact->lost->proc)))
            hf_policy_proc_lost(job, proc, fact->lost->cause);
        break;
    case HF__JOB_FACT__BODY_EXITED:
        if ((proc = hf_job_proc(job, fact->exited->proc)))
            hf_policy_proc_exited(job, proc, fact->exited);
        break;
    case HF__JOB_FACT__BODY_DRAINED:
        hf_policy_node_drained(job, origin);
        break;
    case HF__JOB_FACT__BODY_ENDING:
        hf_record_end(job, fact->ending);
        break;
    case HF__JOB_FACT__BODY_SIGNAL:
        on_signal(job, (int)fact->signal);
        break;
    case HF__JOB_FACT__BODY_PROC_SIGNAL:
        if ((proc = hf_job_proc(job, fact->proc_signal->proc)) && proc->local && !proc->local->exited)
            hf_rank_signal(proc->local, (int)fact->proc_signal->number);
        break;
    case HF__JOB_FACT__BODY_REVOKE:
        hf_map_put(&job->revokes, hash_of(fact->revoke), job);
        if (!job->ending)
            hf_notify_all(job, HF_NOTICE(REVOKED, .revoked = fact->revoke), &HF_RUNS_OF(fact->revoke));
        HF_CRASH_POINT("revoke.posted");
        hf_connected_revoke(job, fact->revoke);
        break;
    case HF__JOB_FACT__BODY_ABORTED:
        if ((proc = hf_job_proc(job, fact->aborted->proc)))
            hf_policy_proc_aborted(job, proc, fact->aborted);
        break;
    case HF__JOB_FACT__BODY_MISSED:
        hf_outcome_missed(job, hf_job_proc(job, fact->missed->proc), hf_job_proc(job, fact->missed->waiter));
        break;
    case HF__JOB_FACT__BODY_DISCONNECTED:
        if ((proc = hf_job_proc(job, fact->disconnected)))
            proc->original->world->disconnected = true;
        break;
    case HF__JOB_FACT__BODY_SHUTTING_DOWN:
        job->node_is_stopping = true;
        hf_shutdown_note(origin);
        break;
    case HF__JOB_FACT__BODY_INPUT:
        hf_input_keep(job, origin, fact->input);
        break;
    case HF__JOB_FACT__BODY_MET:
        hf_connected_note_met(job, fact->met);
        break;
    case HF__JOB_FACT__BODY_HELD:
        hf_checkpoints_held(job, origin, fact->held);
        break;
    case HF__JOB_FACT__BODY_WARNING:
        hf_outcome_warn(job, fact->warning);
        break;
    case HF__JOB_FACT__BODY_ARRIVED:
        if ((proc = hf_job_proc(job, fact->arrived->proc)))
            hf_job_requests_arrived(proc, fact->arrived->cause);
        break;
    default:
        break;
    }
}

void hf_record_apply(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact)
{
    if (fact->body_case == HF__JOB_FACT__BODY_ATTACHED)
        hf_sink_moved(job, fact->attached);
    else if (fact->body_case == HF__JOB_FACT__BODY_TRANSCRIPT)
        hf_transcript_apply(job, origin, fact->transcript);
    else if (fact->body_case == HF__JOB_FACT__BODY_JOB_REQUEST)
        hf_job_requests_add(job, fact->job_request);
    else if (fact->body_case == HF__JOB_FACT__BODY_RESTARTING)
        hf_restart_follow(job, fact->restarting);
    else if (!hf_order_apply(job, origin, fact) && !job->finished)
        apply_while_running(job, origin, fact);
}
