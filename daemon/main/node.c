#include "daemon/main/node.h"

#include <malloc.h>
#include <signal.h>

#include "daemon/admin/admin.h"
#include "daemon/admin/eviction.h"
#include "daemon/admin/overview_query.h"
#include "daemon/base/daemon.h"
#include "daemon/base/resources.h"
#include "daemon/cluster/keys.h"
#include "daemon/cluster/nodes.h"
#include "daemon/database/sync.h"
#include "daemon/job/outage.h"
#include "daemon/main/crossings.h"
#include "daemon/main/jobs.h"
#include "daemon/main/slow_node.h"
#include "daemon/main/upgrade.h"
#include "daemon/net/network.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/inspector.h"
#include "daemon/ranks/lease_timer.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/reaper.h"
#include "daemon/ranks/snapshots.h"
#include "daemon/ranks/undo_log.h"

enum { FACTS_FOR_A_TRIM = 1000 };

static uv_timer_t ticker;
static uint64_t fact_count;
static void (*standing_listener)(enum hf_standing standing, const char *reason);

static void transmit(HF_UNUSED void *context, uint64_t to, const Hf__Packet *packet, bool repeat)
{
    hf_network_transmit(to, packet, repeat);
}

static void view_changed(HF_UNUSED void *context, const struct hf_view *before, const struct hf_view *now)
{
    hf_nodes_view_changed();
    hf_outage_view_changed(before, now);
    hf_crossings_view_changed();
    hf_jobs_view_changed();
    hf_upgrades_view_changed();
}

static void standing_changed(HF_UNUSED void *context, enum hf_standing standing, const char *reason)
{
    hf_lease_timer_tick();
    hf_jobs_standing_changed(standing, reason);
    standing_listener(standing, reason);
}

static void on_fact(HF_UNUSED void *context, const Hf__Fact *fact)
{
    fact_count++;
    hf_jobs_apply(fact);
}

static void on_node_message(HF_UNUSED void *context, uint64_t from, const Hf__NodeMessage *node_message)
{
    if (node_message->body_case == HF__NODE_MESSAGE__BODY_JOB)
        hf_jobs_receive(from, node_message->job);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_NODES)
        hf_nodes_merge(from, node_message->nodes);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_DATABASE && hf_daemon.is_standing)
        hf_database_receive(from, node_message->database);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_CROSSING && !hf_daemon.is_standing)
        hf_crossing_receive(node_message->crossing);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_REKEY)
        hf_keys_change(from, node_message->rekey);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_REKEYED)
        hf_rekey_take_answer(from, node_message->rekeyed);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_UPGRADE && hf_daemon.is_standing)
        hf_upgrade_begin(from, node_message->upgrade->number);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_UPGRADED)
        hf_upgrades_take_answer(from, node_message->upgraded);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_LATE_MS)
        hf_slow_node_was_late(node_message->late_ms);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_LEAVE)
        hf_eviction_leave(from);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_HANDING_OVER)
        hf_eviction_defer(from);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_INQUIRY)
        hf_sampling_start(from, node_message->inquiry);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_SURVEY)
        hf_survey_receive(from, node_message->survey);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_OVERVIEW_QUESTION)
        hf_overview_answer(from, node_message->overview_question);
    else if (node_message->body_case == HF__NODE_MESSAGE__BODY_OVERVIEW_ANSWER)
        hf_overview_receive(node_message->overview_answer);
}

static void decided(HF_UNUSED void *context, uint64_t job, const Hf__Vote *decision)
{
    hf_jobs_decided(job, decision);
}

static struct hf_whereabouts find_procs(HF_UNUSED void *context, uint64_t job, uint32_t first)
{
    return hf_jobs_find_procs(job, first);
}

static ProtobufCBinaryData save(HF_UNUSED void *context, uint64_t topic)
{
    return hf_replicas_save(hf_jobs_replicas(), topic);
}

static void load(HF_UNUSED void *context, uint64_t topic, ProtobufCBinaryData state)
{
    hf_replicas_load(hf_jobs_replicas(), topic, state);
}

static void synchronized(HF_UNUSED void *context, struct hf_scope *scope)
{
    hf_jobs_synchronized(scope);
}

static void scope_grew(HF_UNUSED void *context, struct hf_scope *scope)
{
    hf_replicas_scope_grew(hf_jobs_replicas(), scope);
}

static void scope_closing(HF_UNUSED void *context, struct hf_scope *scope)
{
    hf_replicas_scope_closing(hf_jobs_replicas(), scope);
}

/* Returns free heap memory to the system once a burst of facts is over. Otherwise the memory that the burst used would
 * stay resident for the rest of the daemon's life. */
static void trim_heap_after_burst(void)
{
    static uint64_t at_last_tick, at_last_trim;
    if (fact_count == at_last_tick && fact_count - at_last_trim >= FACTS_FOR_A_TRIM) {
        malloc_trim(0);
        at_last_trim = fact_count;
    }
    at_last_tick = fact_count;
}

static void on_tick(HF_UNUSED uv_timer_t *timer)
{
    hf_resources_tick();
    hf_cluster_tick(hf_daemon_cluster());
    hf_network_tick();
    hf_lease_timer_tick();
    hf_jobs_tick();
    hf_slow_node_tick();
    trim_heap_after_burst();
}

/* Runs once in each loop iteration, so that all the messages from that iteration share one write on each link. */
static void before_poll(HF_UNUSED uv_prepare_t *prepare)
{
    do {
        hf_cluster_settle(hf_daemon_cluster());
        hf_database_send_news();
        hf_network_flush();
    } while (hf_mailboxes_deliver());
    hf_upgrade_advance();
}

static void notify(struct hf_job *job, uint32_t proc, const Hf__Notice *notice)
{
    struct hf_rank *rank = hf_rank_find(job, proc);
    if (rank &&
        !(notice->body_case == HF__NOTICE__BODY_PART_STORED && hf_snapshots_take_receipt(rank, notice->part_stored)))
        hf_notify(rank, notice);
}

static void end_children(void)
{
    hf_undo_log_await_removals();
    hf_reaper_kill_descendants();
}

void hf_node_wire(void)
{
    hf_daemon.before_exit = end_children;
    hf_job_upcalls = (struct hf_job_upcalls){.work_done = hf_ranks_check_drained,
                                             .notify = notify,
                                             .is_followed = hf_clients_follow,
                                             .tell_followers = hf_clients_log,
                                             .event_added = hf_clients_event};
    hf_control_upcalls.serve = hf_admin_request;
    hf_control_upcalls.client_left = hf_admin_client_left;
    hf_inspectors_listen(hf_sampling_take_answer);
}

void hf_node_configure(struct hf_cluster_settings settings)
{
    settings.node_timeout_ms = HF_MAX(settings.node_timeout_ms, HF_SHORTEST_NODE_TIMEOUT_MS);
    hf_daemon.cluster->settings = settings;
    uint64_t tick_ms = hf_cluster_tick_ms(hf_daemon.cluster);
    uv_timer_start(&ticker, on_tick, tick_ms, tick_ms);
}

void hf_node_start(struct hf_cluster_settings settings,
                   void (*on_standing)(enum hf_standing standing, const char *reason))
{
    static const struct hf_cluster_actions actions = {
        transmit, view_changed, standing_changed, on_fact,    on_node_message, decided, find_procs,
        save,     load,         synchronized,     scope_grew, scope_closing};
    static uv_prepare_t prepare;
    standing_listener = on_standing;
    hf_daemon.cluster = hf_cluster_new(hf_daemon.self->id, settings, &actions, NULL);
    hf_jobs_start();
    uv_timer_init(hf_daemon.loop, &ticker);
    hf_node_configure(settings);
    uv_prepare_init(hf_daemon.loop, &prepare);
    uv_prepare_start(&prepare, before_poll);
}

void hf_node_resume(void)
{
    uv_timer_start(&ticker, on_tick, 0, hf_cluster_tick_ms(hf_daemon.cluster));
    /* Ranks may have exited while no program was there to hear of it. */
    raise(SIGCHLD);
}
