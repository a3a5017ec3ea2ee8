/* Clients' requests about jobs that have no record, because they are in the queue or ended long ago. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "daemon/admission/starting.h"
#include "daemon/control/control.h"
#include "daemon/database/entries.h"
#include "proto/base/crash_point.h"

#define BODY(NAME) HF__REQUEST__BODY_##NAME

static void say_finished(struct hf_client *client, const Hf__Entry *entry)
{
    hf_client_send(client,
                   HF_REPLY(FINISHED, .finished = HF_MESSAGE(Finished, finished, .status = entry->info->status)));
}

static uint64_t job_of(const Hf__Request *request)
{
    switch (request->body_case) {
    case BODY(WAIT):
        return request->wait->job;
    case BODY(FIND):
        return request->find->job;
    case BODY(SIGNAL):
        return request->signal->job;
    case BODY(LOGS):
        return request->logs->job;
    case BODY(EVENTS):
        return request->events->job;
    case BODY(SNAPSHOT):
        return request->snapshot->job;
    default:
        return request->body_case == BODY(QUERY) && request->query->kind != HF__QUERY__KIND__HISTORY
                   ? request->query->job
                   : 0;
    }
}

static bool serve_ended(struct hf_client *client, const Hf__Request *request, const Hf__Entry *entry)
{
    Hf__Request__BodyCase kind = request->body_case;
    /* A request that was deferred began while the job was in the queue. */
    bool is_done = (kind == BODY(FIND) && request->find->or_ended) ||
                   (client->deferred && !entry->info->started_ms && (kind == BODY(SIGNAL) || kind == BODY(LOGS)));
    if (is_done)
        hf_client_send(client, HF_REPLY(DONE, .done = HF_EMPTY));
    if (kind == BODY(WAIT) || (is_done && kind == BODY(LOGS)))
        say_finished(client, entry);
    return is_done || kind == BODY(WAIT);
}

static void serve_queued(struct hf_client *client, const Hf__Request *request, const struct hf_entry *entry)
{
    Hf__Request__BodyCase kind = request->body_case;
    bool cancels = kind == BODY(SIGNAL) && request->signal->cancel;
    if (kind == BODY(WAIT))
        client->awaited_job = request->wait->job;
    else if (cancels && hf_daemon.cluster->standing != HF_RUNNING)
        hf_client_refuse(client, "this node is not in touch with its cluster");
    else if (cancels || (kind == BODY(LOGS) && request->logs->follow) || entry->stored->state > HF_ENTRY(CANCELLING))
        hf_client_defer(client, cancels || entry->stored->state != HF_ENTRY(QUEUED));
    else if (kind == BODY(FIND) || kind == BODY(LOGS) || kind == BODY(EVENTS))
        hf_client_send(client, HF_REPLY(DONE, .done = HF_EMPTY));
    else
        hf_client_refuse(client, "job %" PRIx64 " is in the queue, and has not started", job_of(request));
    if (cancels && client->retry_timer && entry->stored->state == HF_ENTRY(QUEUED))
        hf_entry_set_state(entry, HF_ENTRY(CANCELLING));
}

bool hf_serve_from_database(struct hf_client *client, const Hf__Request *request)
{
    uint64_t id = hf_daemon.is_standing ? job_of(request) : 0;
    if (!id || hf_job_find(id) || hf_job_listing(id))
        return false;
    const struct hf_entry *unfinished = hf_entry_find(id);
    Hf__Entry *ended = unfinished ? NULL : hf_history_find(id), *entry = unfinished ? unfinished->stored : ended;
    bool is_served = entry;
    if (entry && entry->info->uid != client->user->uid && !hf_client_may_access_all(client))
        hf_client_refuse(client, "permission denied: job %" PRIx64 " belongs to another user", id);
    else if (unfinished)
        serve_queued(client, request, unfinished);
    else if (ended)
        is_served = serve_ended(client, request, ended);
    hf_message_free(ended);
    return is_served;
}

void hf_clients_entry_changed(const Hf__Entry *entry, HF_UNUSED uint64_t from)
{
    uint64_t id = entry->info->id;
    if (entry->state != HF_ENTRY(ENDED) || hf_job_find(id))
        return;
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        if (client->awaited_job == id) {
            say_finished(client, entry);
        } else if (client->job == id && client->is_queued && !entry->info->started_ms) {
            client->job = 0;
            hf_client_refuse(client, "the job did not start: %s", entry->info->reason);
        }
    }
}

void hf_clients_entries_settled(void)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        if (!client->awaits_disk || !client->job || !hf_database_file_has_settled(client->awaits_disk))
            continue;
        const struct hf_entry *entry = hf_entry_find(client->job);
        client->awaits_disk = 0;
        HF_CRASH_POINT("queue.on_disk");
        bool is_starting_here = entry && hf_starting_has(client->job);
        if (!client->is_queued && hf_database_file_is_failing() && entry &&
            (is_starting_here || entry->stored->state == HF_ENTRY(QUEUED))) {
            client->job = 0;
            hf_client_refuse(client, "the daemon on %s cannot write to its state folder", hf_daemon.self->name);
            if (is_starting_here)
                hf_entry_end(entry, HF__JOB_INFO__END__CANCELLED, 128 + SIGTERM, "it could not be saved");
            else
                hf_entry_set_state(entry, HF_ENTRY(CANCELLING));
        } else if (!client->is_queued) {
            hf_client_send(client, HF_REPLY(ACCEPTED, .accepted = HF_MESSAGE(JobId, job_id, .job = client->job)));
            client->job = 0;
            HF_CRASH_POINT("queue.accepted");
        } else if (entry && entry->stored->state == HF_ENTRY(QUEUED)) {
            hf_client_send(client, HF_REPLY(QUEUED, .queued = HF_MESSAGE(JobId, job_id, .job = client->job)));
        }
    }
}

void hf_client_leave_queue(const struct hf_client *client)
{
    const struct hf_entry *entry = client->is_queued ? hf_entry_find(client->job) : NULL;
    if (entry && entry->stored->state == HF_ENTRY(QUEUED))
        hf_entry_set_state(entry, HF_ENTRY(CANCELLING));
}
