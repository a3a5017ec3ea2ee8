/* Clients' requests about jobs, and the notifications that they then wait for. */
#include <signal.h>
#include <stdlib.h>

#include "daemon/admission/submission.h"
#include "daemon/control/control.h"
#include "daemon/job/events.h"
#include "daemon/ranks/wrapped.h"
#include "daemon/record/outcome.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/sink.h"
#include "daemon/stdio/transcript.h"

enum { INPUT_LIMIT = HF_MIB };

static void say_done(struct hf_client *client)
{
    hf_client_send(client, HF_REPLY(DONE, .done = HF_EMPTY));
}

static void say_finished(struct hf_client *client, struct hf_job *job)
{
    job->collected_at_ms = hf_now_ms();
    Hf__Finished finished = hf_outcome_finished(job->record);
    hf_client_send(client, HF_REPLY(FINISHED, .finished = &finished));
}

static void say_accepted(struct hf_client *client, const struct hf_job *job)
{
    hf_client_send(client, HF_REPLY(ACCEPTED, .accepted = HF_MESSAGE(JobId, job_id, .job = job->id)));
}

void hf_clients_job_appeared(struct hf_job *job)
{
    bool attended = !job->spec->detach && !job->spec->singleton, found = false;
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        if (client->job != job->id)
            continue;
        found = true;
        client->is_queued = false;
        client->awaits_disk = 0;
        say_accepted(client, job);
        if (attended)
            hf_sink_attach(job, &client->sink);
        if (job->spec->detach)
            client->job = 0;
    }
    if (job->record->sink->node == hf_daemon.self->id && job->spec->detach)
        hf_sink_go_unattended(job);
    else if (job->record->sink->node == hf_daemon.self->id && !found) /* the submitter has already gone */
        hf_sink_detach(job, NULL);
}

static bool is_awaited(uint64_t id)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link)
        if (client->job == id)
            return true;
    return false;
}

static void tell_of_refusal(uint64_t id, const char *reason)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        if (client->job == id) {
            client->job = 0;
            hf_client_refuse(client, "%s", reason);
        }
    }
}

void hf_clients_job_finished(struct hf_job *job)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        bool displaced = client->job == job->id && job->sink != &client->sink && !job->spec->singleton;
        if (client->awaited_job == job->id || client->logged_job == job->id || displaced)
            say_finished(client, job);
    }
}

bool hf_clients_follow(const struct hf_job *job)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link)
        if (client->logged_job == job->id)
            return true;
    return false;
}

void hf_clients_log(const struct hf_job *job, const Hf__Reply *reply)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link)
        if (client->logged_job == job->id)
            hf_client_send(client, reply);
}

static void show_event(void *data, const Hf__Event *event, uid_t reader)
{
    struct hf_client *client = data;
    if ((!client->events_job || client->events_job == event->job) &&
        (reader == HF_ANY_READER || reader == client->user->uid || hf_client_is_administrator(client)))
        hf_client_send(client, HF_REPLY(EVENT, .event = (Hf__Event *)event));
}

void hf_clients_event(const Hf__Event *event, uid_t reader)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link)
        if (client->follows_events)
            show_event(client, event, reader);
}

static void await_queue(struct hf_client *client, const Hf__JobSpec *spec)
{
    client->is_queued = !spec->detach;
    client->awaits_disk = hf_entry_find(client->job)->ticket;
}

const struct hf_submitter hf_client_submitter = {is_awaited, tell_of_refusal};

static void submit(struct hf_client *client, const Hf__JobSpec *spec)
{
    char *problem = NULL;
    if (client->job)
        hf_client_refuse(client, "this connection is already attached to a job");
    else if (!hf_daemon.is_standing && !client->is_launcher)
        hf_client_refuse(client, "this is a private daemon, which runs only the job that it was started for");
    else if (!hf_daemon.is_standing && (!hf_daemon.cluster || !hf_daemon.cluster->view))
        hf_client_refuse(client, "the cluster has not formed");
    else if (spec->singleton && hf_daemon.is_standing)
        hf_client_refuse(client, "a program that runs without mpiexec starts a daemon of its own");
    else if (!(client->job =
                   hf_submit(spec, client->user, hf_stream_take_fd(client->stream), &hf_client_submitter, &problem)))
        hf_client_refuse(client, "%s", problem);
    else if (spec->queue && hf_daemon.is_standing)
        await_queue(client, spec);
    free(problem);
}

static void attach(struct hf_client *client, struct hf_job *job)
{
    if (client->job) {
        hf_client_refuse(client, "this connection is already attached to a job");
        return;
    }
    client->job = job->id;
    say_accepted(client, job);
    if (!job->spec->singleton)
        hf_sink_attach(job, &client->sink);
}

static void send_input(struct hf_client *client, struct hf_job *job, Hf__Input *input)
{
    if (input->data.len > INPUT_LIMIT)
        hf_client_refuse(client, "a piece of input has at most %d bytes", INPUT_LIMIT);
    else
        hf_input_from_client(job, input);
}

static void note_wrapped(struct hf_client *client, const struct hf_job *job, const Hf__WrappedNote *note)
{
    struct hf_rank *rank = hf_rank_find(job, note->proc);
    if (rank && note->end_case)
        hf_wrapped_note_exit(rank, client->pid, (int)note->exit_code);
    else if (rank)
        hf_wrapped_follow(rank, client->pid);
    say_done(client);
}

static void signal_rank(struct hf_client *client, const struct hf_job *job, const Hf__Signal *request)
{
    struct hf_proc proc = hf_record_rank(job->record, request->rank);
    if (!proc.count) {
        hf_client_refuse(client, "there is no rank %u: the job's last is %u", request->rank,
                         job->record->world_size - 1);
    } else if (!hf_proc_is_running(proc)) {
        hf_client_refuse(client, "rank %u is no longer running", request->rank);
    } else {
        hf_job_publish(job, HF_JOB_FACT(PROC_SIGNAL, HF_GROUP_OF_ONE(proc.id), .proc_signal = request->number));
        say_done(client);
    }
}

static void signal_job(struct hf_client *client, const struct hf_job *job, const Hf__Signal *request)
{
    bool one_rank = request->target_case == HF__SIGNAL__TARGET_RANK;
    if (!request->number || request->number >= NSIG) {
        hf_client_refuse(client, "there is no signal %u", request->number);
    } else if (one_rank && request->cancel) {
        hf_client_refuse(client, "only a whole job can be cancelled");
    } else if (job->record->finished) {
        hf_client_refuse(client, "the job has already finished");
    } else if (one_rank) {
        signal_rank(client, job, request);
    } else if (request->cancel) {
        /* No reason is given when the job's own mpiexec cancels it. */
        char *reason = client->job == job->id ? NULL : hf_format("user %u cancelled it", client->user->uid);
        hf_job_end_as(job, request->timed_out ? HF_END(TIMED_OUT) : HF_END(CANCELLED), 128 + request->number, reason,
                      (int)request->number);
        free(reason);
        say_done(client);
    } else {
        hf_job_publish(job, HF_JOB_FACT(SIGNAL, .signal = request->number));
        say_done(client);
    }
}

static void show_logs(struct hf_client *client, struct hf_job *job, bool follow)
{
    hf_transcript_replay(job, &client->sink);
    say_done(client);
    client->logged_job = follow ? job->id : 0;
    if (follow && job->record->finished)
        say_finished(client, job);
}

static void await_job(struct hf_client *client, struct hf_job *job)
{
    client->awaited_job = job->id;
    if (job->record->finished)
        say_finished(client, job);
}

static void show_events(struct hf_client *client, const Hf__Events *request)
{
    client->events_job = request->job;
    client->follows_events = request->follow;
    hf_events_each(show_event, client);
    say_done(client);
}

bool hf_serve_job_request(struct hf_client *client, const Hf__Request *request)
{
    struct hf_job *job;
    switch (request->body_case) {
    case HF__REQUEST__BODY_SUBMIT:
        submit(client, request->submit);
        break;
    case HF__REQUEST__BODY_ATTACH:
        if ((job = hf_client_job(client, request->attach->job)))
            attach(client, job);
        break;
    case HF__REQUEST__BODY_OUTPUT_TAKEN:
        if ((job = hf_client_job(client, request->output_taken->job)))
            hf_sink_took(job, request->output_taken->node, request->output_taken->sequence);
        break;
    case HF__REQUEST__BODY_INPUT:
        if ((job = hf_client_job(client, request->input->job)))
            send_input(client, job, request->input);
        break;
    case HF__REQUEST__BODY_SIGNAL:
        if ((job = hf_client_job(client, request->signal->job)))
            signal_job(client, job, request->signal);
        break;
    case HF__REQUEST__BODY_LOGS:
        if ((job = hf_client_job(client, request->logs->job)))
            show_logs(client, job, request->logs->follow);
        break;
    case HF__REQUEST__BODY_WAIT:
        if ((job = hf_client_job(client, request->wait->job)))
            await_job(client, job);
        break;
    case HF__REQUEST__BODY_EVENTS:
        if (!request->events->job || hf_client_job(client, request->events->job))
            show_events(client, request->events);
        break;
    case HF__REQUEST__BODY_WRAPPED:
        if ((job = hf_client_job(client, request->wrapped->job)))
            note_wrapped(client, job, request->wrapped);
        break;
    case HF__REQUEST__BODY_SNAPSHOT:
        if ((job = hf_client_job(client, request->snapshot->job)))
            hf_client_ask_for_snapshot(client, job, request->snapshot->wanted);
        break;
    case HF__REQUEST__BODY_FIND:
        if (hf_client_job(client, request->find->job))
            say_done(client);
        break;
    default:
        return false;
    }
    return true;
}
