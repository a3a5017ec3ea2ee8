/* The table of jobs, and the routing of events to them. */
#include "daemon/record/jobs.h"

#include <signal.h>
#include <stdlib.h>

#include "daemon/admin/hangs.h"
#include "daemon/checkpoint/checkpoint.h"
#include "daemon/control/control.h"
#include "daemon/coordinator/handover.h"
#include "daemon/coordinator/order.h"
#include "daemon/coordinator/submission.h"
#include "daemon/protocol/broadcast.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/limits.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/ranks.h"
#include "daemon/record/connected.h"
#include "daemon/record/events.h"
#include "daemon/record/history.h"
#include "daemon/record/journal.h"
#include "daemon/record/record.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "daemon/stdio/sink.h"
#include "daemon/stdio/transcript.h"
#include "proto/base/crash_point.h"

enum {
    /* Finished jobs are forgotten, oldest first, beyond either of these. */
    KEPT_JOB_LIMIT = 500,
    KEPT_BYTE_LIMIT = 32 * HF_MIB,
    /* A message that has waited this many node timeouts is for a job that has been forgotten. */
    EARLY_TIMEOUTS = 10,
};

/* A message that overtook its job's first fact, or came before this daemon had caught up with the job. */
struct early_message {
    struct hf_list link;
    uint64_t from, waited_ms;
    Hf__JobMessage *message;
};

static struct hf_map jobs, jobs_by_number;
static struct hf_list unfinished = HF_LIST_INIT(unfinished), kept = HF_LIST_INIT(kept);
static size_t kept_count, kept_bytes;
static struct hf_list early_messages = HF_LIST_INIT(early_messages);
static void (*job_listener)(struct hf_job *job);

struct hf_job *hf_job_find(uint64_t id)
{
    return hf_map_get(&jobs, id);
}

struct hf_job *hf_job_numbered(uint32_t number)
{
    return number ? hf_map_get(&jobs_by_number, number) : NULL;
}

const struct hf_map *hf_jobs_all(void)
{
    return &jobs;
}

struct hf_list *hf_jobs_unfinished(void)
{
    return &unfinished;
}

bool hf_is_coordinator(void)
{
    return hf_daemon.cluster->view->members[0]->id == hf_daemon.self->id;
}

struct hf_proc *hf_job_rank(const struct hf_job *job, uint32_t rank)
{
    struct hf_proc *proc = rank < job->world->size ? job->procs[job->world->first + rank] : NULL;
    while (proc && proc->successor)
        proc = proc->successor;
    return proc;
}

void hf_jobs_listen(void (*listener)(struct hf_job *job))
{
    job_listener = listener;
}

static uint64_t granted_commit(const Hf__Decision *decision)
{
    return decision && decision->answer && decision->answer->version ? decision->job_request : 0;
}

/* The id of the checkpoint's commit that the fact belongs to, and is forgotten with, or 0. */
static uint64_t commit_of(const struct hf_job *job, const Hf__JobFact *fact)
{
    switch (fact->body_case) {
    case HF__JOB_FACT__BODY_JOB_REQUEST:
        return fact->job_request->body_case == HF__JOB_REQUEST__BODY_COMMIT ? fact->job_request->id : 0;
    case HF__JOB_FACT__BODY_DECISION:
        return granted_commit(fact->decision);
    case HF__JOB_FACT__BODY_ACK_ROUND:
    case HF__JOB_FACT__BODY_CONFIRMED:
        return granted_commit(hf_order_unconfirmed(job));
    case HF__JOB_FACT__BODY_HELD:
        return fact->held->id;
    default:
        return 0;
    }
}

void hf_job_publish(uint64_t id, Hf__JobFact *fact)
{
    const struct hf_job *job = hf_job_find(id);
    if (job && job->catching_up)
        return;
    fact->time_ms = hf_wall_clock_us() / 1000;
    fact->view = hf_daemon.cluster->view->number;
    Hf__JobFact__BodyCase kind = fact->body_case;
    hf_broadcast_publish(hf_daemon_cluster(),
                         HF_MESSAGE(Fact, fact, .topic = id, .body_case = HF__FACT__BODY_JOB, .job = fact,
                                    .expendable = kind == HF__JOB_FACT__BODY_TRANSCRIPT || id == HF_EVENTS_TOPIC,
                                    .last = kind == HF__JOB_FACT__BODY_FORGOTTEN,
                                    .handle = job ? commit_of(job, fact) : 0));
}

void hf_job_send(const struct hf_job *job, uint64_t node, Hf__JobMessage *message)
{
    message->job = job->id;
    if (!job->catching_up)
        hf_cluster_send(hf_daemon_cluster(), node, HF_NODE_MESSAGE(JOB, .job = message));
}

void hf_job_end(const struct hf_job *job, uint32_t status, const char *reason, int signal_number)
{
    Hf__JobEnding *ending = HF_MESSAGE(JobEnding, job_ending, .status = status, .reason = (char *)reason,
                                       .signal = (uint32_t)signal_number);
    hf_job_publish(job->id, HF_JOB_FACT(ENDING, .ending = ending));
}

static void stop_keeping(struct hf_job *job)
{
    if (job->finished && !hf_list_empty(&job->link)) {
        kept_count--;
        kept_bytes -= job->kept_bytes;
    }
    hf_list_remove(&job->link);
}

static void have_forgotten(struct hf_job *job)
{
    stop_keeping(job);
    hf_job_publish(job->id, HF_JOB_FACT(FORGOTTEN, .forgotten = HF_EMPTY));
}

/* Old output goes first, so that no job's output costs another its record. */
static void shed_output(void)
{
    HF_LIST_EACH (job, &kept, struct hf_job, link) {
        if (kept_bytes <= KEPT_BYTE_LIMIT || job->link.next == &kept)
            break;
        hf_transcript_shed(job);
        kept_bytes -= job->kept_bytes;
        kept_bytes += job->kept_bytes = hf_broadcast_bytes(hf_daemon.cluster, job->id);
    }
}

static void forget_surplus(void)
{
    shed_output();
    if (!hf_daemon.is_standing || !hf_is_coordinator())
        return;
    HF_LIST_EACH (job, &kept, struct hf_job, link) {
        if (kept_count == 1 || (kept_count <= KEPT_JOB_LIMIT && kept_bytes <= KEPT_BYTE_LIMIT))
            break;
        have_forgotten(job);
    }
}

static void forget_for_memory(void)
{
    HF_LIST_EACH (job, &kept, struct hf_job, link)
        if (hf_limits_must_forget(job))
            have_forgotten(job);
}

static void drop_early(struct early_message *early)
{
    hf_list_remove(&early->link);
    hf_message_free(early->message);
    free(early);
}

static void deliver_early(const struct hf_job *job)
{
    HF_LIST_EACH (early, &early_messages, struct early_message, link) {
        if (early->message->job == job->id && !job->catching_up) {
            hf_jobs_receive(early->from, early->message);
            drop_early(early);
        }
    }
}

static void announce(struct hf_job *job)
{
    if (job_listener)
        job_listener(job);
}

static void finish_if_drained(struct hf_job *job)
{
    if (job->finished || job->undrained_count || (job->restarting && !job->ending))
        return;
    hf_journal_ended(job);
    hf_hangs_stop(job);
    job->finished = true;
    job->catching_up = false;
    job->ended_ms = HF_MAX(hf_history_now_ms(), job->started_ms);
    hf_ranks_release(job);
    hf_list_remove(&job->link);
    hf_list_append(&kept, &job->link);
    kept_count++;
    kept_bytes += job->kept_bytes = hf_broadcast_bytes(hf_daemon.cluster, job->id);
    HF_CRASH_POINT("job.finished");
    hf_sink_finished(job);
    hf_clients_job_finished(job);
    announce(job);
    forget_surplus();
}

static void heed_view(struct hf_job *job)
{
    hf_record_view_changed(job);
    hf_history_record(job);
    if (job->catching_up)
        return;
    hf_sink_view_changed(job);
    hf_checkpoints_view_changed(job);
    deliver_early(job);
}

static void create(uint64_t id, uint64_t origin, const Hf__JobFact *fact)
{
    struct hf_job *job = hf_record_create(id, origin, fact);
    hf_map_put(&jobs, id, job);
    hf_map_put(&jobs_by_number, job->number, job);
    hf_list_append(&unfinished, &job->link);
    HF_CRASH_POINT("job.recorded");
    hf_journal_launched(job, 0);
    hf_hangs_start(job);
    hf_submissions_job_appeared(job);
    hf_clients_job_appeared(job);
    announce(job);
    heed_view(job);
}

static void forget(struct hf_job *job)
{
    /* Only a daemon that joined while the others were forgetting it can have part of a record. */
    if (!job->finished)
        hf_ranks_release(job);
    hf_hangs_stop(job);
    stop_keeping(job);
    hf_map_remove(&jobs, job->id);
    if (hf_job_numbered(job->number) == job)
        hf_map_remove(&jobs_by_number, job->number);
    hf_record_free(job);
}

static void apply(uint64_t id, uint64_t origin, const Hf__JobFact *fact)
{
    if (fact->body_case == HF__JOB_FACT__BODY_EVENT)
        hf_events_apply(fact->event);
    if (fact->body_case == HF__JOB_FACT__BODY_CREATED && !hf_job_find(id))
        create(id, origin, fact);
    struct hf_job *job = hf_job_find(id);
    if (!job)
        return;
    if (fact->body_case == HF__JOB_FACT__BODY_FORGOTTEN) {
        forget(job);
        return;
    }
    if (hf_history_apply(job, fact))
        heed_view(job);
    hf_journal_fact(job, fact);
    hf_record_apply(job, origin, fact);
    hf_hangs_apply(job, fact);
    finish_if_drained(job);
    hf_order_advance(job);
}

void hf_jobs_apply(uint64_t id, uint64_t origin, const Hf__JobFact *fact)
{
    hf_history_set_time(fact->time_ms);
    apply(id, origin, fact);
    hf_history_set_time(0);
}

void hf_jobs_receive(uint64_t from, const Hf__JobMessage *message)
{
    if (hf_submissions_receive(message) || hf_handover_receive(message))
        return;
    struct hf_job *job = hf_job_find(message->job);
    if (!job || job->catching_up) {
        struct early_message *early = hf_allocate(sizeof *early);
        *early = (struct early_message){.from = from, .message = hf_message_copy(message)};
        hf_list_append(&early_messages, &early->link);
        return;
    }
    switch (message->body_case) {
    case HF__JOB_MESSAGE__BODY_OUTPUT:
        hf_sink_send(job, HF_REPLY(OUTPUT, .output = message->output));
        break;
    case HF__JOB_MESSAGE__BODY_OUTPUT_TAKEN:
        hf_output_taken(job, message->output_taken->sequence);
        break;
    case HF__JOB_MESSAGE__BODY_INPUT:
        hf_input_receive(job, message->input);
        break;
    case HF__JOB_MESSAGE__BODY_INPUT_WANTED:
        hf_input_ask_client(job, message->input_wanted);
        break;
    case HF__JOB_MESSAGE__BODY_LOCATE:
        hf_data_links_locate_for(job, message->locate);
        break;
    case HF__JOB_MESSAGE__BODY_LOCATED:
        hf_data_links_located(job, from, message->located);
        break;
    case HF__JOB_MESSAGE__BODY_DISPUTE:
        hf_data_links_dispute(job, message->dispute);
        break;
    case HF__JOB_MESSAGE__BODY_PART:
        hf_checkpoints_receive(job, from, message->part);
        break;
    case HF__JOB_MESSAGE__BODY_PMIX:
        hf_pmix_receive(job, message->pmix);
        break;
    case HF__JOB_MESSAGE__BODY_LONG_WAIT:
    case HF__JOB_MESSAGE__BODY_HUNG:
        hf_hangs_receive(job, message);
        break;
    case HF__JOB_MESSAGE__BODY_PRESENT:
        hf_order_present(job, from, message->present);
        break;
    default:
        break;
    }
}

void hf_jobs_decided(uint64_t id, const Hf__Vote *decision)
{
    struct hf_job *job = hf_job_find(id);
    if (id == HF_CONNECTED_TOPIC)
        hf_connected_decided(decision);
    else if (job && !job->finished)
        hf_record_decided(job, decision);
}

uint64_t hf_jobs_find_proc(uint64_t id, uint32_t proc_id, enum hf_fate *fate)
{
    if (id == HF_CONNECTED_TOPIC)
        return hf_connected_find_proc(proc_id, fate);
    const struct hf_job *job = hf_job_find(id);
    const struct hf_proc *proc = job ? hf_job_proc(job, proc_id) : NULL;
    *fate = HF_FATE_ALIVE;
    if (proc && (proc->lost || proc->retired))
        *fate = HF_FATE_LOST;
    else if (proc && proc->finalized)
        *fate = HF_FATE_FINALIZED;
    return proc ? hf_proc_node(proc) : 0;
}

void hf_jobs_view_changed(void)
{
    hf_history_view_changed();
    hf_events_view_changed();
    hf_handover_view_changed();
    hf_submissions_view_changed();
    HF_LIST_EACH (job, &kept, struct hf_job, link)
        hf_history_record(job);
    HF_LIST_EACH (job, &unfinished, struct hf_job, link) {
        job->catching_up &= !hf_is_coordinator();
        heed_view(job);
        finish_if_drained(job);
        hf_order_advance(job);
    }
    forget_surplus();
}

void hf_jobs_standing_changed(enum hf_standing standing, const char *reason)
{
    HF_LIST_EACH (job, &unfinished, struct hf_job, link) {
        hf_control_block_renew_lease(job);
        hf_data_links_forgive(job);
        if (standing != HF_RUNNING || !job->stopped)
            hf_ranks_signal(job, standing == HF_RUNNING ? SIGCONT : standing == HF_PAUSED ? SIGSTOP : SIGKILL);
        hf_sink_send(job, HF_REPLY(EVENT, .event = HF_MESSAGE(Event, event, .text = (char *)reason)));
    }
}

static void expire_early_messages(void)
{
    HF_LIST_EACH (early, &early_messages, struct early_message, link) {
        early->waited_ms += hf_cluster_tick_ms(hf_daemon.cluster);
        if (early->waited_ms > EARLY_TIMEOUTS * hf_daemon.cluster->settings.node_timeout_ms)
            drop_early(early);
    }
}

void hf_jobs_tick(void)
{
    HF_LIST_EACH (job, &unfinished, struct hf_job, link) {
        hf_control_block_renew_lease(job);
        hf_data_links_tick(job);
        hf_checkpoints_tick(job);
        hf_limits_tick(job);
        hf_input_check(job);
    }
    if (hf_daemon.is_standing && hf_daemon.cluster->standing == HF_RUNNING) {
        expire_early_messages();
        forget_for_memory();
    }
    hf_submissions_tick();
    hf_clients_tick();
}

void hf_jobs_flush(void)
{
    hf_mailboxes_deliver();
}
