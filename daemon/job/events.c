#include "daemon/job/events.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/protocol/broadcast.h"

/* Job events and cluster events have separate limits, so that a job's many failures cannot push out cluster events. */
enum { JOB_EVENT_LIMIT = 4000, CLUSTER_EVENT_LIMIT = 1000 };

enum source { RECORD = 1, BROADCAST = 2 };

struct entry {
    struct hf_list by_time, by_arrival;
    Hf__Event *event;
    uid_t reader;
    unsigned sources; /* how the event has arrived: from its job's record, by broadcast, or both */
};

static struct hf_list entries = HF_LIST_INIT(entries);

static struct share {
    struct hf_list entries;
    size_t count, limit;
} of_jobs = {HF_LIST_INIT(of_jobs.entries), 0, JOB_EVENT_LIMIT},
  of_cluster = {HF_LIST_INIT(of_cluster.entries), 0, CLUSTER_EVENT_LIMIT};

static struct hf_view *before; /* the view that hf_events_view_changed saw last */

static void make_room(struct share *share)
{
    if (share->count < share->limit) {
        share->count++;
        return;
    }
    struct entry *oldest = HF_CONTAINER(share->entries.next, struct entry, by_arrival);
    hf_list_remove(&oldest->by_time);
    hf_list_remove(&oldest->by_arrival);
    hf_message_free(oldest->event);
    free(oldest);
}

/* Whether two events report the same thing. Two reports of a lost node are compared by node and not by text, since
 * daemons may give different causes for one loss. */
static bool are_alike(const Hf__Event *one, const Hf__Event *other)
{
    return one->job == other->job && one->kind == other->kind &&
           (one->kind == HF__EVENT__KIND__NODE_LOST ? !strcmp(one->node, other->node)
                                                    : !strcmp(one->text, other->text));
}

/* Whether the event is already listed because it came by the other route: a job's event may come both from the job's
 * record and by broadcast. If so, notes in the entry that the event has now come from `source` too. */
static bool is_listed(const Hf__Event *event, enum source source)
{
    HF_LIST_EACH (entry, &of_jobs.entries, struct entry, by_arrival) {
        if (!(entry->sources & source) && are_alike(entry->event, event)) {
            entry->sources |= source;
            return true;
        }
    }
    return false;
}

static void add(const Hf__Event *event, uid_t reader, enum source source)
{
    struct share *share = event->job ? &of_jobs : &of_cluster;
    make_room(share);
    struct entry *entry = hf_duplicate(
        &(struct entry){.event = hf_message_copy(event), .reader = reader, .sources = source}, sizeof *entry);
    struct hf_list *next = &entries;
    while (next->previous != &entries &&
           HF_CONTAINER(next->previous, struct entry, by_time)->event->time_ms > event->time_ms)
        next = next->previous;
    hf_list_append(next, &entry->by_time);
    hf_list_append(&share->entries, &entry->by_arrival);
    hf_job_upcalls.event_added(event, reader);
}

static void broadcast(const Hf__Event *event, uid_t owner)
{
    hf_broadcast_publish(hf_daemon_cluster()->whole,
                         HF_MESSAGE(Fact, fact, .topic = event->job ? HF_JOB_EVENTS_TOPIC : HF_EVENTS_TOPIC,
                                    .expendable = true, .body_case = HF__FACT__BODY_JOB,
                                    .job = HF_JOB_FACT(EVENT, .event = (Hf__Event *)event, .owner = owner)));
}

void hf_events_add_recorded(const struct hf_job *job, const Hf__Event *event)
{
    /* Only a standing daemon logs and broadcasts the event. Under a private daemon, mpiexec already shows it. */
    bool is_news = hf_daemon.is_standing && !job->replica->catching_up;
    if (is_news)
        hf_log_warning("job %" PRIx64 ": %s", job->id, event->text);
    if (hf_daemon.is_standing && is_listed(event, RECORD))
        return;
    add(event, job->owner->uid, RECORD);
    if (is_news && hf_is_coordinator())
        broadcast(event, job->owner->uid);
}

void hf_events_each(void (*visit)(void *data, const Hf__Event *event, uid_t reader), void *data)
{
    HF_LIST_EACH (entry, &entries, struct entry, by_time)
        visit(data, entry->event, entry->reader);
}

void hf_events_publish(Hf__Event__Kind kind, const char *node, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hf_make_printable(text);
    /* Only a private daemon logs the event here. A standing daemon already logs each change to its table of nodes. */
    if (!hf_daemon.is_standing)
        hf_log_info("%s", text);
    Hf__Event *event = HF_MESSAGE(Event, event, .text = text, .kind = kind, .node = (char *)node,
                                  .time_ms = hf_wall_clock_us() / 1000);
    broadcast(event, 0);
}

void hf_events_apply(const Hf__JobFact *fact)
{
    const Hf__Event *event = fact->event;
    if (!event->job || !is_listed(event, BROADCAST))
        add(event, event->job ? fact->owner : HF_ANY_READER, BROADCAST);
    hf_broadcast_trim(hf_daemon.cluster->whole, HF_EVENTS_TOPIC, CLUSTER_EVENT_LIMIT);
    hf_broadcast_trim(hf_daemon.cluster->whole, HF_JOB_EVENTS_TOPIC, JOB_EVENT_LIMIT);
}

void hf_events_view_changed(void)
{
    struct hf_view *now = hf_daemon.cluster->view;
    /* A private cluster's daemons leave one by one when its job is over. Do not report those as lost nodes. */
    bool dissolving = !hf_daemon.is_standing && hf_jobs_all()->count && hf_list_empty(hf_jobs_unfinished());
    for (int i = 0; before && !dissolving && hf_is_coordinator() && i < before->count + before->absent_count; i++) {
        const Hf__Member *node = before->members[i];
        if (!hf_view_has(now, node->id))
            hf_events_publish(HF__EVENT__KIND__NODE_LOST, node->name, "node %s is down: %s", node->name,
                              hf_cluster_verdict_on(hf_daemon.cluster, node->id));
    }
    for (int i = 0; (before || hf_daemon.is_standing) && hf_is_coordinator() && i < now->count; i++) {
        const Hf__Member *node = now->members[i];
        if (!hf_view_has(before, node->id))
            hf_events_publish(HF__EVENT__KIND__NODE_JOINED, node->name, "node %s joined", node->name);
    }
    hf_log_debug("is in view %" PRIu64 ", of %d node%s", now->number, now->count, now->count == 1 ? "" : "s");
    hf_view_release(before);
    before = hf_view_retain(now);
}

void hf_events_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE_LIST (archive, entry, entries, struct entry, by_time) {
        HF_ARCHIVE_MESSAGE(archive, entry->event, event);
        HF_ARCHIVE(archive, entry->reader, entry->sources);
        if (hf_archive_loads(archive)) {
            struct share *share = entry->event->job ? &of_jobs : &of_cluster;
            hf_list_append(&share->entries, &entry->by_arrival);
            share->count++;
        }
    }
    if (hf_archive_resumes(archive))
        before = hf_view_retain(hf_daemon.cluster->view);
}
