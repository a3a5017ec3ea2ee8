#include "daemon/main/jobs.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "daemon/admin/accounting.h"
#include "daemon/admin/hangs.h"
#include "daemon/admin/sick_nodes.h"
#include "daemon/admission/allotment.h"
#include "daemon/admission/submission.h"
#include "daemon/checkpoint/checkpoint.h"
#include "daemon/checkpoint/handover.h"
#include "daemon/control/control.h"
#include "daemon/database/sync.h"
#include "daemon/job/events.h"
#include "daemon/job/gateway.h"
#include "daemon/main/effects.h"
#include "daemon/main/lifecycle.h"
#include "daemon/ranks/cgroups.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/farewells.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/limits.h"
#include "daemon/ranks/look_up.h"
#include "daemon/ranks/other_jobs.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/ranks.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "daemon/stdio/sink.h"

/* A message that waits for its job is dropped after this many node timeouts. By then the job must have ended and been
 * forgotten. */
enum { EARLY_TIMEOUTS = 10 };

enum { OLDEST_KEEPERS = 3, PICKED_KEEPERS = 2 };

/* A message that is kept for later, because this daemon lacks its job's record or some of the job's earlier facts. */
struct early_message {
    struct hf_list link;
    uint64_t from, waited_ms;
    Hf__JobMessage *message;
};

static struct hf_list early_messages = HF_LIST_INIT(early_messages);

static void drop_early(struct early_message *early)
{
    hf_list_remove(&early->link);
    hf_message_free(early->message);
    free(early);
}

static void deliver_early(const struct hf_job *job)
{
    HF_LIST_EACH (early, &early_messages, struct early_message, link) {
        if (early->message->job == job->id) {
            hf_jobs_receive(early->from, early->message);
            drop_early(early);
        }
    }
}

static uint64_t wall_clock_ms(HF_UNUSED void *context)
{
    return hf_wall_clock_us() / 1000;
}

static void on_made(struct hf_replica *replica)
{
    hf_job_new(replica);
}

static void on_dropped(struct hf_replica *replica)
{
    hf_lifecycle_forgotten(replica->user);
}

static void on_effect(struct hf_replica *replica, const struct hf_effect *effect)
{
    hf_gateway_note_change(replica->user);
    hf_effect_carry_out(replica->user, effect);
}

static void on_applied(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact)
{
    hf_gateway_note_change(replica->user);
    hf_fact_carry_out(replica->user, origin, fact);
}

static void on_view_taken(struct hf_replica *replica)
{
    struct hf_job *job = replica->user;
    hf_sink_view_changed(job);
    hf_output_view_changed(job);
    hf_checkpoints_view_changed(job);
    hf_farewells_view_changed(job);
    deliver_early(job);
}

static struct hf_node_room *rooms_for(struct hf_replica *replica)
{
    return hf_rooms_for(replica->user);
}

static void on_lost(HF_UNUSED struct hf_replicas *set, uint64_t id)
{
    hf_log_warning("job %" PRIx64 " was lost with every node that had its record", id);
    hf_events_publish(HF__EVENT__KIND__WARNING, NULL, "job %" PRIx64 " was lost with every node that had its record",
                      id);
}

void hf_jobs_start(void)
{
    static const struct hf_replica_actions actions = {wall_clock_ms, on_made,       on_dropped, on_effect,
                                                      on_applied,    on_view_taken, rooms_for,  on_lost};
    hf_checkpoints_start();
    hf_replicas_init(hf_jobs_replicas(), hf_daemon.cluster, &actions, NULL);
    if (hf_daemon.is_standing)
        hf_jobs_replicas()->keepers = (struct hf_keepers){OLDEST_KEEPERS, PICKED_KEEPERS};
    hf_jobs_replicas()->wants_debug_log = hf_daemon.is_standing && hf_log_shows(HF_LOG_DEBUG);
}

void hf_jobs_apply(const Hf__Fact *fact)
{
    if (fact->body_case != HF__FACT__BODY_JOB)
        return;
    if (fact->job->body_case == HF__JOB_FACT__BODY_EVENT)
        hf_events_apply(fact->job);
    else if (!hf_replicas_fact(hf_jobs_replicas(), fact))
        hf_log("ignored a malformed fact about job %" PRIx64, fact->topic);
}

void hf_jobs_receive_about_links(struct hf_job *job, uint64_t from, const Hf__JobMessage *message)
{
    switch (message->body_case) {
    case HF__JOB_MESSAGE__BODY_LOCATE:
        hf_data_links_locate_for(job, message->locate);
        break;
    case HF__JOB_MESSAGE__BODY_LOCATED:
        hf_data_links_located(job, from, message->located);
        break;
    case HF__JOB_MESSAGE__BODY_DISPUTE:
        hf_data_links_dispute(job, message->dispute);
        break;
    case HF__JOB_MESSAGE__BODY_FAREWELL_ASKED:
        hf_farewells_answer(job, from, message->farewell_asked);
        break;
    case HF__JOB_MESSAGE__BODY_FAREWELL_TOLD:
        hf_finalize_farewell_told(job, message->farewell_told);
        break;
    default:
        break;
    }
}

void hf_jobs_receive(uint64_t from, const Hf__JobMessage *message)
{
    if (hf_submissions_receive(message) || hf_replicas_receive(hf_jobs_replicas(), message))
        return;
    struct hf_job *job = hf_job_find(message->job);
    if (!job || job->replica->catching_up) {
        struct early_message *early = hf_allocate(sizeof *early);
        *early = (struct early_message){.from = from, .message = hf_message_copy(message)};
        hf_list_append(&early_messages, &early->link);
        return;
    }
    switch (message->body_case) {
    case HF__JOB_MESSAGE__BODY_OUTPUT:
        hf_sink_send(job, HF_REPLY(OUTPUT, .output = message->output));
        break;
    case HF__JOB_MESSAGE__BODY_PROGRESS:
        hf_sink_send(job, HF_REPLY(PROGRESS, .progress = message->progress));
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
    case HF__JOB_MESSAGE__BODY_PART:
        hf_checkpoints_receive(job, from, message->part);
        break;
    case HF__JOB_MESSAGE__BODY_LOOK_UP:
    case HF__JOB_MESSAGE__BODY_LOOKED_UP:
        hf_look_up_receive(job, from, message);
        break;
    case HF__JOB_MESSAGE__BODY_PMIX:
        hf_pmix_receive(job, message->pmix);
        break;
    case HF__JOB_MESSAGE__BODY_LONG_WAIT:
    case HF__JOB_MESSAGE__BODY_HUNG:
        hf_hangs_receive(job, message);
        break;
    default:
        hf_jobs_receive_about_links(job, from, message);
    }
}

void hf_jobs_decided(uint64_t id, const Hf__Vote *decision)
{
    struct hf_job *job = hf_job_find(id);
    if (id == HF_CONNECTED_TOPIC)
        hf_other_jobs_decided(decision);
    else if (job && !job->record->finished)
        hf_ranks_decided(job, decision);
}

struct hf_whereabouts hf_jobs_find_procs(uint64_t job, uint32_t first)
{
    return job == HF_CONNECTED_TOPIC ? hf_connected_find_proc(first)
                                     : hf_replicas_find_procs(hf_jobs_replicas(), job, first);
}

void hf_jobs_view_changed(void)
{
    hf_events_view_changed();
    hf_submissions_view_changed();
    hf_replicas_view_changed(hf_jobs_replicas());
    if (hf_daemon.is_standing)
        hf_database_view_changed();
    hf_lifecycle_forget_surplus();
}

void hf_jobs_synchronized(const struct hf_scope *scope)
{
    hf_replicas_synchronized(hf_jobs_replicas(), scope);
    hf_submissions_advance();
}

void hf_jobs_standing_changed(enum hf_standing standing, const char *reason)
{
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        hf_control_block_renew_lease(job);
        hf_data_links_forgive(job);
        if (standing != HF_RUNNING || !job->record->stopped)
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
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link) {
        hf_control_block_renew_lease(job);
        hf_data_links_tick(job);
        hf_checkpoints_tick(job);
        hf_handover_tick(job);
        hf_limits_tick(job);
        hf_look_up_tick(job);
        hf_input_check(job);
        hf_cgroup_tick(job);
        hf_sick_nodes_judge(job);
    }
    if (hf_daemon.is_standing && hf_daemon.cluster->standing == HF_RUNNING) {
        expire_early_messages();
        hf_lifecycle_forget_for_memory();
    }
    hf_replicas_tick(hf_jobs_replicas());
    hf_submissions_tick();
    hf_accounting_tick();
    hf_clients_tick();
}

void hf_jobs_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE_GROUP (archive, "replicas")
        hf_replicas_serialize(archive, hf_jobs_replicas());
    if (!hf_archive_has_failed(archive))
        hf_lifecycle_serialize(archive);
    HF_ARCHIVE_LIST (archive, early, early_messages, struct early_message, link) {
        HF_ARCHIVE(archive, early->from, early->waited_ms);
        HF_ARCHIVE_MESSAGE(archive, early->message, job_message);
    }
}
