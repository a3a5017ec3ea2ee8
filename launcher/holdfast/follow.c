/* The logs, wait and events commands, which read a stream of replies from a daemon. To survive the loss of that daemon,
 * they listen to several daemons of a private cluster at once, or wait for a standing daemon to restart. Both methods
 * produce duplicate replies, which are dropped. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "launcher/holdfast/clusters.h"
#include "launcher/holdfast/job_log.h"
#include "launcher/holdfast/json.h"
#include "proto/base/map.h"
#include "proto/cli/replay.h"
#include "proto/cli/table.h"

enum { EVENTS_REMEMBERED = 16384 };

struct source {
    struct hf_cluster *cluster;
    struct hf_connection *connection;
    uintptr_t number;
};

struct feed {
    const Hf__Request *request;
    /* Handles one reply. Returns true if no more replies are wanted from the cluster that sent it. */
    bool (*take)(const Hf__Reply *reply);
    bool is_endless;
    /* `was_answered` is set once any reply has come, and `is_complete` once the last wanted reply has. Either may stay
     * false, because a private cluster's daemons exit when their job ends. */
    bool was_answered, is_complete;
    struct source *sources;
    size_t count;
};

/* The `number` of the source, or daemon connection, whose reply is being handled. */
static uintptr_t speaking;

static bool is_fresh_output(const Hf__Output *output)
{
    static struct hf_map latest_by_node;
    if (output->sequence <= (uintptr_t)hf_map_get(&latest_by_node, output->node))
        return false;
    hf_map_put(&latest_by_node, output->node, (void *)(uintptr_t)output->sequence);
    return true;
}

/* Returns false if another daemon has already sent this event. Each daemon timestamps an event itself, so two events
 * count as the same if they have the same text and their times are within about a second. */
static bool is_fresh_event(const Hf__Event *event)
{
    static struct hf_map tellers, earlier_tellers;
    uint64_t hash = hf_hash_text(event->job, event->text) + event->time_ms / 1000;
    for (uint64_t key = hash - 1; key != hash + 2; key++) {
        void *teller = hf_map_get(&tellers, key) ? hf_map_get(&tellers, key) : hf_map_get(&earlier_tellers, key);
        if (teller && (uintptr_t)teller != speaking)
            return false;
    }
    if (tellers.count == EVENTS_REMEMBERED) {
        hf_map_clear(&earlier_tellers);
        earlier_tellers = tellers;
        tellers = (struct hf_map){0};
    }
    hf_map_put(&tellers, hash, (void *)speaking);
    return true;
}

static void subscribe(struct feed *feed, struct hf_cluster *cluster)
{
    static uintptr_t last_number;
    for (size_t i = 0; i <= (feed->is_endless ? cluster->spare_count : 0); i++) {
        struct source source = {cluster, i ? cluster->spares[i - 1] : cluster->connection, ++last_number};
        hf_connection_send(source.connection, feed->request);
        *HF_APPEND(feed->sources, feed->count) = source;
    }
}

/* Stops listening to the daemon at `index` in feed->sources. Returns whether another daemon of the same cluster is
 * still being listened to. */
static bool drop_source(struct feed *feed, size_t index)
{
    const struct hf_cluster *cluster = feed->sources[index].cluster;
    feed->sources[index] = feed->sources[--feed->count];
    for (size_t i = 0; i < feed->count; i++)
        if (feed->sources[i].cluster == cluster)
            return true;
    return false;
}

static void on_source_ended(struct feed *feed, size_t index)
{
    struct source source = feed->sources[index];
    bool standing = source.cluster->overview->cluster->standing;
    if (drop_source(feed, index) || !standing)
        return;
    if (!feed->is_endless || !hf_cluster_reconnect(source.cluster))
        hf_die("the daemon at %s %s", source.connection->path, source.connection->problem);
    subscribe(feed, source.cluster);
}

/* Handles the replies that have arrived on the connection at `index`. Returns false if this changed feed->sources, so
 * that the caller's indices are no longer valid. */
static bool read_source(struct feed *feed, size_t index)
{
    struct source source = feed->sources[index];
    speaking = source.number;
    for (Hf__Reply *reply; (reply = hf_connection_receive(source.connection, 0));) {
        if (reply->body_case == HF__REPLY__BODY_REFUSAL)
            hf_die("%s", reply->refusal->reason);
        bool last = feed->take(reply);
        hf_message_free(reply);
        feed->was_answered = true;
        feed->is_complete |= last;
        for (size_t i = feed->count; last && i--;)
            if (feed->sources[i].cluster == source.cluster)
                drop_source(feed, i);
        if (last)
            return false;
    }
    hf_flush_output();
    if (!source.connection->ended)
        return true;
    on_source_ended(feed, index);
    return false;
}

static void run_feed(struct feed *feed)
{
    while (feed->count) {
        struct pollfd *fds = hf_reallocate(NULL, feed->count, sizeof *fds);
        for (size_t i = 0; i < feed->count; i++)
            fds[i] = (struct pollfd){feed->sources[i].connection->fd, POLLIN, 0};
        if (!poll(fds, feed->count, feed->is_endless ? HF_NO_LIMIT : HF_ANSWER_LIMIT_MS))
            hf_die("the daemon at %s does not answer", feed->sources[0].connection->path);
        for (size_t i = 0; i < feed->count && (!fds[i].revents || read_source(feed, i));)
            i++;
        free(fds);
    }
}

static void print_output(const Hf__Output *written)
{
    static struct hf_replay replay;
    bool differs;
    const Hf__Output unseen = hf_replay_filter(&replay, written, &differs), *output = &unseen;
    if (differs)
        hf_warn(HF_REPLAY_DIFFERS, output->rank);
    if (!output->data.len)
        return;
    bool is_error = output->descriptor == STDERR_FILENO;
    if (hf_has_option(HF_OPTION_JSON)) {
        printf("{\"rank\": %u, \"process\": %u, \"stream\": \"%s\", \"time_ms\": %" PRIu64 ", \"text\": ", output->rank,
               output->proc, is_error ? "stderr" : "stdout", output->time_us / 1000);
        hf_json_bytes(output->data.data, output->data.len);
        puts("}");
        return;
    }
    if (is_error)
        hf_flush_output();
    fwrite(output->data.data, 1, output->data.len, is_error ? stderr : stdout);
}

static bool take_log(const Hf__Reply *reply)
{
    if (reply->body_case == HF__REPLY__BODY_OUTPUT && is_fresh_output(reply->output))
        print_output(reply->output);
    else if (reply->body_case == HF__REPLY__BODY_EVENT && is_fresh_event(reply->event))
        hf_warn("%s", reply->event->text);
    return reply->body_case == (hf_has_option(HF_OPTION_FOLLOW) ? HF__REPLY__BODY_FINISHED : HF__REPLY__BODY_DONE);
}

int hf_command_logs(void)
{
    struct hf_job job = hf_job_named_or_logged(hf_arguments.operands[0]);
    bool follow = hf_has_option(HF_OPTION_FOLLOW);
    /* If the daemons have dropped some of the output, print the job's output file instead. That does not work for
     * --json, which needs each line's rank and time, or for following a job that is still running. */
    if ((!follow || job.info->state == HF__JOB_INFO__STATE__FINISHED) && !hf_has_option(HF_OPTION_JSON) &&
        hf_job_log_print_whole(job.info))
        return 0;
    struct feed feed = {HF_REQUEST(LOGS, .logs = HF_MESSAGE(Logs, logs, .job = job.info->id, .follow = follow)),
                        take_log, .is_endless = follow};
    if (job.cluster)
        subscribe(&feed, job.cluster);
    run_feed(&feed);
    if (!feed.was_answered && hf_job_log_exists(job.info->id))
        hf_job_log_print(job.info->id);
    else if (!feed.is_complete)
        hf_die("the job's daemons have gone");
    return 0;
}

static uint32_t job_status;

static bool take_status(const Hf__Reply *reply)
{
    if (reply->body_case != HF__REPLY__BODY_FINISHED)
        return false;
    job_status = reply->finished->status;
    return true;
}

int hf_command_wait(void)
{
    struct hf_job job = hf_job_named_or_logged(hf_arguments.operands[0]);
    struct feed feed = {HF_REQUEST(WAIT, .wait = HF_MESSAGE(JobId, job_id, .job = job.info->id)), take_status,
                        .is_endless = true};
    if (job.cluster)
        subscribe(&feed, job.cluster);
    run_feed(&feed);
    if (!feed.is_complete)
        job_status = hf_job_log_status(job.info->id);
    if (hf_has_option(HF_OPTION_JSON))
        printf("{\"id\": \"%" PRIx64 "\", \"status\": %u}\n", job.info->id, job_status);
    return (int)job_status;
}

static Hf__Event **past_events;
static size_t past_count;

static void print_event(const Hf__Event *event)
{
    char when[32], job[32] = "";
    struct tm local;
    strftime(when, sizeof when, "%F %T", localtime_r(&(time_t){(time_t)(event->time_ms / 1000)}, &local));
    if (event->job)
        snprintf(job, sizeof job, "job %" PRIx64 ": ", event->job);
    bool is_loss = event->kind == HF__EVENT__KIND__RANK_LOST || event->kind == HF__EVENT__KIND__NODE_LOST;
    hf_print_line(is_loss ? HF_RED : HF_PLAIN, "%s  %s%s", when, job, event->text);
}

static bool take_past_event(const Hf__Reply *reply)
{
    if (reply->body_case == HF__REPLY__BODY_EVENT) {
        /* Insert in time order, which merges the events of several clusters. */
        size_t at = past_count;
        (void)HF_APPEND(past_events, past_count);
        for (; at && past_events[at - 1]->time_ms > reply->event->time_ms; at--)
            past_events[at] = past_events[at - 1];
        past_events[at] = hf_message_copy(reply->event);
    }
    return reply->body_case == HF__REPLY__BODY_DONE;
}

static bool take_event(const Hf__Reply *reply)
{
    if (reply->body_case != HF__REPLY__BODY_EVENT || !is_fresh_event(reply->event))
        return false;
    if (hf_has_option(HF_OPTION_JSON)) {
        hf_json_object(reply->event);
        putchar('\n');
    } else {
        print_event(reply->event);
    }
    return false;
}

int hf_command_events(void)
{
    Hf__Events *events = HF_MESSAGE(Events, events, .follow = hf_has_option(HF_OPTION_FOLLOW));
    struct feed feed = {HF_REQUEST(EVENTS, .events = events), events->follow ? take_event : take_past_event,
                        .is_endless = events->follow};
    if (hf_arguments.operand_count) {
        struct hf_job job = hf_job_named(hf_arguments.operands[0]);
        events->job = job.info->id;
        subscribe(&feed, job.cluster);
    } else {
        struct hf_clusters clusters = hf_clusters_require(HF_ALL_JOBS);
        hf_clusters_warn_of_silence(&clusters);
        for (size_t i = 0; i < clusters.count; i++)
            subscribe(&feed, &clusters.all[i]);
    }
    run_feed(&feed);
    if (hf_has_option(HF_OPTION_JSON) && !events->follow) {
        hf_json_array(past_events, past_count);
        putchar('\n');
        return 0;
    }
    for (size_t i = 0; i < past_count; i++)
        print_event(past_events[i]);
    return 0;
}
