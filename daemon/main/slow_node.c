#include "daemon/main/slow_node.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/job/events.h"
#include "daemon/job/warn_once.h"

enum {
    SHORTEST_STALL_MS = 200,
    SHORTEST_LATENESS_MS = 400,
    /* A node is slow after DELAY_COUNT delays that total DELAY_TOTAL_MS within WINDOW_MS. */
    DELAY_COUNT = 3,
    DELAY_TOTAL_MS = 1500,
    WINDOW_MS = 60 * 1000,
    DELAYS_KEPT = 8,
    LOG_EVERY_MS = 10 * 60 * 1000,
};

static struct delay {
    uint64_t ended_ms, length_ms;
} delays[DELAYS_KEPT];
static size_t delay_count;

static uint64_t last_tick_ms, busy_by_last_tick_ms;
static uint64_t overloaded_ms; /* when the event loop was last late because it was busy, or waited for a processor */
static uint64_t logged_ms;

/* Used by the leader: how long each member has left a heartbeat unanswered, by its index in the view. */
static uint64_t *waits_ms, waits_view, own_wait_ms;
static uint64_t judge_from_ms;

static uint64_t timeout_ms(void)
{
    return hf_daemon.cluster->settings.node_timeout_ms;
}

static void name_this_node(const char *symptom, size_t count, uint64_t longest_ms)
{
    char *topic = hf_format("node %s is slow: ", hf_daemon.self->name);
    char *text = hf_format("%s%s %zu times within a minute, for up to %.1f s; the node timeout is %g s", topic, symptom,
                           count, (double)longest_ms / 1000, (double)timeout_ms() / 1000);
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (job->running_count)
            hf_warn_once(job, topic, text);
    /* Only a standing daemon logs the warning. A private daemon logs to the terminal, where it would appear twice. */
    if (hf_daemon.is_standing && (!logged_ms || hf_now_ms() - logged_ms >= LOG_EVERY_MS)) {
        logged_ms = hf_now_ms();
        hf_log_warning("%s", text);
        hf_events_publish(HF__EVENT__KIND__WARNING, hf_daemon.self->name, "%s", text);
    }
    free(text);
    free(topic);
}

/* Records a delay, and warns if there have been too many. Ignores a delay of a node timeout or more, which is an outage
 * rather than slowness. Also ignores one that overlaps the previous delay, since this daemon and the leader may both
 * report the same stall. */
static void note_delay(const char *symptom, uint64_t length_ms)
{
    uint64_t now_ms = hf_now_ms(), total_ms = 0, longest_ms = 0;
    if (length_ms >= timeout_ms() ||
        (delay_count && now_ms - delays[(delay_count - 1) % DELAYS_KEPT].ended_ms < length_ms))
        return;
    delays[delay_count++ % DELAYS_KEPT] = (struct delay){now_ms, length_ms};
    size_t count = 0;
    for (size_t i = 0; i < HF_MIN(delay_count, DELAYS_KEPT); i++) {
        if (now_ms - delays[i].ended_ms > WINDOW_MS)
            continue;
        count++;
        total_ms += delays[i].length_ms;
        longest_ms = HF_MAX(longest_ms, delays[i].length_ms);
    }
    if (count >= DELAY_COUNT && total_ms >= DELAY_TOTAL_MS)
        name_this_node(symptom, count, longest_ms);
}

void hf_slow_node_was_late(uint64_t late_ms)
{
    if (late_ms < timeout_ms() && hf_now_ms() - overloaded_ms > late_ms + timeout_ms() / 3)
        note_delay("its heartbeats were late", late_ms);
}

/* How long the loop's thread has been running, or waiting for a processor. 0 if the kernel does not say. */
static uint64_t busy_ms(void)
{
    char text[96] = "";
    int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        (void)!read(fd, text, sizeof text - 1);
        close(fd);
    }
    uint64_t running_ns, waiting_ns;
    return sscanf(text, "%" SCNu64 " %" SCNu64, &running_ns, &waiting_ns) == 2 ? (running_ns + waiting_ns) / 1000000
                                                                               : 0;
}

static void look_for_stall(uint64_t now_ms)
{
    uint64_t tick_ms = hf_cluster_tick_ms(hf_daemon.cluster), busy_by_now_ms = busy_ms();
    uint64_t late_ms = last_tick_ms ? now_ms - HF_MIN(last_tick_ms + tick_ms, now_ms) : 0;
    bool overloaded = !busy_by_now_ms || busy_by_now_ms - busy_by_last_tick_ms >= late_ms / 3;
    last_tick_ms = now_ms;
    busy_by_last_tick_ms = busy_by_now_ms;
    if (late_ms < SHORTEST_STALL_MS / 2)
        return;
    /* This daemon stalled, so do not report other members as late for a while: their acknowledgements may have arrived
     * on time and been read late. */
    judge_from_ms = now_ms + timeout_ms() / 3;
    if (overloaded)
        overloaded_ms = now_ms;
    else if (late_ms >= SHORTEST_STALL_MS)
        note_delay("its daemon stalled", late_ms);
}

/* At the leader: when a member answers a heartbeat late, tells it how late. If most members are late at once, the
 * leader blames its own network instead. */
static void look_for_late_members(uint64_t now_ms)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    /* An answer is late after `limit_ms`. That leaves time for heartbeats to bypass a late member of the heartbeat
     * tree, so the members below the late one are not reported too. */
    uint64_t limit_ms = HF_MAX(timeout_ms() / 5, SHORTEST_LATENESS_MS), shortest_ms = UINT64_MAX;
    if (waits_view != view->number) {
        waits_view = view->number;
        free(waits_ms);
        waits_ms = hf_allocate((size_t)view->count * sizeof *waits_ms);
    }
    int late_count = 0;
    for (int place = 0; place < view->count; place++) {
        uint64_t id = view->members[place]->id, wait_ms = hf_cluster_unanswered_ms(hf_daemon.cluster, id);
        if (wait_ms < waits_ms[place] && waits_ms[place] >= limit_ms && now_ms - waits_ms[place] >= judge_from_ms)
            hf_cluster_send(hf_daemon.cluster, id, HF_NODE_MESSAGE(LATE_MS, .late_ms = waits_ms[place]));
        waits_ms[place] = wait_ms;
        late_count += wait_ms >= limit_ms;
        shortest_ms = wait_ms >= limit_ms ? HF_MIN(shortest_ms, wait_ms) : shortest_ms;
    }
    if (late_count > 1 && 2 * late_count > view->count) {
        own_wait_ms = now_ms - shortest_ms >= judge_from_ms || own_wait_ms ? shortest_ms : 0;
        judge_from_ms = now_ms;
    } else if (own_wait_ms) {
        hf_slow_node_was_late(own_wait_ms);
        own_wait_ms = 0;
    }
}

void hf_slow_node_tick(void)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    if (!view || view->count < 2) {
        last_tick_ms = 0;
        return;
    }
    look_for_stall(hf_now_ms());
    look_for_late_members(hf_now_ms());
}
